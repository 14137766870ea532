"""Which jobs start next. Nothing here touches the disk."""

from collections.abc import Iterable
from itertools import count

from quorum.work.desk import Job


class Queue:
    """Whichever goal was served longest ago goes first, then whichever agent."""

    def __init__(self) -> None:
        self._ticks = count()
        self._groups: dict[str, int] = {}
        self._agents: dict[str, int] = {}

    def choose(self, jobs: Iterable[Job], running: Iterable[Job], room: int) -> list[Job]:
        waiting, running = list(jobs), list(running)
        busy = {agent for job in running for agent in job.agents}
        # A newcomer joins the back of the line, so that a stream of new goals starves no old one.
        groups = dict.fromkeys(job.group for job in running + waiting)
        self._groups = {group: self._groups[group] if group in self._groups else next(self._ticks) for group in groups}
        chosen: list[Job] = []
        while len(chosen) < room and (waiting := [job for job in waiting if not busy.issuperset(job.agents or [""])]):
            job = min(waiting, key=self._place)
            waiting.remove(job)
            if busy.isdisjoint(job.agents):
                chosen.append(job)
                self._groups[job.group] = tick = next(self._ticks)
                self._agents |= dict.fromkeys(job.agents, tick)
            # A meeting that cannot start yet still holds its speakers, or they would never all be free.
            busy.update(job.agents)
        return chosen

    def _place(self, job: Job) -> tuple[int, int]:
        return self._groups[job.group], min((self._agents.get(agent, -1) for agent in job.agents), default=-1)
