"""The message that takes a pull request's feedback to its task."""

from collections.abc import Callable
from dataclasses import replace

from quorum.github.records import PullRequest
from quorum.github.survey import Survey
from quorum.prompts import render
from quorum.text import clip, fair_share, one_line

REMARK_TOKENS = 8000  # shared by a round's comments
HUNK_TOKENS = 150
OUTPUT_TOKENS = 600  # for each check, and again for its log
MOST_CHECKS = 20
_CUT = " [Cut, because it is too long.]"


def briefing(pull: PullRequest, found: Survey, withhold: Callable[[str], str]) -> str:
    """`withhold` removes secrets, which a log may well print. It runs before any text is cut."""
    share = fair_share([withhold(remark.text) for remark in found.remarks], REMARK_TOKENS)
    remarks = [
        replace(
            remark,
            text=clip(withhold(remark.text), share, _CUT),
            hunk=_outside(_end(withhold(remark.hunk), HUNK_TOKENS)),
        )
        for remark in found.remarks
    ]
    checks = []
    for check in found.checks[:MOST_CHECKS]:
        name = one_line(withhold(check.name))
        parts = [name, clip(withhold(check.output), OUTPUT_TOKENS), _end(withhold(check.log), OUTPUT_TOKENS)]
        checks.append(_outside("\n".join(filter(None, parts))))
    return render(
        "github/feedback", pull=pull, summary=found.summary, remarks=remarks, checks=checks, conflict=found.conflict
    )


def _end(text: str, limit: int) -> str:
    """The end of `text`, in about `limit` tokens."""
    return clip(text.rstrip()[::-1], limit, " ]…[")[::-1]


def _outside(text: str) -> str:
    """Every line is marked, so that none can pass for a reviewer's. A tag would be escaped in the inbox."""
    return "\n".join(f"| {line}".rstrip() for line in text.splitlines())
