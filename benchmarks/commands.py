"""How long `quorum --help` and `quorum status` take, against `import anthropic`."""

import sys
from collections.abc import Iterator

from benchmarks.kit.figures import Figure, Options
from benchmarks.kit.processes import QUORUM, median_seconds
from quorum import Org


def run(options: Options) -> Iterator[Figure]:
    folder = options.folder / "org"
    Org.init(folder).close()
    commands = [sys.executable, "-c", "import anthropic"], [*QUORUM, "--help"], [*QUORUM, "-C", str(folder), "status"]
    sdk, *ours = median_seconds(1 if options.quick else 15, *commands)
    yield Figure("`python -c 'import anthropic'`", sdk * 1000, "{:,.0f} ms")
    for name, seconds in zip(("--help", "status"), ours, strict=True):
        yield Figure(f"`quorum {name}`, {seconds * 1000:.0f} ms, over that", seconds / sdk, "{:.2f}", at_most=0.25)
