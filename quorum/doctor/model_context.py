"""`doctor --models`' check that a model's context is as large as the settings say."""

from collections.abc import Awaitable, Callable
from itertools import cycle, islice

from quorum.doctor.findings import Finding
from quorum.models.contract import LastingFault, Message, Reply, Request
from quorum.models.faults import TooLong
from quorum.models.layer.model import LayerModel
from quorum.models.price_list import listed
from quorum.models.prices import MILLION, Rates
from quorum.models.route import Route
from quorum.models.server_context import shortfall
from quorum.prompts import render

Ask = Callable[[Request], Awaitable[Reply]]

MOST_USD = 0.02  # for the long prompt, where the context cannot be looked up
LEAST_TOKENS = 6000  # more than Ollama reads by default
MOST_TOKENS = 32_000
_PASSWORD = "marzipan"
_ONE_TOKEN_WORDS = "the old man and his dog sat out all day but not one red bus was due".split()
_TURNS = 8


async def check(route: Route, rates: Rates | None, ask: Ask) -> Finding:
    model = route.model
    configured = route.limits.context
    if route.provider in ("local", "given"):
        return "ok", f"its context is {configured:,} tokens."
    if isinstance(model, LayerModel) and model.server_context and (has := await model.server_context.reported()):
        if has < configured:
            return "problem", shortfall(model.name, configured, has)
        more = f" To use it all, set context = {has}." if has > configured and not route.choice.context else ""
        return "ok", f"the server says that its context is {has:,} tokens, and Quorum uses {configured:,}.{more}"
    entry = listed(model.name, route.provider, route.address)
    if entry and entry.context_window and entry.context_window < configured:
        size = entry.context_window
        return "problem", f"its listed context is {size:,} tokens, not {configured:,}. Set context = {size}."
    if entry and entry.context_window and not (route.choice.base_url or route.on_own_server):
        return "ok", f"its listed context is {entry.context_window:,} tokens, and Quorum uses {configured:,}."
    return await _try_a_long_prompt(route, rates, ask, is_listed=bool(entry and entry.context_window))


async def _try_a_long_prompt(route: Route, rates: Rates | None, ask: Ask, is_listed: bool) -> Finding:
    configured = route.limits.context
    usd_a_token = rates.worst(MILLION, 0) / MILLION if rates else 0
    affordable = max(int(MOST_USD / usd_a_token), LEAST_TOKENS) if usd_a_token else MOST_TOKENS
    whole = (configured - route.limits.reply) * 9 // 10 - 200
    size = min(whole, affordable, MOST_TOKENS)
    try:
        reply = await ask(_long_request(size))
    except TooLong as fault:
        remedy = "Set `context` to what the server allows, or give the server more."
        return "problem", f"`context` is {configured:,}, but {size:,} tokens were refused ({fault.said}). {remedy}"
    except LastingFault as fault:
        return "problem", str(fault)
    if 0 < reply.usage.prompt < size * 3 // 4 and _PASSWORD not in reply.text.lower():
        return "problem", shortfall(route.model.name, configured, reply.usage.prompt)
    if _PASSWORD not in reply.text.lower():
        return "warning", f"it took a prompt of {size:,} tokens, but did not recall its first line. Check its context."
    recalled = f"it recalled the first line of a prompt of {size:,} tokens"
    if size == whole:
        return "ok", f"{recalled}, which is about all that Quorum sends with `context` at {configured:,}."
    untried = f"{recalled}. The rest of its `context` of {configured:,} was not tried"
    return ("ok", f"{untried}, but is listed.") if is_listed else ("warning", f"{untried}, so check that yourself.")


def _long_request(size: int) -> Request:
    """Several turns, since a server that drops the oldest ones always keeps the last."""
    filler = " ".join(islice(cycle(_ONE_TOKEN_WORDS), size // _TURNS))
    texts = [filler] * _TURNS
    texts[0] = f"{render('doctor', step='password', password=_PASSWORD)}\n\n{filler}"
    turns = [message for text in texts for message in (Message("user", text), Message("assistant", "Noted."))]
    return Request((), (*turns, Message("user", render("doctor", step="recall"))), max_tokens=50)
