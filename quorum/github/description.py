"""A pull request's title and body. They hold a model's words, which must not make GitHub do anything."""

import re
from collections.abc import Callable

from quorum.prompts import render
from quorum.text import clip, one_line, tidy

LONGEST_TITLE = 120  # characters; `inert` may double them, and GitHub takes 256
PART_TOKENS = 1500  # for each of three parts, which keeps the body well under GitHub's 65,536 characters
_ZERO_WIDTH_SPACE = "\u200b"
# A zero-width space goes after each match.
_ACTIVE = re.compile(
    r"@(?=\S)"  # a mention
    r"|#(?=\d)|\bGH(?=\\?-\d)|/(?:issues|pull)(?=\\?/\d)"  # a reference, which a word such as "fixes" would close
    r"|&(?=#?\w+;)"  # an entity, which can spell any of those
    r"|<(?=[a-z/!?])|!(?=\[)",  # HTML, which can hide text, and an image, which GitHub would fetch
    re.IGNORECASE,
)
_TRAILER = re.compile(r"(?im)^(?:Quorum-Task|Co-authored-by):.*")


def inert(text: str) -> str:
    """`text`, looking the same, but unable to notify anyone, close an issue, hide words or load an image."""
    return _ACTIVE.sub(lambda match: match[0] + _ZERO_WIDTH_SPACE, tidy(text))


def describe(
    *,
    message: str,
    task_title: str,
    account: str,
    diffstat: str,
    follows: bool,
    withhold: Callable[[str], str],
    **facts: str,
) -> tuple[str, str]:
    """The title and body, from the branch's first commit message and the agent's account of its work.

    `withhold` removes secrets. It runs first, since a secret that was cut or changed would not be found.
    """
    subject, _, reasons = _TRAILER.sub("", withhold(message)).strip().partition("\n")
    title = inert(one_line(subject or withhold(task_title), LONGEST_TITLE))
    parts = {"reasons": reasons, "account": account, "diffstat": diffstat}
    parts = {name: inert(clip(withhold(text).strip("\n"), PART_TOKENS)) for name, text in parts.items()}
    lines = {name: inert(one_line(withhold(text), 300)) for name, text in facts.items()}
    return title, render("github/description", follows=follows, **parts, **lines)
