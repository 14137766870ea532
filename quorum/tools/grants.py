"""What the operator has granted an agent, in a file that no agent can write."""

import json
from pathlib import Path

from quorum.json_types import Json
from quorum.store import Store, frontmatter, parsing
from quorum.store.schema import Schema, Words

_HEADER = "# What the operator granted. Delete an entry to take it back.\n"


class Granted(Schema):
    """The contents of an agent's grants.yaml."""

    secrets: Words = ()
    calls: tuple[str, ...] = ()  # each a tool's name and its exact arguments


def exact(arguments: Json) -> str:
    return json.dumps(arguments, sort_keys=True, ensure_ascii=False)


def joined(path: Path, base: str, ours: str, theirs: str) -> str:
    """Merge two clones' grants files: a grant that either has stays, unless either took it back."""
    versions = [parsing.parse_yaml(text, path).validate(Granted).model_dump() for text in (base, ours, theirs)]
    changes: Json = {}
    for key in Granted.model_fields:
        before, mine, other = (version[key] for version in versions)
        revoked = {grant for grant in before if grant not in mine or grant not in other}
        kept = [grant for grant in dict.fromkeys([*mine, *other]) if grant not in revoked]
        if kept != list(mine):
            changes[key] = kept or None
    return frontmatter.patch(ours, changes, path) if changes else ours


class Grants:
    """Reads and adds to each agent's grants.yaml."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def of(self, agent: str) -> Granted:
        path = self._path(agent)
        text = self._store.read(path, parsing.LARGEST) or ""
        return parsing.parse_yaml(text, path).validate(Granted)

    def allows(self, agent: str, tool: str, arguments: str) -> bool:
        return f"{tool} {arguments}" in self.of(agent).calls

    def add_secret(self, agent: str, name: str) -> None:
        self._set(agent, "secrets", [*self.of(agent).secrets, name])

    def add_call(self, agent: str, tool: str, arguments: str) -> None:
        self._set(agent, "calls", [*self.of(agent).calls, f"{tool} {arguments}"])

    def _set(self, agent: str, key: str, values: list[str]) -> None:
        path = self._path(agent)
        before = self._store.read(path) or _HEADER
        text = frontmatter.patch(before, {key: list(dict.fromkeys(values))}, path)
        parsing.parse_yaml(text, path)  # refuses to grow the file past what can be read back
        self._store.write(path, text)

    def _path(self, agent: str) -> Path:
        return self._store.root / "agents" / agent / "grants.yaml"
