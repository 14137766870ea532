"""Finding the examples and links in the README and the docs."""

import re
import shlex
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
SHELLS = ("sh", "bash", "shell", "console", "")
_SUBSTITUTION = re.compile(r"\$\(([^()]*)\)")


@dataclass(frozen=True)
class Block:
    page: Path
    line: int
    language: str
    text: str

    def __str__(self):
        return f"{self.page.name}:{self.line}"


@cache
def _tokens(page):
    return MarkdownIt("commonmark").enable("table").parse(page.read_text(encoding="utf-8"))


def blocks(*languages):
    fences = ((page, token) for page in PAGES for token in _tokens(page) if token.type == "fence")
    found = (Block(page, token.map[0] + 1, token.info.strip(), token.content) for page, token in fences)
    return [block for block in found if not languages or block.language in languages]


def inline(page, *kinds):
    return [child for token in _tokens(page) for child in token.children or () if child.type in kinds]


def anchors(page):
    """As GitHub makes them from headings."""
    tokens, found = _tokens(page), []
    for before, token in pairwise(tokens):
        if before.type == "heading_open":
            found.append(re.sub(r"[^\w -]", "", "".join(c.content for c in token.children).lower()).replace(" ", "-"))
    return {name + f"-{n}" * bool(n) for name in found for n in range(found.count(name))}


def commands(script):
    """Each simple command of a shell script, as words, without its redirections."""
    for line in script.replace("\\\n", " ").splitlines():
        if not re.search(r"\b(quorum|cd)\b", line):
            continue
        for inner in _SUBSTITUTION.findall(line):
            yield from commands(inner)
        lexer = shlex.shlex(_SUBSTITUTION.sub("$OUTPUT", line.removeprefix("$ ")), posix=True, punctuation_chars=True)
        lexer.whitespace_split, words = True, []
        for word in (rest := iter([*lexer, ";"])):
            if word in ("<", ">", ">>", ">&"):
                words = words[: -1 if words[-1:] == ["2"] else None]
                next(rest)
            elif word not in ("|", "||", "&&", "&", ";", "(", ")"):
                words.append(word)
            elif words:
                yield words
                words = []


def quorum_arguments(words):
    """What the command gives to `quorum`, also by way of sudo or the like. None if it does not call it."""
    for place, word in enumerate(words):
        before = words[place - 1] if place else "--"
        as_user = words[0] == "sudo" and place == 3 and words[1] in ("-u", "-iu")
        if re.fullmatch(r"(.*bin/)?quorum", word) and (as_user or before in ("--", "sudo", "exec") or _sets(before)):
            return words[place + 1 :]
    return None


def _sets(word):
    return re.match(r"[A-Z_]+=", word)
