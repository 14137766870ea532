"""A concept or playbook as a file in workspace/knowledge/, and who may see one."""

from collections.abc import Container
from pathlib import Path
from typing import Annotated, Literal

from quorum.errors import DamagedFile
from quorum.knowledge.members import Member
from quorum.store import OPERATOR, encoding, files, frontmatter
from quorum.store.records import Fields, Record
from quorum.store.schema import AnyCase, Names
from quorum.text import one_line

FOLDER = "workspace/knowledge"


class ConceptFields(Fields):
    """A file that a person wrote needs no front matter: it is theirs, and so approved."""

    noun = "concept"
    closed = ("approved", "rejected")
    status: Annotated[Literal["proposed", "approved", "rejected"], AnyCase] = "approved"
    kind: Annotated[Literal["concept", "playbook"], AnyCase] = "concept"
    title: str = ""
    author: str = OPERATOR
    visible_to: Names = ()  # empty: everyone
    reason: str = ""
    queued: bool = False  # proposed through a tool, and the verdict has not been recorded yet

    @property
    def settled(self) -> bool:
        return self.status in self.closed and not self.queued

    def shown_to(self, member: Member, agents: Container[str] = ()) -> bool:
        """A bare name means the agent, if there is one, so a token cannot borrow an agent's view by its name."""
        names = {str(member).lower()}
        if member.kind == "agent" or member.name not in agents:
            names.add(member.name.lower())
        return self.status == "approved" and (not self.visible_to or not names.isdisjoint(self.visible_to))


Page = Record[ConceptFields]


def title_of(page: Page) -> str:
    return one_line(page.fields.title, 200) or page.title


def approved(path: Path, data: bytes | None = None) -> Page | None:
    """The file, if it is approved. One that cannot be read is not."""
    try:
        data = files.read(path, ConceptFields.largest) if data is None else data
        if data is None or len(data) > ConceptFields.largest:
            return None
        parsed, body = frontmatter.split(encoding.decode(data, path), path)
        fields = parsed.validate(ConceptFields)
    except DamagedFile:
        return None
    return Record(path.stem, fields, body.strip()) if fields.status == "approved" else None


def unapproved(name: str, data: bytes) -> bool:
    """Whether history must leave this file out. It goes by content, so an editor's backup is left out too."""
    return name.startswith(FOLDER + "/") and approved(Path(name), data) is None


def readable(root: Path, agent: str, name: str) -> bool:
    """Whether an agent's file tools may open this path as knowledge."""
    folder, _, leaf = name.rpartition("/")
    page = approved(root / name) if folder == FOLDER and leaf.lower().endswith(".md") else None
    return page is not None and page.fields.shown_to(Member("agent", agent))
