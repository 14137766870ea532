"""The `Backs:` and `More:` lines with which a speech may close. Their keys are the same in any language."""

import re

DECORATION = " \t\u00a0*_`\"'“”„.,;。@"
# Bullets, headings and quotation marks are allowed before a key. A block quote is somebody else's line.
_CLOSING_LINE = re.compile(r"(?i)[\s*_`#•\"'“„-]*(backs|more)[\s*_]*[:：](.+)")
_BOTH_ON_ONE_LINE = re.compile(r"(?i)(\W*backs\b.+)\b(more[\s*_]*[:：].+)")
_YES_OR_NO = re.compile(r"(?i)(yes|no)\b")


def backs(speech: str) -> str:
    """What a speech says that it backs. Empty if it has no such line."""
    return _closing_lines(speech).get("backs", "")


def says_more(speech: str) -> bool | None:
    """Whether a speech says that its speaker has more. None if it has no such line."""
    said = _YES_OR_NO.match(_closing_lines(speech).get("more", ""))
    return said[1].lower() == "yes" if said else None


def _closing_lines(speech: str) -> dict[str, str]:
    """Only the very end of a speech counts, so that a line that it quotes is not taken for its own."""
    lines = [line for line in speech.split("\n") if line.strip(" \t\r`")][-2:]
    if lines and (both := _BOTH_ON_ONE_LINE.fullmatch(lines[-1][:500])):
        lines = list(both.groups())
    found: dict[str, str] = {}
    for line in reversed(lines):
        closing = _CLOSING_LINE.fullmatch(line)
        if not closing:
            break
        found.setdefault(closing[1].lower(), closing[2].strip().strip(DECORATION))
    return found
