"""Putting groups into words: a digest for the inbox, and a short form for memory."""

from collections.abc import Container
from dataclasses import dataclass
from datetime import datetime, tzinfo
from functools import cached_property

from quorum.sources.groups import Group, LogQuery, ScanResult
from quorum.text import one_line, quoted

LISTED = 50  # groups in the long form
IN_MEMORY = 3  # groups in the short form


@dataclass
class Digest:
    """The groups found in one source as text: errors first, then new groups, then the most frequent."""

    source: str
    question: LogQuery
    found: ScanResult
    seen: Container[str]
    zone: tzinfo

    @cached_property
    def listed(self) -> list[Group]:
        return sorted(self.found.groups, key=lambda g: (not g.error, g.key in self.seen, -g.count))[:LISTED]

    def short(self) -> str:
        lines = [f"{self._seen_label(g)}, {g.count:,}×: {one_line(g.title, 100)}" for g in self.listed[:IN_MEMORY]]
        return "\n".join([self._heading(), *lines])

    def long(self) -> str:
        """The list comes before the examples, because a prompt may have room for only the start."""
        numbered = list(enumerate(self.listed, 1))
        rest = len(self.found.groups) - len(self.listed)
        lines = [
            f"{n}. {self._seen_label(group)}, {group.count:,}×, {self._time_span(group)}: {one_line(group.title, 200)}"
            for n, group in numbered
        ]
        parts = [
            self._heading(),
            " ".join(one_line(remark, 400) for remark in self.found.remarks),
            "\n".join(lines),
            f"Groups not listed: {rest:,}. Narrow the query to see them." if rest else "",
            *(f"Example of {n}:\n{quoted(group.example)}" for n, group in numbered if group.example),
        ]
        return "\n\n".join(filter(None, parts))

    def _heading(self) -> str:
        question = self.question
        groups = self.found.groups
        what = f"{'Errors' if question.errors_only else 'Log entries'} in {self.source}"
        matching = f" matching {one_line(question.query, 80)!r}" if question.query else ""
        window = f"{self._time(question.since)} to {self._time(question.until)} {self.zone}"
        new = sum(group.key not in self.seen for group in groups)
        noun = "groups" if len(groups) > 1 else "group"
        counts = f"{self.found.total:,} in {len(groups):,} {noun}, {new:,} new" if groups else "none"
        return f"{what}{matching}, {window}: {counts}."

    def _seen_label(self, group: Group) -> str:
        return "seen before" if group.key in self.seen else "NEW"

    def _time_span(self, group: Group) -> str:
        if group.first is None or group.last is None:
            return "no time"
        return f"first {self._time(group.first)}, last {self._time(group.last)}"

    def _time(self, at: float) -> str:
        return f"{datetime.fromtimestamp(at, self.zone):%Y-%m-%d %H:%M:%S}"
