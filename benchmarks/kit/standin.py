"""A stand-in for the Messages API in a process of its own, which has each task write one report."""

import re
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

from benchmarks.kit.processes import environment

REPORT = "Sales rose by four percent, and two suppliers were late. " * 10


@contextmanager
def standin(seconds: float = 0) -> Iterator[str]:
    """Gives the address of a model that takes `seconds` for each reply."""
    command = [sys.executable, "-m", __name__, str(seconds)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=environment()) as it:
        assert it.stdout
        yield it.stdout.readline().strip()


def _serve(seconds: float) -> None:
    standins = import_module("tests.standins")

    def reply(body: dict[str, Any]) -> object:
        time.sleep(seconds)
        if len(body["messages"]) > 1:
            return "The report is written."
        number = re.findall(r"report number (\d+)", str(body["messages"]))[-1]
        return standins.calls("write_file", path=f"workspace/docs/report-{number}.md", content=f"{number}. {REPORT}")

    with standins.AnthropicStandIn(reply, thinking=False, record=False) as server:
        print(server.url, flush=True)
        sys.stdin.read()


if __name__ == "__main__":
    _serve(float(sys.argv[1]))
