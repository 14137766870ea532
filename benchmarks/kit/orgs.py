"""Throwaway orgs, which use default settings except where a benchmark says otherwise."""

import json
import re
from collections.abc import Iterable, Mapping
from itertools import cycle, islice
from pathlib import Path

from quorum import Org
from quorum.errors import QuorumError
from quorum.testing import Clock, Reply, Request, Scripted, prompt_of, says

AGENT = "analyst"
KEYWORDS_ONLY = '[memory]\nembeddings = "off"\n'
NO_REVIEW = "[work]\nreview = false\n"


def new_org(
    folder: Path,
    settings: str = KEYWORDS_ONLY,
    *,
    roles: Mapping[str, str] | None = None,
    model: Scripted | None = None,
    clock: Clock | None = None,
) -> Org:
    roles = roles or {AGENT: "Operations analyst"}
    for id, role in roles.items():
        (folder / "agents" / id).mkdir(parents=True)
        (folder / "agents" / id / "agent.yaml").write_text(f"role: {role}\n")
    (folder / "quorum.toml").write_text(f'format = 1\n[org]\nlead = "{next(iter(roles))}"\n{settings}')
    return Org.open(folder, model=model or Scripted(), clock=clock or Clock())


def import_notes(org: Org, notes: Iterable[Mapping[str, str]]) -> None:
    path = org.root.with_suffix(".jsonl")
    path.write_text("".join(f"{json.dumps(note)}\n" for note in notes))
    org.agent(AGENT).memory.import_file(path)


def load_notes(org: Org, notes: Iterable[Mapping[str, str]]) -> None:
    """Import and compact, so that all but the newest notes are in the archive."""
    import_notes(org, notes)
    org.agent(AGENT).memory.compact(heuristic=True)


def require(holds: object, problem: str) -> None:
    """Void the benchmark unless `holds`. A run that did less work than intended would give a flattering figure."""
    if not holds:
        raise QuorumError(f"The benchmark is void: {problem}.")


def full_summary(request: Request) -> Reply:
    """A scripted summary with as many words as the prompt allows, taken from the material to summarise."""
    prompt = prompt_of(request)
    allowed = int(re.findall(r"at most (\d+) words", prompt)[-1])
    material = prompt.partition("<material>")[2].partition("</material>")[0]
    material = re.sub(r"\[.*?\]", "", material)
    words = list(islice(cycle(re.findall(r"\w\S*", material)), allowed))
    lines = [" ".join(words[at : at + 20]) for at in range(0, allowed, 20)]
    return says("\n".join(f"- {line}" for line in lines))
