"""Acting on work whose file a person has renamed or copied."""

from dataclasses import dataclass, field
from typing import Any

from quorum.store import OPERATOR, Store
from quorum.store.records import Folder
from quorum.work.board import Board, split_at_result
from quorum.work.due_work import DueWork

# What Quorum wrote about the original's progress, and so is not true of a copy.
PROGRESS = {
    "task": (
        *("started", "recheck", "in_review", "reworks", "reviewer", "not_reviewed_because", "written", "branch"),
        *("sender", "parent", "hops", "delegated"),
    ),
    "goal": (
        *("meeting", "tasks", "superseded", "plans", "plans_before_correction", "stalled", "advice", "planned"),
        *("report", "outcome", "outcome_reasons", "closed_as", "checked_digest", "asked_digest"),
        *("shortfall_to_plan", "review_concerns"),
    ),
}
_SHARED_PROGRESS = ("waiting", "finished", "failure_dismissed", "trigger", "reason")
_OF_THE_ORIGINAL_REQUEST = ("about", "cap", "holds", "delivered", "meeting")


@dataclass
class FileMoves:
    """A renamed file is the same work, which only needs logging. A copy becomes work of its own."""

    store: Store
    board: Board
    _logged: dict[tuple[str, str], str] = field(default_factory=dict, init=False)  # file names, by noun and id

    def follow(self, due_work: DueWork) -> None:
        for noun in ("task", "goal", "request"):
            folder = self.board.folders[noun]
            # A file that was renamed may since have been given its first name again.
            for id in {*folder.renamed(), *(id for kind, id in self._logged if kind == noun)}:
                name = folder.file(id).name
                if self._logged.get((noun, id)) != name and folder.status(id):
                    with due_work.collect_errors():
                        self._log_rename(folder, noun, id)
                        self._logged[noun, id] = name
            for id, original in folder.open_copies().items():
                with due_work.collect_errors():
                    self._make_new_work(folder, noun, id, original)

    def _log_rename(self, folder: Folder[Any], noun: str, id: str) -> None:
        path = folder.file(id)
        before = folder.logged_file(id)
        if before == path or before.exists():
            return
        name = self.store.relative(path)
        text = f"Rename {self.store.relative(before)} to {path.name} by hand; it is still the {noun} {id}"
        with self.store.change(OPERATOR, unit=id, by_hand=True):
            self.store.event("file.renamed", OPERATOR, text, path=name, **{noun: id})
            self.store.saves.accept(before)
            self.store.adopt(before)
            self.store.adopt(path)

    def _make_new_work(self, folder: Folder[Any], noun: str, id: str, original: str) -> None:
        with self.store.change(OPERATOR, unit=id, by_hand=True):
            fields = folder.get(id).fields
            if noun == "request":
                changes: dict[str, Any] = dict.fromkeys(_OF_THE_ORIGINAL_REQUEST)
            else:
                changes = dict.fromkeys((*PROGRESS[noun], *_SHARED_PROGRESS))
                held_by_quorum = fields.waiting or getattr(fields, "recheck", False)
                if fields.status == "doing" or (fields.status == "blocked" and held_by_quorum):
                    changes["status"] = "todo"
            if noun == "task":
                before, _, after = split_at_result(self.store.read(folder.file(id)) or "")
                self.store.write(folder.file(id), "\n\n".join(filter(None, [before, after])) + "\n")
            folder.update(id, **changes, created=self.store.stamp())
            name = self.store.relative(folder.file(id))
            text = f"{name} was copied by hand from {original}, and is a new {noun}"
            self.store.event("file.copied", OPERATOR, text, path=name, original=original, **{noun: id})
