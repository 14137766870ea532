import asyncio
import os
import shutil
import socket
import subprocess
import sys

import pytest

from quorum.sandbox import Command, Sandbox, bubblewrap, process, usage
from quorum.settings import Config
from quorum.testing import calls, prompt_of, says
from tests.orgs import obliging

MISSING = bubblewrap.why_not()
sandboxed = pytest.mark.skipif(bool(MISSING) and not os.environ.get("CI"), reason=MISSING)


def shell(home, *commands, yaml="", **arguments):
    home.write("agents/cto/agent.yaml", f"role: Engineer\ntools: {{shell: allow}}\n{yaml}")
    home.task()
    last = home.run(obliging(*(calls("shell", command=c, **arguments) for c in commands), says("Done."))).requests[-1]
    return [result for message in last.messages for result in message.results]


def test_the_shell_is_in_no_prompt_until_it_is_granted(home):
    home.task()
    model = home.run(obliging(calls("shell", command="touch made")))
    assert "shell" not in [tool.name for tool in model.requests[0].tools]
    assert "not permitted" in prompt_of(model.requests[1])


@sandboxed
def test_a_command_writes_only_in_its_own_folder(home):
    home.write("workspace/docs/plan.md", "The plan.")
    home.write("workspace/projects/ceo/theirs.txt", "Theirs.")
    own, *others = shell(
        home,
        "cat $ORG/workspace/docs/plan.md > copy.txt && cat ../ceo/theirs.txt",
        "echo x > $ORG/workspace/docs/plan.md",
        "echo x > ../ceo/theirs.txt",
        "touch /usr/planted",
    )
    assert own.text == '<outside source="shell">\nIn workspace/projects/cto. Exit status 0.\nTheirs.\n</outside>'
    assert home.read("workspace/projects/cto/copy.txt") == "The plan."
    assert all(result.failed and "Read-only" in result.text for result in others)
    assert "copy.txt" not in home.git("ls-files")


@sandboxed
def test_nothing_private_is_in_view(home, monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("SOME_TOKEN", "from-the-environment")
    for name in ("home/diary.txt", "home/tools/bin/tool"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("Private.")
    home.configure(f'[sandbox]\nread = ["{tmp_path}", "~/tools"]')
    (result,) = shell(home, f"find $ORG {tmp_path} -type f; env; cat /proc/*/environ | tr '\\0' ' '")
    assert "home/tools/bin/tool" in result.text
    for private in ("diary.txt", "agent.yaml", "quorum.toml", ".quorum", ".git/", "audit", "from-the-environment"):
        assert private not in result.text


@sandboxed
@pytest.mark.parametrize("granted", [False, True])
def test_there_is_no_network_unless_it_is_granted(home, granted):
    with socket.create_server(("127.0.0.1", 0)) as server:
        (result,) = shell(home, f": > /dev/tcp/127.0.0.1/{server.getsockname()[1]}", yaml=f"network: {granted}")
    assert result.failed != granted


@sandboxed
def test_a_secret_is_given_only_when_named_and_granted_and_is_written_nowhere(home):
    value = "correct-horse-battery"
    home.cli("secret", "set", "TOKEN", input=value)
    assert "not been granted" in shell(home, "echo $TOKEN", secrets=["TOKEN"])[0].text
    home.write("agents/cto/grants.yaml", "secrets: [TOKEN]")
    assert "[]" in shell(home, "echo [$TOKEN]")[0].text
    (result,) = shell(home, "echo ${#TOKEN} $TOKEN; printf $TOKEN | base64", secrets=["secret:TOKEN"])
    assert "21 secret:TOKEN\nsecret:TOKEN" in result.text
    holders = [path.name for path in home.root.rglob("*") if path.is_file() and value.encode() in path.read_bytes()]
    assert holders == ["TOKEN"]
    assert value not in home.git("log", "-p")


@sandboxed
def test_time_memory_and_output_are_limited(home):
    home.configure("[sandbox]\ntimeout = 1\nmemory_mb = 64")
    (slow,) = shell(home, "echo begun; tail -f /dev/null")
    assert "limit of 1 seconds" in slow.text
    assert "begun" in slow.text
    home.configure("[sandbox]\nmemory_mb = 64")
    hog = "(x=$(head -c 12000000 /dev/zero | tr '\\0' x); tail -f /dev/null; echo $x) &"
    one, many, loud = shell(home, "tail /dev/zero", hog * 8 + " wait", "seq 3000000")
    assert one.failed
    assert "more than its 64 MB" in many.text
    assert len(loud.text) < 20_000
    assert 'read_file(path="output:' in loud.text


@pytest.mark.skipif(not shutil.which("ps"), reason="ps is not installed")
def test_memory_is_limited_where_there_is_no_proc(tmp_path, monkeypatch):
    def run(line):
        return asyncio.run(process.run(["/bin/sh", "-c", line], tmp_path, os.environ, seconds=30, memory_mb=100))

    monkeypatch.setattr(usage, "_has_proc", lambda: False)
    hog = f"({sys.executable} -c 'import signal; held = b\"x\" * 40_000_000; signal.pause()'; true) & "
    assert run(hog * 3 + "wait").stopped == "it used more than its 100 MB of memory"
    assert run("echo small").ok


def test_doctor_says_when_memory_cannot_be_measured(home, monkeypatch):
    home.write("agents/cto/agent.yaml", "role: Engineer\ntools: [shell]")
    monkeypatch.setattr(bubblewrap, "why_not", lambda: "bubblewrap is not installed")
    assert "memory_mb" not in home.cli("doctor").output
    monkeypatch.setattr(usage, "measurable", lambda: False)
    assert "memory_mb" in home.cli("doctor").output


@pytest.mark.parametrize("walls", [pytest.param(True, marks=sandboxed), False])
def test_children_die_when_the_command_ends_or_quorum_is_killed(home, walls):
    folder = home.root / "workspace/projects/cto"
    folder.mkdir(parents=True)
    os.mkfifo(folder / "alive")
    program = f"""
import asyncio, sys
from pathlib import Path
from quorum.sandbox import Command, Sandbox
from quorum.settings import Config
box = Sandbox(Config(Path({str(home.root)!r})))
box.missing = {"" if walls else "off"!r}
asyncio.run(box.run(Command(sys.argv[1], Path({str(folder)!r}))))
"""
    for ending in ("", "wait"):
        command = f"exec 4>alive; echo up >&4; tail -f /dev/null >/dev/null 2>&1 & {ending}"
        with subprocess.Popen([sys.executable, "-c", program, command]) as runner, open(folder / "alive") as alive:
            assert alive.readline() == "up\n"
            if ending:
                runner.kill()
            assert alive.read() == ""  # the pipe closes only when the last process that holds it has died


@sandboxed
def test_a_link_made_by_a_command_leads_no_tool_out(home):
    shell(home, f"ln -s {home.root}/quorum.toml settings")
    home.task()
    model = home.run(obliging(calls("read_file", path="workspace/projects/cto/settings")))
    assert "You may not read" in prompt_of(model.requests[-1])
    shutil.rmtree(home.root / "workspace/projects/cto")
    (home.root / "workspace/projects/cto").symlink_to("../../agents")
    assert "not a plain folder" in shell(home, "ls")[0].text


@pytest.mark.parametrize(
    ("command", "asks"),
    [
        ("echo hello there", False),
        ("echo 'hello' \"to you\"", False),
        ("echo helloween", True),
        ("echo bye", True),
        ("echo hello; touch made", True),
        ("echo hello $(touch made)", True),
        ("echo hello > made", True),
        ("echo hello\ntouch made", True),
        ("echo hello 'unclosed", True),
    ],
)
def test_with_no_sandbox_only_an_allowed_plain_command_runs_unasked(home, monkeypatch, command, asks):
    monkeypatch.setattr(bubblewrap, "why_not", lambda: "there is none")
    home.configure('[sandbox]\nallow_unsandboxed = ["echo hello"]')
    results = shell(home, command)
    assert (len(home.events("request.raised")), len(results)) == (asks, not asks)
    assert not (home.root / "workspace/projects/cto/made").exists()


@sandboxed
def test_a_folder_is_busy_only_while_its_command_runs(home):
    async def observe():
        running = asyncio.create_task(box.run(Command("true", folder)))
        await asyncio.sleep(0)
        assert list(busy) == [folder]
        assert (await running).ok

    box, folder = Sandbox(Config(home.root)), home.root / "workspace/projects/cto"
    busy = box.busy
    asyncio.run(observe())
    assert list(busy) == []
