"""Turning queued changes and hand edits into commits. Nothing here touches the disk."""

from collections.abc import Callable, Mapping

from quorum.store.change import Change
from quorum.store.git.repository import Blob, Commit
from quorum.store.git.tracking import OPERATOR, tracked
from quorum.text import one_line

BUSY = 12  # past this many commits in a batch, agents' work shares them, and so do the operator's commands
Contents = dict[str, bytes | None]


class Batch:
    """Builds a run of commits on top of `tree`, leaving out files that are unchanged or not `allowed`."""

    def __init__(self, tree: Mapping[str, Blob], allowed: Callable[[str, bytes], bool]) -> None:
        self._tree = tree
        self._allowed = allowed
        self._commits: list[Commit] = []
        self.contents: Contents = {}

    def differs(self, name: str, data: bytes | None) -> bool:
        if name in self.contents:
            return self.contents[name] != data
        blob = self._tree.get(name)
        if blob is None or data is None:
            return (blob is None) != (data is None)
        return blob.size != len(data) or not blob.starts(data)

    def hand_edits(self, contents: Contents, at: str) -> None:
        if new := self._new(contents):
            first, *others = sorted(new)
            more = f" and {len(others)} more" if others else ""
            self._add(Commit([OPERATOR], at, [f"Edit {one_line(first, 70)}{more} by hand"], new))

    def change(self, change: Change, ticket: str) -> None:
        writes = {name: write for name, write in change.writes.items() if tracked(name)}
        # Where a change found something other than what git holds, a person had been there first.
        by_hand = {
            name: write.before
            for name, write in writes.items()
            if write.before != write.after or change.actor != OPERATOR
        }
        self.hand_edits(by_hand, change.at)
        if new := self._new({name: write.after for name, write in writes.items()}):
            lines = [change.subject] if change.subject else []
            lines += [event.text for event in change.events]
            trailers = {"Quorum-Change": ticket}
            if change.events:
                trailers["Quorum-Event"] = f"{change.clone}:{change.after_seq + len(change.events)}"
            lines = lines or [f"Update {one_line(next(iter(new)), 70)}"]
            self._add(Commit([change.actor], change.at, lines, new, change.unit, change.apart, trailers))

    def commits(self) -> list[Commit]:
        commits = _joined(self._commits, _same_unit)
        if len(commits) > BUSY:
            commits = _joined(commits, _same_kind)
        return commits

    def _new(self, contents: Contents) -> Contents:
        changed = ((name, data) for name, data in contents.items() if self.differs(name, data))
        return {name: data for name, data in changed if data is None or self._allowed(name, data)}

    def _add(self, commit: Commit) -> None:
        self._commits.append(commit)
        self.contents.update(commit.contents)


def _same_unit(earlier: Commit, later: Commit) -> bool:
    return bool(earlier.unit) and earlier.unit == later.unit and earlier.authors == later.authors


def _same_kind(earlier: Commit, later: Commit) -> bool:
    """Whether both are agents' work, or both the operator's commands. Hand edits are never joined."""
    kind = _kind(earlier)
    return kind != "hand edit" and kind == _kind(later)


def _kind(commit: Commit) -> str:
    if OPERATOR not in commit.authors:
        return "work"
    return "command" if commit.trailers else "hand edit"


def _joined(commits: list[Commit], together: Callable[[Commit, Commit], bool]) -> list[Commit]:
    joined: list[Commit] = []
    for commit in commits:
        if joined and not (joined[-1].apart or commit.apart) and together(joined[-1], commit):
            last = joined[-1]
            last.authors += [author for author in commit.authors if author not in last.authors]
            last.lines += commit.lines
            last.contents |= commit.contents
            last.trailers |= commit.trailers
        else:
            joined.append(commit)
    return joined
