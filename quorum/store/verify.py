"""Checking the audit chains against themselves and against what git holds."""

from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from quorum.store import files
from quorum.store.audit import Event, clone_of, line_hash, parse, whole_lines
from quorum.store.git.repository import Blob, GitFailed
from quorum.store.git.tracking import AUDIT
from quorum.store.store import Store

Versions = list[tuple[str, Blob]]  # committed versions of one segment, each with its revision


@dataclass
class Verdict:
    """The result of `verify`: how many events and chains were checked, and each problem found."""

    events: int = 0
    chains: int = 0
    problems: list[str] = field(default_factory=list)
    rewinds: list[str] = field(default_factory=list)  # times that git took the log back, which lost nothing


def verify(store: Store) -> Verdict:
    verdict = Verdict()
    heads: dict[str, tuple[int, str]] = {}
    try:
        committed = _committed(store)
    except GitFailed as error:
        committed = {}
        verdict.problems.append(f"The log could not be compared with history. {error}")
    for segment in store.audit.segments():
        name = AUDIT + segment
        path = store.audit.folder / segment
        if segment in store.audit.gone_back and store.rewinds.done_by_git(segment):
            verdict.rewinds.append(f"{name}: git has taken it back. Its later events are kept, and still count.")
            path = Path(store.audit.path(segment))
        elif segment in store.audit.gone_back and name not in committed:
            verdict.problems.append(f"{name}: it was cut back or removed, and not by git.")
        if (data := files.read(path)) is None:
            continue
        clone = clone_of(segment)
        seq, prev = heads.get(clone, (0, ""))
        for number, line in enumerate(whole_lines(data).split(b"\n")[:-1], 1):
            event = parse(line, clone)
            if event is None:
                verdict.problems.append(f"{name}:{number}: this line is not an event.")
            elif event.seq != seq + 1:
                problem = f"event {event.seq} follows event {seq}; events were removed or reordered."
                verdict.problems.append(f"{name}:{number}: {problem}")
            elif event.prev != prev:
                verdict.problems.append(f"{name}:{number}: the event before this one (seq {seq}) was edited.")
            if event and event.type == "audit.rewound":
                _add_rewind(verdict, event)
            seq = event.seq if event else seq + 1
            prev = line_hash(line)
            verdict.events += 1
        heads[clone] = seq, prev
        if revision := _first_mismatch(store, committed.pop(name, []), data):
            verdict.problems.append(f"{name}: it was edited or cut back; see `quorum git diff {revision} -- {name}`.")
    for name, versions in committed.items():
        remedy = f"Put it back with `quorum git checkout {versions[0][0]} -- {name}`."
        verdict.problems.append(f"{name}: git holds this segment, but it is gone. {remedy}")
    verdict.chains = len(heads)
    return verdict


def _add_rewind(verdict: Verdict, event: Event) -> None:
    when = event.at[:16].replace("T", " ")
    for segment in event.data.get("by_hand") or ():
        problem = f"it was edited or cut back, and not by git. Its events were restored on {when}."
        verdict.problems.append(f"{AUDIT}{segment}: {problem}")
    if event.data.get("by_git"):
        verdict.rewinds.append(f"{when}: git took the log back, and it was restored. That is a rewind, not tampering.")


def _committed(store: Store) -> dict[str, Versions]:
    """The versions of each segment to compare with: the one in HEAD, and any that a person's commit replaced.

    Quorum only ever extends a segment, so its other versions add nothing.
    """
    repository = store.history.repository
    found: dict[str, Versions] = defaultdict(list)
    if repository.has_commits():
        for name, blob in store.history.committed(AUDIT).items():
            found[name].append(("HEAD", blob))
        for revision, name, blob in repository.replaced_by_hand(AUDIT):
            found[name].append((revision, blob))
    return {name: versions for name, versions in found.items() if clone_of(name.removeprefix(AUDIT))}


def _first_mismatch(store: Store, versions: Versions, data: bytes) -> str:
    """The first revision whose version of a segment is not the start of `data`. Empty if there is none."""
    data = data.replace(b"\r\n", b"\n")
    for revision, blob in versions:
        if not blob.starts(data):
            # A person may have committed a line that a crash had cut short, or Windows line endings.
            committed = whole_lines(store.history.repository.run("cat-file", "blob", blob.sha))
            if not data.startswith(committed.replace(b"\r\n", b"\n")):
                return revision
    return ""
