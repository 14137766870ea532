"""The records of work: goals, tasks and requests."""

import re
from collections.abc import Iterable
from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, NonNegativeInt

from quorum.dates import parse_moment
from quorum.errors import DamagedFile, NotFound
from quorum.meetings.minutes import MeetingFields
from quorum.models.budget import Account, Cap
from quorum.store import Store
from quorum.store.records import Fields, Folder, Record
from quorum.store.schema import AnyCase, Dollars, Name, Words
from quorum.text import one_line

CLOSED = ("done", "failed", "cancelled")
RESULT = "## Result <!-- written by Quorum -->"
RequestKind = Literal["question", "approval", "credential", "account", "budget"]


def _status(value: Any) -> Any:
    word = "".join(str(value).lower().replace("-", " ").split())
    return {"canceled": "cancelled", "todo": "todo"}.get(word, word) if isinstance(value, str) else value


def _moment(value: Any) -> Any:
    try:
        return parse_moment(value, None) if isinstance(value, str) else value
    except ValueError:
        raise ValueError(f"{value[:40]!r} is not clearly a date. Write it like 2026-03-02 09:30.") from None


Status = Annotated[Literal["todo", "doing", "blocked", "done", "failed", "cancelled"], BeforeValidator(_status)]
Ids = Annotated[Words, AfterValidator(lambda ids: tuple(id.removesuffix(".md") for id in ids))]


class WorkFields(Fields):
    """What goals and tasks have in common."""

    closed = CLOSED
    status: Status = "todo"
    reason: str = ""  # why it is blocked or failed
    waiting: Words = ()  # what is yet to be delivered: request:ID, task:ID, meeting:ID, job:ID
    budget_usd: Dollars | None = None
    model: str = ""
    review: bool | None = None
    trigger: str = ""
    finished: str = ""


class TaskFields(WorkFields):
    noun = "task"
    agent: Name = ""
    after: Ids = ()
    done_when: str = ""
    file: str = ""
    not_before: Annotated[datetime, BeforeValidator(_moment)] | None = None
    goal: str = ""
    sender: str = ""  # set when the task is to deal with a message
    parent: str = ""  # the task that delegated it
    origin: str = ""  # the task that its chain began with
    depth: NonNegativeInt = 0
    hops: NonNegativeInt = 0  # used by the chain that began here
    delegated: NonNegativeInt = 0
    started: str = ""
    recheck: bool = False  # blocked by the runtime, which will unblock it
    in_review: bool = False
    reworks: NonNegativeInt = 0
    reviewer: str = ""
    written: tuple[str, ...] = ()


class GoalFields(WorkFields):
    noun = "goal"
    debate: bool | None = None  # whether a meeting comes first; left out, the lead decides
    meeting: str = ""
    tasks: Ids = ()
    superseded: Ids = ()  # tasks whose failure a later plan has dealt with
    plans: NonNegativeInt = 0
    stalled: bool = False  # waiting for the operator because its tasks failed
    advice: str = ""  # the operator's answer, for the next plan
    report: str = ""


class RequestFields(Fields):
    noun = "request"
    closed = ("approved", "denied", "answered")
    status: Annotated[Literal["open", "approved", "denied", "answered"], AnyCase] = "open"
    kind: Annotated[RequestKind | Literal["message"], AnyCase] = "question"
    agent: Name = ""
    task: str = ""
    goal: str = ""
    tool: str = ""
    arguments: str = ""  # of the exact call that is held, as JSON
    always: bool = False
    secret: str = ""
    answer: str = ""
    about: str = ""  # a digest of what is asked, so that it is not asked twice
    cap: str = ""  # for a reached budget: a digest of the cap
    holds: Words = ()  # and the work that waits for it to change
    delivered: str = ""

    @property
    def settled(self) -> bool:
        return self.status != "open" and bool(self.delivered)


Task = Record[TaskFields]
Goal = Record[GoalFields]
Request = Record[RequestFields]


def text_of(task: Task) -> str:
    return task.body.partition(RESULT)[0].strip()


def result_of(task: Task) -> str:
    return task.body.partition(RESULT)[2].strip()


def task_json(task: Task) -> dict[str, Any]:
    return task.as_json() | {"text": text_of(task), "result": result_of(task)}


def question_of(request: Request) -> str:
    asked = re.match(r"(?:>.*(?:\n|\Z))*", request.body)
    return re.sub(r"(?m)^> ?", "", asked[0]).strip() if asked else ""


def answer_of(request: Request) -> str:
    """The `answer` key, and whatever stands outside the opening quote. An agent's words are all inside it."""
    typed = re.sub(r"\A(?:>.*(?:\n|\Z))*|(?mi:^#+ *answer:? *$)|(?s:<!--.*?-->)", "", request.body).strip()
    return "\n".join(filter(None, [request.fields.answer.strip(), typed]))


def request_json(request: Request) -> dict[str, Any]:
    question = question_of(request)
    return request.as_json() | {"title": one_line(question, 80), "text": question, "answer": answer_of(request)}


class Board:
    def __init__(self, store: Store, meetings: Folder[MeetingFields]) -> None:
        self.tasks = Folder(store, store.workspace / "tasks", TaskFields)
        self.goals = Folder(store, store.workspace / "goals", GoalFields)
        self.requests = Folder(store, store.workspace / "requests", RequestFields)
        self.meetings = meetings
        self.folders: dict[str, Folder[Any]] = {
            "task": self.tasks,
            "goal": self.goals,
            "request": self.requests,
            "meeting": meetings,
        }
        store.listeners.append(self.notice)

    def notice(self, names: Iterable[str] | None = None) -> None:
        for folder in self.folders.values():
            folder.notice(names)

    def damaged(self) -> list[DamagedFile]:
        return [error for folder in self.folders.values() for error in folder.damaged().values()]

    def account(self, task: Task, model: str = "") -> Account:
        fields, origin = task.fields, task.fields.origin or task.id
        own = () if fields.budget_usd is None else (_cap("origin" if origin == task.id else "task", task),)
        caps = own + self.shared_caps(fields.goal, fields.origin)
        return Account(fields.model or model, task.id, fields.goal, origin=origin, caps=caps)

    def shared_caps(self, goal: str, origin: str = "") -> tuple[Cap, ...]:
        """The budgets of the goal, and of the task that began the chain."""
        caps = []
        for subject, folder, id in (("goal", self.goals, goal), ("origin", self.tasks, origin)):
            try:
                record: Any = folder.find(id) if id else None
            except NotFound:
                continue
            if record and record.fields.budget_usd is not None:
                caps.append(_cap(subject, record))
        return tuple(caps)


def _cap(subject: str, record: Task | Goal) -> Cap:
    setting = f"budget_usd in workspace/{record.fields.noun}s/{record.id}.md"
    return Cap(f"{subject}:{record.id}", record.fields.budget_usd or 0, setting)
