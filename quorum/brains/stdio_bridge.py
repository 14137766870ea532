"""An MCP server over standard input and output that passes each message to Quorum's, over HTTP.

It serves a coding agent that takes no MCP server over HTTP. It runs in the sandbox as text, so it imports nothing of
Quorum's.
"""

import os
import sys
import threading
from http.client import HTTPConnection
from urllib.parse import urlsplit


def pass_on(message: bytes, printing: threading.Lock) -> None:
    address = urlsplit(os.environ["QUORUM_TOOLS_URL"])
    headers = {
        "authorization": f"Bearer {os.environ['QUORUM_TOOLS_TOKEN']}",
        "content-type": "application/json",
        "accept": "application/json, text/event-stream",
    }
    connection = HTTPConnection(address.netloc)
    connection.request("POST", address.path, message, headers)
    for line in connection.getresponse():
        if line.startswith(b"data: "):
            with printing:
                sys.stdout.buffer.write(line.removeprefix(b"data: ").strip() + b"\n")
                sys.stdout.buffer.flush()


if __name__ == "__main__":
    lock = threading.Lock()
    for each in sys.stdin.buffer:
        threading.Thread(target=pass_on, args=(each, lock), daemon=True).start()
