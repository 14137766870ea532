"""Stripe Checkout links, each made at most once."""

import asyncio
import re
from datetime import timedelta
from decimal import Decimal
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

from quorum.errors import ToolError
from quorum.extras import install_command, is_installed
from quorum.json_types import Json
from quorum.text import digest, one_line
from quorum.tools.context import ToolContext
from quorum.tools.tool import JobResult, Tool

if TYPE_CHECKING:
    import stripe

# From docs.stripe.com/currencies: the decimals that Stripe counts in, and those that a price may use.
_DECIMALS = {
    **dict.fromkeys("bif clp djf gnf jpy kmf krw mga pyg rwf vnd vuv xaf xof xpf".split(), (0, 0)),
    **dict.fromkeys(("isk", "ugx"), (2, 0)),
    **dict.fromkeys(("bhd", "jod", "kwd", "omr", "tnd"), (3, 2)),
}
# From the same page: the least that an account which is paid out in the currency can charge.
_MINIMUMS = {
    **dict.fromkeys("ars aud brl cad chf cop eur idr ils inr nzd php rub sgd usd zar".split(), "0.50"),
    **dict.fromkeys(("aed", "myr", "pln", "ron"), "2.00"),
    **dict.fromkeys(("nok", "sek"), "3.00"),
    **dict.fromkeys(("mxn", "thb"), "10.00"),
    **dict.fromkeys(("jpy", "krw"), "50"),
    "czk": "15.00",
    "dkk": "2.50",
    "gbp": "0.30",
    "hkd": "4.00",
    "huf": "175.00",
}
MOST_UNITS = 999_999_999_999  # no payment method takes more, and many take less
DEFAULT_SUCCESS_URL = "https://stripe.com"  # a hosted Checkout page needs one
SAFE_TO_REPEAT = timedelta(hours=23)  # Stripe may forget an idempotency key after 24


def _positive(amount: str) -> str:
    if not re.fullmatch(r"[0-9]{1,12}(\.[0-9]{1,20})?", amount) or not Decimal(amount):
        raise ValueError("write a number above zero, such as 49.90, with no symbol and no thousands separator")
    return amount


Amount = Annotated[str, BeforeValidator(lambda value: str(value).strip()), AfterValidator(_positive)]
Currency = Annotated[str, Field(pattern="^[A-Za-z]{3}$"), AfterValidator(str.lower)]


def minor_units(amount: str, currency: str) -> int:
    counted, allowed = _DECIMALS.get(currency, (2, 2))
    whole, _, fraction = amount.partition(".")
    if len(fraction.rstrip("0")) > allowed:
        most = f"at most {allowed} decimals" if allowed else "no decimals"
        raise ToolError(
            f"Stripe takes {currency.upper()} with {most}, so {amount} cannot be charged. It was not rounded."
        )
    return int(whole + fraction.ljust(counted, "0")[:counted])


def charge(
    context: ToolContext,
    amount: Amount,
    currency: Currency,
    description: Annotated[str, Field(min_length=1, max_length=250)],
) -> str:
    """Make a Stripe Checkout link at which a customer can pay once, within 24 hours. The link arrives later as
    a message. `amount` is the price as people write it: "49.90" with usd, "5000" with jpy. The customer sees
    `description`."""
    return "Making the link in the background. Do not call again: it will reach you as a message."


def _vet(context: ToolContext, arguments: Json) -> None:
    _check_range(arguments["amount"], arguments["currency"])
    _api_key(context)
    if not is_installed("stripe"):
        raise ToolError(f"Stripe's library is missing. Ask the operator to run `{install_command('stripe')}`.")


def _check_range(amount: str, currency: str) -> None:
    if minor_units(amount, currency) > MOST_UNITS:
        raise ToolError(f"{amount} {currency.upper()} is more than Stripe takes in one payment.")
    minimum = _MINIMUMS.get(currency, "0")
    if Decimal(amount) < Decimal(minimum):
        raise ToolError(f"Stripe takes at least {minimum} {currency.upper()}, so {amount} cannot be charged.")


async def _make_link(context: ToolContext, amount: str, currency: str, description: str) -> JobResult:
    key = _api_key(context)
    price = f"{amount} {currency.upper()}"
    parameters = _parameters(context, minor_units(amount, currency), currency, description)
    request = _first_request(context, key, parameters)
    session = await _create(context, key, request)

    def record() -> None:
        facts = {"amount": amount, "currency": currency, "session": session.id, **context.account.subjects()}
        context.store.event(
            "payment.link_made", context.agent.id, f"{context.agent.id} made a payment link for {price}", **facts
        )

    text = f"Payment link for {price} ({one_line(description, 250)}), unpaid and valid for 24 hours: {session.url}"
    return JobResult(text, text, "stripe", record)


def _api_key(context: ToolContext) -> str:
    name = context.config.settings.stripe.key
    if not (key := context.store.secrets.get(name)):
        raise ToolError(f"secret:{name} is not stored. Ask the operator to run `quorum secret set {name}`.")
    if key.startswith("pk_"):
        raise ToolError(
            f"secret:{name} is a publishable key, which cannot make a payment link. "
            f"Ask the operator to store a secret or restricted key with `quorum secret set {name}`."
        )
    return key


def _parameters(context: ToolContext, units: int, currency: str, description: str) -> Json:
    price = {"currency": currency, "unit_amount": units, "product_data": {"name": description}}
    return {
        "mode": "payment",
        "line_items": [{"price_data": price, "quantity": 1}],
        "client_reference_id": context.key,
        "success_url": context.config.settings.stripe.success_url or DEFAULT_SUCCESS_URL,
        # It is on for new accounts. It refuses a price that has no tax code, and adds tax to the approved amount.
        "managed_payments": {"enabled": False},
    }


def _first_request(context: ToolContext, key: str, parameters: Json) -> Json:
    """The request as first sent. Stripe recognises a repeat only with the same parameters and account, within a day."""
    store = context.store
    file = context.store.private / "charges" / f"{context.key}.json"
    account = digest(f"{context.config.settings.stripe.base_url} {key}")
    if not (first := store.read_json(file)):
        with store.change(context.agent.id):
            store.write_json(file, {"account": account, "parameters": parameters})
        first = store.read_json(file)
    elif first["account"] != account:
        raise _unknown_outcome(context, "it was interrupted, and Stripe's key or address has changed since")
    elif context.began and store.clock.now() - context.began > SAFE_TO_REPEAT:
        raise _unknown_outcome(context, "it was interrupted too long ago for Stripe to recognise a repeat")
    return dict(first["parameters"])


async def _create(context: ToolContext, key: str, parameters: Any) -> "stripe.checkout.Session":
    http, sessions = await asyncio.to_thread(_connect, key, context.config.settings.stripe.base_url)
    import stripe

    try:
        return await sessions.create_async(parameters, {"idempotency_key": context.key})
    except (stripe.AuthenticationError, stripe.PermissionError):
        name = context.config.settings.stripe.key
        raise ToolError(f"Stripe refused secret:{name}. It must be able to write Checkout Sessions.") from None
    except (stripe.InvalidRequestError, stripe.RateLimitError) as error:
        raise ToolError(f"Stripe refused: {error.user_message}") from None
    except stripe.StripeError as error:
        raise _unknown_outcome(
            context, f"Stripe gave no usable answer ({error.http_status or 'no connection'})"
        ) from None
    finally:
        await http.close_async()  # type: ignore[no-untyped-call]


def _connect(key: str, address: str) -> tuple["stripe.HTTPXClient", "stripe.checkout.SessionService"]:
    """Loading the SDK takes long enough to stall other turns, so this runs in a thread."""
    import stripe

    stripe.enable_telemetry = False
    http = stripe.HTTPXClient(timeout=25)
    client = stripe.StripeClient(
        key, base_addresses={"api": address.rstrip("/")}, max_network_retries=2, http_client=http
    )
    return http, client.v1.checkout.sessions


def _unknown_outcome(context: ToolContext, why: str) -> ToolError:
    return ToolError(
        f"{why}. The outcome is unknown, and no second link was made. Before you charge again, ask the operator "
        f"to look in Stripe for a Checkout Session whose client_reference_id is {context.key}."
    )


TOOLS = [Tool(charge, default="deny", vet=_vet, background=_make_link)]
