"""The decisions that hold now, each with what it replaced and what the operator has said since.

The records are read here, and not through `meetings.decisions`, which would make `status` import search.
"""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict, dataclass, fields
from pathlib import Path

from quorum.dates import local_minute, parse_moment
from quorum.errors import QuorumError
from quorum.json_types import Json
from quorum.meetings.minutes import UNDECIDED, MeetingFields
from quorum.org.readable import if_readable, readable
from quorum.org.rows import Rows
from quorum.runtime.runtime import Runtime
from quorum.store import OPERATOR, Event, files, frontmatter
from quorum.store.records import LONGEST_ID
from quorum.text import one_line
from quorum.work.board import words_on
from quorum.work.operator_words import Word

RECENT_DECISIONS = 5
MOST_REPLACED = 3
LONGEST_CHAIN = 50
_NOT_IN_FORCE = ("replaced", "superseded", "deprecated", "rejected", "proposed", "draft")
_MINUTE = len("2026-03-02 09:30")


@dataclass(frozen=True)
class _Decision:
    """The front matter of a decision record."""

    id: str
    status: str = ""
    decision: str = ""
    topic: str = ""
    panel: str = ""
    meeting: str = ""
    replaces: str = ""
    replaced_by: str = ""
    created: str = ""


def standing_decisions(runtime: Runtime) -> Rows:
    """The latest decisions that hold, newest first, as `standing` gives them."""
    find = runtime.store.events.find
    # An older org has only the meetings' events. More are taken than are shown, since several may lead to one decision.
    types = ("decision.made", "meeting.closed", "meeting.decided")
    events = [event for type in types for event in find(type=type, limit=RECENT_DECISIONS * 4)]
    events.sort(key=lambda event: (event.at, event.seq), reverse=True)
    rows: dict[str, Json] = {}
    for id in dict.fromkeys(map(decision_id, events)):
        if len(rows) == RECENT_DECISIONS:
            break
        chain = _chain(runtime, id, "replaced_by")
        if chain and chain[-1].id not in rows and _holds(chain[-1]):
            rows[chain[-1].id] = _row(runtime, chain)
    return list(rows.values())


def decision_id(event: Event) -> str:
    return str(event.data.get("id" if event.type == "decision.made" else "meeting"))


def standing(runtime: Runtime, id: str) -> Json | None:
    """What holds now in the place of the decision or meeting `id`. None if no file tells of such a decision.

    `id` and `decision` are those of the one that holds, and `decision` is empty if none is known to. `replaced` lists
    the earlier ones, newest first. `since_said` is the operator's latest word on its goal, if that came later.
    """
    chain = _chain(runtime, id, "replaced_by")
    if chain and _holds(chain[-1]):
        return _row(runtime, chain)
    if meeting := if_readable(runtime.board.meetings, id):
        chain = _with_minutes(chain, id, meeting.fields)
    return _row(runtime, chain) if chain else None


def _with_minutes(chain: list[_Decision], id: str, meeting: MeetingFields) -> list[_Decision]:
    """Fill in from a meeting's minutes what a missing or damaged record would have said."""
    if meeting.decision in ("", UNDECIDED):
        return chain
    topic = one_line(meeting.topic, 300)
    text = meeting.overruled or meeting.decision
    chain = chain or [_Decision(id, "", text, topic, meeting.panel, id, "", meeting.replaced_by, meeting.created)]
    if meeting.overruled and len(chain) == 1:
        return [*chain, _Decision(meeting.replaced_by or id, decision=meeting.decision, topic=topic)]
    return chain


def _row(runtime: Runtime, chain: list[_Decision]) -> Json:
    """`chain` leads from some decision to the last that is known to have replaced it."""
    last = chain[-1]
    # Each is listed once, whether it was reached from before or from after.
    earlier = [*reversed(chain[:-1]), *_chain(runtime, chain[0].replaces, "replaces", MOST_REPLACED)]
    replaced = list({each.id: each for each in earlier if each != last}.values())
    everything = [last, *replaced]
    holds = _holds(last)
    listed = replaced if holds else everything
    word = _later_word(runtime, last, (each.meeting for each in everything)) if holds else None
    return {
        "id": last.id,
        "topic": next((each.topic for each in everything if each.topic not in ("", last.decision)), ""),
        "decision": last.decision if holds else "",
        "panel": last.panel,
        "meeting": next((each.meeting for each in everything if each.meeting), ""),
        "path": runtime.store.relative(_file(runtime, last.id)) if last.status else "",
        "replaced": [{"id": each.id, "decision": each.decision} for each in listed[:MOST_REPLACED]],
        "since_said": asdict(word) if word else None,
    }


def _holds(decision: _Decision) -> bool:
    return not (decision.replaced_by or decision.status.startswith(_NOT_IN_FORCE))


def _chain(runtime: Runtime, id: str, link: str, most: int = LONGEST_CHAIN) -> list[_Decision]:
    """The record `id`, the one that its key `link` names, and so on, for as long as they can be read."""
    found: dict[str, _Decision] = {}
    while id not in found and len(found) < most and (decision := _read(runtime, id)):
        found[id] = decision
        id = getattr(decision, link)
    return list(found.values())


def _file(runtime: Runtime, id: str) -> Path:
    return runtime.store.workspace / "docs" / "decisions" / f"{id}.md"


def _read(runtime: Runtime, id: str) -> _Decision | None:
    if not id or "/" in id or not id.isprintable() or len(id.encode()) > LONGEST_ID:
        return None
    path = _file(runtime, id)
    with suppress(QuorumError):
        if text := runtime.store.read(path, 5 * files.MB):
            parsed, body = frontmatter.split(text, path)
            facts = {field.name: str(parsed.data.get(field.name) or "").strip() for field in fields(_Decision)}
            title = body.strip().partition("\n")[0].lstrip("# ")
            status = facts["status"].lower() or "accepted"
            return _Decision(**facts | {"id": id, "status": status, "decision": facts["decision"] or title})
    return None


def _later_word(runtime: Runtime, decision: _Decision, meetings: Iterable[str]) -> Word | None:
    """The operator's latest word on the goal that one of `meetings` was held for, if it came after the decision."""
    board = runtime.board
    meeting = next((held for held in readable(board.meetings, meetings) if held.fields.goal), None)
    goal = if_readable(board.goals, meeting.fields.goal) if meeting else None
    if not (meeting and goal):
        return None
    made = _minute(runtime, decision.created)
    by_operator = decision.id != meeting.id or meeting.fields.decided_by == OPERATOR
    for word in reversed(words_on(goal)):
        said = word.at[:_MINUTE]
        made_the_decision = by_operator and said == made and word.kind in ("answer", "decision")
        if word.text not in ("", decision.decision) and said >= made and not made_the_decision:
            return word
    return None


def _minute(runtime: Runtime, stamp: str) -> str:
    """A record's time as the operator's words are dated; empty if it has none."""
    zone = runtime.config.settings.org.zone
    try:
        return local_minute(parse_moment(stamp, zone), zone)[:_MINUTE]
    except (ValueError, OverflowError):
        return ""
