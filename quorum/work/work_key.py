"""The key that names a job, or something that a task waits for. Files and events spell it `kind:id`."""

from dataclasses import dataclass
from typing import Literal, Self, cast

# `job` is a background job, `memory` a compaction, and `checkout` the removal of one.
# `steps` is the account of its earlier steps that a task gets when its session is on another machine.
# `verdict` is the operator's decision on proposed knowledge. `branches` is a look for merged ones.
# `github` is a poll of one project's pull requests.
WorkKind = Literal[
    "task", "goal", "meeting", "request", "job", "memory", "checkout", "steps", "verdict", "branches", "github"
]


@dataclass(frozen=True)
class WorkKey:
    """Names one piece of work."""

    kind: WorkKind
    id: str

    @classmethod
    def parse(cls, text: str) -> Self:
        """A person may have typed `text`. A kind that is not known matches no work."""
        kind, _, id = text.partition(":")
        return cls(cast(WorkKind, kind), id)

    def __str__(self) -> str:
        return f"{self.kind}:{self.id}"
