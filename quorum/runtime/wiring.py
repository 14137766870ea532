"""Wiring together the parts that call models and do work."""

import asyncio
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, TypeVar

from quorum.agents.chat import Chats
from quorum.agents.inbox import Inboxes
from quorum.agents.personas.persona import Personas
from quorum.agents.system_prompt import Briefing
from quorum.agents.task_session import Context
from quorum.agents.toolbox import Toolbox
from quorum.agents.turn import TurnLoop
from quorum.meetings.calling import Meetings
from quorum.meetings.decisions import Decisions
from quorum.meetings.panels import Panels
from quorum.meetings.state import Room
from quorum.memory.compaction import Compactor
from quorum.memory.recall import Library
from quorum.memory.summariser import Condenser
from quorum.models.budget import Account
from quorum.models.gate import Gate
from quorum.runtime.event_loop import Guests
from quorum.runtime.knowledge_wiring import Knowing
from quorum.runtime.tool_wiring import Equipment
from quorum.tools import Turn, files, notes
from quorum.work.board import Task
from quorum.work.delivery import Post
from quorum.work.dispatcher import Desk, Survey
from quorum.work.goals import Goals
from quorum.work.hiring import Staff
from quorum.work.planning import Planning
from quorum.work.requests import Requests
from quorum.work.review import Reviews
from quorum.work.task_runner import Execution
from quorum.work.tasks import Tasks
from quorum.work.team_tools import Teamwork

if TYPE_CHECKING:
    from quorum.runtime.runtime import Parts

T = TypeVar("T")


class Runtime:
    def __init__(self, parts: "Parts") -> None:
        self._parts, self.guests = parts, Guests()
        store, config, board, memories = parts.store, parts.config, parts.board, parts.memories
        self.gate = gate = Gate(store, parts.purse, parts.providers)
        self.library = library = Library(store, config)
        self.condenser = condenser = Condenser(store, config, gate)
        self.compactor = compactor = Compactor(config, gate, condenser)
        self.briefing = briefing = Briefing(config, library)
        self.personas = personas = Personas(store, library)
        briefing.sections.append(personas.section)
        briefing.attachments.append(personas.excerpts)
        panels = Panels(config, board.meetings)
        self.chats = Chats(store, config, gate, briefing, memories, compactor, condenser, library, panels.of)
        self.inboxes = inboxes = Inboxes(store)
        self.room = Room(
            store, config, gate, briefing, memories, compactor, condenser, library, Decisions(store, library)
        )
        self.meetings = meetings = Meetings(self.room, board.meetings)
        self.post = post = Post(store, board, inboxes, memories)
        self.knowing = knowing = Knowing(parts, library.search, post)
        briefing.attachments.append(knowing.attachment)
        self.requests = requests = Requests(store, board, post)
        self.tasks = tasks = Tasks(store, config, board, post, requests)
        self.goals = goals = Goals(store, config, board, tasks, requests, meetings, parts.purse)
        self.staff = staff = Staff(store, config, board)
        teamwork = Teamwork(config, board, tasks, post, requests, staff, meetings)
        self.toolbox = Toolbox([*notes.TOOLS, *files.TOOLS, *teamwork.tools(), *knowing.tools], requests.approved)
        loop = TurnLoop(gate, Context(briefing, compactor, condenser, inboxes, self.toolbox), self.toolbox)
        reviews = Reviews(store, config, gate, briefing, memories, compactor, board, tasks, post)
        execution = Execution(store, board, tasks, post, inboxes, reviews, loop, self._turn_for)
        planning = Planning(store, config, gate, briefing, memories, compactor, board, tasks, goals, meetings)
        self.desk = Desk(
            store,
            config,
            parts.purse,
            board,
            post,
            tasks,
            goals,
            requests,
            staff,
            meetings,
            execution,
            reviews,
            planning,
        )
        # What else the scheduler asks for work.
        self.sources: list[Callable[[Survey], None]] = [lambda survey: knowing.review.settle()]
        self.equipment = Equipment(parts, self)

    def complete(self, work: Coroutine[Any, Any, T], progress: Callable[[str], None] | None = None) -> T:
        """Run `work` on an event loop of its own, then release the models. `progress` hears of downloads."""

        async def then_release() -> T:
            self._parts.providers.progress = progress or (lambda line: None)
            try:
                return await work
            finally:
                await self._parts.providers.close()

        with self.guests.turn() as scheduler:
            return scheduler.run(work) if scheduler else asyncio.run(then_release())

    @contextmanager
    def loop(self, progress: Callable[[str], None] | None = None) -> Iterator[asyncio.Runner | Guests]:
        """One event loop for several pieces of work, so that a local model stays loaded between them."""
        with self.guests.turn() as scheduler:
            if scheduler:
                yield scheduler
                return
            self._parts.providers.progress = progress or (lambda line: None)
            with asyncio.Runner() as runner:
                try:
                    yield runner
                finally:
                    runner.run(self._parts.providers.close())

    def close(self) -> None:
        self.inboxes.save_views()
        self.library.close()

    def _turn_for(self, task: Task) -> Turn:
        parts = self._parts
        parts.config.reload([task.fields.agent])  # permissions are checked at each call, against the file as it is
        agent = self.tasks.owner(task)
        return self.turn_of(agent.id, parts.board.account(task, agent.model))

    def turn_of(self, id: str, account: Account) -> Turn:
        parts, limits, busy = self._parts, self.gate.limits(account.model), self.equipment.sandbox.busy
        agent, memory = parts.config.agent(id), parts.memories.of(id)
        return Turn(parts.store, parts.config, self.library, agent, memory, limits, account, busy=busy)
