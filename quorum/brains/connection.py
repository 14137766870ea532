"""Talking to a coding agent in the Agent Client Protocol, through the official SDK."""

import asyncio
import json
import logging
from collections.abc import Callable
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any, Protocol, cast

import acp
from acp import schema
from acp.client.connection import ClientSideConnection

from quorum.brains.ready import SERVER, Launch
from quorum.brains.steps import Step
from quorum.json_types import Json
from quorum.sandbox.long_lived import LONGEST_LINE, LongLived, python_running
from quorum.store.files import format_size

MOST_STRAY_LINES = 50  # a program may print a banner or a warning
LONGEST_REPLY = 1_000_000

# What goes wrong is in the task's reason. The SDK would also print a traceback for each bad message.
logging.getLogger("acp").addHandler(logging.NullHandler())
logging.getLogger("acp").propagate = False


class Listener(Protocol):
    """Hears what a coding agent does during a prompt."""

    async def permits(self, step: Step) -> bool:
        """Whether the step may run."""

    def step_began(self, step: Step) -> None:
        """Called at most once for each step. Some coding agents report this before they ask."""

    async def step_ended(self, step: Step) -> None:
        """Called once for each step."""


class Connection:
    """One session with one running coding agent. Its methods raise `ConnectionError` or `acp.RequestError`."""

    def __init__(self, program: LongLived, listener: Listener, new_step: Callable[[], Step]) -> None:
        self.lines = _Lines(program)
        self.session = ""
        self._client = _Client(listener, new_step)
        self._agent = ClientSideConnection(cast(acp.Client, self._client), self.lines, use_unstable_protocol=True)
        self._abilities = schema.AgentCapabilities()
        self._session_arguments: dict[str, Any] = {}
        self._mode = ""

    @property
    def reply(self) -> str:
        """What the coding agent has said since its last step."""
        return self._client.reply.strip()

    @property
    def is_in_a_step(self) -> bool:
        return bool(self.open_steps)

    @property
    def open_steps(self) -> list[Step]:
        return [step for step in self._client.steps.values() if not step.ended]

    @property
    def has_acted(self) -> bool:
        """Whether the last prompt has led to anything."""
        return bool(self._client.reply or self._client.steps)

    async def steps_ended(self, seconds: float) -> None:
        """Wait, for at most `seconds`, until no step is under way."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while self.is_in_a_step:
                    self._client.step_ended.clear()
                    await self._client.step_ended.wait()

    async def initialize(self, folder: str, tools_url: str, token: str, launch: Launch) -> str:
        """Returns why Quorum cannot work with this coding agent, or ""."""
        quorum = schema.Implementation(name="quorum", version=version("quorum-org"))
        answer = await self._agent.initialize(acp.PROTOCOL_VERSION, client_info=quorum)
        self._abilities = answer.agent_capabilities or self._abilities
        over_http = bool(self._abilities.mcp_capabilities and self._abilities.mcp_capabilities.http)
        tools = _tools_over_http(tools_url, token) if over_http else _tools_over_stdio(tools_url, token)
        self._session_arguments = {"cwd": folder, "mcp_servers": [tools], **launch.session_options}
        self._mode = launch.mode
        if answer.protocol_version != acp.PROTOCOL_VERSION:
            return f"speaks version {answer.protocol_version} of the protocol, and not {acp.PROTOCOL_VERSION}"
        return ""

    async def new_session(self) -> None:
        self.session = (await self._agent.new_session(**self._session_arguments)).session_id
        await self._set_mode()

    async def resume(self, session: str) -> str:
        """Returns why the session cannot be resumed, or ""."""
        sessions = self._abilities.session_capabilities
        try:
            if sessions and sessions.resume is not None:
                await self._agent.resume_session(session_id=session, **self._session_arguments)
            elif self._abilities.load_session:
                await self._agent.load_session(session_id=session, **self._session_arguments)
            else:
                return "it keeps no sessions"
        except acp.RequestError as error:
            return described(error)
        self.session = session
        await self._set_mode()
        return ""

    async def prompt(self, text: str) -> str:
        """Returns why the coding agent stopped, such as "end_turn"."""
        self._client.begin_prompt()
        try:
            return (
                await self._agent.prompt(self.session, [schema.TextContentBlock(type="text", text=text)])
            ).stop_reason
        finally:
            self._client.prompting = False

    async def cancel(self) -> None:
        self._client.cancelled = True
        await self._agent.cancel(self.session)

    async def close(self) -> None:
        await self._agent.close()

    async def _set_mode(self) -> None:
        if self._mode:
            await self._agent.set_session_mode(session_id=self.session, mode_id=self._mode)


def _tools_over_http(url: str, token: str) -> schema.HttpMcpServer:
    headers = [schema.HttpHeader(name="Authorization", value=f"Bearer {token}")]
    return schema.HttpMcpServer(type="http", name=SERVER, url=url, headers=headers)


def _tools_over_stdio(url: str, token: str) -> schema.McpServerStdio:
    """Every coding agent must take a server of this kind."""
    command, *arguments = python_running(Path(__file__).with_name("stdio_bridge.py")).words
    variables = {"QUORUM_TOOLS_URL": url, "QUORUM_TOOLS_TOKEN": token}
    environment = [schema.EnvVariable(name=name, value=value) for name, value in variables.items()]
    return schema.McpServerStdio(name=SERVER, command=command, args=arguments, env=environment)


def described(error: acp.RequestError) -> str:
    detail = error.data.get("details", "") if isinstance(error.data, dict) else ""
    return f"{error}: {detail}" if detail else str(error)


class _Client:
    """What the coding agent calls. Quorum offers it no files and no terminal: it has its own, in the sandbox."""

    def __init__(self, listener: Listener, new_step: Callable[[], Step]) -> None:
        self._listener = listener
        self._new_step = new_step
        self.steps: dict[str, Step] = {}
        self.step_ended = asyncio.Event()
        self.reply = ""
        self.prompting = False  # at other times, an update replays a session that is being loaded
        self.cancelled = False

    def begin_prompt(self) -> None:
        self.steps = {}
        self.reply = ""
        self.prompting = True
        self.cancelled = False

    async def session_update(self, session_id: str, update: Any, **_: Any) -> None:
        if not self.prompting:
            return
        if update.session_update == "agent_message_chunk":
            self.reply = (self.reply + getattr(update.content, "text", ""))[:LONGEST_REPLY]
        elif update.session_update in ("tool_call", "tool_call_update"):
            step = self._step(update.tool_call_id)
            if not step.ended:
                step.update(update)
                self._note_a_beginning(step)
                if step.ended:
                    self.step_ended.set()
                    await self._listener.step_ended(step)

    async def request_permission(
        self, session_id: str, tool_call: schema.ToolCallUpdate, options: list[schema.PermissionOption], **_: Any
    ) -> schema.RequestPermissionResponse:
        step = self._step(tool_call.tool_call_id)
        step.update(tool_call.model_copy(update={"status": None}))
        step.permitted = self.prompting and not self.cancelled and await self._listener.permits(step)
        step.refused = not step.permitted
        self._note_a_beginning(step)
        # "Always" is the operator's to say, so it is taken only where the coding agent offers nothing else.
        wanted = ("allow_once", "allow_always") if step.permitted else ("reject_once", "reject_always")
        chosen = next((option for kind in wanted for option in options if option.kind == kind), None)
        if self.cancelled or chosen is None:
            return schema.RequestPermissionResponse(outcome=schema.DeniedOutcome(outcome="cancelled"))
        return schema.RequestPermissionResponse(
            outcome=schema.AllowedOutcome(outcome="selected", option_id=chosen.option_id)
        )

    def _note_a_beginning(self, step: Step) -> None:
        if not step.begun and not step.refused and (step.permitted or step.status == "in_progress"):
            step.begun = True
            self._listener.step_began(step)

    def _step(self, id: str) -> Step:
        if id not in self.steps:
            self.reply = ""
            self.steps[id] = self._new_step()
        return self.steps[id]


class _Lines:
    """The SDK's `Transport`. The SDK's own would skip nonsense for ever, and hold a line of any length."""

    def __init__(self, program: LongLived) -> None:
        self._program = program
        self._stray_lines = 0
        self.stray = ""  # the last line that was no message
        self.problem = ""  # why no more is read
        self.heard_at = asyncio.get_running_loop().time()

    async def send(self, message: Json) -> None:
        self._program.input.write(json.dumps(message).encode() + b"\n")
        await self._program.input.drain()

    async def receive(self) -> Json | None:
        while self._stray_lines <= MOST_STRAY_LINES:
            try:
                line = await self._program.output.readline()
            except ValueError:
                self.problem = f"printed a line of more than {format_size(LONGEST_LINE)}"
                return None
            if not line:
                return None
            if message := _message_in(line):
                self._stray_lines = 0
                self.heard_at = asyncio.get_running_loop().time()
                await asyncio.sleep(0)  # a flood of messages must not hold up the org
                return message
            self._stray_lines += 1
            self.stray = line.decode(errors="replace").strip() or self.stray
        self.problem = "does not speak the Agent Client Protocol"
        return None

    async def close(self) -> None:
        """The program's streams close when it is stopped."""


def _message_in(line: bytes) -> Json | None:
    try:
        message = json.loads(line)
    except (ValueError, RecursionError):
        return None
    return message if isinstance(message, dict) and message.get("jsonrpc") == "2.0" else None
