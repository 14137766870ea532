"""What a long meeting sends, and how many calls speakers who agree take. The model is scripted."""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from random import Random

from benchmarks.kit.business import prose
from benchmarks.kit.figures import Figure, Options
from benchmarks.kit.orgs import KEYWORDS_ONLY, full_summary, new_org, require
from quorum import Org
from quorum.testing import Clock, Reply, Request, Scripted, answers, prompt_of, says

ROLES = {id: f"Head of {id}" for id in ("product", "engineering", "finance", "sales", "support", "security")}
ROUNDS = 30
WORDS = 150
SETTINGS = f"{KEYWORDS_ONLY}[meetings]\nmax_speakers = {len(ROLES)}\nstop_early = false\nspeech_words = {WORDS}\n"
OPTIONS = ["Split the monolith this year", "Keep the monolith"]
PRICE = "Charge $75 a month."


@dataclass(frozen=True)
class Agreement:
    """A meeting whose speakers come to `PRICE`, and the most calls that it may take."""

    name: str
    openings: tuple[str, ...]
    most_calls: int
    facts: bool = True
    heuristic_memory: bool = False


AGREEMENTS = (
    Agreement("Three agree at once, no facts", (PRICE,) * 3, 9, facts=False),
    Agreement("Three agree at once, with facts", (PRICE,) * 3, 9),
    Agreement(
        "Four agree after replies", (PRICE, "Charge $49.", "Charge $99.", "Make it free."), 10, heuristic_memory=True
    ),
)


def run(options: Options) -> Iterator[Figure]:
    yield from _long_meeting(options)
    for number, case in enumerate(AGREEMENTS):
        for form, closing_lines in (("closing lines", True), ("plain text", False)):
            count = calls_to_agree(options.folder / f"agreement-{number}-{closing_lines}", case, closing_lines)
            yield Figure(f"{case.name}, {form}: calls", count, at_most=case.most_calls)


def calls_to_agree(folder: Path, case: Agreement, closing_lines: bool) -> int:
    speakers = list(ROLES)[: len(case.openings)]
    model = _Unscripted(_agreeing(case, speakers, closing_lines))
    new_org(folder, roles=ROLES).close()
    with Org.open(folder, model=model, clock=Clock()) as org:
        meeting = org.meet("What should we charge?", speakers=speakers, heuristic_memory=case.heuristic_memory)
        require(meeting["decision"] == PRICE, "the meeting did not reach the agreed decision")
        require(not org.audit.list(type="memory.fallback"), "a speaker's memory was not extracted")
        for id in speakers:
            require(PRICE in (folder / "agents" / id / "MEMORY.md").read_text(), f"{id} has no note of the meeting")
        return len(org.audit.list(type="model.called"))


class _Unscripted:
    """Hides that a model is a script, so that it is treated as a real one and gives no reply uncounted."""

    def __init__(self, script: Scripted) -> None:
        self.name = script.name
        self.context = script.context
        self.reply = script.reply
        self.close = script.close


def _agreeing(case: Agreement, speakers: list[str], closing_lines: bool) -> Scripted:
    turns: Counter[str] = Counter()

    def speech(request: Request) -> Reply:
        turns[request.agent] += 1
        seat = speakers.index(request.agent)
        customers = 100 * turns[request.agent] + seat
        if turns[request.agent] == 1:
            lines = [f"Position: {case.openings[seat]}"]
            if case.facts:
                lines.append(f"Fact: {request.agent} knows of {customers} customers.")
            closing = ["More: yes" if case.facts else "More: no"]
        else:
            moves = turns[request.agent] == 2 and case.openings[seat] != PRICE
            lines = [f"Position: {PRICE if moves else 'unchanged'}", f"{customers} of them bring ${customers * 75}."]
            closing = [f"Backs: {speakers[0]}", "More: no"]
        return says("\n".join(lines + closing if closing_lines else lines))

    return Scripted(
        speech=speech,
        options=answers(options=[PRICE]),
        ballot=answers(choice=PRICE, reason="It covers the cost."),
        minutes=answers(rationale="It covers the cost.", open_questions=[], action_items=[]),
        extraction=answers(claims=["It covers the cost"], counter_arguments=[], still_open=[]),
    )


def _long_meeting(options: Options) -> Iterator[Figure]:
    rounds = 4 if options.quick else ROUNDS
    model = _model(Random(0))
    with new_org(options.folder / "long", SETTINGS, roles=ROLES, model=model) as org:
        meeting = org.meet("Should we split the monolith?", speakers=list(ROLES), rounds=rounds)
        summaries = org.audit.list(type="context.truncated")
    require(len(model.asked("speech")) == rounds * len(ROLES), "not everyone spoke once in each round")
    require(meeting["decision"] == OPTIONS[0], "the meeting reached no decision")
    require(len(model.asked("extraction")) == len(ROLES), "not every speaker's memory was extracted")
    require({event["data"]["method"] for event in summaries} == {"model"}, "a scripted summary was not used")
    sizes = [_characters(request) for request in model.requests]
    yield Figure("Model calls", len(sizes))
    yield Figure("  of which summaries", len(model.asked("summary")))
    yield Figure("Largest prompt, characters", max(sizes), under=24_000)
    yield Figure("All prompts, characters", sum(sizes), under=3_000_000)
    yield Figure("  of which summaries", sum(map(_characters, model.asked("summary"))))


def _characters(request: Request) -> int:
    schema = json.dumps(request.schema) if request.schema else ""
    return len(prompt_of(request)) + len(schema)


def _model(random: Random) -> Scripted:
    def speech(_: Request) -> Reply:
        return says(f"Position: {prose(random, 14)}.\n{prose(random, WORDS - 15)}.")

    points = [prose(random, 25) for _ in range(3)]
    return Scripted(
        speech=speech,
        summary=full_summary,
        options=answers(options=OPTIONS),
        ballot=answers(choice=OPTIONS[0], reason=prose(random, 40)),
        minutes=answers(rationale=prose(random, 50), open_questions=points, action_items=[]),
        extraction=answers(claims=points, counter_arguments=points, still_open=points),
    )
