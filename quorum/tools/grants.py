"""What the operator has granted an agent, in a file that no agent can write."""

import json
from pathlib import Path

from quorum.json_types import Json
from quorum.store import Store, frontmatter, parsing
from quorum.store.schema import Schema, Words

_HEADER = "# What the operator granted. Delete an entry to take it back.\n"


class Granted(Schema):
    secrets: Words = ()
    calls: tuple[str, ...] = ()  # each a tool's name and its exact arguments


def exact(arguments: Json) -> str:
    return json.dumps(arguments, sort_keys=True, ensure_ascii=False)


def joined(path: Path, base: str, ours: str, theirs: str) -> str:
    """Two clones' files as one: what either granted holds, unless either took it back."""
    versions = [parsing.parse_yaml(text, path).validate(Granted).model_dump() for text in (base, ours, theirs)]
    changes: Json = {}
    for key in Granted.model_fields:
        before, mine, other = (version[key] for version in versions)
        kept = [v for v in dict.fromkeys([*mine, *other]) if v not in before or (v in mine and v in other)]
        changes |= {key: kept or None} if kept != list(mine) else {}
    return frontmatter.patch(ours, changes, path) if changes else ours


class Grants:
    def __init__(self, store: Store) -> None:
        self._store = store

    def of(self, agent: str) -> Granted:
        path = self._path(agent)
        return parsing.parse_yaml(self._store.read(path, parsing.LARGEST) or "", path).validate(Granted)

    def allows(self, agent: str, tool: str, arguments: str) -> bool:
        return f"{tool} {arguments}" in self.of(agent).calls

    def add_secret(self, agent: str, name: str) -> None:
        self._set(agent, "secrets", [*self.of(agent).secrets, name])

    def add_call(self, agent: str, tool: str, arguments: str) -> None:
        self._set(agent, "calls", [*self.of(agent).calls, f"{tool} {arguments}"])

    def _set(self, agent: str, key: str, values: list[str]) -> None:
        path = self._path(agent)
        text = frontmatter.patch(self._store.read(path) or _HEADER, {key: list(dict.fromkeys(values))}, path)
        parsing.parse_yaml(text, path)  # refuses to grow the file past what can be read back
        self._store.write(path, text)

    def _path(self, agent: str) -> Path:
        return self._store.root / "agents" / agent / "grants.yaml"
