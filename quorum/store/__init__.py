"""Everything that touches the disk: atomic changes, records, the audit log, history and secrets."""

from quorum.store.audit import Event
from quorum.store.store import OPERATOR, RUNTIME, Store

__all__ = ["OPERATOR", "RUNTIME", "Event", "Store"]
