"""The checks of `doctor` on what a crash or a full disk can touch: history, the log and the disk."""

import shutil

from quorum.org.findings import Findings
from quorum.org.parts import Parts
from quorum.store import files
from quorum.store.verify import verify


def history(parts: Parts) -> Findings:
    history = parts.store.history
    if not shutil.which("git"):
        yield "problem", "git is not installed, so nothing is committed. Install it; queued commits follow."
        return
    history.flush()
    if waiting := history.queued():
        causes = parts.store.events.find(type="history.delayed", limit=1)
        yield "problem", f"{waiting} changes wait to be committed. {causes[0].text if causes else ''}".strip()
    elif history.repository.hidden:
        yield "ok", "History is in .quorum/history.git. An org meant to last belongs in a folder of its own."
    else:
        yield "ok", "History is in .git."
    for reason in history.left_out.values():
        yield "warning", reason


def audit(parts: Parts) -> Findings:
    verdict = verify(parts.store)
    for problem in verdict.problems[:10]:
        yield "problem", problem
    if not verdict.problems:
        yield "ok", f"The audit log is whole: {verdict.events:,} events."
    if aside := files.entries(parts.store.private / "set-aside"):
        yield (
            "warning",
            f"A crash cut {len(aside)} writes short. The pieces are in .quorum/set-aside/, and can be deleted.",
        )


def disk(parts: Parts) -> Findings:
    if (free := shutil.disk_usage(parts.store.root).free) < 200 * files.MB:
        yield "warning", f"Only {files.size(free)} of disk is free."
