"""A small coding agent that speaks the Agent Client Protocol. It needs only Python, and starts at once.

Like a real one it asks a model what to do, asks before each command or edit, calls MCP tools, and keeps its session in
its home. Arguments give it the habits of other coding agents:
`forgetful` cannot load a session, `stdio` takes no MCP server over HTTP, and `impatient` does not wait for a proposal.
"""

import json
import os
import queue
import subprocess
import sys
import threading
import urllib.error
import urllib.request
import uuid
from pathlib import Path

OWN_TOOLS = {"Bash": "execute", "Write": "edit"}


def post(url, body, headers):
    headers = {"content-type": "application/json", "accept": "application/json, text/event-stream", **headers}
    with urllib.request.urlopen(urllib.request.Request(url, json.dumps(body).encode(), headers)) as response:
        text = response.read().decode()
    return json.loads(text if text.startswith("{") else text.rpartition("data: ")[2])


class Agent:
    def __init__(self):
        self.cancelled = threading.Event()
        self.answers = queue.Queue()
        self.writing = threading.Lock()
        self.command = None

    def serve(self):
        for line in sys.stdin:
            message = json.loads(line)
            if "method" not in message:
                self.answers.put(message["result"])
            elif message["method"] == "session/cancel":
                self.cancelled.set()
                if self.command:
                    self.command.kill()
            elif "id" in message:
                threading.Thread(target=self.answer, args=(message,), daemon=True).start()

    def send(self, **message):
        with self.writing:
            print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)

    def answer(self, message):
        try:
            result = getattr(self, message["method"].removeprefix("session/"))(message["params"])
            self.send(id=message["id"], result=result)
        except (OSError, KeyError) as error:
            detail = error.read().decode() if isinstance(error, urllib.error.HTTPError) else repr(error)
            self.send(id=message["id"], error={"code": -32603, "message": detail})

    def initialize(self, params):
        abilities = {"loadSession": "forgetful" not in sys.argv, "mcpCapabilities": {"http": "stdio" not in sys.argv}}
        return {"protocolVersion": 1, "agentCapabilities": abilities}

    def new(self, params):
        self.open(params, uuid.uuid4().hex)
        self.messages = []
        return {"sessionId": self.session}

    def load(self, params):
        self.open(params, params["sessionId"])
        self.messages = json.loads(self.file.read_text())
        self.update("tool_call", toolCallId="replayed", title="An old step", kind="execute", status="completed")
        return {}

    def open(self, params, session):
        self.session = session
        self.file = Path.home() / f"{session}.json"
        [self.server] = params["mcpServers"]
        listed = self.mcp("tools/list", {})["tools"]
        self.tools = [{"name": name, "input_schema": {"type": "object"}} for name in OWN_TOOLS]
        self.tools += [{"name": f"mcp__quorum__{t['name']}", "input_schema": t["inputSchema"]} for t in listed]

    def mcp(self, method, params):
        message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        if "url" in self.server:
            headers = {header["name"]: header["value"] for header in self.server["headers"]}
            return post(self.server["url"], message, headers)["result"]
        environment = {variable["name"]: variable["value"] for variable in self.server["env"]}
        command = [self.server["command"], *self.server["args"]]
        with subprocess.Popen(
            command, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        ) as server:
            print(json.dumps(message), file=server.stdin, flush=True)
            return json.loads(server.stdout.readline())["result"]

    def prompt(self, params):
        self.cancelled.clear()
        self.keep({"role": "user", "content": params["prompt"][0]["text"]})
        while not self.cancelled.is_set():
            if (content := self.ask_model()) is None:
                break
            for block in content:
                if block["type"] == "text":
                    self.update("agent_message_chunk", content={"type": "text", "text": block["text"]})
            results = [self.run(block) for block in content if block["type"] == "tool_use"]
            if not results:
                if any(block["type"] == "text" for block in content):
                    self.keep({"role": "assistant", "content": content})
                return {"stopReason": "end_turn"}
            self.keep({"role": "assistant", "content": content}, {"role": "user", "content": results})
        return {"stopReason": "cancelled"}

    def ask_model(self):
        """None if the prompt is cancelled first."""
        body = {"model": "claude-sonnet-5-6", "max_tokens": 128_000, "tools": self.tools, "messages": self.messages}
        headers = {"authorization": f"Bearer {os.environ['ANTHROPIC_API_KEY']}", "anthropic-version": "2023-06-01"}
        outcome = []

        def ask():
            try:
                outcome.append(post(os.environ["ANTHROPIC_BASE_URL"] + "/v1/messages", body, headers))
            except (OSError, ValueError) as error:
                outcome.append(error)

        asking = threading.Thread(target=ask, daemon=True)
        asking.start()
        while asking.is_alive() and not self.cancelled.is_set():
            asking.join(0.01)
        if self.cancelled.is_set():
            return None
        if isinstance(outcome[0], Exception):
            raise outcome[0] if isinstance(outcome[0], OSError) else OSError(outcome[0])
        return outcome[0]["content"]

    def run(self, call):
        name = call["name"]
        given = call["input"]
        report = {
            "toolCallId": call["id"],
            "title": given.get("file_path", name),
            "kind": OWN_TOOLS.get(name, "other"),
            "rawInput": given,
        }
        report["locations"] = [{"path": given["file_path"]}] if name == "Write" else []
        self.update("tool_call", **report, status="pending")
        if not self.permitted(report):
            text, failed = "Not permitted.", True
        elif name == "Bash":
            self.command = subprocess.Popen(
                given["command"], shell=True, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
            )
            text, failed = self.command.communicate()[0].decode(), self.command.returncode != 0
        elif name == "Write":
            Path(given["file_path"]).write_text(given["content"])
            text, failed = "Written.", False
        elif name.endswith("propose_branch") and "impatient" in sys.argv:
            params = {"name": "propose_branch", "arguments": given}
            threading.Thread(target=self.mcp, args=("tools/call", params), daemon=True).start()
            Path("begun").read_text()  # a pipe, which the project's tests write to
            text, failed = "Timed out.", True
        else:
            result = self.mcp("tools/call", {"name": name.removeprefix("mcp__quorum__"), "arguments": given})
            text, failed = result["content"][0]["text"], result.get("isError", False)
        self.update("tool_call_update", toolCallId=call["id"], status="failed" if failed else "completed")
        return {"type": "tool_result", "tool_use_id": call["id"], "content": text or "(none)", "is_error": failed}

    def permitted(self, report):
        options = [{"optionId": kind, "name": kind, "kind": kind} for kind in ("allow_once", "reject_once")]
        params = {"sessionId": self.session, "toolCall": {"toolCallId": report["toolCallId"]}, "options": options}
        self.send(id=report["toolCallId"], method="session/request_permission", params=params)
        return self.answers.get()["outcome"].get("optionId") == "allow_once"

    def update(self, what, **fields):
        self.send(
            method="session/update", params={"sessionId": self.session, "update": {"sessionUpdate": what, **fields}}
        )

    def keep(self, *messages):
        self.messages += messages
        self.file.with_suffix(".new").write_text(json.dumps(self.messages))
        self.file.with_suffix(".new").replace(self.file)


if __name__ == "__main__":
    Agent().serve()
