"""Why a task cannot run. Nothing here touches the disk."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter

from quorum.work.board import Task


@dataclass(frozen=True)
class Obstacle:
    reason: str
    fault: bool = True  # False: it only waits its turn, and stays `todo`
    final: bool = False  # something it depends on will never be done


def obstacles(
    tasks: Mapping[str, Task], status: Callable[[str], str | None], own_problem: Callable[[Task], str]
) -> dict[str, Obstacle]:
    """For each of the open `tasks` that cannot run, the reason."""
    graph = {id: [other for other in task.fields.after if other in tasks] for id, task in tasks.items()}
    found: dict[str, Obstacle] = {}
    for id in _in_order(graph, found):
        if id not in found and (obstacle := _obstacle(tasks[id], status, own_problem, found)):
            found[id] = obstacle
    return found


def _in_order(graph: dict[str, list[str]], found: dict[str, Obstacle]) -> list[str]:
    """Dependencies first. The members of each cycle are put in `found`."""
    while any(graph.values()):
        try:
            return list(TopologicalSorter(graph).static_order())
        except CycleError as error:
            cycle = error.args[1][::-1]
            path = " → ".join(cycle if len(cycle) < 9 else [*cycle[:7], "…"])
            for id in cycle:
                found[id], graph[id] = Obstacle(f"Its dependencies form a cycle: {path}. Edit an `after`."), []
    return list(graph)


def _obstacle(
    task: Task, status: Callable[[str], str | None], own_problem: Callable[[Task], str], found: Mapping[str, Obstacle]
) -> Obstacle | None:
    unmet = {other: state for other in task.fields.after if (state := status(other)) != "done"}
    for other, state in unmet.items():
        if state in ("failed", "cancelled"):
            return Obstacle(f"It waits for {other}, which is {state}. Retry that, or edit `after`.", final=True)
        if other in found and found[other].final:
            return Obstacle(f"It waits for {other}, which cannot be done.", final=True)
        if state in (None, "damaged"):
            return Obstacle(
                f"It waits for {other}, " + ("which is damaged." if state else "and there is no such task.")
            )
    if problem := own_problem(task):
        return Obstacle(problem)
    return Obstacle(f"It waits for {', '.join(unmet)}.", fault=False) if unmet else None
