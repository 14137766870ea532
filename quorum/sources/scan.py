"""Counting the groups in a source's log files, in bounded memory."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from quorum.errors import ToolError
from quorum.sources import logfiles
from quorum.sources.entries import LogEntry, entries
from quorum.sources.groups import EXAMPLE_SIZE, Group, LogQuery, ScanResult, excerpt, withheld
from quorum.sources.similarity import shape, title
from quorum.sources.timestamps import Timestamps
from quorum.store.secrets import SecretStore
from quorum.text import digest

MOST_GROUPS = 4000
_DAY = 86_400


def scan(paths: list[Path], question: LogQuery, stamps: Timestamps, secrets: SecretStore, encoding: str) -> ScanResult:
    tally = Tally(question, secrets)
    problems: list[str] = []
    old = 0
    for path in paths:
        try:
            if path.stat().st_mtime < question.since - _DAY:  # a day allows for a wrong clock or zone
                old += 1
            else:
                tally.add(entries(_readable_lines(path, encoding, problems), stamps))
        except OSError as error:
            problems.append(_problem(path, error))
    if problems and not tally.read:
        raise ToolError(" ".join(problems[:5]))
    remarks = problems[:5]
    remarks.append(f"Entries read: {tally.read:,}. Files: {len(paths) - old:,}.")
    if old:
        remarks.append(f"Files last written before the window: {old:,}.")
    if tally.undated:
        remarks.append(f"Matches with no readable time, counted whatever the window: {tally.undated:,}.")
    if tally.dropped:
        remarks.append(
            f"There were too many groups to hold. Entries dropped with the rarest: {tally.dropped:,}. "
            "Counts may be low; narrow the query."
        )
    if len(problems) > 5:
        remarks.append(f"Files with faults: {len(problems):,}.")
    return ScanResult(tally.groups(), tally.total, remarks)


def _readable_lines(path: Path, encoding: str, problems: list[str]) -> Iterator[str]:
    """A file's lines up to its first fault. Ending without an exception lets the entry before the fault count."""
    try:
        yield from logfiles.lines(path, encoding)
    except logfiles.UNREADABLE as error:
        problems.append(_problem(path, error))


def _problem(path: Path, error: Exception) -> str:
    return f"{path.name} could not be read to its end: {getattr(error, 'strerror', '') or error}."


class Tally:
    """Counts the log entries that match a question into groups, keeping at most `MOST_GROUPS` of them."""

    def __init__(self, question: LogQuery, secrets: SecretStore) -> None:
        self._question = question
        self._secrets = secrets
        self._groups: dict[int, Group] = {}
        terms = re.findall(r'(-?)(?:"([^"]+)"|(\S+))', question.query.casefold())
        self._wanted = [phrase or word for minus, phrase, word in terms if not minus]
        self._unwanted = [phrase or word for minus, phrase, word in terms if minus]
        self.read = 0
        self.total = 0
        self.undated = 0
        self.dropped = 0

    def add(self, found: Iterable[LogEntry]) -> None:
        question = self._question
        for entry in found:
            self.read += 1
            if entry.at is not None and not question.since <= entry.at <= question.until:
                continue
            key, error = shape(entry.body)
            if question.errors_only and not error:
                continue
            if question.query and not self._matches("\n".join(entry.lines)):
                continue
            group = self._groups.get(hash(key)) or self._new_group(key, error, entry)
            self._count(group, entry.at)

    def groups(self) -> list[Group]:
        return [
            replace(group, title=excerpt(group.title, self._secrets), example=excerpt(group.example, self._secrets))
            for group in self._groups.values()
        ]

    def _matches(self, text: str) -> bool:
        folded = text.casefold()
        if not all(term in folded for term in self._wanted):
            return False
        if self._wanted or any(term in folded for term in self._unwanted):
            # The scrubbed text decides, or a series of queries could spell out a secret.
            folded = withheld(text, self._secrets).casefold()
        return all(term in folded for term in self._wanted) and not any(term in folded for term in self._unwanted)

    def _count(self, group: Group, at: float | None) -> None:
        self.total += 1
        group.count += 1
        if at is None:
            self.undated += 1
        elif group.first is None or group.last is None:
            group.first = at
            group.last = at
        elif at > group.last:
            group.last = at
        elif at < group.first:
            group.first = at

    def _new_group(self, key: str, error: bool, entry: LogEntry) -> Group:
        if len(self._groups) >= MOST_GROUPS:
            self._drop_rarest()
        heading = self._shortened(title(entry.body), 400)
        example = self._shortened("\n".join(entry.lines), EXAMPLE_SIZE)
        group = Group(digest(key), heading, example, error)
        self._groups[hash(key)] = group
        return group

    def _shortened(self, text: str, limit: int) -> str:
        """Most groups in a varied log are dropped again, so only a text too long to keep is scrubbed and cut now."""
        return text if len(text) <= limit else excerpt(text, self._secrets)

    def _drop_rarest(self) -> None:
        """Keep the commonest errors and the commonest other groups, so that noise cannot push out a rare error."""
        ranked = sorted(self._groups.items(), key=lambda item: -item[1].count)
        self._groups = {}
        for error in (True, False):
            kind = [item for item in ranked if item[1].error is error]
            self._groups.update(kind[: MOST_GROUPS // 4])
            self.dropped += sum(group.count for _, group in kind[MOST_GROUPS // 4 :])
