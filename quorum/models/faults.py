"""What a provider's error means, and who must act on it."""

import math
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

from quorum.models.contract import (
    HistoryRejected,
    LastingFault,
    ModelFault,
    PassingFault,
    RequestRejected,
    Usage,
)

# An error inside a stream has status 200, so its type stands in for the status.
_STATUS_OF_TYPE = {
    "invalid_request_error": 400,
    "authentication_error": 401,
    "billing_error": 402,
    "permission_error": 403,
    "not_found_error": 404,
    "request_too_large": 413,
    "rate_limit_error": 429,
}

# Several causes share a status and have no code, so only their wording tells them apart.
_NO_CREDIT = re.compile(
    "spend_limit_reached|insufficient_quota|billing_(hard_limit|not_active|required|unavailable)"
    "|specified (workspace )?api usage limits|credit balance"
)
_TOO_LONG = re.compile(
    "prompt is too long|context_length_exceeded|exceed_context_size|maximum (context|model) length"
    "|exceeds? (the )?(available |model's )?context|context (size|length) (has been |is )?exceeded"
    "|request too large for"
)
_THINKING = re.compile("bound to a different conversation|invalid .?signature|thinking.* cannot be modified")
_ACCOUNT = re.compile("organization_on_hold|organization has been disabled|data retention|cmek_|inference_geo")
_SETTING = re.compile(r"\beffort\b|does not support tools|tool.choice requires|--jinja|invalid model")

_Diagnosis = tuple[type[ModelFault], str, str]  # the fault, its cause and its remedy


@dataclass(frozen=True)
class ProviderError:
    """An error response from a provider, in one form for both APIs, from which a `ModelFault` is chosen."""

    status: int
    codes: str
    message: str
    retry_after: float

    @classmethod
    def read(cls, status: int, body: object, headers: Mapping[str, str]) -> "ProviderError":
        """Parse an error body of either API, or a proxy's plain text."""
        error = body.get("error", body) if isinstance(body, dict) else body
        if not isinstance(error, dict):
            error = {"message": error}
        details = error.get("details")
        code = details.get("error_code") if isinstance(details, dict) else error.get("code")
        kind = str(error.get("type"))
        if status == 200:
            status = code if isinstance(code, int) and code >= 400 else _STATUS_OF_TYPE.get(kind, 500)
        message = error.get("message") or error.get("detail") or f"status {status}"
        return cls(status, f"{kind} {code}", str(message), _retry_after(headers))

    def fault(self, model: str, safe: Callable[[str], str], usage: Usage | None) -> ModelFault:
        kind, cause, remedy = self._by_wording() or self._by_status()
        message = f"{model}: {cause} ({safe(self.message).rstrip('.')}). {remedy}"
        if kind is PassingFault:
            return PassingFault(message, usage, self.retry_after)
        return kind(message, usage)

    def _by_wording(self) -> _Diagnosis | None:
        words = f"{self.codes} {self.message[:2000]}".lower()
        if self.status == 402 or _NO_CREDIT.search(words):
            remedy = "Add credit or raise the limit in the provider's console."
            return LastingFault, "the account is out of credit or at its spend limit", remedy
        if self.status == 413 or _TOO_LONG.search(words):
            remedy = "If this recurs, set `context` to what the server allows."
            return HistoryRejected, "the conversation is too long", remedy
        if self.status not in (400, 422):
            return None
        if _THINKING.search(words):
            return HistoryRejected, "earlier thinking no longer fits the history", "A fresh session can work."
        if _ACCOUNT.search(words):
            return LastingFault, "the account may not make this call", "Check it in the provider's console."
        if _SETTING.search(words):
            remedy = "Change the model, its settings or how its server is started."
            return LastingFault, "the model cannot be used as it is set up", remedy
        return None

    def _by_status(self) -> _Diagnosis:
        if self.status == 401:
            return LastingFault, "the API key was not accepted", "Set a valid key."
        if self.status in (403, 407):
            return LastingFault, "access was denied", "Check what the key may use, or choose another model."
        if self.status in (404, 405, 410, 501) or self.status < 400:
            return LastingFault, "no such model at this address", "Check the model's name and base_url."
        if self.status == 429:
            return PassingFault, "the rate limit was reached", "If this recurs, run fewer agents at once."
        if self.status in (408, 409, 499) or self.status >= 500:
            return PassingFault, "the server is overloaded or failing", "If this lasts, check its status."
        return RequestRejected, "the request was rejected", "It must change before it can be sent again."


def _retry_after(headers: Mapping[str, str]) -> float:
    seconds = 0.0
    with suppress(ValueError, TypeError, OverflowError):
        value = headers.get("retry-after", "0")
        if "retry-after-ms" in headers:
            seconds = float(headers["retry-after-ms"]) / 1000
        elif ":" in value:
            seconds = (parsedate_to_datetime(value) - datetime.now(UTC)).total_seconds()
        else:
            seconds = float(value)
    return max(seconds, 0) if math.isfinite(seconds) else 0
