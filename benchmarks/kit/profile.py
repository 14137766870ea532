"""Where the time of a task goes."""

import os
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any
from unittest.mock import patch

from benchmarks.kit import reports
from benchmarks.kit.figures import Figure
from benchmarks.kit.timing import MILLISECONDS
from quorum import Org
from quorum.models.claude import ClaudeModel
from quorum.store import Store


class _Stopwatch:
    """Adds up time on the thread that runs the agents. Git's work, on another thread, is not counted."""

    def __init__(self) -> None:
        self.seconds = dict[str, float]()
        self.counts = Counter[str]()

    @contextmanager
    def timing(self, name: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        if threading.current_thread() is threading.main_thread():
            self.seconds[name] = self.seconds.get(name, 0) + time.perf_counter() - start
            self.counts[name] += 1

    def around(self, name: str, function: Callable[..., Any]) -> Callable[..., Any]:
        return self.timing(name)(function)


def profile(folder: Path, url: str, count: int) -> Iterator[Figure]:
    watch = _Stopwatch()
    reply = ClaudeModel.reply

    async def timed_reply(*arguments: Any) -> Any:
        with watch.timing("model"):
            return await reply(*arguments)

    reports.make(folder, url)
    with Org.open(folder) as org, ExitStack() as patches:
        reports.write(org, range(1))  # a warm-up, which imports the SDK
        patches.enter_context(patch.object(ClaudeModel, "reply", timed_reply))
        patches.enter_context(patch.object(Store, "_commit", watch.around("change", Store._commit)))
        for name in {"fsync", "fdatasync"} & set(dir(os)):
            patches.enter_context(patch.object(os, name, watch.around("sync", getattr(os, name))))
        with watch.timing("all"):
            reports.write(org, range(1, count + 1))
    each = {name: seconds * 1000 / count for name, seconds in watch.seconds.items()}
    calls = {name: f"{number / count:.0f}" for name, number in watch.counts.items()}
    yield Figure(f"Of a task: {calls['model']} streamed calls, the stand-in included", each["model"], MILLISECONDS)
    yield Figure(f"  {calls['change']} changes, written to disk", each["change"], MILLISECONDS)
    yield Figure(f"    of which {calls['sync']} syncs", each["sync"], MILLISECONDS)
    yield Figure("  all else", each["all"] - each["model"] - each["change"], MILLISECONDS)
