"""The schema of a trigger in quorum.toml."""

from quorum.store.schema import Schema


class Trigger(Schema):
    model: str = ""
