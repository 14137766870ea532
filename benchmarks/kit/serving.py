"""A running org, and a browser to look at it with."""

import shutil
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from benchmarks.kit.figures import Skipped
from benchmarks.kit.orgs import require
from quorum import Org
from quorum.store import Event

if TYPE_CHECKING:
    from playwright.sync_api import Browser


@contextmanager
def running(org: Org) -> Iterator[None]:
    """Run the org on a thread until the block ends. The block begins once the org is idle."""
    idle = threading.Event()

    def notice_idle(event: Event) -> None:
        if event.type == "org.idle":
            idle.set()

    thread = threading.Thread(target=lambda: org.run(on_event=notice_idle))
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
    """Launch the system's Chromium. No browser is downloaded."""
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if not program:
        raise Skipped("it needs Chromium on PATH: `apt-get install chromium`.")
    try:
        from playwright.sync_api import sync_playwright
    except ImportError:
        raise Skipped("it needs Playwright, which is in the `dev` extra.") from None
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=program) as browser:
        yield browser
