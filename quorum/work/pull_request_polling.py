"""When GitHub is asked about each project's pull requests, and what follows when it cannot be."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import partial

from quorum.errors import BeingSaved, CannotWrite, QuorumError
from quorum.github.client import Client
from quorum.github.connection import PageCache, connect
from quorum.github.faults import CannotConnect, GitHubFault, Outage, RateLimited, Refused
from quorum.github.trouble import Trouble
from quorum.settings import Config
from quorum.settings.outside_tools import Project
from quorum.store import Store
from quorum.work.board import CLOSED, Board
from quorum.work.branches import Branches
from quorum.work.due_work import DueWork, Job
from quorum.work.pull_requests import Followed, PullRequests
from quorum.work.work_key import WorkKey

LONGEST_BACKOFF = timedelta(minutes=15)
FIRST_RATE_LIMIT_WAIT = 60  # seconds, when GitHub names none. It doubles, as GitHub asks


@dataclass
class _Polls:
    """What this run knows of its polls for one project."""

    settings: Project
    began: datetime
    next: datetime
    failures: int = 0  # polls in a row that failed as a whole
    covered: set[tuple[str, str, str]] = field(default_factory=set)  # the `_version` of each branch that was looked at
    pages: PageCache = field(default_factory=PageCache)


@dataclass
class PullRequestPolling:
    """Lists one job for each project whose pull requests are due a look. One is made for each run.

    No job waits or fails: a fault is reported once, and sets the time of the next poll.
    """

    store: Store
    config: Config
    board: Board
    branches: Branches
    pull_requests: PullRequests
    announce: Callable[[str], None]  # tells whoever follows the run of a problem that the log has already

    def __post_init__(self) -> None:
        self._trouble = Trouble(self.store)
        self._polls: dict[str, _Polls] = {}
        self._told: set[str] = set()

    def add_due_work(self, due_work: DueWork) -> None:
        by_project = self._followed()
        for name, polls in self._polls.items():
            polls.covered &= set(map(_version, by_project.get(name, ())))  # a task at work is due when it finishes
        for name, followed in by_project.items():
            due = self._next_poll(name, followed)
            if due > self.store.clock.now():
                due_work.wake_at.append(due)
            else:
                poll = partial(self._poll, name)
                due_work.jobs.append(Job(WorkKey("github", name), (), "github", "asking GitHub", poll, quiet=True))

    def _followed(self) -> dict[str, list[Followed]]:
        """By project, the branches that need a pull request or have one. Feedback waits while a task is at work."""
        projects = {name: project for name, project in self.config.settings.projects.items() if project.github}
        found = defaultdict(list)
        for branch in self.branches.waiting() if projects else ():
            for task in self.board.find_tasks([branch.task]):
                if branch.project in projects and task.status in CLOSED:
                    followed = Followed(branch, task, projects[branch.project])
                    if self.pull_requests.needs_github(followed):
                        found[branch.project].append(followed)
        return found

    def _next_poll(self, name: str, followed: list[Followed]) -> datetime:
        now = self.store.clock.now()
        project = followed[0].project
        if until := self._trouble.limited_until(project):
            return until
        polls = self._polls.get(name)
        if polls is None or polls.settings != project or now < polls.began:  # the clock may have been set back
            return now
        just_finished = any(_version(one) not in polls.covered for one in followed)
        return now if just_finished and not polls.failures else polls.next

    async def _poll(self, name: str) -> None:
        followed = self._followed().get(name)
        if not followed or self._trouble.limited_until(followed[0].project):
            return
        project = followed[0].project
        now = self.store.clock.now()
        polls = self._polls.get(name)
        if polls is None or polls.settings != project:
            polls = self._polls[name] = _Polls(project, now, now)
        # Those that a rate limit kept the last poll from reaching go first.
        followed.sort(key=lambda one: _version(one) in polls.covered)
        polls.covered = set()
        polls.began = now
        try:
            problems = await self._attend_to_all(polls, followed)
            polls.failures = 0
            polls.pages.drop_unused()
        except (CannotConnect, Outage, RateLimited) as fault:
            problems = self._after_fault(name, polls, fault)
        doubled = project.poll_every * 2 ** min(max(polls.failures - 1, 0), 10)
        polls.next = self.store.clock.now() + max(min(doubled, LONGEST_BACKOFF), project.poll_every)
        self._report(name, problems)

    async def _attend_to_all(self, polls: _Polls, followed: list[Followed]) -> list[str]:
        """Returns the problems of single pull requests, none of which holds up the others."""
        problems = []
        async with connect(polls.settings, self.store.secrets) as connection:
            client = Client(connection, polls.settings, polls.pages)
            for one in followed:
                try:
                    await self.pull_requests.attend(client, one)
                except (CannotConnect, Outage, RateLimited, CannotWrite, BeingSaved):
                    raise
                except QuorumError as error:
                    problems.append(_problem(one, error))
                polls.covered.add(_version(one))
            if connection.spent_for:
                self._trouble.limit(polls.settings, connection.spent_for)
        return problems

    def _after_fault(self, name: str, polls: _Polls, fault: QuorumError) -> list[str]:
        polls.failures += 1
        if isinstance(fault, RateLimited):
            own_wait = FIRST_RATE_LIMIT_WAIT * 2 ** min(polls.failures - 1, 6)
            self._trouble.limit(polls.settings, fault.seconds or own_wait)
        if isinstance(fault, Outage) and polls.failures > 1:
            return self._trouble.problems(name)  # one outage shows itself in many ways
        return [str(fault)]

    def _report(self, name: str, problems: list[str]) -> None:
        """The log has a problem once, however long it lasts. Whoever starts the org again is told again."""
        self._told.update(self._trouble.set_problems(name, problems))
        for problem in self._trouble.problems(name):
            if problem not in self._told:
                self._told.add(problem)
                self.announce(f"[projects.{name}] {problem}")


def _problem(followed: Followed, error: QuorumError) -> str:
    """What the token lacks is the same for every branch, so it is worded the same and said once."""
    is_about_token = error.status in (403, 404) if isinstance(error, Refused) else isinstance(error, GitHubFault)
    return str(error) if is_about_token else f"{followed.branch.name}: {error}"


def _version(followed: Followed) -> tuple[str, str, str]:
    """Differs each time that the task finishes."""
    task = followed.task
    return task.id, followed.branch.commit, f"{task.status} {task.fields.finished}"
