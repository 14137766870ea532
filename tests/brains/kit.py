"""An org whose engineer has a coding agent for a brain, and the model that tells that coding agent what to do."""

import json
import os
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
from tests.standins import Answer, Call, coding_agent

INSTALLED = Path(__file__).parents[2] / ".venv/brains/node_modules/.bin"  # by `make test-brains`


@dataclass(frozen=True)
class Coder:
    """A coding agent, and the provider behind it."""

    name: str
    command: tuple[str, ...]
    provider: Brought = CLAUDE

    def table(self, keys=""):
        program, *arguments = self.command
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


def sh(command):
    """A step that runs a command, with whichever tool the coding agent has for that."""

    def step(body):
        names = tool_names(body)
        if "exec_command" in names:
            return Answer(calls=(Call("exec_command", {"cmd": command}),))
        name = "Bash" if "Bash" in names else "bash"
        return Answer(calls=(Call(name, {"command": command, "description": f"Step {os.urandom(2).hex()}"}),))

    return step


def use(tool, /, **arguments):
    """A step that calls one of Quorum's tools."""

    def step(body):
        [name] = [name for name in tool_names(body) if name.endswith((f"quorum_{tool}", f"quorum__{tool}"))]
        return Answer(calls=(Call(name, arguments),))

    return step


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
        self.asked = []  # the requests that took a step. A coding agent's side calls, which have no tools, take none.
        self.server = coder.provider.serve(self._next_step)

    def __enter__(self):
        self.server.__enter__()
        self.configure()
        self.define()
        return self

    def __exit__(self, *error):
        self.server.__exit__(*error)

    def configure(self, brain="", toml="", project=""):
        projects = f'[projects.app]\nrepo = "../app"\ntest = "sh check.sh"\n{project}\n'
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

    def work_until_killed(self, *steps):
        """Run in a process of its own, and kill it during the model call that follows `steps`.

        Returns the ids of the processes that it had started.
        """
        started = []

        def kill():
            started.extend(_tree(process.pid, _children_in_proc)[1:])
            process.send_signal(signal.SIGKILL)
            process.wait()

        self.steps += [*steps, meanwhile(kill, "Never heard.")]
        command = [sys.executable, "-m", "quorum", "-C", str(self.home.root), "run", "--until-idle"]
        environment = {"PATH": os.environ["PATH"], "HOME": str(self.home.root.parent / "empty")}
        with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True) as process:
            assert process.stderr.read() is not None and process.wait() == -signal.SIGKILL
        return started

    def requests(self):
        with self.open() as org:
            return org.requests.list()

    def memory(self):
        return self.home.read("agents/cto/MEMORY.md")

    def worklog(self, task):
        return self.home.read(f"agents/cto/worklog/{task}.md")

    def _next_step(self, body):
        if not body.get("tools"):
            return "A side call's answer."
        self.asked.append(body)
        assert self.steps, f"The model has no step left for: {text_of(body.get('messages', body.get('input')))[-1500:]}"
        step = self.steps.popleft()
        return step(body) if callable(step) else step


def processes_in(folder):
    """The ids of the live processes whose command line or working folder names `folder`."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        try:
            if str(folder) in (process / "cmdline").read_text() + os.readlink(process / "cwd"):
                found.append(int(process.name))
        except (OSError, UnicodeError):
            continue
    return found
