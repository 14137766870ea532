"""Firing a trigger from outside, with a body that is material for the run and never part of its instructions."""

from quorum.errors import NotFound, QuorumError
from quorum.json_types import Json
from quorum.knowledge.members import Member, TooFast
from quorum.runtime.runtime import Runtime
from quorum.store import files
from quorum.text import digest

LARGEST_BODY, MOST_WAITING = files.MB, 20


def names(runtime: Runtime) -> list[str]:
    return [name for name, trigger in runtime.fresh().config.settings.triggers.items() if trigger.webhook]


def fire(runtime: Runtime, name: str, body: bytes) -> Json:
    """Each delivery gets a run of its own: skipping one, as a timetable would, loses what it brought."""
    from quorum.triggers.runs import Runs
    from quorum.triggers.watched_files import COPIES, ReceivedFile

    if name not in names(runtime):
        raise NotFound(f"Trigger {name} no longer has `webhook = true`.")
    if len(body) > LARGEST_BODY:
        raise QuorumError(f"A webhook's body is at most {files.size(LARGEST_BODY)}.")
    store, trigger, actor = runtime.store, runtime.config.settings.triggers[name], Member("webhook", name).actor
    with store.lock:
        ours = (record for record in runtime.board.folders[trigger.what].open() if record.fields.trigger == name)
        if sum(record.status != "blocked" for record in ours) >= MOST_WAITING:
            raise TooFast(f"Trigger {name} has {MOST_WAITING} runs still to do. Send this again later.", 60)
        received = (
            ReceivedFile("webhook body", f"{COPIES}/{name}/{digest(body)}/body.txt", body) if body.strip() else None
        )
        if received:
            files.write(store.root / received.path, body)
        record = Runs(runtime.services.dispatcher).start(name, trigger, actor, received)
    return {"kind": trigger.what, "id": record.id}
