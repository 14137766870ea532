"""Where each speaker stands and whether it has more to say, read from its own speeches with no model.

A speech's closing lines say so in any language. A speech without them is judged by its words. Whatever leaves a doubt
counts as no answer, and so leads to a ballot.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from quorum.meetings import closing_lines, positions
from quorum.meetings.anonymise import alias
from quorum.meetings.ballot import distinct
from quorum.meetings.closing_lines import DECORATION, says_more
from quorum.meetings.minutes import OBJECTION, MeetingFields, Speech
from quorum.meetings.positions import terms
from quorum.store import OPERATOR

_FOLLOWS = re.compile(r"(?i)(?:(?:I )?agreed? with|same as) (?:the )?(.+)")


@dataclass(frozen=True)
class Stance:
    """What a speaker held after one speech."""

    speech: Speech
    answer: str  # an option, or a position in the words of whoever first gave it; empty if it cannot be told
    more: bool | None  # None if the speaker did not say

    @property
    def declared(self) -> bool:
        return self.more is not None


def latest_stances(debate: Sequence[Speech], fields: MeetingFields) -> dict[str, Stance]:
    """The stance of each speaker who has spoken. Backing a speaker means the answer that it held at that moment."""
    held: dict[str, Stance] = {}
    for speech in debate:
        if speech.speaker in fields.speakers and OBJECTION not in speech.marks:
            answers = {id: stance.answer for id, stance in held.items()} if speech.round > 1 else {}
            held[speech.speaker] = Stance(speech, _answer(speech, answers, fields), says_more(speech.text))
    return held


def _answer(speech: Speech, held: dict[str, str], fields: MeetingFields) -> str:
    """The answer that a speech gives, where `held` is what each speaker held before it."""
    stated = positions.stated_answer(speech.text)
    backs = closing_lines.backs(speech.text)
    own = held.get(speech.speaker, "")
    for option in fields.options:
        if backs.casefold() == option.strip(DECORATION).casefold():
            return "" if _speaks_for_another(stated, option, fields) else option
    keeps = positions.keeps_position(speech.text, " ".join([own, *fields.speakers]))
    follows = _FOLLOWS.fullmatch(stated)
    backed = _speaker_called(backs or (follows[1] if follows else ""), fields)
    worded = positions.named_option(stated, fields.options, fields.topic) or stated
    if backs.casefold() == "new":
        return own if keeps else worded
    if speech.round > 1 and _is_a_strange_word(worded, [*held.values(), *fields.options]):
        worded = ""  # it may be "unchanged" in another language
    if backed == speech.speaker:
        return own if keeps or follows or not worded else worded
    if backed in held:
        said = own if keeps else "" if follows else worded
        return "" if _contradicts(said, held[backed], held, fields, restated=keeps or said == own) else held[backed]
    if backs:
        return ""
    answer = own if keeps else worded
    return "" if answer in fields.options and _names_another(speech.text, answer, fields) else answer


def _is_a_strange_word(answer: str, known: list[str]) -> bool:
    words = terms(answer)
    return len(words) == 1 and not re.search(r"\d", answer) and words.isdisjoint(terms(" ".join(known)))


def _names_another(text: str, option: str, fields: MeetingFields) -> bool:
    others = (other for other in fields.options if not positions.mentions(option, other))
    return any(positions.mentions(text, other) for other in others)


def _speaks_for_another(stated: str, option: str, fields: MeetingFields) -> bool:
    """Whether a position is at odds with the option that its speaker backs."""
    against = positions.mentions(stated, option) and positions.conflict(stated, option)
    return against or positions.figures_differ(stated, option) or _names_another(stated, option, fields)


def _contradicts(said: str, backed: str, held: dict[str, str], fields: MeetingFields, *, restated: bool) -> bool:
    """Whether a speaker's own position is at odds with the one that it backs."""
    if not said or positions.could_mean(said, backed, fields.topic):
        return False
    taken_from_another = not restated and any(positions.same_answer(said, other) for other in held.values())
    return positions.conflict(said, backed) or taken_from_another or said in fields.options


def _speaker_called(name: str, fields: MeetingFields) -> str:
    """The speaker that `name` is, or begins with, as in "ceo (Charge $75)" or "ceo's position"."""
    bare = re.sub(r"(?i)(\s*\(.*\)|['’]s (latest )?position)$", "", name).strip(DECORATION)
    for id in fields.speakers:
        known_as = alias(id, fields.speakers) if fields.anonymous else id
        if known_as.casefold() == bare.casefold():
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
            return bool(stance.more or positions.lists_a_fact(speech.text))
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
    return answer if _was_proposed(answer, debate, fields) and distinct([answer]) == [answer] else ""


def _was_proposed(answer: str, debate: Sequence[Speech], fields: MeetingFields) -> bool:
    """Words that come up only in a reply, and have nothing to do with the question, may just mean "unchanged"."""
    openings = [positions.stated_answer(speech.text) for speech in debate if speech.round == 1]
    on_the_subject = terms(answer) & terms(" ".join([fields.topic, *openings]))
    return bool(on_the_subject) or any(positions.same_answer(answer, opening) for opening in openings)


def held_positions(debate: Sequence[Speech], fields: MeetingFields) -> dict[str, str]:
    """The position of each speaker who has spoken, in the order of the speakers."""
    held = latest_stances(debate, fields)
    known = [*fields.options, *(speech.text for speech in debate if speech.round == 1)]

    def says_something(speech: Speech) -> bool:
        stated = positions.stated_answer(speech.text)
        return says_more(speech.text) is None or not _is_a_strange_word(stated, known)

    found = {}
    for id in filter(held.__contains__, fields.speakers):
        spoken = [speech for speech in debate if speech.speaker == id and OBJECTION not in speech.marks]
        own = [speech.text for speech in [spoken[0], *filter(says_something, spoken[1:])]]
        found[id] = held[id].answer if held[id].declared and held[id].answer else positions.latest_position(own)
    return found


def positions_against(option: str, debate: Sequence[Speech], fields: MeetingFields) -> list[str]:
    """The positions that do not bear out a chair who says that all argued for `option`."""
    held = held_positions(debate, fields)
    stances = latest_stances(debate, fields)
    answers = [stances[id].answer or position for id, position in held.items()]
    if answers and all(positions.same_answer(answers[0], other) for other in answers):
        all_backed = all(stance.answer and closing_lines.backs(stance.speech.text) for stance in stances.values())
        if all_backed or _was_proposed(answers[0], debate, fields):
            return []
    pairs = zip(held.values(), answers, strict=True)
    return [position for position, answer in pairs if not positions.could_mean(option, answer, fields.topic)]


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
