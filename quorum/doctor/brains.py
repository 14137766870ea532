"""What `doctor` checks about coding agents. It starts none."""

from quorum.brains.programs import BrainUnavailable, Program
from quorum.doctor.findings import Findings
from quorum.runtime.runtime import Runtime
from quorum.settings import Agent


def check(runtime: Runtime) -> Findings:
    roster = runtime.config.roster()
    for agent in roster:
        if agent.brain:
            try:
                yield from _found(runtime, agent, runtime.services.brain_programs.find(agent))
            except BrainUnavailable as error:
                yield "problem", f"{error} Until then, {agent.id}'s tasks wait."
    for name in runtime.config.settings.brains:
        if not any(agent.brain == name for agent in roster):
            yield "warning", f"No agent has the brain {name}. Add `brain: {name}` to an agent.yaml."


def _found(runtime: Runtime, agent: Agent, program: Program) -> Findings:
    subject = f"{agent.id}'s brain, {program.name},"
    missing = runtime.services.sandbox.missing
    if missing:
        yield "warning", f"{subject} has no sandbox: {missing}. It starts only if you allow that, and runs as you."
    if route := program.route:
        if route.unusable:
            yield "problem", route.unusable
        else:
            yield "ok", f"{subject} is installed, and calls {route.model.name} through the gate."
        return
    limits = f"{program.settings.max_turns} steps and {program.settings.timeout:g} seconds"
    yield "warning", f"{subject} has its own account. Caps do not cover it: an attempt is limited only to {limits}."
    if not (agent.network or missing):
        yield "warning", f"{subject} cannot reach its account. Add `network: true` to agents/{agent.id}/agent.yaml."
