"""Which record a file is. A record's id starts as its file's name, and stays with the file when that is renamed."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta

from quorum.dates import utc_stamp
from quorum.store.events import EventIndex
from quorum.text import one_line

ID_KEY = "quorum_id"
_GENERATED = re.compile(r".*-(?:[0-9a-f]{6}|[0-9a-f]{10})")
OWN_STAMP = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d+Z")


@dataclass(frozen=True)
class Marks:
    """What a file says of its own identity."""

    stem: str  # its name, without .md
    id: str  # in its front matter; empty in a file that Quorum has not written since it began to keep ids
    created: str
    started: str
    title: str
    settled: bool


def may_be_renamed(file: Marks) -> bool:
    """For a file with no id of its own: whether Quorum has written it, and did not choose its name."""
    return any(map(OWN_STAMP.fullmatch, (file.created, file.started))) and not _GENERATED.fullmatch(file.stem)


class RecordIds:
    """Decides for the files of one folder. `marks_of` gives a file's `Marks` by its stem, or None if it is gone."""

    def __init__(self, noun: str, events: Callable[[], EventIndex], marks_of: Callable[[str], Marks | None]) -> None:
        self._noun = noun
        self._events = events
        self._marks_of = marks_of

    def claimed_by(self, file: Marks) -> str:
        """The id of the record that the file is, or is a copy of."""
        return file.id or self._logged_id(file) or file.stem

    def holds(self, file: Marks, id: str, holder: str) -> bool:
        """Whether a file that claims `id` is that record, and not a copy. `holder` is the stem known to have it."""
        if file.stem == id:
            return True
        if self._is_the_original(self._marks_of(id), file, id):
            return False
        for stem in (holder, self.last_renamed_to(id)):
            if stem == file.stem:
                return True
            if stem and stem != id and (other := self._marks_of(stem)) and self.claimed_by(other) == id:
                return False
        return True

    def last_renamed_to(self, id: str) -> str:
        """The stem that the log last saw the record under."""
        sql = "SELECT data FROM events WHERE type = 'file.renamed' AND json_extract(data, ?) = ? ORDER BY at, seq"
        rows = self._events().rows(sql, f"$.{self._noun}", id)
        return str(json.loads(rows[-1][0]).get("path", "")).rpartition("/")[2][:-3] if rows else ""

    def _is_the_original(self, named: Marks | None, claimant: Marks, id: str) -> bool:
        """Whether the file that is named `id` is that record. If not, it is new work under a name that came free."""
        if named is None:
            return False
        if named.id:
            return named.id == id
        return claimant.settled or (named.created, named.started) == (claimant.created, claimant.started)

    def _logged_id(self, file: Marks) -> str:
        """An older file has no id of its own. The log has one, at the moment that the file was made or started."""
        if not may_be_renamed(file):
            return ""
        stamp = file.created if OWN_STAMP.fullmatch(file.created) else file.started
        made = "request.raised" if self._noun == "request" else f"{self._noun}.added"
        ids = []
        with suppress(ValueError):
            moment = datetime.fromisoformat(stamp)
            span = (utc_stamp(moment + timedelta(seconds=seconds)) for seconds in (-1, 2))
            sql = "SELECT data FROM events WHERE type = ? AND at BETWEEN ? AND ? ORDER BY at, seq"
            rows = self._events().rows(sql, made if stamp == file.created else "task.started", *span)
            opening = one_line(file.title.lstrip("> "), 80)[:40]
            events = (json.loads(data) for (data,) in rows)
            ids = [str(event.get(self._noun, "")) for event in events if opening in str(event.get("text"))]
        if file.stem in ids:
            return file.stem
        for id in ids:
            named = self._marks_of(id)
            if named is None or (named.created, named.started) == (file.created, file.started):
                return id
        return ""
