"""Which jobs start next. Nothing here touches the disk."""

from collections import deque
from collections.abc import Iterable
from heapq import heappop, heappush
from itertools import count

from quorum.work.jobs import Job

Lane = tuple[str, tuple[str, ...]]  # a group and its agents: such jobs go in the order they were listed


class JobQueue:
    """Whichever goal was served longest ago goes first, then whichever agent."""

    def __init__(self) -> None:
        self._ticks = count()
        self.outdated = False  # the next job in line needs a new `offer` before it may start
        self._groups: dict[str, int] = {}
        self._agents: dict[str, int] = {}
        self._lanes: dict[Lane, deque[Job]] = {}
        self._line: list[tuple[tuple[int, int], int, Lane]] = []  # a heap, of places that may have become outdated

    def offer(self, jobs: Iterable[Job], running: Iterable[Job]) -> None:
        """These take the place of all that were waiting."""
        self._lanes, self.outdated = {}, False
        for job in jobs:
            self._lanes.setdefault((job.group, job.agents), deque()).append(job)
        # A newcomer joins the back of the line, so that a stream of new goals starves no old one.
        groups = dict.fromkeys([*(job.group for job in running), *(group for group, _ in self._lanes)])
        self._groups = {group: self._groups[group] if group in self._groups else next(self._ticks) for group in groups}
        self._line = sorted((self._place(lane), number, lane) for number, lane in enumerate(self._lanes))

    def choose(self, running: Iterable[Job], room: int, *, later: bool = False) -> list[Job]:
        """`later` is for any time but straight after the offer."""
        busy = {agent for job in running for agent in job.agents}
        chosen: list[Job] = []
        passed = []
        while self._line and len(chosen) < room:
            place, number, lane = entry = heappop(self._line)
            group, agents = lane
            if place != self._place(lane):  # its group or agent has been served since
                heappush(self._line, (self._place(lane), number, lane))
                continue
            if busy.isdisjoint(agents):
                if later and not self._lanes[lane][0].still_due():
                    self.outdated = True
                    passed.append(entry)
                    break
                chosen.append(self._lanes[lane].popleft())
                self._groups[group] = tick = next(self._ticks)
                self._agents |= dict.fromkeys(agents, tick)
                if self._lanes[lane]:
                    heappush(self._line, entry)
            else:
                passed.append(entry)
            # A meeting that cannot start yet still holds its speakers, or they would never all be free.
            busy.update(agents)
        for entry in passed:
            heappush(self._line, entry)
        return chosen

    def _place(self, lane: Lane) -> tuple[int, int]:
        return self._groups[lane[0]], min((self._agents.get(agent, -1) for agent in lane[1]), default=-1)
