"""`quorum run` as a real process."""

import json
import os
import pty
import signal
import subprocess
import sys
import threading
from contextlib import suppress

import pytest

from quorum import Org
from tests.standins import AnthropicStandIn, calls


def start(home, *arguments, **options):
    command = [sys.executable, "-m", "quorum", "-C", home.root, "run", "--no-dashboard", *arguments]
    environment = os.environ | {"ANTHROPIC_API_KEY": AnthropicStandIn.key, "TERM": "xterm"}
    return subprocess.Popen(
        command, **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options, env=environment
    )


def settings(server):
    return f'[model]\nbase_url = "{server.url}"\n[memory]\nembeddings = "off"'


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_the_next_start_carries_on_however_it_was_stopped(home, number):
    asked, release = threading.Event(), threading.Event()

    def answer(body):
        if len(body["messages"]) == 1:
            return calls("remember", text="Only once.")
        asked.set()
        release.wait(60)
        return "Done."

    task = home.task()
    with AnthropicStandIn(answer) as server:
        home.configure(settings(server))
        with start(home) as process:
            assert asked.wait(60)
            second = home.cli("run")
            process.send_signal(number)
            output, errors = process.communicate(timeout=60)
        release.set()
        assert (second.exit_code, f"process {process.pid}" in second.stderr) == (1, True)
        assert (process.returncode, output) == (-9 if number == signal.SIGKILL else 0, b"")
        assert {"task.started", "tool.called"} <= {json.loads(line)["event"] for line in errors.splitlines()}
        with start(home, "--until-idle") as process:
            process.communicate(timeout=60)
    assert (process.returncode, len(server.requests), server.rejections) == (0, 3, [])
    assert home.show(task)["status"] == "done"
    assert home.read("agents/cto/MEMORY.md").count("Only once.") == 1
    assert home.cli("audit", "verify").exit_code == 0
    assert home.git("status", "--porcelain") == ""


def test_a_terminal_gets_a_readable_feed_in_which_text_stays_text(home):
    home.task("Mind the \x1b[2J[bold red]gap")
    ours, theirs = pty.openpty()
    with AnthropicStandIn(["Done."]) as server:
        home.configure(settings(server))
        with start(home, "--until-idle", stderr=theirs):
            os.close(theirs)
            screen = b""
            with suppress(OSError):  # how Linux ends a terminal's output
                while piece := os.read(ours, 4096):
                    screen += piece
    os.close(ours)
    assert rb"Done: Mind the \x1b[2J[bold red]gap" in screen
    assert b"\x1b[2J" not in screen
    assert b'"event"' not in screen


def test_the_org_is_found_from_a_folder_inside_it(home, monkeypatch):
    monkeypatch.chdir(home.root / "agents/cto")
    assert Org.find() == home.root


def test_outside_an_org_the_way_forward_is_named(tmp_path):
    done = subprocess.run([sys.executable, "-m", "quorum", "-C", tmp_path, "status"], capture_output=True, text=True)
    assert (done.returncode, "quorum init" in done.stderr, "Traceback" in done.stderr) == (1, True, False)
    assert list(tmp_path.iterdir()) == []


def test_help_and_status_load_no_sdk_and_no_search(home):
    with home.open() as org:
        org.goals.add("Paint the shop.", debate=True)
        org.run(until_idle=True)
        org.agent("cto").memory.add("Never paint on a Sunday.")
    home.task()
    program = (
        "import sys; from quorum.cli import quorum; quorum(sys.argv[1:], standalone_mode=False); print(*sys.modules)"
    )
    heavy = {"anthropic", "openai", "git", "jinja2", "watchdog", "numpy", "quorum.search", "Stemmer", "kingfisher_sdk"}
    for arguments in (["--help"], ["-C", home.root, "status"], ["-C", home.root, "status", "--since", "2026-01-01"]):
        loaded = subprocess.run([sys.executable, "-c", program, *arguments], capture_output=True, text=True, check=True)
        assert not heavy & set(loaded.stdout.splitlines()[-1].split())


@pytest.mark.real_model
def test_one_turn_on_a_real_local_model(home):
    model = '[model]\nprovider = "local"\nname = "HuggingFaceTB/SmolLM2-360M-Instruct"\n[memory]\nembeddings = "off"'
    home.configure(model)
    task = home.task("Write a short guide to baking bread.", file="workspace/docs/bread.md")
    assert home.cli("run", "--until-idle").exit_code == 0
    assert home.show(task)["status"] == "done"
    assert "bread" in home.read("workspace/docs/bread.md").lower()
    assert "[self" in home.read("agents/cto/MEMORY.md")
