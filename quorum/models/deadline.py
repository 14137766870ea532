"""The deadline of a whole model call. A limit on silence would not do, since a stream can send pings for ever."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from quorum.models.contract import PassingFault

RETRY_AFTER = 60  # seconds; such a call is charged its worst case, so there is no quick retry


@asynccontextmanager
async def deadline(model: str, seconds: float | None) -> AsyncIterator[None]:
    try:
        async with asyncio.timeout(seconds) as limit:
            yield
    except TimeoutError:
        if not limit.expired():
            raise
        remedy = "If it is only slow, raise `timeout` in quorum.toml."
        raise PassingFault(f"{model} did not finish its reply in {seconds:g} s. {remedy}", None, RETRY_AFTER) from None
