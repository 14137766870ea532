"""Checking the audit chains against themselves and against what git holds."""

from dataclasses import dataclass, field

from quorum.store import files
from quorum.store.audit import clone_of, line_hash, parse, whole_lines
from quorum.store.history import AUDIT
from quorum.store.repository import GitFailed
from quorum.store.store import Store


@dataclass
class Verdict:
    events: int = 0
    chains: int = 0
    problems: list[str] = field(default_factory=list)


def verify(store: Store) -> Verdict:
    verdict = Verdict()
    heads: dict[str, tuple[int, str]] = {}
    try:
        committed = store.history.committed(AUDIT)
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
        if (blob := committed.pop(name, None)) and not blob.starts(data.replace(b"\r\n", b"\n")):
            verdict.problems.append(f"{name}: it was edited or cut back; see `quorum git diff HEAD -- {name}`.")
    verdict.problems += [f"{name}: git holds this segment, but it is gone." for name in committed if _segment(name)]
    verdict.chains = len(heads)
    return verdict


def _segment(path: str) -> bool:
    return bool(clone_of(path.removeprefix(AUDIT)))
