"""A stand-in for Amazon Bedrock's Converse and ConverseStream."""

import json
import re
import secrets
import struct
import zlib
from dataclasses import replace
from itertools import groupby
from urllib.parse import unquote

from tests.standins.script import Fault, Verbatim, within
from tests.standins.server import Bill, StandIn, as_json, pieces, require, sign

_PATH = re.compile(r"/model/(?P<model>[^/]+)/converse(?P<stream>-stream)?")
_EXCEPTIONS = {
    400: "ValidationException",
    403: "AccessDeniedException",
    404: "ResourceNotFoundException",
    408: "ModelTimeoutException",
    424: "ModelErrorException",
    429: "ThrottlingException",
    503: "ServiceUnavailableException",
}
_FROM_MODEL = "The model returned the following errors: "


class BedrockStandIn(StandIn):
    """It takes `key` as a bearer token, or any SigV4 signature. Its Claude models think, and the others do not.

    Source: botocore's service model for bedrock-runtime, its event-stream parser, and the errors quoted in
    aws-samples/bedrock-engineer#8 and NousResearch/hermes-agent#63983.
    """

    models = ("global.anthropic.claude-sonnet-5-6", "us.anthropic.claude-sonnet-5-6", "us.amazon.nova-pro-v1:0")
    context = 1_000_000
    cache_minimum = 1024
    bad_key = Fault(403, "Authentication failed: Please make sure your API Key is valid.")
    rate_limit = Fault(429, "Too many tokens, please wait before trying again.")
    overloaded = Fault(503, "Bedrock is unable to process your request.")

    def __init__(self, script=(), **options):
        super().__init__(script, **options)
        self._reasoned = set()  # ids of the tool calls that were sent with reasoning

    def endpoint(self, path):
        return self if _PATH.fullmatch(path) else None

    def authorize(self, request):
        if not request.headers.get("authorization", "").startswith("AWS4-HMAC-SHA256 Credential="):
            super().authorize(request)

    def check(self, request):
        body = request.body
        model = _model(request)
        needs_profile = not self.knows(model) and self.knows(f"us.{model}")
        on_demand = f"Invocation of model ID {model} with on-demand throughput isn’t supported."
        require(not needs_profile, f"{on_demand} Retry your request with the ID or ARN of an inference profile.")
        require(self.knows(model), "The provided model identifier is invalid.")
        messages = body.get("messages") or [{"role": "none"}]
        starts = ("user", "assistant") if "claude" in model else ("user",)
        require(messages[0]["role"] in starts, "A conversation must start with a user message.")
        _check_blocks(messages)
        _check_tools(body, model)
        _check_pairing(messages)
        self._check_reasoning(messages)
        prompt = json.dumps([body.get("toolConfig"), body.get("system"), messages])
        require(len(prompt) // 4 <= self.context, "Input is too long for requested model.")
        return prompt

    def answer(self, answer, request, prompt):
        body = request.body
        thinking = (body.get("additionalModelRequestFields") or {}).get("thinking", {})
        if "claude" not in _model(request) or thinking.get("type") == "disabled":
            answer = replace(answer, thinking=0)
        answer, written = within(answer, body.get("inferenceConfig", {}).get("maxTokens"), "max_tokens")
        stop = {"stopReason": answer.stop or ("tool_use" if answer.calls else "end_turn")}
        totals = {"usage": self._usage(prompt, written, answer.thinking), "metrics": {"latencyMs": 1}}
        blocks = self._blocks(answer)
        if not _PATH.fullmatch(request.path)["stream"]:
            message = {"role": "assistant", "content": list(map(_parsed, blocks))}
            return self.unstreamed(answer, {"output": {"message": message}} | stop | totals, request)
        events = [_event("messageStart", {"role": "assistant"})]
        for index, block in enumerate(blocks):
            events += [_event(name, fields | {"contentBlockIndex": index}) for name, fields in _block_events(block)]
        return self.streamed(answer, events, [_event("messageStop", stop), _event("metadata", totals)])

    def streamed(self, answer, events, ending):
        """The protocol has no ping, so an empty piece of text takes its place."""
        if isinstance(answer.cut, Fault):
            events = [*events, _exception(answer.cut)]
        elif not answer.cut:
            events = events + ending
        ping = _event("contentBlockDelta", {"contentBlockIndex": 0, "delta": {"text": ""}})
        stream = Verbatim(b"".join(events), "application/vnd.amazon.eventstream", drop=answer.cut == "drop")
        return replace(stream, ping=ping) if answer.cut == "ping" else stream

    def refuse(self, fault, request):
        return as_json({"message": fault.message}, fault.status, {"x-amzn-errortype": _name(fault), **fault.headers})

    def _blocks(self, answer):
        reasoning = {"text": answer.thought, "signature": sign("bedrock", answer.thought)}
        blocks = [{"reasoningContent": {"reasoningText": reasoning}}] if answer.thinking else []
        if answer.text:
            blocks.append({"text": answer.text})
        for call in answer.calls:
            call_id = f"tooluse_{secrets.token_hex(8)}" if call.id is None else call.id
            blocks.append({"toolUse": {"toolUseId": call_id, "name": call.name, "input": call.arguments}})
            if answer.thinking:
                self._reasoned.add(call_id)
        return blocks

    def _usage(self, prompt, written, thinking):
        """Nothing is cached without a cache point, and inputTokens leaves out what is."""
        if '{"cachePoint":' in prompt:
            bill = self.charge_for(prompt, written, thinking, writes=True)
        else:
            bill = self.charge(Bill(input=len(prompt) // 4, output=written, thinking=thinking))
        return {
            "inputTokens": bill.input,
            "cacheReadInputTokens": bill.cached,
            "cacheWriteInputTokens": bill.cache_writes,
            "outputTokens": bill.output,
            "totalTokens": bill.prompt + bill.output,
        }

    def _check_reasoning(self, messages):
        for message in messages:
            thoughts = _of_kind(message["content"], "reasoningContent")
            for thought in thoughts:
                given = thought.get("reasoningText", {})
                signed = given.get("signature") == sign("bedrock", given.get("text"))
                require(signed, f"{_FROM_MODEL}Invalid `signature` in `thinking` block")
            for call in _of_kind(message["content"], "toolUse"):
                if call["toolUseId"] in self._reasoned and not thoughts:
                    self.lost.append(call["name"])


def _model(request):
    return unquote(_PATH.fullmatch(request.path)["model"])


def _name(fault):
    return fault.code or _EXCEPTIONS.get(fault.status, "InternalServerException")


def _of_kind(blocks, kind):
    return [block[kind] for block in blocks if kind in block]


def _check_blocks(messages):
    for number, message in enumerate(messages):
        require(message["content"], f"The content field in the Message object at messages.{number} is empty.")
        for index, block in enumerate(message["content"]):
            place = f"messages.{number}.content.{index}"
            require(block.get("text") != "", f"The text field in the ContentBlock object at {place} is blank.")
            require(
                block.get("text", "-").strip(), f"{_FROM_MODEL}text content blocks must contain non-whitespace text"
            )
        for call in _of_kind(message["content"], "toolUse"):
            require(re.fullmatch("[a-zA-Z0-9_.:-]{1,64}", call["toolUseId"]), "toolUseId failed to satisfy constraint")
            require(isinstance(call["input"], dict), "The format of the value at toolUse.input is invalid.")
        for result in _of_kind(message["content"], "toolResult"):
            filled = any(part != {"text": ""} for part in result["content"])
            require(filled or result.get("status") != "error", "toolResult cannot be empty when status is error.")


def _check_tools(body, model):
    config = body.get("toolConfig", {})
    used = any(block.keys() & {"toolUse", "toolResult"} for message in body["messages"] for block in message["content"])
    undefined = "The toolConfig field must be defined when using toolUse and toolResult content blocks."
    require(config.get("tools") or not used, undefined)
    for tool in _of_kind(config.get("tools", ()), "toolSpec"):
        require(re.fullmatch("[a-zA-Z0-9_-]{1,64}", tool["name"]), "toolSpec.name failed to satisfy constraint")
        require(tool["inputSchema"]["json"].get("type") == "object", "inputSchema.json.type must be object.")
    forced = config.get("toolChoice", {}).keys() & {"any", "tool"}
    require(not forced or "claude-sonnet-5-6" not in model, f"{_FROM_MODEL}this tool_choice is not supported")


def _check_pairing(messages):
    """Neighbours with the same role count as one turn."""
    waiting = []
    for _, turn in groupby(messages, lambda message: message["role"]):
        blocks = [block for message in turn for block in message["content"]]
        answered = [result["toolUseId"] for result in _of_kind(blocks, "toolResult")]
        require(len(answered) <= len(waiting), "The number of toolResult blocks exceeds the number of toolUse blocks.")
        require(set(answered) == set(waiting), f"Expected toolResult blocks for the following Ids: {waiting}")
        waiting = [call["toolUseId"] for call in _of_kind(blocks, "toolUse")]
    require(not waiting, f"Expected toolResult blocks for the following Ids: {waiting}")


def _parsed(block):
    """Without a stream, arguments that were cut off arrive as an empty object."""
    if isinstance(block.get("toolUse", {}).get("input"), str):
        return {"toolUse": block["toolUse"] | {"input": {}}}
    return block


def _block_events(block):
    """Only a tool call has a start event, and one with no arguments streams an empty string."""
    start = []
    if call := block.get("toolUse"):
        start = [("contentBlockStart", {"start": {"toolUse": {"toolUseId": call["toolUseId"], "name": call["name"]}}})]
        text = json.dumps(call["input"]) if call["input"] and isinstance(call["input"], dict) else call["input"] or ""
        deltas = [{"toolUse": {"input": part}} for part in ["", *pieces(text)]]
    elif "text" in block:
        deltas = [{"text": part} for part in pieces(block["text"])]
    else:
        reasoning = block["reasoningContent"]["reasoningText"]
        deltas = [{"reasoningContent": {"text": part}} for part in pieces(reasoning["text"])]
        deltas.append({"reasoningContent": {"signature": reasoning["signature"]}})
    return [*start, *(("contentBlockDelta", {"delta": delta}) for delta in deltas), ("contentBlockStop", {})]


def _event(name, payload):
    return _frame({":message-type": "event", ":event-type": name}, payload)


def _exception(fault):
    """Inside a stream, an exception's name begins in lower case."""
    name = _name(fault)
    return _frame(
        {":message-type": "exception", ":exception-type": name[0].lower() + name[1:]}, {"message": fault.message}
    )


def _frame(headers, payload):
    """One message of an AWS event stream: two lengths, their checksum, headers, payload and a last checksum."""
    string_type = 7
    packed = b""
    for name, value in (headers | {":content-type": "application/json"}).items():
        packed += bytes([len(name)]) + name.encode() + struct.pack(">BH", string_type, len(value)) + value.encode()
    data = json.dumps(payload).encode()
    prelude = struct.pack(">II", 16 + len(packed) + len(data), len(packed))
    message = prelude + struct.pack(">I", zlib.crc32(prelude)) + packed + data
    return message + struct.pack(">I", zlib.crc32(message))
