"""What the operator has said about a goal, as a section of the goal's file. Nothing here touches the disk."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from quorum.text import digest, one_line, quoted, unquoted

START = "## What the operator has said <!-- kept by Quorum -->"
END = "<!-- end of what the operator has said -->"
LONGEST = 100_000  # characters
WordKind = Literal["answer", "amendment", "retry", "revision", "cancellation", "decision"]
_SPACE = "[ \xa0]"  # text that was pasted through a web page or chat has no-break spaces
_START = re.compile(START.replace(" ", _SPACE))
_END = re.compile(END.replace(" ", _SPACE))
_HEADING = re.compile(rf"^###{_SPACE}(\w+),{_SPACE}(.+?)(?:{_SPACE}\(task{_SPACE}(.+)\))?[^\S\n]*$", re.MULTILINE)
_ABOUT = "About:"


@dataclass(frozen=True)
class Word:
    """One thing that the operator said or did about a goal."""

    kind: str  # a `WordKind`, unless a person wrote the entry
    at: str  # the org's local time
    text: str  # the operator's own words; a cancellation may have none
    about: str = ""  # the question that was answered, or what was retried, cancelled or overruled
    task: str = ""

    @property
    def key(self) -> str:
        """Changes when the entry is edited."""
        return f"goal:word:{digest(repr(self), 10)}"

    def written(self) -> str:
        heading = f"### {self.kind.capitalize()}, {self.at}"
        if self.task:
            heading += f" (task {self.task})"
        about = self.about and f"{_ABOUT} {one_line(self.about, 400)}"
        return "\n\n".join(filter(None, [heading, about, self.text and quoted(self.text)]))


def split(text: str) -> tuple[str, str, str]:
    """Split a goal's file or body into what stands before the section, the section, and what stands after it."""
    before, *rest = _START.split(text, maxsplit=1)
    section, *after = _END.split("".join(rest), maxsplit=1)
    return before.rstrip(), section.strip(), "".join(after).strip()


def parse(body: str) -> list[Word]:
    """The words in a goal's body, oldest first. Whatever a person typed into the section counts too."""
    loose, *parts = _HEADING.split(split(body)[1])
    words = [Word("remark", "undated", loose.strip())] if loose.strip() else []
    for kind, at, task, entry in zip(parts[::4], parts[1::4], parts[2::4], parts[3::4], strict=True):
        lines = entry.strip().split("\n")
        about = lines.pop(0).removeprefix(_ABOUT).strip() if lines[0].startswith(_ABOUT) else ""
        text = unquoted("\n".join(lines))
        words.append(Word(kind.lower(), at, text, about, task or ""))
    return words


def cancelled_tasks(words: Sequence[Word]) -> list[str]:
    """The tasks that the operator has cancelled, and not retried or revised since."""
    kinds = ("cancellation", "retry", "revision")
    latest = {word.task: word.kind for word in words if word.task and word.kind in kinds}
    return [task for task, kind in latest.items() if kind == "cancellation"]


def with_word(file_text: str, word: Word) -> str:
    """A goal's file with one more entry."""
    before, section, after = split(file_text)
    return "\n\n".join(filter(None, [before, START, section, without_markers(word.written()), END, after])) + "\n"


def without_markers(text: str) -> str:
    """Escape `text` so that no part of it can open or close the section."""
    for marker in (_START, _END):
        text = marker.sub(lambda found: found[0].replace("<!--", "&lt;!--"), text)
    return text
