"""What `doctor` checks about users' tools and providers. It imports every installed one."""

from collections.abc import Iterable

from quorum.doctor.findings import Findings
from quorum.models.providers import RESERVED_NAMES
from quorum.plugins import BrokenPlugin
from quorum.runtime.runtime import Runtime


def check(runtime: Runtime) -> Findings:
    yield from _tools(runtime)
    yield from _providers(runtime)


def _tools(runtime: Runtime) -> Findings:
    user_tools = runtime.user_tools
    for name in user_tools.registry.names():
        users = [agent.id for agent in runtime.config.roster() if name in user_tools.granted(agent)]
        try:
            tool = user_tools.load(name)
        except BrokenPlugin as error:
            yield from _broken(runtime.store.secrets.scrub(str(error)), users)
            continue
        label = user_tools.registry.label(name)
        yield "ok", f"{label} is granted to {', '.join(users) or 'no agent'}."
        for secret in tool.secrets:
            if users and runtime.store.secrets.get(secret) is None:
                yield "warning", f"{label} needs a secret. Store it with `quorum secret set {secret}`."


def _providers(runtime: Runtime) -> Findings:
    registry = runtime.provider_registry
    settings = runtime.config.settings
    aliases = ["", *settings.models]
    configured = {settings.choice(alias).provider for alias in aliases}
    for name in sorted(registry.installed.keys() & set(RESERVED_NAMES)):
        yield (
            "warning",
            f"The package {registry.packages(name)} has a provider with Quorum's own name {name}. It is ignored.",
        )
    for name in sorted({*registry.names(), *configured}.difference(RESERVED_NAMES)):
        problems = [
            runtime.providers.plugin_problem(alias) for alias in aliases if settings.choice(alias).provider == name
        ]
        try:
            if name in registry:
                registry.load(name)
        except BrokenPlugin as error:
            problems.append(runtime.store.secrets.scrub(str(error)))
        for problem in filter(None, dict.fromkeys(problems)):
            roster = runtime.config.roster()
            yield from _broken(problem, [a.id for a in roster if runtime.providers.plugin_problem(a.model) == problem])
        if name in registry and not any(problems):
            yield "ok", f"{registry.label(name)} loads."


def _broken(problem: str, stopped: Iterable[str]) -> Findings:
    if names := ", ".join(stopped):
        yield "problem", f"{problem} Until then, these agents wait: {names}."
    else:
        yield "warning", f"{problem} No agent is stopped by that."
