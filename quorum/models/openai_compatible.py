"""Any server that speaks OpenAI's chat completions: OpenAI itself, Ollama, vLLM, llama.cpp."""

import json
import secrets
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

from quorum.json_types import Json
from quorum.models.contract import Message, PassingFault, Reply, Request, RequestRejected, ToolCall, ToolSpec, Usage
from quorum.models.endpoint import SdkEndpoint, arguments
from quorum.models.strict_schemas import enforceable
from quorum.text import one_line, tokens

_FINISHED = ("stop", "tool_calls", "function_call", "eos", "eos_token", "stop_sequence")
_FAILED = ("error", "abort", "insufficient_system_resource")


class OpenAIModel:
    """The `Model` that streams replies from a chat completions server."""

    def __init__(
        self,
        name: str,
        api_key: str | None,
        *,
        base_url: str | None = None,
        context: int | None = None,
        extra_body: Json | None = None,
    ) -> None:
        self.name = name
        self.context = context or (32_768 if base_url else 128_000)
        self._endpoint = SdkEndpoint("openai", name, api_key, base_url)
        self._extra_body = extra_body or {}
        self._hosted = not base_url or base_url.startswith("https://api.openai.com/")
        # OpenAI's newer models reject the old name; some other servers silently ignore the new one.
        self._limit_name = "max_completion_tokens" if self._hosted else "max_tokens"

    async def reply(self, request: Request) -> Reply:
        body = self._body(request)
        draft = _Draft()
        try:
            await self._endpoint.stream("/chat/completions", body, draft, request.on_text)
        except RequestRejected as fault:
            renamed = "'max_tokens' is not supported" in str(fault) and "max_tokens" not in self._extra_body
            if not renamed or "max_tokens" not in body:
                raise
            self._limit_name = "max_completion_tokens"
            raise PassingFault(f"{self.name} wants max_completion_tokens; the next call sends it.") from None
        if not draft.finish or draft.finish in _FAILED:
            raise PassingFault(f"The reply from {self.name} ended early. It can be asked again.", draft.usage)
        taken = {call.id for message in request.messages for call in message.calls}
        return draft.reply(draft.usage or draft.estimate(body), taken)

    async def close(self) -> None:
        await self._endpoint.close()

    def _body(self, request: Request) -> Json:
        body: Json = {
            "model": self.name,
            "messages": _conversation(request),
            self._limit_name: request.max_tokens,
            "stream": True,
            "stream_options": {"include_usage": True},
        }
        if request.tools:
            body["tools"] = [_tool(tool) for tool in request.tools]
        if request.schema is not None:
            if self._hosted:
                shape = {"schema": enforceable(request.schema), "strict": True}
            else:
                # Servers that decode by grammar enforce bounds too, so they get the schema as it is.
                shape = {"schema": request.schema}
            body["response_format"] = {"type": "json_schema", "json_schema": {"name": "reply", **shape}}
        return body | self._extra_body


def _tool(tool: ToolSpec) -> Json:
    parameters = {"type": "object", "properties": {}} | tool.schema
    function = {"name": tool.name, "description": tool.description, "parameters": parameters}
    return {"type": "function", "function": function}


def _conversation(request: Request) -> list[Json]:
    """Many chat templates allow one system message, and no two turns in a row from one side."""
    system = "\n\n".join(part for part in request.system if part.strip())
    turns: list[Json] = [{"role": "system", "content": system}] if system else []
    for turn in chain.from_iterable(map(_turns, request.messages)):
        if turn["role"] == "tool":
            # A result must follow its call directly, even if a note arrived between them.
            if turns and turns[-1]["role"] == "user":
                turns.insert(-1, turn)
            else:
                turns.append(turn)
        elif turns and turns[-1]["role"] == turn["role"] and "tool_calls" not in turns[-1]:
            turns[-1] = turn | {"content": f"{turns[-1]['content']}\n\n{turn['content']}"}
        else:
            turns.append(turn)
    return turns


def _turns(message: Message) -> Iterator[Json]:
    for result in message.results:
        text = f"Error: {result.text}" if result.failed else result.text or "(no output)"
        yield {"role": "tool", "tool_call_id": result.call_id, "content": text}
    if message.calls:
        yield {"role": "assistant", "content": message.text, "tool_calls": list(map(_call, message.calls))}
    elif message.text.strip():
        yield {"role": message.role, "content": message.text}


def _call(call: ToolCall) -> Json:
    function = {"name": call.name, "arguments": json.dumps(call.arguments, ensure_ascii=False)}
    return {"id": call.id, "type": "function", "function": function}


@dataclass
class _PartialCall:
    id: str = ""
    name: str = ""
    arguments: str = ""


class _Draft:
    """Builds a reply from the chunks of a chat completions stream."""

    def __init__(self) -> None:
        self.text = ""
        self.reasoning = ""
        self.refusal = ""
        self.finish = ""
        self.usage: Usage | None = None
        self._calls: list[_PartialCall] = []
        self._call_at_index: dict[int | None, _PartialCall] = {}

    def add(self, event: Json) -> str:
        usage = event.get("usage") or {}
        if prompt := usage.get("prompt_tokens"):
            details = usage.get("prompt_tokens_details") or {}
            cached = min(details.get("cached_tokens") or 0, prompt)
            self.usage = Usage(prompt - cached, int(usage.get("completion_tokens") or 0), cached)
        choice = (event.get("choices") or [{}])[0]
        delta = choice.get("delta") or {}
        self.finish = str(choice.get("finish_reason") or self.finish)
        self.refusal += delta.get("refusal") or ""
        self.reasoning += delta.get("reasoning_content") or delta.get("reasoning") or ""
        for part in delta.get("tool_calls") or ():
            self._add_call(part)
        piece: str = delta.get("content") or ""
        self.text += piece
        return piece

    def _add_call(self, part: Json) -> None:
        index = part.get("index")
        function = part.get("function") or {}
        given_id = str(part.get("id") or "")
        name = str(function.get("name") or "")
        call = self._call_at_index.get(index)
        # Some servers give every call the same index, or none. A name marks the start of the next call.
        if call is None or (name and call.name and not (given_id and given_id == call.id)):
            call = _PartialCall()
            self._call_at_index[index] = call
            self._calls.append(call)
        call.id = call.id or given_id
        call.name = call.name or name
        piece = function.get("arguments") or ""
        call.arguments += piece if isinstance(piece, str) else json.dumps(piece)

    def estimate(self, body: Json) -> Usage:
        sent = json.dumps([body["messages"], body.get("tools", [])], ensure_ascii=False)
        calls = "".join(call.name + call.arguments for call in self._calls)
        return Usage(tokens(sent), tokens(self.reasoning + self.text + self.refusal + calls))

    def reply(self, usage: Usage, taken: set[str]) -> Reply:
        if self.refusal or self.finish == "content_filter":
            return Reply(self.text, stop="refusal", usage=usage, detail=one_line(self.refusal or self.finish, 400))
        if self.finish not in _FINISHED:
            return Reply(self.text, stop="length", usage=usage, detail=one_line(self.finish))
        calls = []
        for call in self._calls:
            parsed = arguments(call.arguments)
            if parsed is None or not call.name:
                detail = f"The call to {one_line(call.name) or 'a tool'} was not valid JSON, so no call was run."
                return Reply(self.text, stop="length", usage=usage, detail=detail)
            # Results are matched by id, and some servers give none or count from zero in each reply.
            unique = call.id if call.id and call.id not in taken else f"call_{secrets.token_hex(8)}"
            taken.add(unique)
            calls.append(ToolCall(unique, call.name, parsed))
        return Reply(self.text, tuple(calls), "tools" if calls else "end", usage)
