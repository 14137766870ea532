import json
import re
import subprocess
import sys
from types import SimpleNamespace

import httpx2
import pytest

from tests.dashboard.scenes import Dashboard
from tests.standins import AnthropicStandIn


@pytest.mark.parametrize("command", ["run", "serve"])
def test_the_printed_link_leads_to_a_chat_and_an_open_feed_does_not_disturb_the_stop(home, monkeypatch, command):
    with AnthropicStandIn(lambda body: "Good morning.") as claude, httpx2.Client(timeout=60, trust_env=False) as client:
        monkeypatch.setenv("ANTHROPIC_API_KEY", claude.key)
        home.configure(f'[model]\nbase_url = "{claude.url}"\n[memory]\nembeddings = "off"')
        arguments = [sys.executable, "-m", "quorum", "-C", home.root, command, "--port", "0"]
        with subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True) as process:
            try:
                line = next(line for line in map(json.loads, process.stderr) if line["event"] == "server.listening")
                ((link, client.base_url),) = re.findall(r"((http://[\d.:]+)\S*)", line["text"])
                dashboard = Dashboard(None, SimpleNamespace(link=link), client)
                for _ in range(2):
                    assert dashboard.post("/agents/cto/say", text="Hello.", how="chat").status_code == 303
                assert dashboard.get("/agents/cto").text.count("Good morning.") == 2
                feed = client.send(client.build_request("GET", "/feed"), stream=True)
            finally:
                process.terminate()
            assert feed.read().startswith(b"retry:")  # a stream that was cut off would raise
            assert ("Traceback" in process.stderr.read(), process.wait(60)) == (False, 0)
