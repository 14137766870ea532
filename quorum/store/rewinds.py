"""Money only goes forward: when the audit log has gone back, what it knew is put back."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import pairwise

from quorum.store import files
from quorum.store.audit import AuditLog, Event, clone_of, line_hash, parse, whole_lines
from quorum.store.git.repository import Blob, GitFailed, Repository
from quorum.store.git.sharing import GitActivity
from quorum.store.git.tracking import AUDIT, RUNTIME

# A conflict's markers, and the common ancestor's lines that some settings put between them.
_CONFLICT_MARKS = re.compile(rb"(?ms)^\|{7} .*?^={7}\r?\n|^(?:<{7} |={7}|>{7} )[^\n]*\n")


@dataclass
class Rewind:
    """What was put back. `carried` are events of another line of history, which the caller must log again."""

    events: int = 0
    by_git: list[str] = field(default_factory=list)  # segments
    by_hand: list[str] = field(default_factory=list)
    carried: list[Event] = field(default_factory=list)
    first_lost: dict[str, int] = field(default_factory=dict)  # in each chain, the first event that had gone

    def as_event(self, at: str) -> Event:
        cause = "The audit log was cut back, and not by git" if self.by_hand else "Git took the audit log back"
        count = "1 event is" if self.events == 1 else f"{self.events:,} events are"
        text = f"{cause}. {count} restored, so what was spent stays spent"
        facts = {"text": text, "events": self.events, "by_git": self.by_git, "by_hand": self.by_hand}
        return Event("audit.rewound", RUNTIME, at, facts | {"first_lost": self.first_lost})


class Rewinds:
    """Compares the log with its kept links. Callers of `mend` hold the store's lock."""

    def __init__(self, log: AuditLog, repository: Repository, git_activity: GitActivity) -> None:
        self._log = log
        self._repository = repository
        self._git_activity = git_activity
        self._checked: object = None

    def mend(self) -> Rewind | None:
        kept = self._log.kept
        version: object = files.signature(self._log.folder), files.signature(kept.folder)
        if version == self._checked:
            return None
        rewind = Rewind()
        had_kept = bool(kept.names())
        if not had_kept:
            self._keep_what_history_had()
        if unlinked := self._unlinked():
            # A copy of a running org may have caught the log and its links at different moments.
            new_copy = had_kept and self._log.clone not in map(clone_of, self._log.segments())
            if kept.names().intersection(unlinked):
                self._git_activity.wait_for_checkout()
            forked: set[str] = set()  # clones whose chain has gone another way than the kept one
            for segment in self._unlinked():
                if segment in self._log.gone_back and self._repository.is_halfway():
                    version = None  # `--abort` needs the file as git left it, so events go to the kept one for now
                    continue
                self._mend_segment(segment, forked, rewind, new_copy)
        self._checked = version
        return rewind if rewind.events else None

    def done_by_git(self, segment: str) -> bool:
        """Whether the log's file is as a checkout, reset, revert or stash would leave it."""
        name = AUDIT + segment
        run = self._repository.run
        with suppress(GitFailed):
            last = run("log", "-1", "--numstat", "--format=%cn%n%B%x00", "--", name).decode("utf-8", "replace")
            message, _, counts = last.partition("\0")
            cut_by_a_person = counts.split()[1:2] not in ([], ["0"]) and not message.startswith(f"{RUNTIME}\n")
            in_head = run("ls-tree", "HEAD", "--", name).decode().split()[2:3]
            if not (self._log.folder / segment).exists():
                return not in_head and (not cut_by_a_person or "This reverts commit" in message)
            blob = run("hash-object", "--no-filters", "--", name).decode().strip()
            if in_head == [blob] and not cut_by_a_person:
                return True
            own_commits = ["--all", "--reflog", f"--committer=^{RUNTIME} <"]
            return bool(run("log", "-1", *own_commits, f"--find-object={blob}", "--format=%H", "--", name))
        return False

    def _keep_what_history_had(self) -> None:
        """In a new clone, or after an upgrade, git may have taken the log back before anything was kept."""
        if not (self._log.folder.parents[1] / ".git" / "HEAD").exists():
            return
        longest: dict[str, Blob] = {}
        with suppress(GitFailed):
            for name, blob in self._repository.earlier_versions(AUDIT):
                segment = name.removeprefix(AUDIT)
                size = longest[segment].size if segment in longest else files.length(self._log.folder / segment)
                if clone_of(segment) and blob.size > size:
                    longest[segment] = blob
            for segment, blob in longest.items():
                files.write(self._log.kept.folder / segment, self._repository.run("cat-file", "blob", blob.sha))

    def _unlinked(self) -> list[str]:
        kept = self._log.kept
        names = {*self._log.segments(), *filter(clone_of, kept.names())}
        return sorted(name for name in names if not kept.is_linked(name))

    def _mend_segment(self, segment: str, forked: set[str], rewind: Rewind, new_copy: bool) -> None:
        kept = self._log.kept
        path = self._log.folder / segment
        present = files.read(path)
        conflicted = bool(present and re.search(rb"(?m)^<{7} ", present))
        if conflicted:
            present = _CONFLICT_MARKS.sub(b"", present or b"")
            files.write(path, present)
        known = whole_lines(files.read(kept.folder / segment) or b"")
        clone = clone_of(segment)
        if present is not None and present.startswith(known):
            kept.keep(segment)
        elif known.startswith(present or b"") and clone not in forked:
            lost = known[len(whole_lines(present or b"")) :].splitlines()
            by_git = conflicted or new_copy or self.done_by_git(segment)
            (rewind.by_git if by_git else rewind.by_hand).append(segment)
            rewind.events += len(lost)
            if first := next(filter(None, (parse(line, clone) for line in lost)), None):
                rewind.first_lost.setdefault(clone, first.seq)
            kept.put_back(segment)
        else:
            forked.add(clone)
            # An edited segment stays as it is, as evidence. Two whole chains are two lines of history.
            if _is_a_chain(known) and _is_a_chain(present or b""):
                self._carry(segment, known, rewind)
            kept.drop(segment) if present is None else kept.keep(segment)

    def _carry(self, segment: str, known: bytes, rewind: Rewind) -> None:
        present = {_content(event) for event in self._events_on_disk()}
        events = filter(None, (parse(line, "") for line in known.splitlines()))
        lost = [Event(e.type, e.actor, e.at, e.data) for e in events if _content(e) not in present]
        if lost:
            rewind.carried += lost
            rewind.events += len(lost)
            rewind.by_git.append(segment)

    def _events_on_disk(self) -> Iterator[Event]:
        for segment in self._log.segments():
            lines = (files.read(self._log.folder / segment) or b"").splitlines()
            yield from filter(None, (parse(line, "") for line in lines))


def _content(event: Event) -> str:
    return json.dumps([event.type, event.actor, event.at, event.data])


def _is_a_chain(data: bytes) -> bool:
    lines = whole_lines(data).split(b"\n")[:-1]
    return all((event := parse(line, "")) and event.prev == line_hash(before) for before, line in pairwise(lines))
