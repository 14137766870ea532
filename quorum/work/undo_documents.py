"""Working out what a task's documents would be without its writes. Nothing here changes a file."""

import os
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import Match, SequenceMatcher
from typing import Literal

from quorum.errors import DamagedFile
from quorum.store import OPERATOR, Event, Store
from quorum.store.git.tracking import ROOTS, tracked
from quorum.text import digest
from quorum.work.outside_effects import events_where

Action = Literal["delete", "restore", "partly", "keep", "gone"]
_NOT_APART = "history does not hold the task's version on its own"
_TRAILER = "%(trailers:key={},valueonly,separator=%x20)"
_LOG_FORMAT = f"--format=%H%x00%an%x00{_TRAILER.format('Quorum-Task')}%x00{_TRAILER.format('Quorum-Event')}"


@dataclass(frozen=True)
class DocumentPlan:
    """What an undo does to one file. `text` is the new text, for `restore` and `partly`."""

    path: str
    action: Action
    why: str = ""
    text: str = ""


@dataclass(frozen=True)
class _Edit:
    """A file before and after one commit of the task. `before` is None if the commit created the file."""

    commit: str
    before: str | None
    after: str


def plan(store: Store, task: str, writes: list[Event], written: tuple[str, ...]) -> list[DocumentPlan]:
    """`writes` are the task's file.written events, and `written` the files that its record names."""
    by_name: dict[str, list[Event]] = defaultdict(list)
    for event in writes:
        by_name[str(event.data.get("path"))].append(event)
    plans = [DocumentPlan(name, "keep", "the log does not show what it wrote") for name in written if not writes]
    edits: dict[str, list[_Edit]] = defaultdict(list)  # by the file's present name
    for name, events in by_name.items():
        found = _edits(store, task, name, events) if tracked(name) else "history does not hold this folder"
        if isinstance(found, str):
            plans.append(DocumentPlan(name, "keep", found))
            continue
        for edit in found:
            edits[_present_name(store, name, edit.commit)].append(edit)
    return plans + [_without_edits(store, name, its_edits) for name, its_edits in edits.items()]


def without_edit(before: str, after: str, present: str) -> tuple[str, int]:
    """`present` without the edit that made `after` of `before`, and how many of its passages others have changed.

    Those passages stay. Git would also call it a conflict when the others only wrote next to a passage.
    """
    if present == after:
        return before, 0
    old, new, now = (_lines(text) for text in (before, after, present))
    matches = SequenceMatcher(None, new, now).get_matching_blocks()
    moved_to = {match.a + n: match.b + n for match in matches for n in range(match.size)}
    clashes = 0
    for old_lines, start, end in reversed(list(_passages(old, new))):
        at = _place(moved_to, start, end, len(new))
        if at is not None:
            now[at : at + end - start] = old_lines
        elif old_lines or not _is_removed(matches, start, end):
            clashes += 1
    text = "".join(now)
    return text if present.endswith("\n") else text.removesuffix("\n"), clashes


def _lines(text: str) -> list[str]:
    """Each line with a newline, so that a last line stays the same line when another is added after it."""
    return [f"{line}\n" for line in text.removesuffix("\n").split("\n")] if text else []


def _passages(old: list[str], new: list[str]) -> Iterator[tuple[list[str], int, int]]:
    """Each passage that differs: its old lines, and its range in `new`. Lines changed in place count one by one."""
    for kind, old_start, old_end, start, end in SequenceMatcher(None, old, new).get_opcodes():
        if kind == "replace" and old_end - old_start == end - start:
            yield from (([old[old_start + n]], start + n, start + n + 1) for n in range(end - start))
        elif kind != "equal":
            yield old[old_start:old_end], start, end


def _place(moved_to: dict[int, int], start: int, end: int, length: int) -> int | None:
    """Where a range of lines stands now, if it is whole. An empty range is placed by the line before or after it."""
    if start < end:
        at = moved_to.get(start)
        whole = at is not None and all(moved_to.get(n) == at + n - start for n in range(start, end))
        return at if whole else None
    if start - 1 in moved_to:
        return moved_to[start - 1] + 1
    return moved_to.get(start) if length else 0


def _is_removed(matches: list[Match], start: int, end: int) -> bool:
    """Whether a range of lines is gone with nothing in its place."""
    earlier_a = 0
    earlier_b = 0
    for match in matches:
        if earlier_a <= start and end <= match.a:
            return earlier_b == match.b
        earlier_a = match.a + match.size
        earlier_b = match.b + match.size
    return False


def _without_edits(store: Store, name: str, edits: list[_Edit]) -> DocumentPlan:
    path = store.root / name
    if os.path.realpath(path) != str(path):
        return DocumentPlan(name, "keep", "it is now a link")
    try:
        present = None if path.is_dir() else store.read(path)
    except DamagedFile as error:
        return DocumentPlan(name, "keep", f"it cannot be read: {error.problem}")
    if present is None:
        return DocumentPlan(name, "gone", "it has been deleted since")
    text = present
    clashes = 0
    for edit in reversed(edits):
        if edit.before is None:
            if text == edit.after and not clashes:
                return DocumentPlan(name, "delete")
            return DocumentPlan(name, "keep", "the task created it, and others have built on it")
        if text != edit.before:
            text, more = without_edit(edit.before, edit.after, text)
            clashes += more
    if text == present:
        why = "others have changed the same lines since" if clashes else "the task's changes are no longer in it"
        return DocumentPlan(name, "keep" if clashes else "gone", why)
    if clashes:
        return DocumentPlan(name, "partly", "where others have changed the same lines since, theirs stay", text)
    return DocumentPlan(name, "restore", "" if present == edits[-1].after else "later edits stay", text)


def _edits(store: Store, task: str, name: str, events: list[Event]) -> list[_Edit] | str:
    """The task's commits of one file, oldest first, or the reason why its writes cannot be told apart."""
    history = store.history
    rows = history.repository.run("log", "--reverse", _LOG_FORMAT, "--", f":(literal){name}")
    commits = [row.split("\0") for row in rows.decode("utf-8", "replace").splitlines()]
    versions = {event.data.get("digest") for event in events}
    edits: dict[str, _Edit] = {}
    for event in events:
        commit = _commit_of(event, task, commits)
        after = _text_at(store, commit, name)
        if after is None or digest(name + after) not in versions:
            if _wrote_what_was_there(store, name, event, commits):
                continue
            return _NOT_APART
        if commit not in edits:
            before = _text_at(store, f"{commit}^", name)
            if _shares_the_commit(store, name, event, commit, commits):
                return _NOT_APART
            edits[commit] = _Edit(commit, before, after)
    return list(edits.values())


def _commit_of(event: Event, task: str, commits: list[list[str]]) -> str:
    """The first commit that was made with `event` in the log. Commits of Quorum 0.1 name an event, and no task."""
    for commit, author, tasks, last_events in commits:
        if author != OPERATOR and tasks in ("", task):
            for clone, _, seq in (each.partition(":") for each in last_events.split()):
                if clone == event.clone and seq.isdecimal() and int(seq) >= event.seq:
                    return commit
    return ""


def _shares_the_commit(store: Store, name: str, event: Event, commit: str, commits: list[list[str]]) -> bool:
    """Whether another task's write of the file went into the same commit, as it could under Quorum 0.1."""
    condition = "path = ? AND type = 'file.written' AND clone = ? AND seq < ?"
    earlier = events_where(store, condition, name, event.clone, event.seq)[-1:]
    others = [other for other in earlier if other.data.get("task") != event.data.get("task")]
    return any(_commit_of(other, str(other.data.get("task")), commits) == commit for other in others)


def _wrote_what_was_there(store: Store, name: str, event: Event, commits: list[list[str]]) -> bool:
    """A write that changed nothing has no commit, and its text is that of a commit which is not the task's."""
    texts = (_text_at(store, commit, name) for commit, *_ in reversed(commits))
    return any(text is not None and digest(name + text) == event.data.get("digest") for text in texts)


def _text_at(store: Store, commit: str, name: str) -> str | None:
    try:
        return store.history.text_at(commit, name) if commit else None
    except DamagedFile:
        return None


def _present_name(store: Store, name: str, commit: str) -> str:
    """Follow a file through the renames since `commit`."""
    run = store.history.repository.run
    renames = ("-M", "--diff-filter=R", "--name-status", "-z")
    followed = _renamed(name, run("log", "--reverse", "--format=", *renames, f"{commit}..HEAD", "--", *ROOTS))
    if os.path.lexists(store.root / followed):
        return followed
    # A rename may have been committed as a removal and, later, a new file.
    return _renamed(name, run("diff", *renames, commit, "HEAD", "--", *ROOTS))


def _renamed(name: str, listing: bytes) -> str:
    fields = os.fsdecode(listing).split("\0")
    for old, new in zip(fields[1::3], fields[2::3], strict=False):
        if old == name:
            name = new
    return name
