"""Work that has ended and decisions that were replaced, written as the runtime leaves them."""

from quorum.dates import utc_stamp
from quorum.store import RUNTIME, frontmatter
from quorum.work.operator_words import Word, with_word


def log(home, type, actor=RUNTIME, text="Something happened", **data):
    with home.open() as org:
        org._runtime.store.event(type, actor, text, **data)


def now(home):
    home.clock.advance(minutes=1)
    return utc_stamp(home.clock.now())


def write(home, name, body, **fields):
    return home.write(f"workspace/{name}.md", frontmatter.compose(fields, body))


def change(home, name, **fields):
    path = home.root / f"workspace/{name}.md"
    path.write_text(frontmatter.update(path.read_text(), fields, path))


def task(home, id, status="failed", **fields):
    write(home, f"tasks/{id}", f"Do {id}", **{"agent": "cto", "status": status, "finished": now(home)} | fields)


def goal(home, id, status="done", actor=RUNTIME, **fields):
    write(home, f"goals/{id}", f"Reach {id}", status=status, finished=now(home), **fields)
    log(home, f"goal.{status}", actor, f"Goal {status}: Reach {id}", goal=id, outcome=fields.get("outcome"))


def unreviewed(home, id, because="the reviewer refused.", **data):
    task(home, id, "done", not_reviewed_because=because)
    log(home, "review.skipped", task=id, **data)


def decision(home, id, text, replaces="", **fields):
    facts = {"decision": text, "replaces": replaces, "on_word_of": "operator", "created": now(home)}
    write(home, f"docs/decisions/{id}", f"# {text}\n\n## Decision\n\n> {text}", **facts, **fields)
    log(home, "decision.made", id=id, decision=text, replaces=replaces)
    if replaces:
        change(home, f"docs/decisions/{replaces}", status="replaced", replaced_by=id)


def meet(home):
    """Hold a meeting, which decides on Blue."""
    with home.open() as org:
        return org.meet("Which colour?")["id"]


def overrule(home, meeting, text):
    decision(home, "ruling", text, replaces=meeting)
    change(home, f"meetings/{meeting}", decision=text, overruled="Blue", replaced_by="ruling")


def say(home, goal, text, kind="amendment"):
    path = home.root / f"workspace/goals/{goal}.md"
    at = f"{home.clock.now():%Y-%m-%d %H:%M} UTC"
    path.write_text(with_word(path.read_text(), Word(kind, at, text)))


def make_story(home):
    """A goal is missed though its three tasks are done, and its meeting is overruled. Returns the meeting's id."""
    meeting = meet(home)
    change(home, f"meetings/{meeting}", goal="launch")
    for id in ("page", "email"):
        task(home, id, "done", goal="launch")
    unreviewed(home, "prices")
    home.write("workspace/docs/report-launch.md", "# Report: Launch\n")
    write(home, "requests/short", "> The goal was missed. How should I go on?", agent="ceo", goal="launch")
    write(
        home,
        "goals/launch",
        "Launch to 20 shops",
        status="blocked",
        waiting=["request:short"],
        reason="Waiting for request short.",
        plans=1,
        tasks=["page", "email", "prices"],
        meeting=meeting,
        outcome="missed",
        outcome_reasons="Only 12 shops signed up. <b>\u001b[31m",
        report="workspace/docs/report-launch.md",
    )
    overrule(home, meeting, "Green")
    now(home)
    say(home, "launch", "Make it teal, everywhere.")
    goal(home, "website", outcome="met", outcome_reasons="The site is up.")
    for night in range(3):
        task(home, f"triage-{night}", trigger="triage", reason="The log is missing.")
    return meeting
