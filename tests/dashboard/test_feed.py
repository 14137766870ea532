import json
import socket
from queue import SimpleQueue

import pytest

from quorum.store import OPERATOR
from quorum.web import server
from tests.dashboard.scenes import served


def test_a_stalled_browser_holds_up_nothing_and_then_misses_nothing(dashboard, monkeypatch):
    org, batches = dashboard.org, SimpleQueue()
    start, after, store = org.trail.head(), org.trail.after, org._runtime.store

    def noted(place):
        if events := after(place):
            batches.put(events)
        return events

    monkeypatch.setattr(org.trail, "after", noted)
    for _ in range(60):  # 15 MB once escaped, which is more than a socket holds
        store.event("test.flood", OPERATOR, "", text="&" * 50_000)
    with dashboard.client.stream("GET", f"/feed?after={start}") as stalled:
        batches.get(timeout=60)
        org.agent("cto").memory.add("This one waits for room in the socket.")
        batches.get(timeout=60)

        task = org.tasks.add("Bake.", "cto")["id"]
        org.run(until_idle=True)
        assert org.tasks.show(task)["status"] == "done"
        assert dashboard.get(f"/tasks/{task}").status_code == 200
        assert batches.empty()  # nothing is read or queued for it

        expected, seen = [event["type"] for event in after(start, 1000)], []
        for line in stalled.iter_lines():
            seen += [json.loads(line[6:])["type"]] if line.startswith("data: ") else []
            if len(seen) == len(expected):
                break
    assert seen == expected


@pytest.mark.parametrize("stalled", ["feed", "form", "api", "mcp"])
def test_a_stalled_client_is_dropped_without_a_traceback_at_a_stop(home, monkeypatch, caplog, stalled):
    monkeypatch.setattr(server, "GRACE", 0)
    monkeypatch.setattr(server, "LONGEST_STOP", 30)
    with home.open() as org, socket.socket() as client:
        start, after, batches = org.trail.head(), org.trail.after, SimpleQueue()
        monkeypatch.setattr(org.trail, "after", lambda place: batches.put(events := after(place)) or events)
        for _ in range(60 if stalled == "feed" else 0):
            org._runtime.store.event("test.flood", OPERATOR, "", text="&" * 50_000)
        with served(org) as dashboard:
            url, token = dashboard.client.base_url, org.tokens.create("ada", "operator")
            posts = {"form": "POST /goals", "api": "POST /api/v1/goals", "mcp": "POST /mcp"}
            line = posts.get(stalled, f"GET /feed?after={start}")
            head = f"{line} HTTP/1.1\r\nHost: {url.host}:{url.port}\r\nAuthorization: Bearer {token}\r\n"
            head += "Accept: application/json, text/event-stream\r\n"
            kind = "x-www-form-urlencoded" if stalled == "form" else "json"
            unsent = f"Content-Type: application/{kind}\r\nContent-Length: 99\r\nExpect: 100-continue\r\n"
            client.settimeout(60)
            client.connect((url.host, url.port))
            client.sendall(f"{head}{unsent * (stalled != 'feed')}\r\n".encode())
            assert client.recv(12) == (b"HTTP/1.1 200" if stalled == "feed" else b"HTTP/1.1 100")
            if stalled == "feed":
                batches.get(timeout=60)
    assert [record.getMessage() for record in caplog.records if record.levelname == "ERROR"] == []
    assert [event["type"] for event in after(start, 1000) if "crashed" in event["type"]] == []
