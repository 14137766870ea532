"""Which jobs start next. Nothing here touches the disk."""

from collections import deque
from collections.abc import Iterable
from heapq import heappop, heappush
from itertools import count

from quorum.work.due_work import Job

Lane = tuple[str, tuple[str, ...]]  # a group and its agents: such jobs go in the order they were listed


class JobQueue:
    """Chooses waiting jobs fairly: by the group (such as a goal) that was served longest ago, then by the agent."""

    def __init__(self) -> None:
        self._ticks = count()
        self.outdated = False  # the next job in line needs a new `offer` before it may start
        self._groups: dict[str, int] = {}  # the tick at which each was last served
        self._agents: dict[str, int] = {}
        self._lanes: dict[Lane, deque[Job]] = {}
        self._heap: list[tuple[tuple[int, int], int, Lane]] = []  # a lane's priority here may be outdated

    def offer(self, jobs: Iterable[Job], running: Iterable[Job]) -> None:
        """Replace all waiting jobs with `jobs`."""
        self._lanes = {}
        self.outdated = False
        for job in jobs:
            self._lanes.setdefault((job.group, job.agents), deque()).append(job)
        running_groups = [job.group for job in running]
        waiting_groups = [group for group, _ in self._lanes]
        groups = dict.fromkeys(running_groups + waiting_groups)
        # A new group joins the back of the line, so that a stream of new goals starves no old one.
        self._groups = {group: self._groups[group] if group in self._groups else next(self._ticks) for group in groups}
        self._heap = sorted((self._priority(lane), number, lane) for number, lane in enumerate(self._lanes))

    def choose(self, running: Iterable[Job], room: int, *, from_last_pass: bool = False) -> list[Job]:
        """Take up to `room` jobs whose agents are free.

        Pass `from_last_pass` at any time but straight after `offer`: each job must then confirm that it is still due.
        """
        busy = {agent for job in running for agent in job.agents}
        chosen: list[Job] = []
        skipped = []
        while self._heap and len(chosen) < room:
            entry = heappop(self._heap)
            priority, number, lane = entry
            group, agents = lane
            if priority != self._priority(lane):  # its group or agent has been served since
                heappush(self._heap, (self._priority(lane), number, lane))
                continue
            if busy.isdisjoint(agents):
                if from_last_pass and not self._lanes[lane][0].still_due():
                    self.outdated = True
                    skipped.append(entry)
                    break
                chosen.append(self._lanes[lane].popleft())
                tick = next(self._ticks)
                self._groups[group] = tick
                self._agents.update(dict.fromkeys(agents, tick))
                if self._lanes[lane]:
                    heappush(self._heap, entry)
            else:
                skipped.append(entry)
            # A meeting that cannot start yet still holds its speakers, or they would never all be free.
            busy.update(agents)
        for entry in skipped:
            heappush(self._heap, entry)
        return chosen

    def _priority(self, lane: Lane) -> tuple[int, int]:
        """The lane's sort key, lowest first."""
        group, agents = lane
        longest_waiting = min((self._agents.get(agent, -1) for agent in agents), default=-1)
        return self._groups[group], longest_waiting
