"""Why a task cannot run. Nothing here touches the disk."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter

from quorum.work.board import Task


@dataclass(frozen=True)
class Obstacle:
    """The reason that one task cannot run now."""

    reason: str
    fault: bool = True  # False: the task only waits its turn, and stays `todo`
    final: bool = False  # a task that it depends on will never be done


def obstacles(
    tasks: Mapping[str, Task], status: Callable[[str], str | None], own_problem: Callable[[Task], str]
) -> dict[str, Obstacle]:
    """For each of the open `tasks` that cannot run, the reason."""
    graph = {id: [other for other in task.fields.after if other in tasks] for id, task in tasks.items()}
    found: dict[str, Obstacle] = {}
    for id in _in_order(graph, found):
        if id in found:
            continue
        if obstacle := _obstacle(tasks[id], status, own_problem, found):
            found[id] = obstacle
    return found


def _in_order(graph: dict[str, list[str]], found: dict[str, Obstacle]) -> list[str]:
    """The task ids, dependencies first. Each member of a cycle gets an obstacle in `found`, and loses its edges."""
    while any(graph.values()):
        try:
            return list(TopologicalSorter(graph).static_order())
        except CycleError as error:
            cycle = error.args[1][::-1]
            path = " → ".join(cycle if len(cycle) < 9 else [*cycle[:7], "…"])
            for id in cycle:
                found[id] = Obstacle(f"Its dependencies form a cycle: {path}. Edit an `after`.")
                graph[id] = []
    return list(graph)


def _obstacle(
    task: Task, status: Callable[[str], str | None], own_problem: Callable[[Task], str], found: Mapping[str, Obstacle]
) -> Obstacle | None:
    states = {other: status(other) for other in task.fields.after}
    unmet = {other: state for other, state in states.items() if state != "done"}
    for other, state in unmet.items():
        if state in ("failed", "cancelled"):
            return Obstacle(f"It waits for {other}, which is {state}. Retry that, or edit `after`.", final=True)
        if other in found and found[other].final:
            return Obstacle(f"It waits for {other}, which cannot be done.", final=True)
        if state == "damaged":
            return Obstacle(f"It waits for {other}, which is damaged.")
        if state is None:
            return Obstacle(f"It waits for {other}, and there is no such task.")
    if problem := own_problem(task):
        return Obstacle(problem)
    return Obstacle(f"It waits for {', '.join(unmet)}.", fault=False) if unmet else None
