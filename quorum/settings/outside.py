"""The schemas of what agents may reach beyond the org's own files."""

from pydantic import PositiveInt

from quorum.store.schema import Schema


class SandboxSettings(Schema):
    timeout: PositiveInt = 300  # seconds
    memory_mb: PositiveInt = 2048
    read: tuple[str, ...] = ()  # more folders to show, read-only, such as a toolchain
    path: tuple[str, ...] = ()  # put before the system's folders on PATH
    allow_unsandboxed: tuple[str, ...] = ()  # prefixes that need no approval where no sandbox works
