"""Running users' code away from the org's event loop, so that a slow or stuck tool holds up nothing else.

A plain function gets a thread for each call. Async functions share one event loop on a thread of its own,
so that a client which was made in one call, such as an HTTP session, still works in the next.
"""

import asyncio
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, TypeVar

T = TypeVar("T")
RESPONSE_TIME = 2  # seconds; a shared loop that takes longer to respond is blocked by some tool


def in_thread(function: Callable[[], T], name: str) -> "Future[T]":
    """Not a pool's thread: Python would wait for that at exit, however long the function hangs."""
    outcome: Future[T] = Future()
    outcome.set_running_or_notify_cancel()

    def run() -> None:
        try:
            outcome.set_result(function())
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=run, name=name, daemon=True).start()
    return outcome


class _ToolLoop:
    """The event loop of async tools. It lasts as long as the process, as a module's clients do."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._loop: asyncio.AbstractEventLoop | None = None

    def get(self) -> asyncio.AbstractEventLoop:
        """A loop that a tool has blocked is left to finish its calls, and a new one takes its place."""
        with self._lock:
            if self._loop is None or not _responds(self._loop):
                self._loop = asyncio.new_event_loop()
                threading.Thread(target=self._loop.run_forever, name="quorum-async-tools", daemon=True).start()
            return self._loop


_tool_loop = _ToolLoop()


def _responds(loop: asyncio.AbstractEventLoop) -> bool:
    answered = threading.Event()
    loop.call_soon_threadsafe(answered.set)
    return answered.wait(RESPONSE_TIME)


def await_on_tool_loop(awaitable: Awaitable[T], cancelled: threading.Event) -> T:
    """Block this thread until `awaitable` has ended. It is cancelled once `cancelled` is set."""
    loop = _tool_loop.get()
    outcome: Future[T] = Future()
    tasks: list[asyncio.Task[Any]] = []

    async def run() -> None:
        try:
            outcome.set_result(await awaitable)
        except BaseException as error:  # a SystemExit would otherwise end the shared loop
            outcome.set_exception(error)

    loop.call_soon_threadsafe(lambda: tasks.append(loop.create_task(run())))
    while not outcome.done() and not cancelled.is_set():
        with suppress(TimeoutError):
            outcome.exception(timeout=0.05)
    if not outcome.done():
        # Through call_soon twice, so that the task has begun and `run` sees the cancellation.
        loop.call_soon_threadsafe(lambda: loop.call_soon(tasks[0].cancel))
    return outcome.result()
