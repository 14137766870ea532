"""`doctor`'s check that the workspace's records and open tasks' sessions can be read, and that tasks can run."""

from quorum.agents.session import Session
from quorum.doctor.findings import Findings
from quorum.runtime.runtime import Runtime


def check(runtime: Runtime) -> Findings:
    for error in runtime.board.damaged():
        yield "problem", str(error)
    for id, obstacle in runtime.services.tasks.obstacles({}).items():
        if obstacle.fault:
            yield "warning", f"Task {id} cannot run. {obstacle.reason}"
    for task in runtime.board.tasks.open():
        Session(runtime.store, task.id)  # raises if the session's file is damaged
