import json
from queue import SimpleQueue

from quorum.store import OPERATOR


def test_a_stalled_browser_holds_up_nothing_and_then_misses_nothing(dashboard, monkeypatch):
    org, batches = dashboard.org, SimpleQueue()
    start, after, store = org.trail.head(), org.trail.after, org._parts.store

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
