"""What a long meeting sends: 6 speakers, 30 rounds, 150-word speeches. The model is scripted."""

import json
from collections.abc import Iterator
from random import Random

from benchmarks.kit.business import prose
from benchmarks.kit.figures import Figure, Options
from benchmarks.kit.orgs import KEYWORDS_ONLY, full_summary, new_org, require
from quorum.testing import Reply, Request, Scripted, answers, prompt_of, says

ROLES = {id: f"Head of {id}" for id in ("product", "engineering", "finance", "sales", "support", "security")}
ROUNDS = 30
WORDS = 150
SETTINGS = f"{KEYWORDS_ONLY}[meetings]\nmax_speakers = {len(ROLES)}\nstop_early = false\nspeech_words = {WORDS}\n"
OPTIONS = ["Split the monolith this year", "Keep the monolith"]


def run(options: Options) -> Iterator[Figure]:
    rounds = 4 if options.quick else ROUNDS
    model = _model(Random(0))
    with new_org(options.folder, SETTINGS, roles=ROLES, model=model) as org:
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
