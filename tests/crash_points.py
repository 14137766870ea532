"""Finds the step of a recorded run at which to crash it."""

import re


def logging(trial, pattern):
    """The step that first puts a matching line in the audit log."""
    logged = ((n, data) for n, step in enumerate(trial.steps) if "audit/" in step.label for data in step.data.values())
    return next(n for n, data in logged if re.search(pattern.encode(), data))
