"""`quorum init` on a real terminal."""

import os
import pty
import subprocess
import sys
import tomllib
from contextlib import suppress

from tests.doctor.test_model_calls import able
from tests.models.brought import CLAUDE, OWN_SERVER


def on_a_terminal(*arguments, answers=()):
    """Type each answer once its question is on the screen. Returns the exit code and the screen."""
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "quorum", "init", *map(str, arguments)]
    waiting = list(answers)
    screen = ""
    answered_up_to = 0
    with subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs, start_new_session=True) as process:
        os.close(theirs)
        with suppress(OSError):  # how Linux ends a terminal's output
            while piece := os.read(ours, 4096):
                screen += piece.decode()
                if waiting and waiting[0][0] in screen[answered_up_to:] and screen.endswith(" "):
                    os.write(ours, waiting.pop(0)[1].encode())
                    answered_up_to = len(screen)
    os.close(ours)
    assert waiting == [], screen
    return process.returncode, screen


def test_it_asks_for_the_mission_and_the_model_and_checks_the_model(tmp_path):
    root = tmp_path / "Tea Shop"
    with OWN_SERVER.serve(able) as server:
        answers = [
            ("mission", 'Sell "good" tea \\ 茶.\n'),
            ("Which provider", "OpenAI\n"),
            ("address", "localhost\n"),
            ("whole address", f"{server.url}\n"),
            ("Which model", "qwen3.5\n"),
            ("context", "16384\n"),
            ("input tokens", "\n"),
            ("output tokens", "\n"),
            ("Its key", f"{server.key}\n"),
        ]
        code, screen = on_a_terminal(root, answers=answers)
    settings = tomllib.loads((root / "quorum.toml").read_text())
    assert (code, settings["org"]["name"], settings["org"]["mission"]) == (0, "Tea Shop", 'Sell "good" tea \\ 茶.')
    model = {"provider": "openai", "base_url": server.url, "name": "qwen3.5", "context": 16384, "key": "SERVER_KEY"}
    assert settings["model"] == model
    assert settings["prices"] == {"qwen3.5": {"input": 0, "output": 0}}
    assert "a tool call and its follow-up work" in screen and "problem" not in screen
    assert server.key not in screen + subprocess.check_output(["git", "log", "-p"], cwd=root, text=True)


def test_enter_alone_never_picks_a_key_that_auto_would_not_use(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    with OWN_SERVER.serve() as server:
        monkeypatch.setenv("OPENAI_API_KEY", server.key)
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        code, screen = on_a_terminal(tmp_path / "org", answers=[("mission", "\n"), ("Which provider", "\n")])
    settings = tomllib.loads((tmp_path / "org/quorum.toml").read_text())
    assert (code, settings["model"], server.connections) == (0, {"provider": "auto"}, 0)
    assert "OPENAI_API_KEY is set" in screen and "bakeries" in settings["org"]["mission"]


def test_a_model_that_does_not_work_leaves_the_org_and_the_way_to_mend_it(tmp_path, monkeypatch):
    with CLAUDE.serve() as server:
        monkeypatch.setenv("ANTHROPIC_API_KEY", "dummy-revoked-key")
        monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url)
        _, screen = on_a_terminal(tmp_path, answers=[("mission", "\n"), ("Which provider", "\n")])
    assert "Set a valid key" in screen and "doctor --models" in screen
    assert (tmp_path / "quorum.toml").exists()


def test_leaving_in_the_middle_of_the_questions_makes_nothing(tmp_path):
    code, screen = on_a_terminal(tmp_path / "org", answers=[("mission", "Sell tea.\n"), ("Which provider", "\x04")])
    assert (code != 0, "Traceback" in screen, list(tmp_path.iterdir())) == (True, False, [])


def test_with_a_flag_or_in_an_org_it_asks_nothing(tmp_path):
    code, screen = on_a_terminal(tmp_path, "--template", "starter")
    assert (code, "?" in screen) == (0, False)
    code, screen = on_a_terminal(tmp_path)
    assert (code, "already an org" in screen, "?" in screen) == (1, True, False)
