"""A running org, and a browser to look at it with."""

import shutil
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from benchmarks.kit.figures import Skipped
from benchmarks.kit.orgs import require
from quorum import Org

if TYPE_CHECKING:
    from playwright.sync_api import Browser


@contextmanager
def running(org: Org) -> Iterator[None]:
    """The scheduler runs on a thread until the block ends. It has nothing left to do when the block begins."""
    idle = threading.Event()
    thread = threading.Thread(
        target=lambda: org.run(on_event=lambda event: idle.set() if event.type == "org.idle" else None)
    )
    thread.start()
    try:
        while thread.is_alive() and not idle.wait(0.1):
            pass
        require(idle.is_set(), "the org did not start")
        yield
    finally:
        org.stop()
        thread.join()


@contextmanager
def chromium() -> Iterator["Browser"]:
    """The system's own: no browser is downloaded."""
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        raise Skipped("it needs Chromium on PATH: `apt-get install chromium`.")
    try:
        from playwright.sync_api import sync_playwright
    except ImportError:
        raise Skipped("it needs Playwright, which is in the `dev` extra.") from None
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=program) as browser:
        yield browser
