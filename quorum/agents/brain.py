"""The contract between a task and whatever does its work."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, Protocol

from quorum.agents.session import Session
from quorum.tools import ToolContext

# answered: the agent ended its turn with a reply. held: it waits, for an approval or for what a call set going.
OutcomeKind = Literal["answered", "held", "failed"]


@dataclass(frozen=True)
class Assignment:
    """A task and its agent, as their files stand at one moment."""

    context: ToolContext
    title: str
    topic: str  # what the task is about, for recall; a change to it is passed on to the agent
    prompt: Callable[[], str]  # renders the whole task; most steps do not need it
    file: str  # the document that the task should produce, or ""
    waiting: Sequence[str] = ()  # what is yet to be delivered to the task, such as `task:ID`
    # What `prompt` says of the task's goal, piece by piece. A brain passes on each key that it has not seen.
    # A piece is rendered from the text of the messages that come with it, so that it need not repeat them.
    goal_facts: Mapping[str, Callable[[str], str]] = field(default_factory=dict)
    decision: str = ""  # the id of the decision that `prompt` gives


class AssignedTask(Protocol):
    """A task that a brain has been given."""

    def current(self) -> Assignment:
        """Call this before each step, so that a person's edit reaches it. Raises `Interrupted` to end the turn."""


@dataclass(frozen=True)
class Outcome:
    """How a turn ended, and what was done in it."""

    kind: OutcomeKind
    text: str  # the agent's reply, or why the turn failed
    steps: tuple[str, ...]  # lines for the worklog that it does not have yet
    written: tuple[str, ...]  # the files that the task has written in all its attempts, relative to the org


class Brain(Protocol):
    """Does an agent's tasks, one turn at a time."""

    async def take_turn(self, task: AssignedTask, session: Session) -> Outcome:
        """Work until the agent answers, has to wait, or fails. A later turn carries on from `session`."""
