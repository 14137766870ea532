"""A brain's request: read, checked and scrubbed."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from pydantic_core import from_json, to_json
from starlette.requests import Request

from quorum.json_types import Json
from quorum.models.contract import RequestRejected
from quorum.models.endpoint.api import Api
from quorum.models.endpoint.prompt import Prompt, read_prompt
from quorum.models.endpoint.seen_messages import SeenMessages, scrubbed
from quorum.models.faults import MALFORMED, TooLong
from quorum.store.secrets import SecretStore

MOST_BYTES = 32_000_000  # Anthropic's own limit
LONGEST_NAME = 200


class TooLarge(TooLong):
    """The body has more bytes than the endpoint takes."""

    def __init__(self) -> None:
        super().__init__(f"The request is too large: it has more than {MOST_BYTES // 1_000_000} MB.")


@dataclass(frozen=True)
class BrainRequest:
    """A request that may go to the provider once its output limit is set."""

    api: Api
    body: Json  # without the conversation
    messages: list[bytes]  # each as JSON
    headers: Mapping[str, str]  # as the brain sent them
    beta: bool  # whether its address ended in ?beta=true
    prompt: Prompt
    limit: int | None  # the output limit that the brain asked for
    least: int  # the lowest that a cap may make that limit
    stream_options: Json  # as the brain sent them
    removed: list[str]  # the fields and tools that were taken out

    @property
    def model(self) -> str:
        return str(self.body["model"])

    def content(self) -> bytes:
        """The body to send."""
        fields = to_json(self.body).removesuffix(b"}")
        return b'%b,"%b":[%b]}' % (fields, self.api.conversation.encode(), b",".join(self.messages))


class RequestReader:
    """Reads the requests of one run of a brain."""

    def __init__(self, secrets: SecretStore) -> None:
        self._secrets = secrets
        self._seen: dict[Api, SeenMessages] = {}

    async def read(self, api: Api, request: Request) -> BrainRequest:
        """Raises `RequestRejected` or `TooLarge` for a request that cannot be passed on."""
        if request.headers.get("content-encoding", "identity").lower() != "identity":
            raise RequestRejected("The request's body is compressed. Send it as plain JSON.")
        seen = self._seen.setdefault(api, SeenMessages(api, self._secrets))
        body = seen.parse(await _content(request), _parsed)
        model = body.get("model")
        if not (isinstance(model, str) and 0 < len(model) <= LONGEST_NAME and model.isprintable()):
            raise RequestRejected("The request's `model` must be a model's name.")
        try:
            return self._checked(api, request, body)
        except (*MALFORMED, OverflowError):
            raise RequestRejected(f"The request does not have the shape that {request.url.path} takes.") from None

    def _checked(self, api: Api, request: Request, body: Json) -> BrainRequest:
        scrub = self._secrets.scrubber()
        messages = body.pop(api.conversation)
        body = scrubbed(body, scrub)
        stream_options = dict(body.get("stream_options") or {})
        removed = api.prepare(body)
        if isinstance(messages, str):
            messages = [{"role": "user", "content": messages}]
        checked = self._seen[api].check(messages, scrub)
        return BrainRequest(
            api=api,
            body=body,
            messages=[message.encoded for message in checked],
            headers=request.headers,
            beta=request.query_params.get("beta") == "true",
            prompt=read_prompt(api, body, (message.parts for message in checked)),
            limit=api.asked_limit(body),
            least=api.least_limit(body),
            stream_options=stream_options,
            removed=[name[:60] for name in removed[:10]],
        )


async def _content(request: Request) -> bytes:
    chunks = []
    size = 0
    async for chunk in request.stream():
        size += len(chunk)
        if size > MOST_BYTES:
            raise TooLarge
        chunks.append(chunk)
    return b"".join(chunks)


def _parsed(content: bytes) -> Json:
    try:
        body = _loads(content)
    except (ValueError, RecursionError) as error:
        raise RequestRejected(f"The request's body is not valid JSON ({error}).") from None
    if not isinstance(body, dict):
        raise RequestRejected("The request's body must be a JSON object.")
    return body


def _loads(content: bytes) -> Any:
    try:
        return from_json(content, allow_inf_nan=False, cache_strings="keys")
    except ValueError:
        # JavaScript writes a lone surrogate where it has cut a text inside a character. Providers refuse those.
        mended = json.dumps(json.loads(content), ensure_ascii=False).encode("utf-8", "replace")
        return from_json(mended, allow_inf_nan=False)
