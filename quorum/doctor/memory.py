"""`doctor`'s check that every memory can be read, and that compaction can shorten one that is too long."""

from quorum.doctor.findings import Findings
from quorum.errors import DamagedFile
from quorum.runtime.runtime import Runtime


def check(runtime: Runtime) -> Findings:
    compactor = runtime.fresh().services.compactor
    readable = 0
    for agent in runtime.config.agents:
        for panel in ("", *runtime.memories.panels(agent)):
            memory = runtime.memories.of(agent, panel)
            try:
                too_long = memory.read().tokens > compactor.limits(memory).memory
                memory.archive.names()
            except DamagedFile as error:
                yield "problem", str(error)
                continue
            readable += 1
            if too_long and not compactor.due(memory):
                path = memory.about["path"]
                yield "warning", f"{path} is too long, and compaction cannot shorten it. Unpin something."
    noun = "memory" if readable == 1 else "memories"
    yield "ok", f"{readable} {noun} can be read."
