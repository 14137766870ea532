"""Makes a model call's deadline pass at a moment that the test chooses, however slow the machine is."""

import asyncio
from contextlib import asynccontextmanager
from types import SimpleNamespace

from quorum.models import deadline


def pass_deadlines_when(monkeypatch, happened):
    """From now on, time runs out for a call once the `threading.Event` is set."""

    async def run_out(limit):
        await asyncio.to_thread(happened.wait, 60)
        limit.reschedule(0)

    @asynccontextmanager
    async def timeout(seconds):
        async with asyncio.timeout(seconds) as limit:
            running_out = asyncio.create_task(run_out(limit))
            try:
                yield limit
            finally:
                running_out.cancel()

    monkeypatch.setattr(deadline, "asyncio", SimpleNamespace(timeout=timeout))
