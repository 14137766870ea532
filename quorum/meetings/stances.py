"""Where each speaker stands and whether it has more to say, read from its own speeches with no model.

A speech may close with `Backs:` and `More:` lines, which read the same in any language. A speech without them is
judged by its words, and only plain agreement counts as agreement.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

from quorum.meetings import positions
from quorum.meetings.anonymise import alias
from quorum.meetings.ballot import distinct
from quorum.meetings.minutes import MeetingFields, Speech
from quorum.meetings.positions import terms
from quorum.store import OPERATOR

_CLOSING_LINE = re.compile(r"(?i)[*_`]*(backs|more)[*_ ]*[:：][*_ ]*(.+)")
_YES_OR_NO = re.compile(r"(?i)(yes|no)\b")
_FOLLOWS = re.compile(r"(?i)(?:(?:I )?agreed? with|same as) (?:the )?(.+)")
_DECORATION = " \t*_`\"'“”„.。@"


@dataclass(frozen=True)
class Stance:
    """What a speaker held after one speech."""

    speech: Speech
    answer: str  # an option, or a position in the words of whoever first gave it; empty if it cannot be told
    more: bool | None  # None if the speaker did not say

    @property
    def declared(self) -> bool:
        return self.more is not None


def says_more(text: str) -> bool | None:
    """What a speech's closing `More:` line says, or None if it has none."""
    said = _YES_OR_NO.match(_closing_lines(text).get("more", ""))
    return said[1].lower() == "yes" if said else None


def _closing_lines(text: str) -> dict[str, str]:
    """Only the very end of a speech counts, so that a line that it quotes is not taken for its own."""
    found: dict[str, str] = {}
    for line in reversed([line for line in text.split("\n") if line.strip()][-2:]):
        closing = _CLOSING_LINE.fullmatch(line)
        if not closing:
            break
        found.setdefault(closing[1].lower(), closing[2].strip(_DECORATION))
    return found


def latest_stances(debate: Sequence[Speech], fields: MeetingFields) -> dict[str, Stance]:
    """The stance of each speaker who has spoken. Backing a speaker means the answer that it held at that moment."""
    held: dict[str, Stance] = {}
    for speech in debate:
        if speech.speaker in fields.speakers:
            answers = {id: stance.answer for id, stance in held.items()} if speech.round > 1 else {}
            held[speech.speaker] = Stance(speech, _answer(speech, answers, fields), says_more(speech.text))
    return held


def _answer(speech: Speech, held: dict[str, str], fields: MeetingFields) -> str:
    stated = positions.stated_answer(speech.text)
    backs = _closing_lines(speech.text).get("backs", "")
    named = positions.named_option(stated, fields.options, fields.topic)
    for option in fields.options:
        if backs.casefold() == option.strip(_DECORATION).casefold():
            return option if named in ("", option) else ""
    follows = _FOLLOWS.fullmatch(stated)
    backed = _speaker_called(backs or (follows[1] if follows else ""), fields)
    if backed in held and not named and not positions.figures_differ(stated, held[backed]):
        return held[backed]
    if backs and fields.options:
        return ""
    if positions.keeps_position(speech.text):
        return held.get(speech.speaker, "")
    return named or stated


def _speaker_called(name: str, fields: MeetingFields) -> str:
    for id in fields.speakers:
        known_as = alias(id, fields.speakers) if fields.anonymous else id
        if known_as.casefold() == name.strip(_DECORATION).casefold():
            return id
    return ""


def stands_alone(debate: Sequence[Speech], fields: MeetingFields) -> bool:
    """Whether no other speaker holds the answer of the last to speak."""
    held = latest_stances(debate, fields)
    own = held.pop(debate[-1].speaker).answer
    return not any(positions.same_answer(own, other.answer) for other in held.values())


def remark_unheard(debate: Sequence[Speech]) -> bool:
    """Whether some speaker's latest speech may have been begun before the operator's last remark."""
    remarks = [at for at, speech in enumerate(debate) if speech.speaker == OPERATOR]
    if not remarks:
        return False
    # The next speech was under way when the remark came, and so were all the openings.
    heard = {speech.speaker for speech in debate[remarks[-1] + 2 :] if speech.round > 1}
    return any(speech.speaker not in (*heard, OPERATOR) for speech in debate)


def shared_answer(debate: Sequence[Speech], fields: MeetingFields) -> str:
    """The answer that every speaker holds, with nothing more to say and nothing left to hear. Otherwise empty."""
    held = latest_stances(debate, fields)
    stances = [held[id] for id in fields.speakers if id in held]
    if not stances or len(stances) < len(fields.speakers) or remark_unheard(debate):
        return ""
    if len({stance.speech.round for stance in stances}) > 1:
        return ""  # a speaker missed the last round
    if fields.devils_advocate and len(stances) > 1:
        return ""  # the advocate's position is not its own, and those who spoke before it have not heard its case
    answer = stances[0].answer
    if not all(positions.same_answer(answer, stance.answer) for stance in stances):
        return ""
    if len(stances) > 1 and any(_has_news(stance, debate) for stance in stances):
        return ""
    return answer


def _has_news(stance: Stance, debate: Sequence[Speech]) -> bool:
    """Whether a speaker who agrees with the rest has said something that they should still answer."""
    speech = stance.speech
    if speech.round == 1:
        if stance.declared:
            return bool(stance.more or positions.facts(speech.text))
        return any(terms(speech.text) - terms(other.text) for other in debate)
    if stance.declared:
        return bool(stance.more)
    said = terms(" ".join(earlier.text for earlier in debate[: debate.index(speech)]))
    return positions.marks_a_new_fact(positions.without_arithmetic(speech.text, stance.answer), said)


def agreed_decision(debate: Sequence[Speech], fields: MeetingFields) -> str:
    """The shared answer, if it can stand as the decision just as it is worded. Otherwise empty."""
    answer = shared_answer(debate, fields)
    if fields.options:
        return answer if answer in fields.options else ""
    # Words that all repeat in a reply may only mean "unchanged" in another language.
    openings = [positions.stated_answer(speech.text) for speech in debate if speech.round == 1]
    proposed = any(positions.same_answer(answer, opening) for opening in openings)
    declared = all(stance.declared for stance in latest_stances(debate, fields).values())
    fit_for_an_option = distinct([answer]) == [answer]
    return answer if (proposed or declared) and fit_for_an_option else ""


def held_positions(debate: Sequence[Speech], fields: MeetingFields) -> dict[str, str]:
    """The position of each speaker who has spoken, in the order of the speakers."""
    held = latest_stances(debate, fields)
    found = {}
    for id in filter(held.__contains__, fields.speakers):
        own = [speech.text for speech in debate if speech.speaker == id]
        found[id] = held[id].answer if held[id].declared and held[id].answer else positions.latest_position(own)
    return found


def could_all_mean(option: str, debate: Sequence[Speech], fields: MeetingFields) -> bool:
    """Whether the speeches bear out a chair who says that all argued for `option`, so that no dissent is hidden."""
    held = list(held_positions(debate, fields).values())
    if all(positions.same_answer(held[0], other) for other in held):
        return True
    if any(stance.declared and stance.speech.round > 1 for stance in latest_stances(debate, fields).values()):
        return False  # they could have backed one another, and did not
    if any(positions.conflict(one, other) for one, other in combinations(held, 2)):
        return False
    return bool(terms(option).intersection(*map(terms, held)))


def nothing_more(debate: Sequence[Speech], number: int, options: Sequence[str], *, count_sums: bool = False) -> bool:
    """Whether, from round `number` on, the operator did not speak and every speaker had finished.

    A speaker who does not say so has finished if it neither moved nor brought a fact. Arithmetic is no new fact,
    unless `count_sums` is set.
    """
    said: set[str] = set()
    for at, speech in enumerate(debate):
        if speech.round >= number:
            own = [earlier.text for earlier in debate[:at] if earlier.speaker == speech.speaker]
            if speech.speaker == OPERATOR or _has_more(speech.text, own, said, options, count_sums):
                return False
        said |= terms(speech.text)
    return True


def _has_more(text: str, own: list[str], said: set[str], options: Sequence[str], count_sums: bool) -> bool:
    if (more := says_more(text)) is not None:
        return more
    if positions.moved(own, text, options):
        return True
    rest = text if count_sums else positions.without_arithmetic(text, positions.latest_position(own))
    return positions.brings_a_fact(text, said) and positions.brings_a_fact(rest, said)
