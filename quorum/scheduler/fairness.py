"""Which jobs start next. Nothing here touches the disk."""

from collections.abc import Iterable
from heapq import heapify, heappop, heappush
from itertools import count

from quorum.work.desk import Job

Lane = tuple[str, tuple[str, ...]]  # a group and its agents: such jobs go in the order they were listed


class Queue:
    """Whichever goal was served longest ago goes first, then whichever agent."""

    def __init__(self) -> None:
        self._ticks = count()
        self._groups: dict[str, int] = {}
        self._agents: dict[str, int] = {}

    def choose(self, jobs: Iterable[Job], running: Iterable[Job], room: int) -> list[Job]:
        running, lanes = list(running), dict[Lane, list[Job]]()
        for job in jobs:
            lanes.setdefault((job.group, job.agents), []).append(job)
        busy = {agent for job in running for agent in job.agents}
        # A newcomer joins the back of the line, so that a stream of new goals starves no old one.
        groups = dict.fromkeys([*(job.group for job in running), *(group for group, _ in lanes)])
        self._groups = {group: self._groups[group] if group in self._groups else next(self._ticks) for group in groups}
        line = [(self._place(lane), number, lane) for number, lane in enumerate(lanes)] if room > 0 else []
        heapify(line)
        chosen: list[Job] = []
        while line and len(chosen) < room:
            place, number, lane = heappop(line)
            group, agents = lane
            if place == self._place(lane):  # else its group or agent has been served since, and it goes further back
                if busy.isdisjoint(agents):
                    chosen.append(lanes[lane].pop(0))
                    self._groups[group] = tick = next(self._ticks)
                    self._agents |= dict.fromkeys(agents, tick)
                # A meeting that cannot start yet still holds its speakers, or they would never all be free.
                busy.update(agents)
                if agents or not lanes[lane]:
                    continue
            heappush(line, (self._place(lane), number, lane))
        return chosen

    def _place(self, lane: Lane) -> tuple[int, int]:
        return self._groups[lane[0]], min((self._agents.get(agent, -1) for agent in lane[1]), default=-1)
