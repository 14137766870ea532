"""Running users' code away from the org's event loop, so that a slow or stuck tool holds up nothing else.

A plain function gets a thread for each call. Async functions share one event loop on a thread of its own,
so that a client which was made in one call, such as an HTTP session, still works in the next.
"""

import asyncio
import threading
from collections import Counter
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import closing, contextmanager, suppress
from contextvars import copy_context
from functools import partial
from typing import Any, TypeVar

T = TypeVar("T")
POLL = 0.05  # seconds between looks at whether an async call is cancelled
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

    threading.Thread(target=copy_context().run, args=[run], name=name, daemon=True).start()
    return outcome


class _DaemonThreads(ThreadPoolExecutor):
    """What `asyncio.to_thread` uses inside a tool, so that a call which hangs there cannot keep the process alive."""

    def submit(self, function: Callable[..., T], /, *arguments: Any, **options: Any) -> "Future[T]":
        return in_thread(partial(function, *arguments, **options), "quorum-tool-worker")


class _ToolLoop:
    """The event loop of async tools. It lasts as long as the process, as a module's clients do."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._current: asyncio.AbstractEventLoop | None = None
        self._calls = Counter[asyncio.AbstractEventLoop]()

    @contextmanager
    def for_one_call(self) -> Iterator[asyncio.AbstractEventLoop]:
        """A loop that a tool has blocked is replaced. It ends once its own calls have."""
        with self._lock:
            loop = self._current
            if loop is None or not _responds(loop):
                loop = self._replace()
            self._calls[loop] += 1
        try:
            yield loop
        finally:
            with self._lock:
                self._calls[loop] -= 1
                self._end_unused()

    def _replace(self) -> asyncio.AbstractEventLoop:
        loop = asyncio.new_event_loop()
        loop.set_default_executor(_DaemonThreads())
        threading.Thread(target=_serve, args=[loop], name="quorum-async-tools", daemon=True).start()
        self._current = loop
        return loop

    def _end_unused(self) -> None:
        for loop, calls in list(self._calls.items()):
            if not calls and loop is not self._current:
                del self._calls[loop]
                with suppress(RuntimeError):  # it has closed already
                    loop.call_soon_threadsafe(loop.stop)


_tool_loop = _ToolLoop()


def _serve(loop: asyncio.AbstractEventLoop) -> None:
    with closing(loop):
        loop.run_forever()


def _responds(loop: asyncio.AbstractEventLoop) -> bool:
    answered = threading.Event()
    try:
        loop.call_soon_threadsafe(answered.set)
    except RuntimeError:  # a tool stopped it
        return False
    return answered.wait(RESPONSE_TIME)


def await_on_tool_loop(awaitable: Awaitable[T], cancelled: threading.Event) -> T:
    """Block this thread until `awaitable` has ended. It is cancelled once `cancelled` is set."""
    outcome: Future[T] = Future()
    begun = threading.Event()

    async def run() -> None:
        begun.set()
        try:
            outcome.set_result(await awaitable)
        except BaseException as error:  # a SystemExit would otherwise end the shared loop
            outcome.set_exception(error)

    with _tool_loop.for_one_call() as loop:
        task = asyncio.run_coroutine_threadsafe(run(), loop)
        while not wait([outcome], timeout=POLL).done:
            if cancelled.is_set() and begun.is_set():  # cancelled any sooner, `run` would never set the outcome
                task.cancel()
                break
        return outcome.result()
