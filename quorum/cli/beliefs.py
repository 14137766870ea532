"""`quorum why`, and the list of notes in `quorum task show`."""

from typing import Any

import click

from quorum.cli import names
from quorum.cli.terminal import json_option, open_org, show, tell
from quorum.text import one_line

_WHOSE_WORD = {
    "operator": "the operator's word",
    "operator ruling": "the operator's decision",
    "self": "its own note",
    "meeting": "a meeting's outcome",
}
_WAYS = {"recalled": "Notes recalled for it:", "memory": "Notes in its memory:", "summary": "Notes in its summary:"}


@click.command()
@click.argument("query")
@click.option("--agent", metavar="ID", shell_complete=names.agents, help="Look only at this agent's memories.")
@click.option(
    "--limit", type=click.IntRange(1, 1000), default=5, show_default=True, metavar="N", help="The most results."
)
@json_option
def why(query: str, agent: str | None, limit: int, as_json: bool) -> None:
    """Show what is held true on a subject, on whose word, since when, and what it replaced."""
    beliefs = open_org().why(query, agent, limit=limit)
    show(beliefs, as_json, lambda beliefs: "\n\n".join(map(_belief, beliefs)))
    if not beliefs and not as_json:
        tell("No note is about that. `quorum memory search` also looks in an agent's worklog.")


def given_notes(notes: list[dict[str, Any]]) -> str:
    """The notes that a task's agent was given, as text."""
    lines = []
    for way, heading in _WAYS.items():
        if found := [note for note in notes if note["way"] == way]:
            lines += [heading, *(f"  {_note(note, 160)}" for note in found)]
    return "\n".join(lines)


def _belief(belief: dict[str, Any]) -> str:
    lines = _held_note(belief) if belief["agent"] else _decision(belief)
    for earlier in belief["replaced"]:
        origin = f", from {_origin(earlier['origin'])}" if earlier["origin"] else ""
        lines.append(f"  Replaced: {_note(earlier, 300)}{origin}")
    return "\n".join(lines)


def _held_note(belief: dict[str, Any]) -> list[str]:
    holder = f"{belief['agent']}/{belief['panel']}" if belief["panel"] else belief["agent"]
    place = f"  In {belief['path']}:{belief['line']}, as note {belief['id']}"
    return [f"{holder}: {one_line(belief['text'], 600)}", *_provenance(belief), place]


def _decision(belief: dict[str, Any]) -> list[str]:
    scope = f" for the {one_line(belief['panel'])} panel" if belief["panel"] else ""
    lines = [f"Decided{scope}: {one_line(belief['text'], 600)}"]
    for word in belief["later"]:
        said = f"{one_line(word['at'])}: {one_line(word['text'], 600)}"
        lines.append(f"  Outranked, where they differ, by the operator's later words of {said}")
    if belief["topic"]:
        lines.append(f"  On: {one_line(belief['topic'], 200)}")
    lines += _provenance(belief)
    if belief["recorded_by"]:
        lines.append(f"  Recorded by {one_line(belief['recorded_by'])}, from a verified quotation")
    return [*lines, f"  In {belief['path']}"]


def _provenance(belief: dict[str, Any]) -> list[str]:
    word = _WHOSE_WORD.get(belief["source"], f"the word of {one_line(belief['source'])}")
    standing = "".join(f", {name}" for name in ("rule", "pinned") if belief[name])
    lines = [f"  Since {belief['since']}, {word}{standing}"]
    if belief["origin"]:
        lines.append(f"  From {_origin(belief['origin'])}")
    return lines


def _note(note: dict[str, Any], width: int) -> str:
    if not note["text"]:
        return f"(note {one_line(note['id'])}, since deleted)"
    mark = f" (replaced on {note['replaced_on']})" if note["replaced_on"] else ""
    return f"{(note['at'] or 'undated')[:10]} [{one_line(note['source'])}] {one_line(note['text'], width)}{mark}"


def _origin(origin: str) -> str:
    kind, _, name = origin.partition(":")
    return one_line({"chat": "a chat", "import": f"the imported file {name}"}.get(kind, f"{kind} {name}"))


COMMANDS = [why]
