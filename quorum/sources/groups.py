"""What is asked of a source, and what comes back."""

import re
from dataclasses import dataclass, field

from quorum.store.secrets import SecretStore
from quorum.text import printable, tidy

EXAMPLE_SIZE = 3000  # characters
_LINE_SIZE = 400
# Logs hold other people's credentials too, which no stored secret names.
_CREDENTIAL = re.compile(
    r"(?i:(\b(?:bearer|basic) )(?=[a-z]*[\d._=-])[\w.~+/=-]{12,}"
    r"|((?:password|passwd|secret|token|api[_-]?key)\\?[\"']?(?:=|: |:(?=\\?[\"']))\\?[\"']?)(?!secret:|\[key)"
    r"(?:(?<=\")[^\"\n]+|(?<=')[^'\n]+|[^\s\"'&]{4,})"
    r"|(://[^\s:/@]{0,100}:)(?!secret:)[^\s/@]{1,200}(?=@))"
    r"|\beyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*"
    r"|(?<!\S)(?=\S{0,63}[A-Z])[A-Za-z0-9+/]{64,76}={0,2}(?!\S)"  # one line of a PEM key
)


@dataclass(frozen=True)
class LogQuery:
    """Which entries to read from a source: a query and a window of time."""

    query: str
    since: float  # seconds since 1970
    until: float
    errors_only: bool


@dataclass(slots=True)
class Group:
    """Similar log entries, or one Sentry issue: how many, when, and one example."""

    key: str
    title: str
    example: str
    error: bool
    count: int = 0
    first: float | None = None
    last: float | None = None


@dataclass
class ScanResult:
    """A source's answer to a `LogQuery`."""

    groups: list[Group] = field(default_factory=list)
    total: int = 0  # matching entries, also those whose group was dropped
    remarks: list[str] = field(default_factory=list)  # what was read, and what could not be


def withheld(text: str, secrets: SecretStore) -> str:
    return _CREDENTIAL.sub(lambda m: f"{m[1] or m[2] or m[3] or ''}[key withheld]", secrets.withhold(text))


def excerpt(text: str, secrets: SecretStore) -> str:
    """`text`, cut to its two ends if long. Secrets are scrubbed first: half of one would no longer be recognised."""
    lines = []
    for line in tidy(withheld(text, secrets)).split("\n"):
        ellipsis = "…" if len(line) > _LINE_SIZE else ""
        lines.append(printable(line[:_LINE_SIZE]) + ellipsis)
    text = "\n".join(lines)
    half = EXAMPLE_SIZE // 2 - 3
    return text if len(text) <= EXAMPLE_SIZE else f"{text[:half]}\n[…]\n{text[-half:]}"
