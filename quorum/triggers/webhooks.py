"""Firing a trigger from outside, with a body that is material for the run and never part of its instructions."""

from dataclasses import dataclass

from quorum.errors import NotFound, QuorumError
from quorum.json_types import Json
from quorum.knowledge.members import Member, TooFast
from quorum.settings import Config
from quorum.store import Store, files
from quorum.text import digest
from quorum.triggers.runs import TriggerRuns
from quorum.triggers.watched_files import COPIES, ReceivedFile
from quorum.work.board import Board

LARGEST_BODY = files.MB
MOST_WAITING = 20


@dataclass(frozen=True)
class Webhooks:
    """Fires the triggers that have `webhook = true`."""

    store: Store
    config: Config
    board: Board
    runs: TriggerRuns

    def names(self) -> list[str]:
        return [name for name, trigger in self.config.settings.triggers.items() if trigger.webhook]

    def fire(self, name: str, body: bytes) -> Json:
        """Start a run for this call. Skipping it during an earlier run, as a timetable does, would lose its body."""
        if name not in self.names():
            raise NotFound(f"Trigger {name} no longer has `webhook = true`.")
        if len(body) > LARGEST_BODY:
            raise QuorumError(f"A webhook's body is at most {files.format_size(LARGEST_BODY)}.")
        trigger = self.config.settings.triggers[name]
        with self.store.lock:
            runs = (record for record in self.board.folders[trigger.what].open() if record.fields.trigger == name)
            if sum(record.status != "blocked" for record in runs) >= MOST_WAITING:
                raise TooFast(f"Trigger {name} has {MOST_WAITING} runs still to do. Send this again later.", 60)
            received = None
            if body.strip():
                received = ReceivedFile("webhook body", f"{COPIES}/{name}/{digest(body)}/body.txt", body)
                files.write(self.store.root / received.path, body)
            record = self.runs.start(name, trigger, Member("webhook", name).actor, received)
        return {"kind": trigger.what, "id": record.id}
