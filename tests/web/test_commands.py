"""`quorum serve` and `quorum run`."""

import json
import re
import socket
import subprocess
import sys

import httpx2
import pytest

from tests.standins import AnthropicStandIn


@pytest.fixture
def claude(home, monkeypatch):
    with AnthropicStandIn(lambda body: "Done.") as server:
        monkeypatch.setenv("ANTHROPIC_API_KEY", server.key)
        yield lambda port: home.configure(
            f'[model]\nbase_url = "{server.url}"\n[memory]\nembeddings = "off"\n[server]\nport = {port}'
        )


@pytest.mark.parametrize("command", ["serve", "run"])
def test_it_serves_on_loopback_until_it_is_stopped(home, claude, command):
    claude(port=0)
    headers = {"Authorization": "Bearer " + home.cli("token", "create", "boss", "--scope", "operator").stdout.strip()}
    arguments = [sys.executable, "-m", "quorum", "-C", home.root, command]
    with subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True) as process:
        try:
            line = next(line for line in map(json.loads, process.stderr) if line["event"] == "server.listening")
            url = re.search(r"http://127\.0\.0\.1:\d+", line["text"])[0]
            status = httpx2.get(f"{url}/api/v1/status", headers=headers, timeout=60, trust_env=False).json()
        finally:
            process.terminate()
        assert process.wait(60) == 0
    assert bool(status["running"]) == (command == "run")


def test_a_port_in_use_is_named_and_does_not_stop_the_org(home, claude):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        claude(port)
        task = home.task()
        asked = home.cli("run", "--until-idle", "--port", str(port))
        unasked, alone = home.cli("run", "--until-idle"), home.cli("serve")
    message = f"Port {port} on 127.0.0.1 is in use."
    assert (asked.exit_code, message in asked.stderr, home.show(task)["status"]) == (0, True, "done")
    assert (unasked.exit_code, message in unasked.stderr) == (0, False)
    assert (alone.exit_code, message in alone.stderr) == (1, True)
