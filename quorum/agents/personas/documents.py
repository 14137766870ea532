"""Finding a persona's documents, and reading the text out of each."""

import io
import logging
import re
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path

from quorum.agents.personas import mail
from quorum.agents.personas.document_text import DocumentText, NeedsExtra, html_text
from quorum.errors import DamagedFile
from quorum.extras import install_command
from quorum.search.files import LARGEST
from quorum.settings import Agent
from quorum.store import encoding, files
from quorum.text import tidy

MAIL = (".eml", ".mbox")
KINDS = "Markdown, text, .eml, .mbox, PDF, .docx and HTML"
_CLUTTER = re.compile(r"~\$.*|.*~|thumbs\.db|desktop\.ini|__macosx", re.IGNORECASE)
_LARGEST_UNPACKED = 10 * LARGEST
_WORKSPACE = ("docs", "projects", "meetings", "goals", "tasks", "requests", "knowledge", "audit")
_NOT_PRIVATE = ("agents", "skills", ".quorum", *(f"workspace/{name}" for name in _WORKSPACE))


def folder_problem(agent: Agent) -> str:
    """Why the agent has no documents to use, or "" if it has."""
    folder = agent.documents_folder
    if folder is None:
        return f"agents/{agent.id}/agent.yaml names no `documents` folder"
    if problem := location_problem(agent.folder, folder):
        return problem
    try:
        if not folder.is_dir():
            return f"{folder} is not a folder" if folder.exists() else f"there is no folder {folder}"
    except OSError as error:
        return f"{folder} cannot be read: {error.strerror}"
    if all(problem for _, problem in walk(folder)):
        return f"{folder} holds nothing that can be read ({KINDS})"
    return ""


def location_problem(home: Path, folder: Path) -> str:
    """Why `folder` could never be private to the agent whose own folder is `home`, or "" if it could."""
    own = home.resolve()
    if own.is_relative_to(folder):
        return f"{folder} holds agents' own files, so the documents need a folder to themselves"
    # Case is folded, because macOS would open Docs/ as docs/.
    folded = Path(str(folder).casefold())
    shared = [Path(str(home.parents[1] / name).casefold()) for name in _NOT_PRIVATE]
    overlaps = any(folded.is_relative_to(other) or other.is_relative_to(folded) for other in shared)
    if overlaps and not folder.is_relative_to(own):
        return f"{folder} is not private to {home.name}. Move the documents to agents/{home.name}/documents"
    return ""


def walk(folder: Path) -> Iterator[tuple[Path, str]]:
    """Every file under `folder`, each with the reason to skip it, if there is one."""
    try:
        entries = files.entries(folder)
    except DamagedFile as error:
        yield folder, error.problem
        return
    for entry in entries:
        if _CLUTTER.fullmatch(entry.name):
            continue
        path = Path(entry.path)
        if entry.is_symlink():
            yield path, "it is a link, and links are not followed."
        elif entry.is_dir():
            yield from walk(path)
        elif path.suffix.lower() in READERS:
            yield path, ""
        else:
            yield path, f"only {KINDS} files are read."


def content(path: Path) -> bytes:
    if (data := files.read(path, LARGEST)) is None:
        raise DamagedFile(path, "it is no longer there.")
    return data


def read(path: Path, data: bytes) -> list[DocumentText]:
    """Extract the text from a document's bytes. A DamagedFile raised here never quotes the document."""
    try:
        found = READERS[path.suffix.lower()](data, path)
    except ImportError:
        raise NeedsExtra(path, f"it needs the `documents` extra: {install_command('documents')}") from None
    except DamagedFile:
        raise
    except Exception as error:  # parsers of these formats raise all kinds on a broken file
        raise DamagedFile(path, f"it is not a valid {path.suffix.lower()} file ({type(error).__name__}).") from None
    if not any(part.text.strip() or part.sender for part in found):
        hint = " A scan needs OCR first." if path.suffix.lower() == ".pdf" else ""
        raise DamagedFile(path, f"it holds no text.{hint}")
    return found


def _text(data: bytes, path: Path) -> list[DocumentText]:
    return [DocumentText(tidy(encoding.decode(data, path)))]


def _html(data: bytes, path: Path) -> list[DocumentText]:
    return [DocumentText(html_text(encoding.decode(data, path)))]


def _pdf(data: bytes, path: Path) -> list[DocumentText]:
    from pypdf import PdfReader

    logging.getLogger("pypdf").setLevel(logging.CRITICAL)  # its warnings quote the file
    reader = PdfReader(io.BytesIO(data))
    if reader.is_encrypted and not reader.decrypt(""):
        raise DamagedFile(path, "it is locked with a password.")
    return [DocumentText(tidy(page.extract_text()), place=f"page {n}") for n, page in enumerate(reader.pages, 1)]


def _word(data: bytes, path: Path) -> list[DocumentText]:
    from docx import Document
    from docx.table import Table

    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if sum(member.file_size for member in archive.infolist()) > _LARGEST_UNPACKED:
            raise DamagedFile(path, f"it unpacks to more than {files.format_size(_LARGEST_UNPACKED)}.")
    blocks = []
    for block in Document(io.BytesIO(data)).iter_inner_content():
        if isinstance(block, Table):
            rows = [" | ".join(cell.text for cell in row.cells) for row in block.rows]
            blocks.append("\n".join(f"| {row} |" for row in rows))
        else:
            blocks.append(block.text)
    return [DocumentText(tidy("\n\n".join(filter(None, blocks))))]


READERS: dict[str, Callable[[bytes, Path], list[DocumentText]]] = {
    **dict.fromkeys((".md", ".markdown", ".txt", ".text", ".rst"), _text),
    **dict.fromkeys((".html", ".htm"), _html),
    ".eml": mail.read_eml,
    ".mbox": mail.read_mbox,
    ".pdf": _pdf,
    ".docx": _word,
}
