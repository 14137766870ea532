"""The memory and speed of `pull_logs` on a 1 GB log, against a bare line-by-line read of the same file."""

import resource
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from datetime import datetime, timedelta
from multiprocessing import get_context
from pathlib import Path
from random import Random

from benchmarks.kit.figures import Figure, Options
from benchmarks.kit.orgs import AGENT, KEYWORDS_ONLY, NO_REVIEW, new_org, require
from quorum.testing import Clock, Scripted, calls, says

SIZE = 10**9
MB = 10**6
_LETTERS = str.maketrans("0123456789", "ghijklmnop")
_TRACE = (
    "ERROR [shop.cart] request {id:08x} failed\nTraceback (most recent call last):\n"
    '  File "/srv/shop/views.py", line 88, in post\n    return checkout(request.cart)\n'
    "  File \"/srv/shop/cart.py\", line 12, in total\n    return row[name]\nKeyError: 'sku-{n}'"
)
_USUAL = (
    'INFO [shop.http] 10.0.{n}.7 "GET /api/orders/{id} HTTP/1.1" 200 {n} "-" "Mozilla/5.0 (X11; Linux x86_64)"',
    "INFO [shop.db] query finished table=orders rows={n} duration_ms={n}.4 pool=primary connection={id}",
    "DEBUG [shop.cache] lookup for key orders:{id} missed, so the row was read again and stored for {n} seconds",
    "INFO [shop.jobs] job {id} of queue=mail finished after {n} ms with status done, worker=web-3 attempt=1",
)


def run(options: Options) -> Iterator[Figure]:
    clock = Clock()
    log = options.folder / "app.log"
    folder = options.folder / "org"
    written = _write(log, 100_000 if options.quick else SIZE, clock.now())
    start = time.process_time()
    with log.open(encoding="utf-8") as lines:
        count = sum(1 for _ in lines)
    bare = time.process_time() - start

    # A fresh process, because a child's peak counts its parent's, and other benchmarks have run in this one.
    with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
        seconds, peak = fresh.submit(_pull, folder).result()
    inbox = "".join(path.read_text() for path in (folder / "agents" / AGENT / "inbox").glob("*.md"))
    require(f": {written:,} in " in inbox and "KeyError" in inbox, "the digest does not count every entry")

    size = log.stat().st_size / MB
    yield Figure("Log", size, "{:,.0f} MB")
    yield Figure("Lines", count)
    yield Figure("Peak memory of the reader", peak, "{:.0f} MB", under=200)
    yield Figure("Read per second of processor time", size / seconds, "{:.1f} MB")
    yield Figure("Processor time over a bare line-by-line read", seconds / max(bare, 1e-6), "{:.0f}")


def _pull(folder: Path) -> tuple[float, float]:
    """An agent pulls the log. Returns the processor seconds and the peak MB of the org's child processes."""
    settings = f'{KEYWORDS_ONLY}{NO_REVIEW}[sources.app]\nfiles = "../app.log"\n'
    with new_org(folder, settings, model=Scripted(calls("pull_logs"), otherwise=says("Done."))) as org:
        (folder / "agents" / AGENT / "agent.yaml").write_text("role: Analyst\ntools: [pull_logs]\n")
        org.tasks.add("Read the log.", AGENT)
        org.run(until_idle=True)
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    bytes_per_unit = 1 if sys.platform == "darwin" else 1024
    return used.ru_utime + used.ru_stime, used.ru_maxrss * bytes_per_unit / MB


def _write(path: Path, size: int, now: datetime) -> int:
    """Write twenty hours of log, and return the number of entries. One in 200 is a traceback; one in 20 is unique."""
    random = Random(0)
    count = 0
    done = 0
    with path.open("w") as file:
        while done < size:
            at = f"{now - timedelta(hours=20 * (1 - done / size)):%Y-%m-%d %H:%M:%S}"
            texts = [_USUAL[n % 4] for n in range(189)] + [_TRACE]
            texts += [f"WARN [shop.search] nothing found for {str(count + n).translate(_LETTERS)}" for n in range(10)]
            ids = ((text, random.getrandbits(32)) for text in texts)
            lines = [f"{at},{id % 1000:03} {text.format(id=id, n=id % 251)}\n" for text, id in ids]
            done += file.write("".join(lines))
            count += len(texts)
    return count
