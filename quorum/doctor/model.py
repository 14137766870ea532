"""`doctor`'s check that a model can be called: its provider is set up, spend is capped, and the org is not paused."""

from quorum.doctor.findings import Findings
from quorum.models.environment import unused_providers
from quorum.models.prices import FREE
from quorum.runtime.runtime import Runtime


def check(runtime: Runtime) -> Findings:
    providers = runtime.providers
    route = providers.route()
    if route.is_local_for_want_of_a_key:
        yield from (("ok", line) for line in unused_providers(runtime.store.secrets))
    providers.check()
    yield "ok", f"Runs on {providers.describe()}."
    if route.provider != "given" and providers.rates(route) != FREE and not runtime.budget.caps():
        yield "warning", "No cap limits the org's spend. Set daily_usd under [budget] in quorum.toml."
    yield from _fallbacks(runtime)
    if paused := runtime.pause.state():
        yield "warning", f"The org is paused. {paused['reason'] or '`quorum resume` lets it go on.'}"


def aliases_in_use(runtime: Runtime) -> list[str]:
    """Every alias that the settings define or name. The first is "", the default model."""
    settings = runtime.config.settings
    of_agents = [agent.model for agent in runtime.config.roster()]
    of_triggers = [trigger.model for trigger in settings.triggers.values()]
    named = ["", *settings.models, *of_agents, *of_triggers, settings.memory.model]
    return list(dict.fromkeys([*named, *(spare for alias in named for spare in settings.fallbacks(alias))]))


def _fallbacks(runtime: Runtime) -> Findings:
    """A fallback that cannot be used would otherwise come to light in the middle of an outage."""
    settings = runtime.config.settings
    spares = (spare for usual in aliases_in_use(runtime) for spare in settings.fallbacks(usual))
    for alias in dict.fromkeys(spares):
        route = runtime.providers.route(alias)
        if route.is_local_for_want_of_a_key:
            yield "warning", f"The fallback {alias} is not used: with no key, `auto` is the small local model."
        elif problem := route.unusable or route.plugin_problem:
            yield "warning", f"The fallback {alias} cannot be used. {problem}"
        elif runtime.budget.caps() and runtime.providers.rates(route) is None:
            remedy = f'Add [prices."{route.model.name}"] to quorum.toml.'
            yield "warning", f"The fallback {alias} has no known price, so it cannot be used under a cap. {remedy}"
