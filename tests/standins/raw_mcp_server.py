"""An MCP server on stdio, without the SDK, so that it can send what the SDK would not. It speaks protocol 2025-06-18.

It lists whatever the JSON file named by its argument holds. Any tool answers with the arguments that it was given,
unless one of these is among them: `reply` is sent as the response, and `relist` becomes the list of tools.
"""

import json
import os
import sys
from pathlib import Path

PAGE = 50


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def respond(method, params, listing):
    if method == "initialize":
        about = {"capabilities": {"tools": {"listChanged": True}}, "serverInfo": {"name": "raw", "version": "1"}}
        return {"result": {"protocolVersion": "2025-06-18", **about}}
    if method == "tools/list":
        tools = json.loads(listing.read_text())
        if tools is None:
            return {"error": {"code": -32603, "message": "The catalogue is offline"}}
        start = int(params.get("cursor", 0))
        more = {"nextCursor": str(start + PAGE)} if tools[start + PAGE :] else {}
        return {"result": {"tools": tools[start : start + PAGE], **more}}
    if method != "tools/call":
        return {"error": {"code": -32601, "message": "Method not found"}}
    arguments = params["arguments"]
    if "relist" in arguments:
        listing.write_text(json.dumps(arguments["relist"]))
        send(method="notifications/tools/list_changed")
    echo = json.dumps({"tool": params["name"], "arguments": arguments, "pid": os.getpid()})
    return arguments.get("reply", {"result": {"content": [{"type": "text", "text": echo}]}})


if __name__ == "__main__":
    for line in sys.stdin:
        request = json.loads(line)
        if "id" in request:
            send(id=request["id"], **respond(request["method"], request.get("params", {}), Path(sys.argv[1])))
