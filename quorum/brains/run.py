"""One run of a coding agent's program: start it, watch it, and leave nothing of it behind."""

import asyncio
from contextlib import AsyncExitStack
from dataclasses import dataclass
from functools import partial

import acp

from quorum.agents.loop import Ending
from quorum.brains.connection import Connection, described
from quorum.brains.dialogue import Dialogue
from quorum.brains.programs import Program
from quorum.brains.ready import Gateway, Launch
from quorum.brains.server import TOOLS_PATH, BrainServer
from quorum.brains.steps import Step
from quorum.brains.workplace import Workplace
from quorum.models.route import protocol_of
from quorum.sandbox.long_lived import LongLived
from quorum.sandbox.usage import limit_passed
from quorum.text import one_line

LOOK_SECONDS = 0.5
START_SECONDS = 120  # until it has a session; a shorter `silence` holds here too
LAST_CALL_SECONDS = 2  # for model calls in flight at the end. One that is cut off is charged its worst case.


@dataclass
class Run:
    """Holds a `Dialogue` with the program, within the brain's limits."""

    program: Program
    place: Workplace
    dialogue: Dialogue
    deadline: float  # of the attempt, by the event loop's clock

    async def run(self) -> Ending | None:
        """None if the program should be started again. Raises what makes the task wait, such as a reached cap."""
        async with AsyncExitStack() as stack:
            stack.push_async_callback(self.dialogue.close, LAST_CALL_SECONDS)
            serving = await stack.enter_async_context(AsyncExitStack())  # so that it outlasts the program
            process = await stack.enter_async_context(self.place.sandbox.start(self.place.command(self.program)))
            tools = {tool.name for tool in self.dialogue.session.tools()}
            connection = Connection(process, self.dialogue, partial(Step, self.place.seen_as, tools))
            stack.push_async_callback(connection.close)
            talk = asyncio.create_task(self._talk(process, connection, serving))
            try:
                await self._watch(talk, process, connection)
            finally:
                try:
                    await self.dialogue.interrupt()
                finally:
                    talk.cancel()
            await asyncio.wait([talk])
        if not talk.cancelled() and (error := talk.exception()):
            self._judge(error, process, connection)
        return self.dialogue.outcome()

    async def _talk(self, process: LongLived, connection: Connection, serving: AsyncExitStack) -> None:
        dialogue = self.dialogue
        gate = dialogue.pass_model_call if self.program.route else None
        server = BrainServer(await process.listener(), dialogue.session.tools(), dialogue.call_tool, gate)
        await serving.enter_async_context(server.serving())
        launch = self._launch(server)
        await process.run(self.program.installed.words, launch.environment)
        if problem := await connection.initialize(self.place.seen_as, server.url + TOOLS_PATH, server.token, launch):
            self._fail(f"{problem}. Install another version of it.")
        else:
            await dialogue.hold(connection, "" if launch.has_instructions else self._instructions())

    def _launch(self, server: BrainServer) -> Launch:
        gateway = None
        if route := self.program.route:
            sizes = route.limits.context, route.most_reply
            gateway = Gateway(server.url, server.token, protocol_of(route), route.model.name, *sizes)
        return self.place.launch(self.program, gateway, self._instructions())

    def _instructions(self) -> str:
        place = self.place
        return self.dialogue.briefing.instructions(
            checkout=place.is_checkout, sandboxed=not place.sandbox.missing, network=place.context.agent.network
        )

    async def _watch(self, talk: asyncio.Task[None], process: LongLived, connection: Connection) -> None:
        """Returns when the talk is over, or must be ended."""
        clock = asyncio.get_running_loop().time
        busy_at = clock()
        while not self.dialogue.must_stop:
            if (await asyncio.wait([talk], timeout=LOOK_SECONDS))[0]:
                return
            await self.dialogue.look()
            if self.dialogue.is_waiting_for_quorum:
                busy_at = clock()
            await self._keep_limits(process, connection, clock() - max(busy_at, connection.lines.heard_at))

    async def _keep_limits(self, process: LongLived, connection: Connection, silent_for: float) -> None:
        settings = self.program.settings
        table = f"under [brains.{self.program.name}] in quorum.toml"
        patience = settings.silence if connection.session else min(settings.silence, START_SECONDS)
        if silent_for > patience:
            doing = "" if connection.session else " as it started"
            self._fail(f"gave no sign of life for {patience:g} seconds{doing}.{self._said(process, connection)}")
        elif asyncio.get_running_loop().time() > self.deadline:
            self._fail(
                f"ran for its limit of {settings.timeout:g} seconds. Retry to go on, or raise `timeout` {table}."
            )
        elif limit := await limit_passed(process.pid, settings.memory_mb):
            self._fail(f"was stopped, because {limit}. Retry to go on, or raise `memory_mb` {table}.")

    def _judge(self, error: BaseException, process: LongLived, connection: Connection) -> None:
        """Say why the talk broke off, unless that is known already."""
        if self.dialogue.must_stop:
            return
        if isinstance(error, ConnectionError):
            self._fail(self._death(process, connection))
        elif isinstance(error, acp.RequestError):
            self._fail(f"reported an error: {self._safe(described(error))}")
        elif isinstance(error, ValueError):
            self._fail(f"sent what is not the Agent Client Protocol: {self._safe(str(error))}")
        else:
            raise error

    def _death(self, process: LongLived, connection: Connection) -> str:
        cause = connection.lines.problem or f"ended before its turn did (exit status {process.status})"
        return f"{cause}.{self._said(process, connection)}"

    def _said(self, process: LongLived, connection: Connection) -> str:
        last_errors = self.place.context.store.secrets.scrub(process.errors()).strip()[-300:]
        said = " ".join(filter(None, [self._safe(connection.lines.stray), one_line(last_errors, 300)]))
        return f" It printed: {said}" if said else ""

    def _safe(self, text: str) -> str:
        return one_line(self.place.context.store.secrets.scrub(text), 400)

    def _fail(self, what: str) -> None:
        self.dialogue.fail(f"The brain {self.program.name} {what}")
