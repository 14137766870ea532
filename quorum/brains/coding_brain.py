"""The `Brain` that has a coding agent do the task, and the choice between it and the built-in one."""

import asyncio
from dataclasses import dataclass, replace
from importlib import import_module

from quorum.agents.brain import AssignedTask, Assignment, Brain, Outcome
from quorum.agents.brain_folders import erase_brain_folder
from quorum.agents.loop import Ending
from quorum.agents.session import Session
from quorum.agents.session_entries import ModelReply, UserMessage
from quorum.agents.task_session import TaskSessions
from quorum.agents.toolbox import Approvals, Toolbox
from quorum.brains.actions import Actions
from quorum.brains.briefing import Briefing
from quorum.brains.programs import Program, Programs
from quorum.brains.workplace import Workplace
from quorum.errors import Interrupted, ToolError
from quorum.models.gate import Gate
from quorum.projects.checkouts import Checkouts
from quorum.prompts import render
from quorum.run_state import RunState
from quorum.sandbox import Sandbox


@dataclass(frozen=True)
class ChosenBrain:
    """Gives each task to the brain that its agent.yaml names."""

    built_in: Brain
    coding: Brain

    async def take_turn(self, task: AssignedTask, session: Session) -> Outcome:
        brain = self.coding if task.current().context.agent.brain else self.built_in
        return await brain.take_turn(task, session)


@dataclass
class _Turn:
    began: float  # by the event loop's clock
    began_afresh: bool = False  # after the provider rejected the coding agent's history, which is tried once


@dataclass(frozen=True)
class CodingBrain:
    """Runs a coding agent's program as often as one turn at a task needs."""

    programs: Programs
    gate: Gate
    sessions: TaskSessions
    toolbox: Toolbox
    approvals: Approvals
    sandbox: Sandbox
    checkouts: Checkouts
    run_state: RunState

    async def take_turn(self, task: AssignedTask, session: Session) -> Outcome:
        actions = Actions(_OnTheBrainsModel(task, self.gate), session, self.toolbox, self.approvals)
        turn = _Turn(asyncio.get_running_loop().time())
        ending = None
        while ending is None:
            ending = await self._prepare(actions) or await self._run(actions, turn)
        return Outcome(ending.kind, ending.text, session.unlogged_steps(), tuple(session.files_written()))

    async def _prepare(self, actions: Actions) -> Ending | None:
        """Bring the session up to date. Returns the turn's ending if that needs no run of the program."""
        session = actions.session
        session.reload()  # private context may have been taken out of it
        work = actions.task.current()
        self._program(work)
        await self.toolbox.catalogue.prepare(work.context)
        if not session.entries or session.opening.agent != work.context.agent.id:
            await self.sessions.open(session, work)
        if not await actions.finish_calls():
            return Ending("held")
        work = actions.task.current()
        self.sessions.resume(session, work)
        if ending := actions.gave_up() or await self._answer(actions, work):
            return ending
        if work.waiting and self._briefing(session, work).still_held():
            return Ending("held")
        await self.sessions.update(session, work)
        return await self._open_the_only_project(actions, work)

    async def _run(self, actions: Actions, turn: _Turn) -> Ending | None:
        await asyncio.to_thread(import_module, "quorum.brains.run")  # its SDKs are slow to import, and optional
        from quorum.brains.dialogue import Dialogue
        from quorum.brains.run import Run

        self.run_state.raise_if_interrupted()
        work = actions.task.current()
        program = self._program(work)
        place = self._place(work)
        try:
            if not place.may_start(program, self.approvals):
                return Ending("held")
        except ToolError as refused:
            return Ending("failed", f"The brain {program.name} was not started. {refused}")
        briefing = self._briefing(actions.session, work)
        if not briefing.told:  # an earlier session may hold a note that has since been deleted
            await asyncio.to_thread(erase_brain_folder, work.context.store, work.context.task)
        dialogue = Dialogue(program, work, briefing, actions, self.sessions, self.gate, self.run_state, self._footing)
        ending = await Run(program, place, dialogue, turn.began + program.settings.timeout).run()
        if dialogue.rejected_history and not turn.began_afresh:
            turn.began_afresh = True
            reason = f"the provider rejected its history: {dialogue.rejected_history}"
            await self.sessions.open(actions.session, work, reason)
            return None
        return None if ending and ending.kind == "answered" else ending  # `_prepare` takes the answer from the session

    async def _open_the_only_project(self, actions: Actions, work: Assignment) -> Ending | None:
        """With several projects, the coding agent chooses one, and is then started again in its checkout."""
        agent = work.context.agent
        wanted = len(self.checkouts.granted(agent)) == 1 and agent.tools.get("open_project") != "deny"
        place = self._place(work)
        if not wanted or (place.is_checkout and place.folder.is_dir()):
            return None
        if (result := await actions.call("open_project", {})) is None:
            return Ending("held")
        return (
            Ending("failed", f"The checkout for the brain could not be made. {result.log}") if result.failed else None
        )

    async def _answer(self, actions: Actions, work: Assignment) -> Ending | None:
        """The coding agent's final reply. Once in an attempt, it is first reminded of changes that would be lost."""
        session = actions.session
        last = session.last
        if not (isinstance(last, ModelReply) and last.stop == "end" and last.usable):
            return None
        reminder = render("brain/unproposed")
        reminded = any(message.text == reminder for message in session.in_attempt(UserMessage))
        if not (reminded or work.waiting) and await self._has_unproposed_changes(work):
            actions.tell(work.context, reminder)
            return None
        return Ending("answered", last.text.strip())

    async def _has_unproposed_changes(self, work: Assignment) -> bool:
        context = work.context
        checkout = self.checkouts.usable(context.task, context.agent)
        if not checkout or context.agent.tools.get("propose_branch") == "deny":
            return False
        try:
            return await self.checkouts.has_unpushed_files(checkout)
        except ToolError:  # such as a broken checkout, which `propose_branch` will explain
            return True

    def _program(self, work: Assignment) -> Program:
        agent = work.context.agent
        if not agent.brain:
            raise Interrupted(f"{agent.id} no longer has a brain.")
        return self.programs.find(agent, work.context.account.model)

    def _place(self, work: Assignment) -> Workplace:
        return Workplace.of(self.sandbox, self.checkouts, work.context)

    def _footing(self, work: Assignment) -> object:
        context = work.context
        settings = context.config.settings
        model = settings.choice(settings.brain(context.agent.brain).model or context.account.model)
        return self._place(work).footing(), model

    def _briefing(self, session: Session, work: Assignment) -> Briefing:
        return Briefing(session, work.context.agent.brain, self._place(work).seen_as)


@dataclass(frozen=True)
class _OnTheBrainsModel:
    """An `AssignedTask` whose prompts and tools suit the brain's model, which may be larger than the agent's."""

    task: AssignedTask
    gate: Gate

    def current(self) -> Assignment:
        work = self.task.current()
        context = work.context
        alias = context.config.settings.brain(context.agent.brain).model
        return replace(work, context=replace(context, limits=self.gate.limits(alias))) if alias else work
