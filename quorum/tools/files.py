"""Reading, writing and finding the org's shared files."""

import asyncio
import os
from pathlib import Path
from typing import Annotated

from pydantic import Field

from quorum.errors import DamagedFile, ToolError
from quorum.knowledge.concepts import FOLDER as KNOWLEDGE
from quorum.knowledge.knowledge_base import collection_at
from quorum.search import Hit
from quorum.store import files
from quorum.text import clip, digest
from quorum.tools import access, output
from quorum.tools.context import ToolContext
from quorum.tools.tool import builtin_tool

LARGEST_READ = 20 * files.MB
LARGEST_WRITE = 1_000_000
MOST_LISTED = 2000
MOST_FOUND = 8


def _text(context: ToolContext, file: Path, path: str) -> str | None:
    if file.is_dir():
        raise ToolError(f"{path} is a folder. Use list_files, or name a file in it.")
    try:
        return context.store.read(file, LARGEST_READ)
    except DamagedFile as error:
        raise ToolError(f"{path}: {error.problem}") from None


def _existing(context: ToolContext, file: Path, path: str) -> str:
    if (text := _text(context, file, path)) is None:
        raise ToolError(f"There is no file {path}. Use list_files to see what there is.")
    return text


def _save(context: ToolContext, file: Path, text: str) -> str:
    name = context.store.relative(file)
    if len(text) > LARGEST_WRITE:
        raise ToolError(f"A file may hold {LARGEST_WRITE:,} characters. Split it.")
    for parent in file.parents:
        if os.path.lexists(parent) and not parent.is_dir():
            raise ToolError(f"{context.store.relative(parent)} is a file, so nothing can be put inside it.")
    context.store.write(file, text.replace("\0", "\ufffd"))
    context.seen[name] = digest(name + (context.store.read(file) or ""))
    facts = {"path": name, "digest": context.seen[name], **context.account.subjects()}
    context.store.event("file.written", context.agent.id, f"{context.agent.id} wrote {name}", **facts)
    return f"Wrote {name} ({len(text):,} characters)."


@builtin_tool(basic=True)
def read_file(context: ToolContext, path: str, offset: Annotated[int, Field(ge=0)] = 0) -> str:
    """Read a text file, such as workspace/docs/plan.md. A long one comes in parts; offset is in characters."""
    if path.startswith(output.PREFIX):
        file = output.stored(context, path)
    else:
        file = access.locate(context.store.root, context.agent, path, busy=context.busy)
    text = _existing(context, file, path)
    name = context.store.relative(file)
    if access.may_write(name):
        context.seen[name] = digest(name + text)
    # Scrubbed before it is cut, so that no secret is split across two parts.
    scrubbed = context.store.secrets.scrub(text)
    return output.page(scrubbed, offset, context.limits.excerpt, path) or "(The file is empty.)"


@builtin_tool(basic=True)
def write_file(context: ToolContext, path: str, content: str) -> str:
    """Create or replace a file under workspace/docs/ (documents) or workspace/projects/ (code and data)."""
    file = access.locate(context.store.root, context.agent, path, write=True, busy=context.busy)
    name = context.store.relative(file)
    present = _text(context, file, path)
    if present and present != content:
        version = digest(name + present)
        if context.seen.get(name, version) != version:
            raise ToolError(f"{name} has changed since you last saw it. Read it again, and keep those changes.")
        unread = name not in context.seen and name.startswith(access.DOCS)
        if unread and not context.store.events.seen("file.written", version):
            raise ToolError(f"A person wrote or edited {name}. Read it first, and keep what they put there.")
    return _save(context, file, content)


@builtin_tool()
def edit_file(context: ToolContext, path: str, old: Annotated[str, Field(min_length=1)], new: str) -> str:
    """Replace one exact passage of a file. `old` must appear in it exactly once."""
    file = access.locate(context.store.root, context.agent, path, write=True, busy=context.busy)
    text = _existing(context, file, path)
    if (count := text.count(old)) != 1:
        raise ToolError(f"`old` appears {count} times in {path}. Read the file, and quote a passage that appears once.")
    return _save(context, file, text.replace(old, new))


@builtin_tool()
def list_files(context: ToolContext, path: str = access.DOCS) -> str:
    """List a folder's files and subfolders."""
    root = context.store.root
    name = os.path.normpath(path)
    allowed = [*access.readable_folders(root, context.agent), KNOWLEDGE]
    if inside := [folder for folder in allowed if name == "." or folder.startswith(name + "/")]:
        return "\n".join(f"{folder}/" for folder in inside)
    if name == KNOWLEDGE:  # readable file by file, and never as a whole
        entries = [e for e in files.entries(root / name) if access.may_read(root, context.agent, f"{name}/{e.name}")]
    else:
        folder = access.locate(root, context.agent, path, busy=context.busy)
        if not folder.is_dir() and name not in allowed:
            raise ToolError(f"There is no folder {path}.")
        entries = files.entries(folder)
    found = [entry for entry in entries if not entry.is_symlink()]
    lines = []
    for entry in found[:MOST_LISTED]:
        slash = "/" if entry.is_dir() else ""
        lines.append(f"{name}/{entry.name}{slash}")
    if len(found) > MOST_LISTED:
        lines.append(f"[and {len(found) - MOST_LISTED} more]")
    return "\n".join(lines) or "(The folder is empty.)"


def _readable_hits(context: ToolContext, query: str) -> list[Hit]:
    root = context.store.root
    asked = MOST_FOUND
    while True:  # knowledge that is hidden from this agent must not crowd out the rest
        hits = context.recall.documents(query, asked, also=[collection_at(root / KNOWLEDGE)])
        paths = {hit.path for hit in hits}
        readable = {path for path in paths if access.may_read(root, context.agent, path)}
        found = [hit for hit in hits if hit.path in readable]
        if len(found) >= MOST_FOUND or len(hits) < asked:
            return found[:MOST_FOUND]
        asked *= 8


def _location(hit: Hit) -> str:
    # A concept is indexed by its title and body, so its lines are not the file's.
    return hit.path if hit.path.startswith(KNOWLEDGE + "/") else f"{hit.path}:{hit.line}"


@builtin_tool(repeatable=True)
async def search_docs(context: ToolContext, query: str) -> str:
    """Search the org's documents, decisions, meeting minutes and knowledge base."""
    hits = await asyncio.to_thread(_readable_hits, context, query)
    lines = []
    for hit in hits:
        excerpt = clip(" ".join(hit.text.split()), context.limits.excerpt // 10)
        lines.append(f"- {_location(hit)}: {excerpt}")
    return "\n".join(lines) or "Nothing matches."


TOOLS = [read_file, write_file, edit_file, list_files, search_docs]
