"""Checking the audit chains against themselves and against what git holds."""

from collections import defaultdict
from dataclasses import dataclass, field

from quorum.store import files
from quorum.store.audit import clone_of, line_hash, parse, whole_lines
from quorum.store.git.history import AUDIT
from quorum.store.git.repository import Blob, GitFailed
from quorum.store.store import Store

Versions = list[tuple[str, Blob]]  # of one segment, each with the revision that holds it


@dataclass
class Verdict:
    events: int = 0
    chains: int = 0
    problems: list[str] = field(default_factory=list)


def verify(store: Store) -> Verdict:
    verdict = Verdict()
    heads: dict[str, tuple[int, str]] = {}
    try:
        committed = _committed(store)
    except GitFailed as error:
        committed = {}
        verdict.problems.append(f"The log could not be compared with history. {error}")
    for segment in store.audit.segments():
        data = files.read(store.audit.folder / segment) or b""
        name, clone = AUDIT + segment, clone_of(segment)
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
            seq, prev = event.seq if event else seq + 1, line_hash(line)
            verdict.events += 1
        heads[clone] = seq, prev
        if revision := _departs_from(store, committed.pop(name, []), data):
            verdict.problems.append(f"{name}: it was edited or cut back; see `quorum git diff {revision} -- {name}`.")
    for name, versions in committed.items():
        remedy = f"Put it back with `quorum git checkout {versions[0][0]} -- {name}`."
        verdict.problems.append(f"{name}: git holds this segment, but it is gone. {remedy}")
    verdict.chains = len(heads)
    return verdict


def _committed(store: Store) -> dict[str, Versions]:
    """Quorum only ever extends a segment. So its earlier versions add nothing, save those that a person replaced."""
    repository, found = store.history.repository, defaultdict[str, Versions](list)
    if repository.has_commits():
        for name, blob in store.history.committed(AUDIT).items():
            found[name].append(("HEAD", blob))
        for revision, name, blob in repository.replaced_by_hand(AUDIT):
            found[name].append((revision, blob))
    return {name: versions for name, versions in found.items() if clone_of(name.removeprefix(AUDIT))}


def _departs_from(store: Store, versions: Versions, data: bytes) -> str:
    data = data.replace(b"\r\n", b"\n")
    for revision, blob in versions:
        if not blob.starts(data):
            # A person may have committed a line that a crash had cut short, or Windows line endings.
            held = whole_lines(store.history.repository.run("cat-file", "blob", blob.sha))
            if not data.startswith(held.replace(b"\r\n", b"\n")):
                return revision
    return ""
