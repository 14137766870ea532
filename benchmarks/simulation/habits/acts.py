"""What a habit is given, and the facts that it leaves for the checks."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from random import Random

from benchmarks.simulation.scene import Capped
from benchmarks.simulation.world import World

Files = Mapping[str, str]  # the org's Markdown files, by their names in the org


@dataclass(frozen=True)
class Hands:
    """What the person acts with."""

    root: Path
    world: World
    random: Random
    pause: Callable[[], None]  # lets the org go on for a moment, and starts it if it is down
    quorum_git: Callable[[], None]  # commits what waits, as `quorum git` does before it runs git

    def note(self, fact: object) -> None:
        self.world.facts.append(fact)


@dataclass(frozen=True)
class Habit:
    """One thing that people do. `targets` names the files that it could be done to now, and `act` gets one of them."""

    name: str
    targets: Callable[[Files], list[str]]
    act: Callable[[Hands, str], None]
    capped: Capped | None = None  # the cap that it puts at risk, if it matters which


class GaveUp(Exception):
    """Git refused, or met a conflict, and the person has put everything as it was."""


@dataclass(frozen=True)
class Typed:
    """Text that must end up once in this file, or with `whole` be all of it."""

    name: str
    text: str
    whole: bool = False


@dataclass(frozen=True)
class Renamed:
    """A file that must keep its new name."""

    old: str
    new: str


@dataclass(frozen=True)
class Synced:
    """A sync tool's conflict copy, which must be named in a notice."""

    name: str


@dataclass(frozen=True)
class Rewound:
    """What one git command did to the files: the work that it touched, and the effects that it removed and left."""

    jobs: frozenset[str]
    removed: frozenset[str]
    left: frozenset[str]


@dataclass(frozen=True)
class Reverted:
    """The commit in which a task finished was reverted, with the notes and documents that it had added."""

    job: str
    notes: tuple[str, ...]
    documents: tuple[str, ...]


@dataclass(frozen=True)
class Jumped:
    """The clock was a year ahead for a while."""


def read_files(root: Path) -> Files:
    paths = (path for top in ("agents", "workspace") for path in (root / top).rglob("*.md"))
    return {str(path.relative_to(root)): path.read_text(errors="replace") for path in paths}


def files_with(folder: str, *words: str) -> Callable[[Files], list[str]]:
    """Finds the files in a folder of the workspace that hold all these words."""

    def find(files: Files) -> list[str]:
        inside = (name for name in sorted(files) if name.startswith(f"workspace/{folder}/"))
        return [name for name in inside if all(word in files[name] for word in words)]

    return find
