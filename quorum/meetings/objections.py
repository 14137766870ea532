"""Objections: in place of a reply to the whole debate, a speaker says what is wrong with one other proposal.

A speaker who is shown no other reply has nothing to copy. Positions stay as they were, and the ballot decides.
"""

from collections.abc import Collection, Sequence

from quorum.meetings.minutes import OBJECTION, Speech
from quorum.store import OPERATOR


def opponent(debate: Sequence[Speech], speakers: Sequence[str], speaker: str, number: int) -> str:
    """Whose proposal `speaker` objects to in round `number`: the next speaker's, then the one's after, and so on.

    Empty if the speaker has made no proposal, or nobody else has.
    """
    opened = {speech.speaker for speech in debate if speech.round == 1}
    proposers = [id for id in speakers if id in opened]
    if speaker not in proposers:
        return ""
    at = proposers.index(speaker)
    others = proposers[at + 1 :] + proposers[:at]
    return others[(number - 2) % len(others)] if others else ""


def raised_against(debate: Sequence[Speech], speakers: Sequence[str], proposers: Collection[str]) -> list[str]:
    """The objections to the proposals of `proposers`."""
    raised = (speech for speech in debate if OBJECTION in speech.marks)
    return [speech.text for speech in raised if opponent(debate, speakers, speech.speaker, speech.round) in proposers]


def operator_spoke(debate: Sequence[Speech]) -> bool:
    """Once the operator has, speakers reply to the whole debate, so that they can take up what was said."""
    return any(speech.speaker == OPERATOR for speech in debate)


def all_heard(debate: Sequence[Speech], number: int) -> bool:
    """Whether round `number` held only objections, with no remark of the operator's to answer."""
    speeches = [speech for speech in debate if speech.round == number]
    return bool(speeches) and all(OBJECTION in speech.marks for speech in speeches) and not operator_spoke(debate)
