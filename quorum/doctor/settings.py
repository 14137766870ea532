"""`doctor`'s check that quorum.toml and the agents' files load, and that every panel's members exist."""

from quorum.doctor.findings import Findings
from quorum.errors import suggestion
from quorum.runtime.runtime import Runtime


def check(runtime: Runtime) -> Findings:
    config = runtime.fresh().config
    for error in config.problems.values():
        yield "problem", str(error)
    count = len(config.roster())
    noun = "agent" if count == 1 else "agents"
    yield "ok", f"{count} {noun}, led by {config.lead().id}."
    known = {id.lower() for id in [*config.agents, *config.problems]}
    for name, panel in config.settings.panels.items():
        for id in panel.members:
            if id not in known:
                yield "problem", f"Panel {name} names {id!r}, who is not an agent{suggestion(id, config.agents)}"
