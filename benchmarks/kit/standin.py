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
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, env=environment()) as server:
        assert server.stdout
        yield server.stdout.readline().strip()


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
