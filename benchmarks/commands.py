"""How long `quorum --help` and `quorum status` take, against `import anthropic`."""

import sys
from collections.abc import Iterator

from benchmarks.kit.figures import Figure, Options
from benchmarks.kit.processes import QUORUM, median_seconds
from quorum import Org


def run(options: Options) -> Iterator[Figure]:
    folder = options.folder / "org"
    Org.init(folder).close()
    import_sdk = [sys.executable, "-c", "import anthropic"]
    show_help = [*QUORUM, "--help"]
    show_status = [*QUORUM, "-C", str(folder), "status"]
    rounds = 1 if options.quick else 15
    sdk, *ours = median_seconds(rounds, import_sdk, show_help, show_status)
    yield Figure("`python -c 'import anthropic'`", sdk * 1000, "{:,.0f} ms")
    for name, seconds in zip(("--help", "status"), ours, strict=True):
        yield Figure(f"`quorum {name}`, {seconds * 1000:.0f} ms, over that", seconds / sdk, "{:.2f}", at_most=0.25)
