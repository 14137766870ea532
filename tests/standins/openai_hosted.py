"""A stand-in for api.openai.com: chat completions and the Responses API."""

import json
import secrets
from dataclasses import replace

from tests.standins import openai_rules as rules
from tests.standins.openai_api import ChatStandIn
from tests.standins.script import Answer, Fault, within
from tests.standins.server import Endpoint, pieces, require, sign


class HostedOpenAIStandIn(ChatStandIn):
    """Every model but GPT-4's behaves as GPT-5.6 and GPT-6 do.

    Source: the `openai` SDK's types, BerriAI/litellm#34569 (tools with reasoning), openai/openai-agents-js#546
    (items with store=false), and pydantic-ai's profiles/openai.py (each model's efforts).
    """

    models = ("gpt-5.6-sol", "gpt-5.6-terra", "gpt-5.6-luna", "gpt-6-luna", "gpt-6-astra", "gpt-6.2-sol", "gpt-4.1")
    context = 922_000
    cache_minimum = 1024
    bills_cache_writes = True
    bad_key = Fault(401, "Incorrect API key provided.", "invalid_api_key")
    no_credit = Fault(
        429, "You exceeded your current quota, please check your plan and billing details.", "insufficient_quota"
    )
    rate_limit = Fault(
        429, "Rate limit reached on tokens per min (TPM). Try again in 2s.", "rate_limit_exceeded", {"retry-after": "2"}
    )

    def __init__(self, script=(), **options):
        super().__init__(script, **options)
        self._responses = _Responses(self)

    def endpoint(self, path):
        return self._responses if path == "/v1/responses" else super().endpoint(path)

    def check_rules(self, body):
        from openai.types.chat.completion_create_params import CompletionCreateParamsBase

        model = body["model"]
        rules.check_model(self, model)
        rules.check_names(body, CompletionCreateParamsBase)
        rules.check_effort(body, body.get("reasoning_effort"), "reasoning_effort")
        if rules.is_reasoning_model(model):
            rules.check_limit_name(body)
        require(body.get("tools") != [], "Invalid 'tools': empty array.", code="empty_array")
        require(body.get("tools") or "tool_choice" not in body, "'tool_choice' is only allowed with 'tools'.")
        require(body.get("stream") or not body.get("stream_options"), "'stream_options' is only allowed with 'stream'.")
        no_tools = (
            f"Function tools with reasoning_effort are not supported for {model} in /v1/chat/completions. "
            "To use function tools, use /v1/responses or set reasoning_effort to 'none'."
        )
        require(not (body.get("tools") and self.thinks(body)), no_tools, param="reasoning_effort")
        rules.check_functions([tool["function"] for tool in body.get("tools", ())])
        rules.check_chat_format(body)
        rules.check_pairing(body["messages"])

    def check_size(self, tokens, body):
        too_long = f"Input tokens exceed the configured limit of {self.context} tokens. Your messages had {tokens}."
        require(tokens <= self.context, too_long, 400, "context_length_exceeded", "messages")

    def thinks(self, body):
        return rules.reasons(body["model"], body.get("reasoning_effort"))

    def usage(self, bill):
        return super().usage(bill) | {
            "prompt_tokens_details": {"cached_tokens": bill.cached, "cache_write_tokens": bill.cache_writes},
            "completion_tokens_details": {"reasoning_tokens": bill.thinking},
        }

    def error(self, fault):
        error = super().error(fault)
        if fault.code == "insufficient_quota":
            error["error"]["type"] = fault.code
        return error


class _Responses(Endpoint):
    """/v1/responses. It remembers items, but no whole response, so `previous_response_id` finds nothing."""

    def __init__(self, server):
        self._server = server
        self._stored = set()  # ids of the items of responses that were stored
        self._reasoning_of = {}  # an item's id or call_id -> the id of the reasoning that led to it

    def check(self, request):
        from openai.types.responses.response_create_params import ResponseCreateParamsBase

        body = request.body
        rules.check_model(self._server, body.get("model"))
        rules.check_names(body, ResponseCreateParamsBase)
        rules.check_effort(body, _reasoning(body).get("effort"), "reasoning.effort")
        require(body.get("input"), "Missing required parameter: 'input'.", code="missing_required_parameter")
        require(
            not body.get("previous_response_id"), "Previous response not found.", 400, "previous_response_not_found"
        )
        if (limit := body.get("max_output_tokens")) is not None:
            small = f"integer below minimum value. Expected a value >= 16, but got {limit} instead."
            require(limit >= 16, f"Invalid 'max_output_tokens': {small}", 400, "integer_below_min_value")
        rules.check_functions([tool for tool in body.get("tools") or () if tool["type"] == "function"])
        wanted = (body.get("text") or {}).get("format") or {}
        rules.check_format(wanted.get("type"), wanted, body["input"])
        if isinstance(body["input"], list):
            _check_outputs(body["input"])
            self._check_reasoning(body)
        prompt = json.dumps([body.get("tools"), body.get("instructions"), body["input"]])
        too_long = "Your input exceeds the context window of this model. Please adjust your input and try again."
        require(len(prompt) // 4 <= self._server.context, too_long, 400, "context_length_exceeded", "input")
        return prompt

    def answer(self, answer, request, prompt):
        body = request.body
        thinks = rules.reasons(body["model"], _reasoning(body).get("effort"))
        answer = answer if thinks else replace(answer, thinking=0)
        answer, written = within(answer, body.get("max_output_tokens"), "max_output_tokens")
        bill = self._server.charge_for(prompt, written, answer.thinking, writes=True)
        started = _started(body)
        response = started | {
            "status": "incomplete" if answer.stop else "completed",
            "incomplete_details": {"reason": answer.stop} if answer.stop else None,
            "output": self._output(answer, body, thinks),
            "usage": _usage(bill),
        }
        if not body.get("stream"):
            return self.unstreamed(answer, response, request)
        events = [{"type": f"response.{kind}", "response": started} for kind in ("created", "in_progress")]
        for index, item in enumerate(response["output"]):
            events += _item_events(index, item)
        if isinstance(answer.cut, Fault):
            return self._failed(events, started, answer.cut)
        events = _numbered([*events, {"type": f"response.{response['status']}", "response": response}])
        return self.streamed(answer, events[:-1], events[-1:])

    def refuse(self, fault, request):
        """A stream has begun with a 200 by the time that the prompt's size and the quota are checked."""
        if request.body.get("stream") and fault.code in ("context_length_exceeded", "insufficient_quota"):
            started = _started(request.body)
            return self._failed([{"type": "response.created", "response": started}], started, fault)
        return super().refuse(fault, request)

    def frame(self, event):
        return f"event: {event['type']}\n{super().frame(event)}"

    def error(self, fault):
        return self._server.error(fault)

    def _failed(self, events, started, fault):
        failed = started | {
            "status": "failed",
            "error": {"code": fault.code or "server_error", "message": fault.message},
        }
        ending = [{"type": "error", **self.error(fault)}, {"type": "response.failed", "response": failed}]
        return self.streamed(Answer(), _numbered(events + ending), [])

    def _output(self, answer, body, thinks):
        status = "incomplete" if answer.stop else "completed"
        items = [_message(answer, status)] if answer.text else []
        for call in answer.calls:
            call_id = self._server.call_id() if call.id is None else call.id
            item = {"type": "function_call", "id": _id("fc"), "status": status, "call_id": call_id}
            items.append(item | {"name": call.name, "arguments": call.json})
        if thinks:
            reasoning = _reasoning_item(answer, body)
            for item in items:
                self._reasoning_of[item["id"]] = reasoning["id"]
                self._reasoning_of[item.get("call_id", item["id"])] = reasoning["id"]
            items.insert(0, reasoning)
        if body.get("store") is not False:
            self._stored.update(item["id"] for item in items)
        return items

    def _check_reasoning(self, body):
        seen = set()
        for item, following in zip(body["input"], [*body["input"][1:], {}], strict=True):
            kind = item.get("type", "message")
            if kind in ("reasoning", "item_reference"):
                self._check_readable(item, body)
                seen.add(item.get("id"))
            named = f"Item '{item.get('id')}' of type '{kind}' was provided without its required"
            if kind == "reasoning":
                require("summary" in item, "Missing required parameter: 'input.summary'.")
                led_to = following.get("type") in ("function_call", "reasoning") or following.get("role") == "assistant"
                require(led_to, f"{named} following item.", param="input")
            if needed := self._reasoning_of.get(item.get("id")):
                require(needed in seen, f"{named} 'reasoning' item: '{needed}'.", param="input")
            if kind == "function_call" and self._reasoning_of.get(item["call_id"]) not in {None, *seen}:
                self._server.lost.append(item["name"])

    def _check_readable(self, item, body):
        if encrypted := item.get("encrypted_content"):
            unreadable = f"The encrypted content for item {item.get('id')} could not be verified."
            require(encrypted == sign("openai", item.get("id")), unreadable, code="invalid_encrypted_content")
            return
        missing = f"Item with id '{item.get('id')}' not found."
        if body.get("store") is False:
            missing += " Items are not persisted when `store` is set to false."
        require(item.get("id") in self._stored, missing, 404, param="input")


def _check_outputs(items):
    called = [item["call_id"] for item in items if item.get("type") == "function_call"]
    answered = [item["call_id"] for item in items if item.get("type") == "function_call_output"]
    for call_id in called:
        require(call_id in answered, f"No tool output found for function call {call_id}.", param="input")
    for call_id in answered:
        require(call_id in called, f"No tool call found for function call output with call_id {call_id}.")


def _reasoning(body):
    return body.get("reasoning") or {}


def _id(prefix):
    return f"{prefix}_{secrets.token_hex(12)}"


def _started(body):
    response = {"id": _id("resp"), "object": "response", "created_at": 1, "model": body["model"], "output": []}
    return response | {"status": "in_progress", "tools": [], "tool_choice": "auto", "parallel_tool_calls": True}


def _reasoning_item(answer, body):
    item_id = _id("rs")
    shown = answer.thinking and _reasoning(body).get("summary")
    summary = [{"type": "summary_text", "text": answer.thought}] if shown else []
    return {"type": "reasoning", "id": item_id, "summary": summary, "encrypted_content": sign("openai", item_id)}


def _message(answer, status):
    content = [{"type": "output_text", "text": answer.text, "annotations": []}]
    message = {"type": "message", "id": _id("msg"), "role": "assistant", "status": status, "content": content}
    return message | {"phase": "commentary" if answer.calls else "final_answer"}


def _usage(bill):
    return {
        "input_tokens": bill.prompt,
        "input_tokens_details": {"cached_tokens": bill.cached, "cache_write_tokens": bill.cache_writes},
        "output_tokens": bill.output,
        "output_tokens_details": {"reasoning_tokens": bill.thinking},
        "total_tokens": bill.prompt + bill.output,
    }


def _numbered(events):
    return [event | {"sequence_number": number} for number, event in enumerate(events)]


def _item_events(index, item):
    if item["type"] == "reasoning":
        # The SDK's types warn that the encrypted content is whole only when the item is done.
        start = item | {"summary": [], "encrypted_content": item["encrypted_content"][:20]}
        inner = _part_events(item["summary"], "reasoning_summary_part", "reasoning_summary_text", summary_index=0)
    elif item["type"] == "message":
        start = item | {"content": [], "status": "in_progress"}
        inner = _part_events(item["content"], "content_part", "output_text", content_index=0, logprobs=[])
    else:
        start = item | {"arguments": "", "status": "in_progress"}
        inner = [{"type": "response.function_call_arguments.delta", "delta": p} for p in pieces(item["arguments"])]
        inner.append({"type": "response.function_call_arguments.done", "arguments": item["arguments"]})
    return [
        {"type": "response.output_item.added", "output_index": index, "item": start},
        *(event | {"output_index": index, "item_id": item["id"]} for event in inner),
        {"type": "response.output_item.done", "output_index": index, "item": item},
    ]


def _part_events(parts, part_name, text_name, **fields):
    events = []
    for part in parts:
        events.append({"type": f"response.{part_name}.added", "part": part | {"text": ""}})
        events += [{"type": f"response.{text_name}.delta", "delta": piece} for piece in pieces(part["text"])]
        events.append({"type": f"response.{text_name}.done", "text": part["text"]})
        events.append({"type": f"response.{part_name}.done", "part": part})
    return [event | fields for event in events]
