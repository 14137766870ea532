"""The wording of what the lead asks the operator about a goal. Nothing here touches the disk."""

from quorum.text import one_line
from quorum.work.board import Goal, Task
from quorum.work.reports import OUTCOME_LINES, path_for

MOST_LISTED = 10


def about_unfinished(goal: Goal, tasks: list[Task]) -> str:
    reasons = "\n".join(f"- {task.id}: {task.fields.reason}" for task in tasks[:MOST_LISTED])
    return f"After {goal.fields.plans} plans, these tasks are not done:\n{reasons}\nHow should I go on?"


def about_shortfall(goal: Goal, question: str) -> str:
    fields = goal.fields
    asked = one_line(question, 1000) or "How should I go on?"
    return f"{OUTCOME_LINES[fields.outcome]} {fields.outcome_reasons}\n{asked}\nThe report: {path_for(goal)}"


def about_concerns(goal: Goal) -> str:
    concerns = "\n".join(f"- {concern}" for concern in goal.fields.review_concerns)
    return f"This goal closed unchecked, so nobody has weighed what its reviewers noticed: {goal.title}\n{concerns}"


def with_choices(goal: Goal, question: str) -> str:
    accept = "approve to close it as it stands, " if goal.fields.fell_short else ""
    return f"{question}\n\nThe goal: {goal.title}\nAnswer to have it planned again, {accept}or deny to give it up."
