"""Housekeeping for a server that runs with no scheduler."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

import structlog
from starlette.concurrency import run_in_threadpool

from quorum.errors import QuorumError
from quorum.org import Org

EVERY = 30  # seconds


@asynccontextmanager
async def with_housekeeping(org: Org) -> AsyncIterator[None]:
    stop = asyncio.Event()

    async def run_periodically() -> None:
        while True:
            try:
                await run_in_threadpool(org.knowledge.tend)
            except QuorumError as error:
                structlog.get_logger().warning("upkeep.delayed", text=str(error))
            with suppress(TimeoutError):
                await asyncio.wait_for(stop.wait(), EVERY)
                return

    task = asyncio.create_task(run_periodically())
    try:
        yield
    finally:
        stop.set()
        await task  # not cancelled: its thread would go on, and outlive the org
