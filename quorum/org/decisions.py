"""`org.decide`: the operator's decisions."""

from quorum.json_types import Json
from quorum.memory.decision_records import Decision
from quorum.org.rows import Rows
from quorum.runtime.runtime import Runtime

MOST_SIMILAR = 3


def decide(runtime: Runtime, text: str, replaces: str) -> Json:
    services = runtime.services
    decision = services.rulings.rule(text, replaces)
    alike = [] if replaces else services.decisions.alike(text, [""], MOST_SIMILAR + 1)
    similar = [_row(runtime, other) for other in alike if other.id != decision.id][:MOST_SIMILAR]
    return _row(runtime, decision) | {"goals": goals_behind(runtime, decision), "similar": similar}


def goals_behind(runtime: Runtime, decision: Decision) -> Rows:
    return [{"id": goal.id, "status": goal.status} for goal in runtime.services.decision_work.goals_behind(decision)]


def _row(runtime: Runtime, decision: Decision) -> Json:
    fields = decision.fields
    return {
        "id": decision.id,
        "decision": decision.headline,
        "topic": decision.topic,
        "status": fields.status,
        "created": fields.created,
        "replaces": fields.replaces or None,
        "meeting": fields.meeting or None,
        "path": runtime.store.relative(runtime.services.decisions.folder.file(decision.id)),
    }
