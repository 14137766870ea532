"""A traceback for the developer."""

import traceback

from quorum.event_types import EventType
from quorum.store.store import Store


def log_crash(store: Store, event: EventType, **facts: str) -> None:
    """Log the exception being handled. structlog's own rendering would show local variables, secrets among them."""
    import structlog

    structlog.get_logger().error(event, exception=store.secrets.scrub(traceback.format_exc()), **facts)
