"""What follows from a decision for goals and tasks."""

from contextlib import suppress
from dataclasses import dataclass

from quorum.agents.services import AgentServices
from quorum.errors import CannotWrite, DamagedFile, NotFound, QuorumError, ToolError
from quorum.meetings.decision_writer import MOST_FOLLOWED
from quorum.meetings.decisions import Decisions
from quorum.meetings.minutes import Meeting
from quorum.meetings.positions import terms
from quorum.meetings.rulings import Quoted, Rulings
from quorum.memory.decision_records import Decision
from quorum.memory.links import plain
from quorum.prompts import render
from quorum.store import OPERATOR, RUNTIME
from quorum.text import one_line
from quorum.tools import Tool, ToolContext
from quorum.work import action_items
from quorum.work.board import Board, Goal, Task, escape_markers, text_of, words_on
from quorum.work.delivery import Delivery
from quorum.work.goal_updates import GoalUpdates
from quorum.work.quotations import FEWEST_CHARACTERS, Quotations, words_of
from quorum.work.requests import OperatorRequests
from quorum.work.tasks import TaskLifecycle

FEWEST_SHARED_WORDS = 2  # that a task has in common with a replaced decision, if the decision bears on it


@dataclass(frozen=True)
class DecisionWork:
    """Passes each new decision on to the work that it bears on, and lets agents record the operator's."""

    services: AgentServices
    board: Board
    decisions: Decisions
    rulings: Rulings
    delivery: Delivery
    goal_updates: GoalUpdates
    tasks: TaskLifecycle
    requests: OperatorRequests

    def __post_init__(self) -> None:
        self.decisions.subscribe(self._pass_on)

    def tools(self) -> list[Tool]:
        return [Tool(self.overrule, offered=lambda agent: self.decisions.exist(), reopens_sessions=False)]

    def overrule(self, context: ToolContext, quotation: str, decision: str = "") -> str:
        """Record that the operator overruled a decision, by quoting them. `decision` is its id, if not your goal's."""
        goal = self.board.find_goal(context.account.goal)
        id = decision or (goal.fields.meeting if goal else "")
        if not id:
            raise ToolError("Give the id of the decision that the operator overruled. `search_docs` finds it.")
        if not decision and (standing := self.decisions.standing(id)):
            id = standing.id
        recorded = self.overrule_by_quotation(context.agent.id, id, quotation, task=context.task)
        return f"The operator's words now hold, as decision {recorded}. Work that it bears on has been told."

    def overrule_by_quotation(
        self, agent: str, decision: str, quotation: str, *, goal: str = "", task: str = ""
    ) -> str:
        """Replace a decision with the operator's later words that hold `quotation`. Returns the new decision's id."""
        store = self.services.store
        try:
            with store.change(agent, unit=task or goal):
                if recorded := self._recorded_already(decision, quotation):
                    return recorded
                old = self.rulings.replaceable(decision)
                goal = goal or (self.board.tasks.get(task).fields.goal if task else "")
                quotations = Quotations(store, self.services.config, self.board, self.decisions)
                said = quotations.source_of(quotation, old, goal)
                new = self.rulings.rule_by_quotation(said.text, old, Quoted(agent, said.where, said.question))
                self._carry_later_words(old, new)
                return new.id
        except (ToolError, CannotWrite):
            raise
        except QuorumError as error:
            raise ToolError(str(error)) from None

    def goals_behind(self, decision: Decision) -> list[Goal]:
        """The goals that were planned on a decision that this one replaces."""
        goals = []
        for meeting in self._meetings(self.decisions.predecessors(decision, MOST_FOLLOWED)):
            with suppress(DamagedFile):
                goals.append(action_items.goal_planned_by(self.board, meeting))
        return list(filter(None, goals))

    def _recorded_already(self, id: str, quotation: str) -> str:
        """The id of the operator's decision that holds in the place of `id`, if the quotation is from it."""
        standing = self.decisions.standing(id)
        words = words_of(quotation)
        if not (standing and standing.is_ruling and len(words) >= FEWEST_CHARACTERS):
            return ""
        said_again = standing.id == id and any(words in plain(word.text) for word in standing.later)
        return standing.id if words in plain(standing.text) and not said_again else ""

    def _carry_later_words(self, old: Decision, new: Decision) -> None:
        """What the operator said after the recorded words outranks those too."""
        texts = [word.text for word in old.later]
        if new.text in texts:
            for word in old.later[texts.index(new.text) + 1 :]:
                self.decisions.add_later_word(new.id, word.at, word.text, word.about)

    def _pass_on(self, new: Decision) -> None:
        replaced = self.decisions.predecessors(new, MOST_FOLLOWED)
        old = replaced[0] if replaced else None
        if new.casting_vote:
            self._add_action_items(new)
        if not (old or new.by_the_operator):
            return
        if old and not new.by_the_operator and (old.casting_vote or old.later):
            self._tell_operator(new, old)
        told_by_goal = set()
        for goal in self.goals_behind(new):
            if old and new.by_the_operator and _may_see(new, old):
                self._correct(goal, new, old)
                told_by_goal.add(goal.id)
            else:
                self.goal_updates.reports.refresh(goal.id)
        meetings = self._meetings([new, *replaced] if new.casting_vote else replaced)
        for task in self.tasks.open():
            with suppress(DamagedFile, NotFound):
                self._tell_task(self.board.tasks.get(task.id), new, old, meetings, told_by_goal)

    def _add_action_items(self, new: Decision) -> None:
        meeting = self.board.meetings.get(new.id)
        if meeting.fields.called_by and not action_items.goal_planned_by(self.board, meeting):
            action_items.add_tasks(self.services.config, self.tasks, meeting)

    def _tell_operator(self, new: Decision, old: Decision) -> None:
        had = "which you settled" if old.casting_vote else "to which you had added words"
        text = f"Meeting {new.id} decided: {one_line(new.headline, 400)}\n"
        text += f"That replaces {old.id}, {had}: {one_line(old.headline, 400)}\n"
        text += f"To overrule it: quorum meetings decide {new.id} TEXT"
        self.requests.ask(self.services.config.lead().id, "message", text)

    def _correct(self, goal: Goal, new: Decision, old: Decision) -> None:
        """Keep the decision on the goal. Words that an agent quoted have been acted on where they were given."""
        quoted = bool(new.fields.quoted_by_agent)
        if quoted and any(word.text == new.text for word in words_on(goal)):
            self.goal_updates.reports.refresh(goal.id)
            return
        about = f"It overrules the decision: {one_line(old.headline, 300)}"
        self.goal_updates.add_word(goal.id, "decision", new.headline, about=about)
        if not quoted:
            self.goal_updates.plan_again(goal.id)

    def _tell_task(
        self, task: Task, new: Decision, old: Decision | None, meetings: list[Meeting], told_by_goal: set[str]
    ) -> None:
        fields = task.fields
        is_action_item = any(action_items.comes_from(task, each.id) for each in meetings if each.id != new.id)
        if fields.started:
            related = is_action_item or any(_served_by(task, meeting) for meeting in meetings)
            should_hear = related or _bears_on(task, new, old)
            if is_action_item or (should_hear and fields.goal not in told_by_goal):
                source = OPERATOR if new.by_the_operator else "meeting"
                known = None if old and old.fields.panel and not related else old
                self.delivery.write(self.tasks.owner(task).id, source, _notice(new, known), [task.id])
        elif is_action_item:
            store = self.services.store
            store.add_text(self.board.tasks.file(task.id), f"\n{escape_markers(_notice(new, old))}\n")
            store.event("task.changed", RUNTIME, f"{task.id} now names decision {new.id}", task=task.id)

    def _meetings(self, decisions: list[Decision]) -> list[Meeting]:
        found = []
        for id in dict.fromkeys(decision.fields.meeting for decision in decisions):
            with suppress(DamagedFile, NotFound):
                found.append(self.board.meetings.get(id))
        return found


def _may_see(new: Decision, old: Decision | None) -> bool:
    """Whether those who were given `old` may be given `new`. A panel's decision stays with that panel."""
    return old is None or new.fields.panel in ("", old.fields.panel)


def _notice(new: Decision, old: Decision | None) -> str:
    return render("decision_changed", new=new, old=old, hidden=not _may_see(new, old))


def _served_by(task: Task, meeting: Meeting) -> bool:
    """Whether the meeting was held for the task, or for its goal."""
    fields = meeting.fields
    same_goal = bool(fields.goal) and fields.goal == task.fields.goal
    return fields.origin == task.id or (same_goal and not fields.panel)


def _bears_on(task: Task, new: Decision, old: Decision | None) -> bool:
    """Whether a task under way should hear of a decision. Any task that began now would get the operator's newest."""
    if new.is_ruling and not new.fields.panel:
        return True
    if old is None or old.fields.panel:
        return False
    return len(terms(text_of(task)) & terms(f"{old.topic} {old.headline}")) >= FEWEST_SHARED_WORDS
