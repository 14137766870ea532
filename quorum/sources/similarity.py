"""What makes two log entries alike, and what makes one an error."""

import re
from functools import lru_cache

EXCEPTION = re.compile(
    r"(?:Exception in thread \"[^\"]*\" |Uncaught |Caused by: )?"
    r"((?:[\w$.]{0,200}(?:Error|Exception|Throwable)|panic|fatal error))(?::| \[|$)"
)
FRAME = re.compile(r"\s+(?:File \"|at \S|\S+\.go:\d)")
_LEVEL = re.compile(
    r"\b(?:(error|err|fatal|crit|critical|severe|panic|emerg|alert)|info|debug|trace|notice|warn|warning)\b"
    r"|^([EF]) +\d|^[IW] +\d|(\B(?:Error|Exception)\b)",
    re.IGNORECASE,
)
_REQUEST = re.compile(r'"[A-Z]{3,7} /')  # in an access log; the client chose the text from here on
_STATUS = re.compile(r"(?:HTTP/[\d.]+\"|status(?:_code)?\"?[=:]) ?([1-5]\d\d)\b")
_VARYING = re.compile(
    r"\b[0a-f]{8}(?:-[0a-f]{4}){3}-[0a-f]{12}\b|\b[a-f]{8,}\b|\b[\w.+-]+@[\w.-]+|\b[^\W0]*+0[\w.:-]*"
    r"|(?<!\w)'[^']*'|(?<!msg=)\"[^\" ]*\"(?!:)|\?\S+|(?<==)(?<!msg=)(?<!event=)(?<!error=)(?<!err=)[^\s\"]+"
)
_ZEROS = bytes.maketrans(b"123456789", b"000000000")
_WIDTH = 300


def shape(body: list[str]) -> tuple[str, bool]:
    """Text that similar entries share, and whether this one is an error."""
    if len(body) > 1 and (frames := [line for line in body if FRAME.match(line)]):
        return _traceback_shape(body, frames), True
    line = body[0][:_WIDTH]
    zeroed = line.encode("utf-8", "replace").translate(_ZEROS)
    text, error = _masked(zeroed)
    if ("HTTP/" in line or "status" in line) and (status := _STATUS.search(line)):
        text = text.partition("HTTP/")[0]  # what follows is the client's user agent
        return f"{text} {status[1]}", error or status[1][0] == "5"
    return text, error


def _traceback_shape(body: list[str], frames: list[str]) -> str:
    """The same exception from the same frames is one fault, whatever its message and line numbers."""
    matches = map(EXCEPTION.match, body)
    kinds = [match[1] for match in matches if match]
    without_numbers = [re.sub(r"0x\w+|\b[\da-f]{7,}\b|\d+", "", frame[:_WIDTH].strip()) for frame in frames]
    return "\n".join([*kinds, *without_numbers])


def is_error(line: str) -> bool:
    return shape([line])[1]


def title(body: list[str]) -> str:
    """The line that says most: a traceback's exception, or else the first."""
    if any(line.startswith('  File "') for line in body):
        return next((line for line in reversed(body) if not line[0].isspace()), body[0])
    return next((line for line in body if EXCEPTION.match(line)), body[0])


@lru_cache(20_000)
def _masked(zeroed: bytes) -> tuple[str, bool]:
    """A line without its varying parts, and whether it is an error.

    The line's digits arrive as zeros, so that lines that differ only in their digits share a cache entry.
    """
    line = zeroed.decode()
    before_request = _REQUEST.split(line, 1)[0]
    level = _LEVEL.search(before_request)  # the first level wins: "INFO no error" is not an error
    error = bool(level and level.lastindex)
    text = " ".join(_VARYING.sub("", line).split())
    if error:
        text = f"!{text}"
    return text, error
