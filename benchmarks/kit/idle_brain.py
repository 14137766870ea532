"""A brain that reports as many steps as its argument says, writes down its way to the gate, and waits.

It runs in the sandbox, so it imports nothing of Quorum's.
"""

import json
import os
import sys
from pathlib import Path

GATE_FILE = "gate.json"  # in its working folder
_RESULTS = {"initialize": {"protocolVersion": 1}, "session/new": {"sessionId": "idle"}}


def _send(**message: object) -> None:
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def _begin(steps: int) -> None:
    for step in range(steps):
        call = {"toolCallId": str(step), "title": f"Read {step}.py", "kind": "read", "status": "completed"}
        _send(method="session/update", params={"sessionId": "idle", "update": {"sessionUpdate": "tool_call", **call}})
    draft = Path(f"{GATE_FILE}.new")
    draft.write_text(json.dumps([os.environ["ANTHROPIC_BASE_URL"], os.environ["ANTHROPIC_API_KEY"]]))
    draft.replace(GATE_FILE)


if __name__ == "__main__":
    for line in sys.stdin:
        request = json.loads(line)
        if request.get("method") in _RESULTS:
            _send(id=request["id"], result=_RESULTS[request["method"]])
        elif request.get("method") == "session/prompt":
            _begin(int(sys.argv[1]))
