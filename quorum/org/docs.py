"""`org.docs`: the documents and decisions that the whole org may read."""

from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

from quorum.errors import DamagedFile, NotFound, QuorumError, ToolError
from quorum.json_types import Json
from quorum.org.rows import Rows
from quorum.runtime.runtime import Runtime
from quorum.settings import Agent
from quorum.store import OPERATOR, files, frontmatter
from quorum.store.git.tracking import walk
from quorum.text import one_line

if TYPE_CHECKING:
    from quorum.search import Hit

LARGEST = files.MB


class Docs:
    """The documents and decisions that every agent may read."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._root = runtime.store.root

    def list(self, *, decisions: bool = False, skip: int = 0, limit: int = 30) -> Rows:
        """A page of the documents, or of the `decisions`, last changed first.

        Each has `id` (its path, for `show`), `title`, `changed` and `facts`.
        """
        from quorum.tools.access import DECISIONS, DOCS

        found = walk(self._root, DECISIONS if decisions else DOCS)
        visible = [name for name, _ in found if "/." not in name]
        names = [name for name in visible if name.startswith(DECISIONS + "/") == decisions]
        names.sort(key=lambda name: (files.modified(self._root / name) or 0, name), reverse=True)
        rows = []
        for name in names[skip : skip + limit]:
            try:
                rows.append(self.show(name) | {"text": ""})
            except QuorumError:  # listed all the same; `show` says why it cannot be read
                rows.append({"id": name, "title": Path(name).name, "changed": "", "facts": {}})
        return rows

    def show(self, name: str) -> Json:
        """A file that every agent may read, by its path from the org's root.

        Returns `id`, `title`, `text`, `changed`, `facts` (the front matter), and whether the file is `markdown`.
        """
        path = self._locate(name)
        text = self._runtime.store.read(path, LARGEST) if path.is_file() else None
        if text is None:
            raise NotFound(f"There is no file {name[:200]}.")
        text = self._runtime.store.secrets.scrub(text)  # before the title is cut short, which could split a secret
        markdown = path.suffix.lower() in (".md", ".markdown")
        facts = {}
        title = path.name
        if markdown:
            with suppress(DamagedFile):  # a document need not have front matter that parses
                parsed, text = frontmatter.split(text, path)
                facts = {str(key): str(value) for key, value in parsed.data.items()}
            first, _, rest = text.strip().partition("\n")
            if first.startswith("# "):
                title = one_line(first[2:], 200)
                text = rest
        changed = datetime.fromtimestamp(files.modified(path) or 0, UTC).isoformat()
        return {"id": name, "title": title, "changed": changed, "facts": facts, "markdown": markdown, "text": text}

    def search(self, query: str, limit: int = 20) -> Rows:
        """Passages of documents, decisions and minutes, best first, each with `path` and `text`.

        A passage from a replaced decision or its minutes has `replaced_by`, and its text opens with what holds now.
        """
        hits = self._runtime.fresh().services.recall.documents(query, limit)
        return [{"path": hit.path, "text": hit.text} | _replacement(hit) for hit in hits]

    def _locate(self, name: str) -> Path:
        from quorum.tools.access import locate

        # An agent with no skills, under a reserved name, may read just what every agent may.
        anyone = Agent(role="Reader", skills=()).with_folder(self._root / "agents" / OPERATOR)
        try:
            locate(self._root, anyone, name)
        except ToolError:
            raise NotFound(f"{one_line(name, 200)} is not among the org's shared files.") from None
        # Outside the `try`, to keep this refusal's own message: a command running in that folder could swap in a link.
        return locate(self._root, anyone, name, busy=tuple(self._runtime.services.sandbox.busy))


def _replacement(hit: "Hit") -> Json:
    return {"replaced_by": hit.replaced_by} if hit.replaced_by else {}
