"""Wiring together the parts that call models and do work."""

import asyncio
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, TypeVar

from quorum.agents.chat import Chats
from quorum.agents.inbox import Inboxes
from quorum.agents.personas.persona import Personas
from quorum.agents.system_prompt import PromptBuilder
from quorum.agents.task_session import TaskSessions
from quorum.agents.toolbox import Toolbox
from quorum.agents.turn import TurnLoop
from quorum.meetings.calling import MeetingRecords
from quorum.meetings.decisions import Decisions
from quorum.meetings.panels import Panels
from quorum.meetings.state import MeetingServices
from quorum.memory.compaction import Compactor
from quorum.memory.recall import Recall
from quorum.memory.summariser import Summariser
from quorum.models.budget import Account
from quorum.models.gate import Gate
from quorum.runtime.event_loop import SharedEventLoop
from quorum.runtime.knowledge_wiring import KnowledgeWiring
from quorum.runtime.tool_wiring import ToolWiring
from quorum.tools import ToolContext, files, notes
from quorum.work.board import Task
from quorum.work.delivery import Delivery
from quorum.work.dispatcher import Dispatcher, DueWork
from quorum.work.goals import GoalLifecycle
from quorum.work.hiring import Hiring
from quorum.work.planning import Planning
from quorum.work.requests import OperatorRequests
from quorum.work.review import Reviews
from quorum.work.task_runner import TaskRunner
from quorum.work.tasks import TaskLifecycle
from quorum.work.team_tools import TeamTools

if TYPE_CHECKING:
    from quorum.runtime.runtime import Runtime

T = TypeVar("T")


class Services:
    def __init__(self, runtime: "Runtime") -> None:
        self._runtime, self.event_loop = runtime, SharedEventLoop()
        store, config, board, memories = runtime.store, runtime.config, runtime.board, runtime.memories
        self.gate = gate = Gate(store, runtime.budget, runtime.providers)
        self.recall = recall = Recall(store, config)
        self.summariser = summariser = Summariser(store, config, gate)
        self.compactor = compactor = Compactor(config, gate, summariser)
        self.prompt_builder = prompt_builder = PromptBuilder(config, recall)
        self.personas = personas = Personas(store, recall)
        prompt_builder.sections.append(personas.section)
        prompt_builder.attachments.append(personas.excerpts)
        panels = Panels(config, board.meetings)
        self.chats = Chats(store, config, gate, prompt_builder, memories, compactor, summariser, recall, panels.of)
        self.inboxes = inboxes = Inboxes(store)
        self.room = MeetingServices(
            store, config, gate, prompt_builder, memories, compactor, summariser, recall, Decisions(store, recall)
        )
        self.meetings = meetings = MeetingRecords(self.room, board.meetings)
        self.delivery = delivery = Delivery(store, board, inboxes, memories)
        self.knowing = knowing = KnowledgeWiring(runtime, recall.search, delivery)
        prompt_builder.attachments.append(knowing.attachment)
        self.requests = requests = OperatorRequests(store, board, delivery)
        self.tasks = tasks = TaskLifecycle(store, config, board, delivery, requests)
        self.goals = goals = GoalLifecycle(store, config, board, tasks, requests, meetings, runtime.budget)
        self.hiring = hiring = Hiring(store, config, board)
        team_tools = TeamTools(config, board, tasks, delivery, requests, hiring, meetings)
        self.toolbox = Toolbox([*notes.TOOLS, *files.TOOLS, *team_tools.tools(), *knowing.tools], requests.approved)
        loop = TurnLoop(gate, TaskSessions(prompt_builder, compactor, summariser, inboxes, self.toolbox), self.toolbox)
        reviews = Reviews(store, config, gate, prompt_builder, memories, compactor, board, tasks, delivery)
        task_runner = TaskRunner(store, board, tasks, delivery, inboxes, reviews, loop, self._context_for)
        planning = Planning(store, config, gate, prompt_builder, memories, compactor, board, tasks, goals, meetings)
        self.dispatcher = Dispatcher(
            store,
            config,
            runtime.budget,
            board,
            delivery,
            tasks,
            goals,
            requests,
            hiring,
            meetings,
            task_runner,
            reviews,
            planning,
        )
        # What else the scheduler asks for work.
        self.sources: list[Callable[[DueWork], None]] = [lambda due_work: knowing.review.settle()]
        self.equipment = ToolWiring(runtime, self)

    def complete(self, work: Coroutine[Any, Any, T], progress: Callable[[str], None] | None = None) -> T:
        """Run `work` on an event loop of its own, then release the models. `progress` hears of downloads."""

        async def then_release() -> T:
            self._runtime.providers.progress = progress or (lambda line: None)
            try:
                return await work
            finally:
                await self._runtime.providers.close()

        with self.event_loop.turn() as scheduler:
            return scheduler.run(work) if scheduler else asyncio.run(then_release())

    @contextmanager
    def loop(self, progress: Callable[[str], None] | None = None) -> Iterator[asyncio.Runner | SharedEventLoop]:
        """One event loop for several pieces of work, so that a local model stays loaded between them."""
        with self.event_loop.turn() as scheduler:
            if scheduler:
                yield scheduler
                return
            self._runtime.providers.progress = progress or (lambda line: None)
            with asyncio.Runner() as runner:
                try:
                    yield runner
                finally:
                    runner.run(self._runtime.providers.close())

    def close(self) -> None:
        self.inboxes.save_views()
        self.recall.close()

    def _context_for(self, task: Task) -> ToolContext:
        runtime = self._runtime
        runtime.config.reload([task.fields.agent])  # permissions are checked at each call, against the file as it is
        agent = self.tasks.owner(task)
        return self.context_of(agent.id, runtime.board.account(task, agent.model))

    def context_of(self, id: str, account: Account) -> ToolContext:
        runtime, limits, busy = self._runtime, self.gate.limits(account.model), self.equipment.sandbox.busy
        agent, memory = runtime.config.agent(id), runtime.memories.of(id)
        return ToolContext(runtime.store, runtime.config, self.recall, agent, memory, limits, account, busy=busy)
