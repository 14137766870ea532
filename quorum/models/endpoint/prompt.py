"""Splits a request's prompt into parts whose size is known, and refuses parts whose size cannot be."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import chain
from typing import Any, NamedTuple

from pydantic_core import to_json

from quorum.json_types import Json
from quorum.models.endpoint.api import Api, not_passed
from quorum.text import digest

PART_TOKENS = 20  # allowed for what a provider puts around each part
BUILT_IN_TOOL_TOKENS = 2000  # allowed for the description of a tool that the provider has defined
UNKNOWN_SIZE = 10**9  # of a PDF: its text is compressed, and each page is also read as an image

# These reach the prompt too. No other field does, bar the instructions, the conversation and the tools.
_SETTINGS = (
    *("functions", "tool_choice", "response_format", "text", "output_config", "output_format"),
    *("thinking", "reasoning", "chat_template_kwargs"),
)
_THINKING = ("thinking", "redacted_thinking", "reasoning")
_IMAGES = ("image", "image_url", "input_image", "computer_screenshot")
_FILES = ("file", "input_file")
_KEPT_BY_PROVIDER = ("item_reference", "container_upload", "compaction", "compaction_trigger", "mcp_tool_listing")
_BY_ADDRESS = "an image or a file that is given by its address or id"
_SEND_IT = "Put the content itself in the request."

PartId = str  # a part's hash, with a number if an equal part comes before it


class Part(NamedTuple):
    """A tool, a setting or a block of a message. It is the same in each request, wherever the cache marks are."""

    hash: str
    tokens: int  # at most: no token is shorter than a byte
    is_thinking: bool = False
    hides_thinking: bool = False  # a provider may skip earlier thinking because of a user's text, or of a setting
    tools_named: tuple[str, ...] = ()  # the provider puts their definitions here


@dataclass
class Prompt:
    """The parts of one prompt."""

    sizes: dict[PartId, int] = field(default_factory=dict)  # the most tokens that each part can be
    thinking: set[PartId] = field(default_factory=set)
    hiding: set[PartId] = field(default_factory=set)  # the parts that may hide thinking


def read_prompt(api: Api, body: Json, conversation: Iterable[Iterable[Part]]) -> Prompt:
    """`conversation` has the parts of each message. The cache marks in `body` lose their lifetimes."""
    _shorten_cache(body)
    tools = [(str(tool.get("name")), _tool_part(tool)) for tool in body.get("tools") or ()]
    tool_tokens = {name: part.tokens for name, part in tools}
    settings = [_part(name, body[name]) for name in _SETTINGS if name in body]
    settings.append(_part("thinking", _thinking_setting(body))._replace(hides_thinking=True))
    instructions = [_block_part(api, "system", block) for block in as_blocks(body.get(api.instructions))]
    prompt = Prompt()
    seen: dict[str, int] = {}
    for part in chain((part for _, part in tools), settings, instructions, *conversation):
        id, tokens, is_thinking, hides_thinking, tools_named = part
        seen[id] = seen.get(id, 0) + 1
        if id in prompt.sizes:
            id = f"{id}.{seen[id]}"
        for name in tools_named:
            tokens += tool_tokens.get(name, 0)
        prompt.sizes[id] = tokens
        if is_thinking:
            prompt.thinking.add(id)
        if hides_thinking:
            prompt.hiding.add(id)
    return prompt


def parts_of(api: Api, message: Json, is_last: bool) -> list[Part]:
    """One part for each block, because clients add blocks to a message that they have sent."""
    role = message.get("role")
    if role is None or "content" not in message:
        return [_block_part(api, "item", message)]
    if message.get("clear_at") and is_last:  # the provider skips it in a later request
        role = f"{role}, shown"
    parts = [_block_part(api, role, block) for block in as_blocks(message["content"])]
    if len(message) > 2 or not parts:
        parts.append(_block_part(api, role, _without(message, "content")))
    return parts


def as_blocks(content: str | list[Json] | None) -> list[Json]:
    if isinstance(content, str):
        return [{"type": "text", "text": content}]
    return list(content or ())


def _part(role: str, content: Any, added: int = 0) -> Part:
    encoded = to_json(content)
    return Part(digest(role.encode() + encoded, 24), len(encoded) + PART_TOKENS + added)


def _tool_part(tool: Json) -> Part:
    _shorten_cache(tool)
    described = tool.keys() & {"input_schema", "function", "parameters", "description"}
    return _part("tool", _without(tool, "cache_control"), 0 if described else BUILT_IN_TOOL_TOKENS)


def _block_part(api: Api, role: str, block: Json) -> Part:
    kind = block.get("type")
    found = _Found(api)
    plain = found.look_through(block)
    return _part(role, plain, found.tokens)._replace(
        is_thinking=kind in _THINKING or "reasoning_details" in block or "reasoning_content" in block,
        hides_thinking=role == "user" and kind in ("text", "input_text"),
        tools_named=found.tools_named,
    )


@dataclass
class _Found:
    """What one block holds that its bytes do not measure."""

    api: Api
    tokens: int = 0
    tools_named: tuple[str, ...] = ()

    def look_through(self, block: Json) -> Json:
        """Returns the block without cache marks, and with a hash in place of each image."""
        kind = str(block.get("type"))
        if "cache_control" in block:
            _shorten_cache(block)
            block = _without(block, "cache_control")
        if kind == "text":
            return block
        _refuse_outside_content(kind, block)
        _refuse_server_tools(self.api, block)
        if kind in _IMAGES or "image_url" in block:
            self.tokens += self.api.image_tokens
            return {"image": digest(to_json(block), 24)}
        if kind in _FILES or kind == "base64":
            self.tokens += UNKNOWN_SIZE
        elif kind == "tool_reference":
            self.tools_named += (str(block.get("tool_name") or block.get("name")),)
        for name in ("content", "output", "source", "tool", "tool_references"):
            inner = block.get(name)
            if isinstance(inner, dict):
                block = block | {name: self.look_through(inner)}
            elif isinstance(inner, list):
                block = block | {name: [self.look_through(each) if isinstance(each, dict) else each for each in inner]}
        return block


def _refuse_server_tools(api: Api, block: Json) -> None:
    """Tools can also be declared in the middle of a conversation."""
    tools = [block["definition"]] if "definition" in block else block.get("tools") or ()
    if isinstance(tools, dict):  # a change to the list
        tools = [*tools.get("add", ()), *tools.get("replace", ())]
    if not all(map(api.runs_in_brain, tools)):
        raise not_passed("a tool that the provider runs", "Use a tool that runs on this machine.")


def _refuse_outside_content(kind: str, block: Json) -> None:
    """A provider that fetches an address would also carry data out of the brain's sandbox."""
    if kind in _KEPT_BY_PROVIDER:
        raise not_passed(f"a part of type {kind}", _SEND_IT)
    if "audio" in kind or "video" in kind or block.get("audio"):
        raise not_passed("sound or video", "Send text or images.")
    if kind == "None" and block.keys() <= {"id", "type"}:
        raise not_passed("a reference to a stored item", _SEND_IT)
    source = block.get("source")
    if isinstance(source, dict) and source.get("type") not in ("base64", "text", "content"):
        raise not_passed(_BY_ADDRESS, _SEND_IT)
    addresses = (value for name, value in block.items() if name.endswith("_url") and value)
    if block.get("file_id") or not all(map(_is_inline, addresses)) or _is_remote_file(kind, block):
        raise not_passed(_BY_ADDRESS, _SEND_IT)


def _is_inline(address: str | Json) -> bool:
    url = address["url"] if isinstance(address, dict) else address
    return bool(url.startswith("data:"))


def _is_remote_file(kind: str, block: Json) -> bool:
    """OpenRouter takes an address in place of a file's data. Base64 has no colon."""
    if kind not in _FILES:
        return False
    file = block.get("file") or block
    data = file.get("file_data") or ""
    return bool(file.get("file_id")) or (":" in data and not _is_inline(data))


def _thinking_setting(body: Json) -> list[object]:
    """The settings that decide whether earlier thinking is read again."""
    thinking = body.get("thinking")
    reasoning = body.get("reasoning")
    return [
        thinking.get("type") if isinstance(thinking, dict) else thinking,
        reasoning.get("context") if isinstance(reasoning, dict) else reasoning,
        body.get("context_management"),
    ]


def _shorten_cache(marked: Json) -> None:
    """A cache that lives longer than the usual five minutes has a higher price."""
    if isinstance(marked.get("cache_control"), dict):
        marked["cache_control"].pop("ttl", None)


def _without(block: Json, left_out: str) -> Json:
    return {name: value for name, value in block.items() if name != left_out}
