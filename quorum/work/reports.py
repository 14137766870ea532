"""The short report on a finished goal. It is put together from the records, with no model call."""

import os
from urllib.parse import quote

from quorum.models.budget import dollars
from quorum.text import clip, one_line, quoted
from quorum.tools.access import DOCS
from quorum.work.board import Board, Goal, result_of


def path_for(goal: Goal) -> str:
    return f"{DOCS}/report-{goal.id}.md"


def _link(path: str) -> str:
    label = one_line(os.path.basename(path)).replace("[", "(").replace("]", ")")
    return f"[{label}]({quote(os.path.relpath(path, DOCS))})"


def write(goal: Goal, board: Board, cost: float) -> str:
    fields = goal.fields
    tasks = list(filter(None, map(board.tasks.find, fields.tasks)))
    done = sum(task.status == "done" for task in tasks)
    parts = [
        f"# Report: {goal.title}",
        f"## Outcome\n\n{goal.status.capitalize()} on {fields.finished[:10]}, with {done} of {len(tasks)} tasks done. "
        f"{fields.reason}".strip(),
    ]
    if fields.meeting and (meeting := board.meetings.find(fields.meeting)):
        minutes = _link(f"workspace/meetings/{meeting.id}.md")
        parts.append(f"The meeting's decision: {meeting.fields.decision or 'none'} (minutes: {minutes})")
    parts.append("## Work")
    for task in tasks:
        review = f", reviewed by {task.fields.reviewer}" if task.fields.reviewer else ""
        links = ", ".join(map(_link, [*task.fields.written, f"workspace/tasks/{task.id}.md"]))
        parts.append(f"### {task.title}\n\n{task.fields.agent}: {task.status}{review}. {links}")
        if said := task.fields.reason or result_of(task):
            parts.append(quoted(clip(said, 120)))
    return "\n\n".join([*parts, f"## Cost\n\n{dollars(cost)}"]) + "\n"
