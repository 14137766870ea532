"""Tab completion, asked for directly and then typed into real shells."""

import os
import pty
import select
import shutil
import subprocess
import sys

import pytest
from click.testing import CliRunner

from quorum.cli import quorum

TABLES = '[Panels.design]\nmembers = ["ceo"]\n[triggers.daily]\nevery = "1 day"\ntask = "Look."\n[models.cheap]'
AWKWARD = ["a plan (draft)", "b$(touch hit)`touch hit`", "c;'\"\\*!x", "d:e=f,g", "é 计划"]


@pytest.fixture
def org(home, monkeypatch):
    home.configure(TABLES)
    for name in ("tasks/write", "goals/grow", "requests/ask", "meetings/met", "knowledge/known"):
        home.write(f"workspace/{name}.MD", "Text.")
    home.write("agents/empty/notes.txt", "")
    home.write(".quorum/secrets/KEY", "a value")
    monkeypatch.chdir(home.root / "agents")
    return home


def offered(line):
    result = CliRunner().invoke(quorum, ["completion", "fish", "--line", f"quorum {line}"], catch_exceptions=False)
    assert (result.exit_code, result.stderr) == (0, "")
    return [row.partition("\t")[0] for row in result.stdout.splitlines()[1:]]


def test_names_come_from_the_org_in_hand(org):
    expected = {
        "me": ["meet", "meetings", "memory"],
        "run --un": ["--until-idle"],
        "tell ": ["ceo", "cto"],
        "memory inspect ct": ["cto"],
        "task add x --agent=ce": ["--agent=ceo"],
        "meet x --with ceo,": ["ceo,cto"],
        "task retry ": ["write"],
        "goal cancel ": ["grow"],
        "requests approve ": ["ask"],
        "meetings show ": ["met"],
        "knowledge reject ": ["known"],
        'meet "A topic?" --panel ': ["design"],
        "trigger run ": ["daily"],
        "agent hire x --model ": ["cheap"],
        "secret remove ": ["KEY"],
        "init --template pro": ["product-council", "product-team"],
        "tell ceo ": [],
    }
    assert {line: offered(line) for line in expected} == expected


def test_the_folder_option_is_honoured_and_outside_an_org_nothing_is_said(org, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    for folder in ("org", "~/org", '"$HOME/org"'):
        assert offered(f"-C {folder} chat ") == ["ceo", "cto"]
    assert offered("chat ") == offered("trigger run ") == offered("-C org/agents chat ") == []
    assert os.listdir(tmp_path) == ["org"]


def test_settings_are_read_as_they_were_saved_and_broken_ones_offer_nothing(org):
    text = org.read("quorum.toml").replace("\n", "\r\n")
    for encoding in ("utf-8-sig", "utf-16"):
        org.write("quorum.toml", text.encode(encoding))
        assert offered("trigger run ") == ["daily"]
    for broken in ("[triggers", "triggers = 1", "a = " + "[" * 5000, b"\0\xff\0"):
        org.write("quorum.toml", broken)
        assert offered("trigger run ") == []


def test_names_that_could_steer_a_terminal_or_pass_for_an_option_are_left_out(org):
    for name in ("two\nlines", "\x1b[2J", "tab\tbed", "--help", ".hidden", "", "\udcff", "\u202eright"):
        org.write(f"workspace/tasks/{name}.md", "Text.")
    assert offered("task show ") == ["write"]


def test_the_runtime_is_not_loaded(org):
    program = (
        "import sys; from quorum.cli import quorum; quorum(sys.argv[1:], standalone_mode=False); print(*sys.modules)"
    )
    command = [sys.executable, "-c", program, "completion", "zsh", "--line", "quorum trigger run "]
    words = set(subprocess.run(command, capture_output=True, text=True, check=True).stdout.split())
    assert words & {"daily", "pydantic", "quorum.org", "yaml"} == {"daily"}


SHELLS = {
    "bash": (["--norc", "-i"], 'eval "$(quorum completion bash)"'),
    "zsh": (["-f", "-i"], 'autoload compinit; compinit -u -D; eval "$(quorum completion zsh)"'),
    "fish": (["--no-config", "-i"], "quorum completion fish | source"),
}
# Completes as the real command does. Any other call is only recorded.
PROGRAM = """#!/bin/sh
[ "$1" = completion ] && exec "$PYTHON" -m quorum "$@"
for last; do :; done
printf '%s\\n' "$last" >> "$HOME/given"
echo "was"-called
"""


def type_in(terminal, keys):
    os.write(terminal, keys.encode() + b"\r")
    screen = b""
    while b"was-called" not in screen:
        assert select.select([terminal], [], [], 60)[0], screen
        screen += (piece := os.read(terminal, 4096))
        if b"\x1b[0c" in piece:  # fish 4 waits to hear what kind of terminal this is
            os.write(terminal, b"\x1b[?62c")


@pytest.mark.parametrize("shell", SHELLS)
def test_what_tab_puts_on_the_line_reaches_the_command_as_it_is(org, tmp_path, shell):
    if not shutil.which(shell) and not os.environ.get("CI"):
        pytest.skip(f"{shell} is not installed")
    for name in AWKWARD:
        org.write(f"workspace/tasks/{name}.md", "Text.")
    org.write("../bin/quorum", PROGRAM).chmod(0o755)
    typed = {f"task show {name[0]}\t": name for name in AWKWARD} | {
        "task show d:\t": "d:e=f,g",
        'task show "a p\t': "a plan (draft)",
        "task show a\\ p\t": "a plan (draft)",
        "doc\t": "doctor",
        "-C ~/org task add x --agent=ct\t": "--agent=cto",
        "meet x --brief quo\t": "quorum.toml",
    }
    variables = {"HOME": str(tmp_path), "PATH": f"{tmp_path}/bin:{os.environ['PATH']}", "PYTHON": sys.executable}
    variables |= {"PYTHONPATH": os.pathsep.join(sys.path), "TERM": "xterm", "LC_ALL": "C.UTF-8"}
    (options, load), (ours, theirs) = SHELLS[shell], pty.openpty()
    # Opening the terminal by name makes it the new session's own, which the shells need for line editing.
    command = ["sh", "-c", 'exec "$@" <>"$0" >&0 2>&0', os.ttyname(theirs), shell, *options]
    with subprocess.Popen(command, cwd=org.root, env=variables, start_new_session=True) as process:
        try:
            for keys in (f"{load}; quorum ready", *(f"quorum {keys}" for keys in typed)):
                type_in(ours, keys)
        finally:
            process.kill()
            os.close(ours)
            os.close(theirs)
    assert (tmp_path / "given").read_text().splitlines() == ["ready", *typed.values()]
    assert not (org.root / "hit").exists()
