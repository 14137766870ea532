"""Carrying a person's edits from a report into its next version. Nothing here touches the disk.

An ordinary three-way merge would let an edited line keep the new outcome out. Here both stand, the new one first.
"""

import re
from collections import defaultdict
from difflib import SequenceMatcher

# The lines that only Quorum writes, for a report whose last version is unknown, as in a fresh clone.
_OWN_LINE = re.compile(
    r"# Report: .*|## (Outcome|Work|Cost|What the operator said)|<?\$[\d,.]+"
    r"|\*\*The goal was (met|partly met|missed)\.\*\*.*"
    r"|\*\*Undone by the operator:\*\* .*|Before that, the check had found: .*"
    r"|((Done|Failed|Cancelled) on [\d-]+|Waiting for the operator|Still under way), with \d+ of \d+ tasks done\."
    r"( The operator gave it up\.| Waiting for request \S+)?"
    r"|The (meeting's decision|decision that replaced the meeting's): .*\)\)(\. What the operator .* it\.)?"
    r"|[\w-]+: (todo|doing|blocked|done|failed|cancelled|undone)(, reviewed by [\w-]+)?\. \[.*\)"
)


def merged(new: str, present: str, last: str | None) -> str:
    """The `new` report, with what a person added to `last` or took out of it to make `present`."""
    if last:
        present = _unwrapped(present, last)
    if present == last:
        return new
    new_lines = new.splitlines()
    present_lines = [line.rstrip("\r") for line in present.splitlines()]
    if last is None:
        last_lines = [line for line in present_lines if not line or line in new_lines or _OWN_LINE.fullmatch(line)]
    else:
        last_lines = last.splitlines()
    kept, places = _alignment(last_lines, new_lines)
    removed = set()
    added = defaultdict[int, list[str]](list)
    for change, start, end, from_line, to_line in _changes(last_lines, present_lines):
        if change != "equal":
            removed |= {kept[number] for number in range(start, end) if number in kept}
            added[places[end]] += present_lines[from_line:to_line]
    lines = []
    for number, line in enumerate(new_lines):
        lines += added[number]
        if number not in removed:
            lines.append(line)
    return "\n".join([*lines, *added[len(new_lines)]]).rstrip() + "\n"


def _unwrapped(present: str, last: str) -> str:
    """`present` with each paragraph that an editor has only wrapped anew put back as it is in `last`."""

    def words(paragraph: str) -> tuple[str, ...]:
        return tuple(re.sub(r"(?m)^>", "", paragraph).split())

    originals = {words(paragraph): paragraph for paragraph in last.split("\n\n")}
    return "\n\n".join(originals.get(words(paragraph), paragraph) for paragraph in present.split("\n\n"))


def _alignment(last: list[str], new: list[str]) -> tuple[dict[int, int], dict[int, int]]:
    """For line numbers of `last`: where each unchanged line is in `new`, and where text put before each line goes."""
    kept = {}
    places = {len(last): len(new)}
    for change, start, end, new_start, new_end in _changes(last, new):
        for number in range(start, end):
            if change == "equal":
                kept[number] = new_start + number - start
            places[number] = kept.get(number, new_end)
    return kept, places


def _changes(before: list[str], after: list[str]) -> list[tuple[str, int, int, int, int]]:
    return list(SequenceMatcher(None, before, after, autojunk=False).get_opcodes())
