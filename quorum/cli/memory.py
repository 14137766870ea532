"""Commands for agents' memories."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import click

from quorum.cli import import_report, names
from quorum.cli.terminal import given, json_option, limit_option, listing, open_org, say, show, tell
from quorum.text import one_line

if TYPE_CHECKING:
    from quorum.org.memory import MemoryHandle

_agent = click.argument("agent", shell_complete=names.agents)
_panel_option = click.option(
    "--panel",
    default="",
    metavar="NAME",
    shell_complete=names.panels,
    help="Use the agent's memory of this panel's debates.",
)


def _memory(agent: str, panel: str) -> "MemoryHandle":
    handle = open_org().agent(agent)
    return handle.panel(panel) if panel else handle.memory


@click.group()
def memory() -> None:
    """Read, edit, search and compact what agents remember."""


@memory.command("list")
@json_option
def list_memories(as_json: bool) -> None:
    """List every memory, with its size in tokens against the threshold."""
    columns = ["id", "tokens", "threshold", "notes", "pinned", "archive_files", "reason"]
    listing(open_org().agents.memories(), as_json, columns, "There are no agents, and so no memories.")


@memory.command()
@_agent
@_panel_option
@click.option("--at", metavar="DATE", help="As it was at this date or time.")
@json_option
def inspect(agent: str, panel: str, at: str | None, as_json: bool) -> None:
    """Show a memory exactly as the agent is given it."""
    seen = _memory(agent, panel).inspect(at)
    show(seen, as_json, lambda seen: seen["text"])
    if seen["compaction_due"]:
        tell(f"It is over its threshold, so it will be compacted first. Do that now: `quorum memory compact {agent}`.")


@memory.command()
@_agent
@click.argument("text")
@click.option("--pin", is_flag=True, help="Pin it, so that it is never summarised or archived.")
@click.option("--rule", is_flag=True, help="A standing instruction: it stays in every prompt until you withdraw it.")
@click.option(
    "--replaces", default="", metavar="QUOTE", help="Some words, or the id, of a note that is now out of date."
)
@_panel_option
@json_option
def add(agent: str, text: str, pin: bool, rule: bool, replaces: str, panel: str, as_json: bool) -> None:
    """Add a note, as the operator. TEXT may be - for standard input."""

    def render(note: dict[str, Any]) -> str:
        noted = "Noted, as a rule." if note["rule"] else "Noted."
        replaced = (f"It replaces: {one_line(text, 200)}" for text in note["replaced"])
        return "\n".join(["Pinned." if pin else noted, *replaced])

    show(_memory(agent, panel).add(given(text), pin=pin, rule=rule, replaces=replaces), as_json, render)


@memory.command()
@_agent
@_panel_option
def edit(agent: str, panel: str) -> None:
    """Open the memory in your editor. Notes that arrive meanwhile are kept."""
    handle = _memory(agent, panel)
    click.edit(filename=str(handle.prepare_edit()))
    size = handle.size()
    say(f"{size['path']} has {size['tokens']:,} of {size['threshold']:,} tokens.")


@memory.command("import")
@_agent
@click.argument("path", type=click.Path())
@_panel_option
@json_option
def import_notes(agent: str, path: str, panel: str, as_json: bool) -> None:
    """Add the notes in a Markdown, text or JSON Lines file, or in a folder of them.

    Each note keeps its day and its headings. A JSON line has `text`, and may have `at`, `source` and `thread`.
    Importing PATH again adds nothing.
    """
    handle = _memory(agent, panel)
    show(handle.import_notes(path), as_json, import_report.of_notes)
    size = handle.size()
    if size["tokens"] > size["threshold"]:
        tell(f"They can be searched now. The next run compacts them; so does `quorum memory compact {agent}`.")


@memory.command()
@_agent
@click.argument("query")
@limit_option
@_panel_option
@json_option
def search(agent: str, query: str, limit: int, panel: str, as_json: bool) -> None:
    """Search an agent's notes, archive and worklog."""

    def line(row: dict[str, Any]) -> str:
        day = (row["at"] or "undated")[:10]
        mark = f" (replaced on {row['replaced_on']})" if row["replaced_on"] else ""
        return f"{day} [{row['source']}] {one_line(row['text'], 600)}{mark}"

    rows = []
    for hit in _memory(agent, panel).search(query, limit):
        row = asdict(hit)
        row["id"] = hit.id or f"{hit.path}:{hit.line}"
        row["at"] = hit.at.isoformat() if hit.at else None
        rows.append(row)
    show(rows, as_json, lambda rows: "\n".join(map(line, rows)))
    if not rows and not as_json:
        tell("Nothing matches.")


@memory.command()
@_agent
@click.option("--heuristic", is_flag=True, help="Summarise with no model call.")
@_panel_option
def compact(agent: str, heuristic: bool, panel: str) -> None:
    """Archive and summarise older notes now."""
    if done := _memory(agent, panel).compact(heuristic=heuristic, progress=tell):
        sizes = f"{done['tokens_before']:,} to {done['tokens_after']:,} tokens"
        say(f"Archived {done['notes']:,} notes: {sizes}, with a {done['method']} summary. {done['fallback']}".strip())
    else:
        say("Nothing to compact: every note is pinned, or recent enough to keep.")


@memory.command()
@_agent
@_panel_option
@json_option
def log(agent: str, panel: str, as_json: bool) -> None:
    """Show who changed a memory and when, newest first."""
    listing(_memory(agent, panel).log(), as_json, ["id", "at", "author", "subject"], "It has no history yet.")


@memory.command()
@_agent
@click.argument("rev")
@_panel_option
def restore(agent: str, rev: str, panel: str) -> None:
    """Put a memory back as it was. Later notes go to the archive.

    REV is an id from `quorum memory log`, or the number in a revision marker of MEMORY.md.
    """
    restored = _memory(agent, panel).restore_with_report(rev)
    say(f"Restored. {restored['archived']:,} later notes went to the archive.")
    for text in restored["lasting"]:
        say(f"Among them, pinned or a rule: {one_line(text, 200)}")
    if restored["lasting"]:
        tell("A rule in the archive still applies. To withdraw it, delete it there.")


@memory.command()
@_agent
@json_option
def merge(agent: str, as_json: bool) -> None:
    """Merge a sync tool's conflict copies into an agent's memories.

    Notes that only a copy has are added, unless they were deleted, replaced or archived here. The copies are then
    removed. Git history keeps them.
    """

    def render(rows: list[dict[str, Any]]) -> str:
        lines = []
        for row in rows:
            lines.append(f"Merged and removed {one_line(row['path'], 300)}: {len(row['added']):,} added.")
            if row["kept_in"] != "history":
                lines.append(f"  History does not hold the copy, so it is kept in {row['kept_in']}.")
            lines += [f"  Added: {one_line(text, 200)}" for text in row["added"]]
            lines += [f"  Left out, as it was deleted here: {one_line(text, 200)}" for text in row["left_out"]]
        return "\n".join(lines) or f"{agent}'s memories have no conflict copies."

    show(_memory(agent, "").merge(), as_json, render)


@memory.command()
@_agent
@_panel_option
@click.option("--notes", is_flag=True, help="Also clear unpinned notes, the summary and the archive.")
@click.option("--yes", is_flag=True, help="Do not ask for confirmation.")
def reset(agent: str, panel: str, notes: bool, yes: bool) -> None:
    """Clear an agent's debate memory: one panel's, or all.

    MEMORY.md stays as it is, unless you give --notes. Git history keeps what is cleared.
    """
    handle = _memory(agent, panel)
    what = f"the {panel} panel" if panel else "every panel"
    if notes:
        what += ", and its unpinned notes and archive"
    if not yes:
        click.confirm(f"Clear what {agent} remembers of {what}? Git history will still hold it", abort=True, err=True)
    cleared = handle.reset(notes=notes)
    say(f"Cleared {', '.join(cleared)}." if cleared else f"{agent} has no debate memory.")
    say(f"Git history still holds it all: `quorum git log -p -- agents/{agent}`. Minutes and worklogs stay too.")


COMMANDS = [memory]
