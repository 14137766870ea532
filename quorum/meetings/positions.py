"""Analysing speeches with no model: who should speak, who changed position, and who added nothing."""

import re
from collections.abc import Sequence

from quorum.settings import Agent
from quorum.text import one_line

_FILLER = frozenset(
    """a about all also an and any are as at be been but by can could do for from has have how i if in is it its
    me more my of on or our position s should so still than that the their them then there they this to us was we
    what when which who why will with would you your""".split()
)
_POSITION = re.compile(r"^[\s*#_>-]*(?:my )?position[*_ ]*[:：][*_\s]*(.+)", re.IGNORECASE | re.MULTILINE)
_FACT = re.compile(r"(?i)\bfacts?[*_ ]*[:：][*_\s]*(.+(?:\n[ \t]*[-*•] .+)*)")
_UNCHANGED = re.compile(r"(?i)\W*(unchanged|no change\b|(the )?same as before|as before|nothing new|(none|same)\W*$)")
_ONLY_UNCHANGED = re.compile(
    r"(?i)\W*(unchanged|no change|(the )?same( as before)?|as before|nothing new)\s*([^\w\s]|$)"
)
_FACT_LINE = re.compile(r"(?im)^[^\w\n]*fa[ck]ts?\b(?![^\w\n]*(none|nothing new)[^\w\n]*$)")
_ASSENT_WORDS = "others everyone everybody both fully too point nothing else new further add here said"
_VERBS_OF_CHOICE = "use choose pick go"
_FIGURE = re.compile(r"\d\d")
_NEGATION = re.compile(r"(?i)\b(not|no|never|against|oppose|reject)\b|n['’]t\b")
_ASSENT = re.compile(r"(?i)\b(agreed?|concur|second that|nothing to add|well said|sounds good|good points?|lgtm)\b|\+1")
_SUBSTANCE = re.compile(r"(?i)\b(but|however|unless|although|because|except|only if|disagree)\b|\d\d|\?")
_DISSENT = re.compile(r"(?i)(\bnot|n['’]t|cannot|never) (\w+ )?(agree|concur)")
_FINISHED = re.compile(r"(?i)\b(nothing (more |further |new |else )?to add|nothing (more|further)|no further)\b")
_CONDITION = re.compile(r"(?i)\b(but|however|unless|although|except|only|if|once|after|until|before|provided)\b|\?")
_REASON = re.compile(r"(?i)\W+because\b.*")
_NUMBER = re.compile(r"\d+(?:[.,]\d+)*")
_CALCULATION = re.compile(r"\d.*(?:[=≈×÷]|\s(?:[x*/+]|times|plus|minus)\s).*\d")
_SENTENCE_END = re.compile(r"(?<=[.!?。])\s")
_UNSPACED = re.compile(r"[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff]")


def terms(text: str) -> set[str]:
    """Roughly stemmed words; in scripts without spaces, pairs of characters."""
    found = set()
    for word in re.findall(r"\w+", text.casefold()):
        if _UNSPACED.search(word):
            found |= {word[n : n + 2] for n in range(max(len(word) - 1, 1))}
        elif word not in _FILLER:
            numeric = word[0].isdigit() or word[-1].isdigit()
            found.add(word if numeric else word.removesuffix("s")[:6])
    return found


def similarity(one: str, other: str) -> float:
    first = terms(one)
    second = terms(other)
    return len(first & second) / len(first | second) if first | second else 1


def position(speech: str) -> str:
    """The `Position:` line, or else the first sentence."""
    stated = _POSITION.search(speech)
    text = stated[1] if stated else speech
    first_sentence = _SENTENCE_END.split(text.strip())[0]
    return one_line(first_sentence.strip("* "), 240)


def stated_answer(speech: str) -> str:
    """The whole of the `Position:` line, since its second sentence may turn the first round. Empty if there is none."""
    stated = _POSITION.search(speech)
    return one_line(stated[1].strip("* "), 1000) if stated else ""


def keeps_position(speech: str, known: str = "") -> bool:
    """Whether `speech` says that its position is unchanged, or gives none and assents in no words but the `known`."""
    if stated := stated_answer(speech):
        return bool(_ONLY_UNCHANGED.match(stated)) and not _CONDITION.search(stated)
    if _ONLY_UNCHANGED.match(speech):
        return not _CONDITION.search(speech)
    return empty_agreement(speech, set()) and terms(_ASSENT.sub("", speech)) <= terms(f"{known} {_ASSENT_WORDS}")


def has_finished(speech: str) -> bool:
    """Whether `speech` says in English words that its speaker has nothing more."""
    return bool(_FINISHED.search(speech))


def _wording(answer: str) -> list[str]:
    """An answer's words and signs in order, without its reason or what does not change its sense."""
    if not _CONDITION.search(answer):
        answer = _REASON.sub("", answer)
    answer = re.sub(r"^(we should|let['’]s) ", "", answer.casefold())
    return [word for word in re.findall(r"\w+|[^\w\s.,!*`\"“”。，！]", answer) if word != "the"]


def same_answer(one: str, other: str) -> bool:
    """Whether two answers are plainly the same. Similar is not enough: one word can turn an answer round."""
    return bool(_wording(one)) and _wording(one) == _wording(other)


def named_option(answer: str, options: Sequence[str], topic: str) -> str:
    """The one option that `answer` gives, with no condition and no words but the question's. Otherwise empty."""
    exact = [option for option in options if same_answer(answer, option)]
    if exact or _CONDITION.search(answer):
        return exact[0] if len(exact) == 1 else ""
    words = _wording(answer)
    named = [option for option in options if set(_wording(option)) <= set(words)]
    if len(named) != 1:
        return ""
    rest = " ".join(word for word in words if word not in _wording(named[0]))
    adds_nothing = terms(rest) <= terms(f"{topic} {_VERBS_OF_CHOICE}") and not _NEGATION.search(rest)
    return named[0] if adds_nothing else ""


def figures_differ(one: str, other: str) -> bool:
    """Whether each of two answers has a figure that the other lacks."""
    first = set(_NUMBER.findall(one))
    second = set(_NUMBER.findall(other))
    return bool(first - second and second - first)


def conflict(one: str, other: str) -> bool:
    """Whether two answers differ in their figures, or only one of them says no."""
    return figures_differ(one, other) or bool(_NEGATION.search(one)) != bool(_NEGATION.search(other))


def mentions(text: str, option: str) -> bool:
    return bool(terms(option)) and terms(option) <= terms(text)


def could_mean(one: str, other: str, topic: str) -> bool:
    """Whether two wordings could be one answer: they have the same figure, or one only adds words to the other.

    This is too weak to find agreement. It only confirms what a speaker or the chair has said.
    """
    if same_answer(one, other):
        return True
    if conflict(one, other) or bool(_CONDITION.search(one)) != bool(_CONDITION.search(other)):
        return False
    if set(_NUMBER.findall(one)) & set(_NUMBER.findall(other)):
        return True
    first, second = terms(one) - terms(_VERBS_OF_CHOICE), terms(other) - terms(_VERBS_OF_CHOICE)
    if first - terms(topic) and second - terms(topic):
        first, second = first - terms(topic), second - terms(topic)
    return bool(first and second) and (first <= second or second <= first)


def without_arithmetic(speech: str, answer: str) -> str:
    """`speech` without the sentences that calculate, or that work from a figure in the speaker's `answer`."""
    figures = set(_NUMBER.findall(answer))

    def kept(sentence: str) -> bool:
        if _POSITION.match(sentence):
            return True
        if _CALCULATION.search(sentence[:500]):
            return False
        numbers = _NUMBER.findall(sentence)
        # A marked fact may well name the answer's figure, and one more to set against it.
        return figures.isdisjoint(numbers) or (bool(_FACT.search(sentence)) and len(numbers) < 3)

    return "\n".join(" ".join(filter(kept, _SENTENCE_END.split(line))) for line in speech.split("\n"))


def latest_position(speeches: Sequence[str]) -> str:
    """A speaker's latest position, looking back past any that only say "unchanged"."""
    positions = [position(speech) for speech in speeches]
    return next((p for p in reversed(positions) if not _UNCHANGED.match(p)), positions[0])


def moved(earlier: Sequence[str], speech: str, options: Sequence[str] = ()) -> bool:
    """Whether `speech` takes a different position from the same speaker's `earlier` speeches."""
    if not earlier:
        return True
    before = latest_position(earlier)
    now = position(speech)
    if _UNCHANGED.match(now):
        return False
    if bool(_NEGATION.search(before)) != bool(_NEGATION.search(now)):
        return True
    named_before = {option for option in options if terms(option) <= terms(before)}
    named_now = {option for option in options if terms(option) <= terms(now)}
    if named_before and named_now:
        return named_before != named_now
    return similarity(before, now) < 0.75


def brings_a_fact(speech: str, said: set[str]) -> bool:
    """Whether `speech` adds a fact to the terms already `said`.

    A new figure always counts. Otherwise, in a speech with a `Position:` line, only lines marked as facts do.
    """
    if any(term[0].isdigit() and _FIGURE.search(term) for term in terms(speech) - said):
        return True
    return marks_a_new_fact(speech, said) if _POSITION.search(speech) else _is_news(speech, said)


def marks_a_new_fact(speech: str, said: set[str]) -> bool:
    """Whether a line of `speech` that is marked as a fact adds to the terms already `said`."""
    return any(_is_news(fact, said) for fact in facts(speech))


def empty_agreement(speech: str, said: set[str]) -> bool:
    """Whether `speech` only agrees, and adds nothing to the terms already `said`."""
    body = _POSITION.sub("", speech).strip() or speech
    if not _ASSENT.search(speech) or _DISSENT.search(speech) or _SUBSTANCE.search(body):
        return False
    return len(terms(body) - said) < 10 and not marks_a_new_fact(speech, said)


def facts(speech: str) -> list[str]:
    """The lines of `speech` that are marked as facts."""
    lines = [line for marked in _FACT.findall(speech) for line in marked.split("\n")]
    return [line for line in lines if not _UNCHANGED.match(line)]


def lists_a_fact(speech: str) -> bool:
    """Whether any line of `speech` is marked as a fact, however loosely."""
    return bool(_FACT_LINE.search(speech) or facts(speech))


def _is_news(claim: str, said: set[str]) -> bool:
    new = terms(claim) - said
    return len(new) > len(terms(claim)) * 0.3 or any(term[0].isdigit() for term in new)


def choose_speakers(topic: str, candidates: Sequence[Agent], most: int, first: str = "") -> list[Agent]:
    """Up to `most` agents, whose expertise and role best match the topic, in the given order. `first` always speaks."""
    wanted = terms(topic)

    def fit(agent: Agent) -> tuple[bool, int]:
        expertise = terms(" ".join(agent.expertise))
        description = terms(f"{agent.id} {agent.role} {agent.stance}")
        score = 2 * len(wanted & expertise) + len(wanted & description)
        return agent.id == first, score

    chosen = {agent.id for agent in sorted(candidates, key=fit, reverse=True)[:most]}
    return [agent for agent in candidates if agent.id in chosen]
