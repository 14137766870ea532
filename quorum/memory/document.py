"""A memory file as a list of blocks. Joining them gives back exactly the text that was read."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

from quorum.memory import notes
from quorum.memory.notes import BULLET, Note
from quorum.text import tokens

# "summary" is a line that the runtime wrote and nobody has changed; edited, it is a person's own.
Kind = Literal["blank", "marker", "front", "title", "section", "heading", "note", "summary", "text"]
Section = Literal["pinned", "summary", "notes", "other"]

_MARKER = re.compile(r"[ \t]*<!--[ \t]*rev[ \t]+(\d{1,12})[ \t]*-->[ \t]*\n?", re.IGNORECASE)
_HEADING = re.compile(r"(#{1,6})(?:[ \t]+(.*)|((?i:pinned|summary|notes))[ \t]*)?\n?")
_STAMPED = re.compile(r"- 20\d\d-(?:0[1-9]|1[0-2])-(?:0[1-9]|1\d|2[0-8]) \[")
_UNDERLINE = re.compile(r"(={3,}|-{3,})[ \t]*\n?")
_FENCE = re.compile(r"(`{3,}|~{3,})[^`]*")
_SECTIONS: dict[str, Section] = {"pinned": "pinned", "pinned notes": "pinned", "summary": "summary", "notes": "notes"}


@dataclass(frozen=True)
class Block:
    kind: Kind
    raw: str
    section: Section = "notes"
    line: int = 0

    @cached_property
    def key(self) -> str:
        return notes.content_key(self.raw)

    @property
    def place(self) -> tuple[str, Section]:
        return self.key, self.section

    @property
    def identity(self) -> tuple[str, str]:
        """The same in the file and in the archive, and not the same for words that were said again."""
        return self.key, self.note.id

    @cached_property
    def note(self) -> Note:
        return notes.parse(self.raw) if self.kind in ("note", "summary") else Note(self.raw.strip("\n"))

    @property
    def dated(self) -> bool:
        """A line that the runtime wrote is told at a glance, which spares parsing every note of a large file."""
        return bool(_STAMPED.match(self.raw) or self.note.at)

    @cached_property
    def shown(self) -> str:
        return notes.shown(self.raw) if self.kind in ("note", "summary") else self.raw.rstrip()

    @cached_property
    def tokens(self) -> int:
        return 0 if self.kind == "marker" else tokens(self.shown + "\n")

    @property
    def signed(self) -> bool:
        """Whether it is a summary line, just as the runtime wrote it."""
        return "<!-- sum:" in self.raw and self.content and notes.hidden_fields(self.raw).get("sum") == self.key[:6]

    @property
    def content(self) -> bool:
        """Something that a person or an agent said, as against layout and the runtime's summary."""
        return self.kind in ("note", "text")


class Document:
    def __init__(self, text: str) -> None:
        self.text = text

    @cached_property
    def blocks(self) -> list[Block]:
        return list(_placed(self.text))

    @classmethod
    def of(cls, blocks: Iterable[Block]) -> "Document":
        return cls("".join(block.raw if block.raw.endswith("\n") else block.raw + "\n" for block in blocks))

    @classmethod
    def blank(cls, title: str) -> "Document":
        return cls(f"# {title}\n\n## Pinned\n\n## Summary\n\n## Notes\n")

    @property
    def markers(self) -> list[int]:
        return [int(match[1]) for b in self.blocks if b.kind == "marker" and (match := _MARKER.match(b.raw))]

    @property
    def revision(self) -> int | None:
        """None if there is no marker, or there are several, as after git's union merge."""
        found = set(self.markers)
        return found.pop() if len(found) == 1 else None

    @cached_property
    def tokens(self) -> int:
        return sum(block.tokens for block in self.blocks)

    @property
    def notes(self) -> list[Block]:
        """The notes that compaction takes first: not pinned, and not under a person's own heading."""
        return [block for block in self.blocks if block.kind == "note" and block.section == "notes"]

    @property
    def summary(self) -> list[Block]:
        return [block for block in self.blocks if block.kind == "summary"]

    @property
    def contents(self) -> list[Block]:
        return [block for block in self.blocks if block.content]

    def marked(self, revision: int) -> "Document":
        markers = [n for n, block in enumerate(self.blocks) if block.kind == "marker"]
        opening = [n + 1 for n, block in enumerate(self.blocks) if block.kind in ("front", "title")]
        at = markers[0] if markers else max(opening, default=0)
        before = Document.of(self.blocks[:at]).text
        after = "".join(block.raw for block in self.blocks[at:] if block.kind != "marker")
        return Document(f"{before}<!-- rev {revision} -->\n{after}")

    def without(self, gone: Iterable[Block]) -> "Document":
        lines, kept, dropping = {block.line for block in gone}, list[Block](), False
        if not lines:
            return self
        for block in self.blocks:
            if block.line in lines:
                dropping = True
            elif not (dropping and block.kind == "blank" and kept and kept[-1].kind == "blank"):
                kept.append(block)
                dropping = False
        return Document("".join(block.raw for block in kept))

    def adding(self, section: Section, raws: list[str]) -> "Document":
        """With these lines at the end of a section, which is made if the file has none."""
        if not raws:
            return self
        blocks, new = list(self.blocks), "".join(raw if raw.endswith("\n") else raw + "\n" for raw in raws)
        headed = [n for n, block in enumerate(blocks) if block.kind == "section" and block.section == section]
        if headed:
            at = self.end_of_section(headed[-1])
        elif section == "notes" and not any(block.kind in ("section", "heading") for block in blocks):
            at = self.end_of_section(0)
        else:
            # Before the notes where they have a heading; else last, so that no line changes its section.
            later = (n for n, b in enumerate(blocks) if b.kind == "section" and b.section == "notes")
            at = next(later, len(blocks))
            level = blocks[at].raw.split()[0] if at < len(blocks) and blocks[at].raw.startswith("# ") else "##"
            gap = "\n" if at and blocks[at - 1].kind != "blank" else ""
            new = f"{gap}{level} {section.title()}\n{new}" + "\n" * (at < len(blocks))
        blocks.insert(at, Block("text", ("\n" if headed and blocks[at - 1].kind == "text" else "") + new))
        return Document.of(blocks)

    def end_of_section(self, start: int) -> int:
        """The position after the last non-blank block that comes before the next heading."""
        end = min(start + 1, len(self.blocks))
        for n in range(start + 1, len(self.blocks)):
            if self.blocks[n].kind in ("section", "heading"):
                break
            end = end if self.blocks[n].kind == "blank" else n + 1
        return end


def summary_line(text: str) -> str:
    """A summary line signs itself, so that a person's change to it can be told, and kept."""
    return f"{text}{notes.comment(sum=notes.content_key(text)[:6])}\n"


def _placed(text: str) -> Iterator[Block]:
    section: Section = "notes"
    pinned_level, line, opening = 0, 1, True
    for kind, raw in _split(re.findall(r"[^\n]*\n|[^\n]+", text)):
        if kind == "heading":
            level, name = _heading(raw)
            if name in _SECTIONS and not (pinned_level and level > pinned_level and level > 2):
                kind, section = "section", _SECTIONS[name]
                pinned_level = level if section == "pinned" else 0
            elif opening and level == 1:
                kind = "title"
            elif not (pinned_level and level > pinned_level):
                section, pinned_level = "other", 0
        block = Block(kind, raw, section, line)
        if section == "summary" and block.signed:
            block = replace(block, kind="summary")
        yield block
        line, opening = line + raw.count("\n"), opening and kind in ("blank", "marker", "front")


def _heading(raw: str) -> tuple[int, str]:
    first, _, underline = raw.partition("\n")
    level = len(first) - len(first.lstrip("#")) or (1 if underline.startswith("=") else 2)
    return level, " ".join(re.findall(r"\w+", first[:200].replace("_", " "))).lower()


def _split(lines: list[str]) -> Iterator[tuple[Kind, str]]:
    at, unclosed = _front_matter(lines), set[str]()
    if at:
        yield "front", "".join(lines[:at])
    while at < len(lines):
        kind, end = _opener(lines[at]), at + 1
        if kind == "note":
            end = _note_end(lines, at)
        elif kind == "text" and (fence := _FENCE.fullmatch(lines[at])):
            end = _fence_end(lines, at, fence[1], unclosed)
        elif kind == "text" and end < len(lines) and _UNDERLINE.fullmatch(lines[end]):
            kind, end = "heading", end + 1
        elif kind == "text":
            while end < len(lines) and _opener(lines[end]) == "text" and not _FENCE.fullmatch(lines[end]):
                end += 1
        yield kind, "".join(lines[at:end])
        at = end


def _opener(line: str) -> Kind:
    if BULLET.match(line):
        return "note"
    if not line.strip():
        return "blank"
    if _MARKER.fullmatch(line):
        return "marker"
    return "heading" if _HEADING.fullmatch(line) else "text"


def _front_matter(lines: list[str]) -> int:
    if len(lines) > 1 and lines[0].rstrip() == "---" and re.match(r"[\w-]+:|# ", lines[1]):
        return next((n + 1 for n, line in enumerate(lines[:200]) if n and line.rstrip() in ("---", "...")), 0)
    return 0


def _note_end(lines: list[str], start: int) -> int:
    end = start + 1
    for n in range(start + 1, len(lines)):
        if lines[n].strip():
            if not lines[n].startswith(("  ", "\t")):
                break
            end = n + 1
    return end


def _fence_end(lines: list[str], start: int, fence: str, unclosed: set[str]) -> int:
    """A fence that never closes is one line of text, or it would swallow every later note."""
    if fence not in unclosed:
        for n in range(start + 1, len(lines)):
            if lines[n].startswith(fence) and not lines[n].strip(fence[0] + " \t\n"):
                return n + 1
    unclosed.add(fence)
    return start + 1
