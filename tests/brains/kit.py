"""An org whose engineer has a coding agent for a brain, and the model that tells that coding agent what to do."""

import asyncio
import json
import os
import select
import signal
import subprocess
import sys
from collections import deque
from dataclasses import dataclass
from pathlib import Path

import pytest

from quorum import Org
from quorum.sandbox.usage import _children_in_proc, _tree
from tests.models.brought import CLAUDE, GPT, Brought, run
from tests.repositories import Repository
from tests.standins import Answer, Call, Verbatim, coding_agent

INSTALLED = Path(__file__).parents[2] / ".venv/brains/node_modules/.bin"  # by `make test-brains`
NOWHERE = "http://127.0.0.1:9"


@dataclass(frozen=True)
class Coder:
    """A coding agent, and the provider behind it."""

    name: str
    command: tuple[str, ...]
    provider: Brought = CLAUDE

    def table(self, keys=""):
        program, *arguments = self.command
        if self in REAL.values():  # where a test gives it the network, it still finds nothing beyond this machine
            keys += f'\nenv = {{ HTTP_PROXY = "{NOWHERE}", HTTPS_PROXY = "{NOWHERE}", NO_PROXY = "127.0.0.1" }}'
        return f"[brains.{self.name}]\ncommand = {json.dumps(program)}\nargs = {json.dumps(arguments)}\n{keys}\n"


SMALL = Coder("small", (sys.executable, "-IS", coding_agent.__file__))
REAL = {
    "claude": Coder("claude", (f"{INSTALLED}/claude-agent-acp",)),
    "opencode": Coder("opencode", (f"{INSTALLED}/opencode", "acp")),
    "opencode on openai": Coder("opencode", (f"{INSTALLED}/opencode", "acp"), GPT),
    "codex": Coder("codex", (f"{INSTALLED}/codex-acp",), GPT),
}


def coders(*real):
    """Run a test with the small coding agent, and under `make test-brains` with these real ones."""
    marked = [pytest.param(REAL[name], id=name, marks=pytest.mark.real_brain) for name in real]
    return pytest.mark.parametrize("coder", [pytest.param(SMALL, id="small"), *marked])


def sh(command, escalate=False):
    """A step that runs a command, with whichever tool the coding agent has. Codex asks only if told to `escalate`."""
    reason = {"sandbox_permissions": "require_escalated", "justification": "It writes."} if escalate else {}

    def step(body):
        names = tool_names(body)
        if not names:
            return _codex_calls("exec_command", {"cmd": command, **reason})
        name = "Bash" if "Bash" in names else "bash"
        return Answer(calls=(Call(name, {"command": command, "description": f"Step {os.urandom(2).hex()}"}),))

    return step


def write(name, content):
    """A step that writes a file in the working folder, with the coding agent's own tool."""

    def step(body):
        if "Write" in tool_names(body):
            return Answer(calls=(Call("Write", {"file_path": name, "content": content}),))
        return Answer(calls=(Call("write", {"filePath": name, "content": content}),))

    return step


def use(tool, /, **arguments):
    """A step that calls one of Quorum's tools."""

    def step(body):
        if not tool_names(body):
            return _codex_calls(f"mcp__quorum__{tool}", arguments)
        [name] = [name for name in tool_names(body) if name.endswith((f"quorum_{tool}", f"quorum__{tool}"))]
        return Answer(calls=(Call(name, arguments),))

    return step


def _codex_calls(tool, arguments):
    """Codex gives its newest models one tool, which runs JavaScript that calls the others."""
    script = f"text(await tools.{tool}({json.dumps(arguments)}))"
    call = {"type": "custom_tool_call", "call_id": f"call_{os.urandom(8).hex()}", "name": "exec", "input": script}
    usage = {"input_tokens": 10_000, "output_tokens": 50, "total_tokens": 10_050}
    events = [
        {"type": "response.created", "response": {"id": "resp_1"}},
        {"type": "response.output_item.done", "output_index": 0, "item": call},
        {"type": "response.completed", "response": {"id": "resp_1", "output": [call], "usage": usage}},
    ]
    return Verbatim("".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events))


def meanwhile(action, step):
    """A step during whose model call something else happens."""

    def both(body):
        action()
        return step(body) if callable(step) else step

    return both


def tool_names(body):
    return [tool.get("function", tool).get("name", "") for tool in body.get("tools", [])]


def text_of(body):
    """All that a request holds, as plain text."""
    return json.dumps(body, ensure_ascii=False).replace("\\n", "\n").replace('\\"', '"')


class Shop:
    """The org, its repository and its provider. Use it in `with`."""

    def __init__(self, home, coder=SMALL):
        self.home = home
        self.coder = coder
        self.repository = Repository(home.root.parent / "app")
        self.steps = deque()
        self.verdicts = deque()  # of reviews
        self.repeats = False  # whether the last step is taken again and again
        self.asked = []  # the requests that took a step. A title, a summary or a review takes none.
        self.server = coder.provider.serve(self._next_step)

    def __enter__(self):
        self.server.__enter__()
        self.configure()
        self.define()
        return self

    def __exit__(self, *error):
        self.server.__exit__(*error)

    def configure(self, brain="", toml="", project='[projects.app]\nrepo = "../app"\n'):
        projects = f'{project}test = "sh check.sh"\n'
        self.coder.provider.set_up(self.home, self.server, f"{self.coder.table(brain)}{projects}{toml}")

    def define(self, more="projects: [app]"):
        self.home.write("agents/cto/agent.yaml", f"role: Engineer\nreports_to: ceo\nbrain: {self.coder.name}\n{more}\n")

    def open(self):
        return Org.open(self.home.root, clock=self.home.clock)

    def work(self, *steps):
        """Run until there is nothing to do. Every step must be taken. Returns the last request as text."""
        self.steps += steps
        run(self.home)
        assert not self.steps, [event["data"]["text"] for event in self.home.events()][-8:]
        return text_of(self.asked[-1]) if self.asked else ""

    def work_until_killed(self, *steps, at=""):
        """Run in a process of its own, and kill it during the model call that follows `steps`, or once a file is `at`.

        Returns the ids of the processes that it had started.
        """
        started = []

        def kill():
            started.extend(_tree(process.pid, _children_in_proc)[1:])
            process.send_signal(signal.SIGKILL)
            process.wait()

        self.steps += steps if at else [*steps, meanwhile(kill, "Never heard.")]
        command = [sys.executable, "-m", "quorum", "-C", str(self.home.root), "run", "--until-idle"]
        environment = {"PATH": os.environ["PATH"], "HOME": str(self.home.root.parent / "empty")}
        with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True) as process:
            printed = ""
            while at and not (any(self.home.root.glob(at)) and "command.started" in printed) and process.poll() is None:
                if select.select([process.stderr], [], [], 0.05)[0]:
                    printed += os.read(process.stderr.fileno(), 65_536).decode(errors="replace")
            if at:
                kill()
            printed += process.stderr.read()
        assert process.returncode == -signal.SIGKILL, printed
        return started

    def pause_at(self, pattern, *steps):
        return self.act_at(pattern, lambda org: org.pause(), *steps)

    def act_at(self, pattern, action, *steps):
        """Work, and act as the operator once a file matches `pattern`. Returns the processes that ran then."""
        self.steps += steps
        started = []

        async def work():
            with self.open() as org, self.open() as operator:
                running = asyncio.create_task(org.run_async(until_idle=True))
                while not (running.done() or any(self.home.root.glob(pattern))):
                    await asyncio.wait([running], timeout=0.05)
                started.extend(descendants())
                await asyncio.to_thread(action, operator)
                await running

        asyncio.run(work())
        return started

    def requests(self):
        with self.open() as org:
            return org.requests.list()

    def resumptions(self):
        """For each start of the brain, whether it resumed its session."""
        started = sorted(self.home.events("brain.started"), key=lambda event: event["seq"])
        return [event["data"]["resumed"] for event in started]

    def memory(self):
        return self.home.read("agents/cto/MEMORY.md")

    def worklog(self, task):
        return self.home.read(f"agents/cto/worklog/{task}.md")

    def _next_step(self, body):
        if shape := (body.get("output_config") or body.get("text") or {}).get("format"):
            return json.dumps(self.verdicts.popleft() if "verdict" in json.dumps(shape) else {"title": "A title"})
        if not (body.get("tools") or "input" in body):
            return "- A summary."
        self.asked.append(body)
        assert self.steps, f"The model has no step left for: {text_of(body.get('messages', body.get('input')))[-1500:]}"
        step = self.steps[0] if self.repeats and len(self.steps) == 1 else self.steps.popleft()
        return step(body) if callable(step) else step


def still_running(processes):
    """Those of these processes that have not ended within a few seconds."""
    running = []
    for pid in processes:
        try:
            ended = os.pidfd_open(pid)
        except ProcessLookupError:
            continue
        if not select.select([ended], [], [], 10)[0]:
            running.append(pid)
        os.close(ended)
    return running


def descendants():
    return _tree(os.getpid(), _children_in_proc)[1:]
