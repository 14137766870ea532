"""Time, as something that can be replaced in tests."""

from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import asyncio

SET_BACK = timedelta(minutes=5)  # a clock that goes back by less was only corrected


class SystemClock:
    """The real clock. asyncio is imported on use: commands that only read the time start faster without it."""

    def now(self) -> datetime:
        return datetime.now(UTC)

    async def sleep(self, seconds: float) -> None:
        import asyncio

        await asyncio.sleep(seconds)

    async def wait(self, event: "asyncio.Event", seconds: float) -> None:
        """Return when `event` is set or `seconds` have passed."""
        import asyncio

        try:
            async with asyncio.timeout(seconds):
                await event.wait()
        except TimeoutError:
            return
