"""Splits a request's prompt into parts whose size is known, and refuses parts whose size cannot be."""

from dataclasses import dataclass, field
from typing import Any

from pydantic_core import to_json

from quorum.json_types import Json
from quorum.models.endpoint.api import Api, not_passed
from quorum.text import digest

PART_TOKENS = 20  # allowed for what a provider puts around each part
BUILT_IN_TOOL_TOKENS = 2000  # allowed for the description of a tool that the provider has defined
UNKNOWN_SIZE = 10**9  # of a PDF: its text is compressed, and each page is also read as an image

# These reach the prompt too. No other field does, bar the API's `prompt_fields` and the tools.
_SETTINGS = (
    *("functions", "tool_choice", "response_format", "text", "output_config", "output_format"),
    *("thinking", "reasoning", "chat_template_kwargs"),
)
_THINKING = ("thinking", "redacted_thinking", "reasoning")
_IMAGES = ("image", "image_url", "input_image", "computer_screenshot")
_FILES = ("file", "input_file")
_KEPT_BY_PROVIDER = ("item_reference", "container_upload", "compaction", "compaction_trigger", "mcp_tool_listing")
_SEND_IT = "Put the content itself in the request."

PartId = str  # a hash of the part, and how many equal parts come before it


@dataclass
class Prompt:
    """The parts of one prompt. A part is the same in each request that has it, wherever the cache marks are."""

    sizes: dict[PartId, int] = field(default_factory=dict)  # the most tokens that each part can be
    thinking: set[PartId] = field(default_factory=set)
    # A provider may skip thinking because of a later text of the user's, or of a setting. These are those parts.
    hiding: set[PartId] = field(default_factory=set)


def read_prompt(api: Api, body: Json) -> Prompt:
    """Also takes the lifetime off each cache mark in `body`, since a longer-lived cache has a higher price."""
    return _Reader(api, body).read()


class _Reader:
    """Walks one request."""

    def __init__(self, api: Api, body: Json) -> None:
        self._api = api
        self._body = body
        self._prompt = Prompt()
        self._seen: dict[str, int] = {}
        self._tool_sizes: dict[str, int] = {}
        self._added = 0  # tokens that the part being read has beyond its bytes

    def read(self) -> Prompt:
        body = self._body
        _shorten_cache(body)
        for tool in body.get("tools") or ():
            _shorten_cache(tool)
            described = tool.keys() & {"input_schema", "function", "parameters", "description"}
            self._added = 0 if described else BUILT_IN_TOOL_TOKENS
            self._tool_sizes[str(tool.get("name"))] = self._prompt.sizes[self._add("tool", _unmarked(tool))]
        for name in _SETTINGS:
            if name in body:
                self._add(name, body[name])
        self._prompt.hiding.add(self._add("thinking", _thinking_setting(body)))
        for name in self._api.prompt_fields:
            items = _as_blocks(body.get(name))
            for item in items:
                self._read_item(name, item, is_last=item is items[-1])
        return self._prompt

    def _read_item(self, field: str, item: Json, is_last: bool) -> None:
        """A message has a part for each block, because clients add blocks to a message that they have sent."""
        role = item.get("role")
        if role is None or "content" not in item:
            self._read_block(field, item)
            return
        if item.get("clear_at") and is_last:  # the provider skips it in a later request
            role = f"{role}, shown"
        blocks = _as_blocks(item["content"])
        for block in blocks:
            self._read_block(role, block)
        if len(item) > 2 or not blocks:
            self._read_block(role, {name: value for name, value in item.items() if name != "content"})

    def _read_block(self, role: str, block: Json) -> None:
        id = self._add(role, self._checked(block))
        kind = block.get("type")
        if kind in _THINKING or "reasoning_details" in block or "reasoning_content" in block:
            self._prompt.thinking.add(id)
        elif role == "user" and kind in ("text", "input_text"):
            self._prompt.hiding.add(id)

    def _add(self, role: str, part: Any) -> PartId:
        """No token is shorter than a byte."""
        encoded = to_json(part)
        hashed = digest(role.encode() + encoded, 24)
        earlier = self._seen[hashed] = self._seen.get(hashed, -1) + 1
        id = f"{hashed}{earlier}"
        self._prompt.sizes[id] = len(encoded) + PART_TOKENS + self._added
        self._added = 0
        return id

    def _checked(self, block: Json) -> Json:
        """The block without cache marks, and with a hash in place of each image."""
        kind = str(block.get("type"))
        if "cache_control" in block:
            _shorten_cache(block)
            block = _unmarked(block)
        if kind == "text":
            return block
        _refuse_outside_content(kind, block)
        self._refuse_server_tools(block)
        if kind in _IMAGES or "image_url" in block:
            self._added += self._api.image_tokens
            return {"image": digest(to_json(block), 24)}
        if kind in _FILES or kind == "base64":
            self._added += UNKNOWN_SIZE
        elif kind == "tool_reference":  # the provider puts the tool's definition in its place
            self._added += self._tool_sizes.get(str(block.get("tool_name") or block.get("name")), 0)
        for name in ("content", "output", "source", "tool", "tool_references"):
            inner = block.get(name)
            if isinstance(inner, dict):
                block = block | {name: self._checked(inner)}
            elif isinstance(inner, list):
                block = block | {name: [self._checked(each) if isinstance(each, dict) else each for each in inner]}
        return block

    def _refuse_server_tools(self, block: Json) -> None:
        """Tools can also be declared in the middle of a conversation."""
        tools = [block["definition"]] if "definition" in block else block.get("tools") or ()
        if isinstance(tools, dict):  # a change to the list
            tools = [*tools.get("add", ()), *tools.get("replace", ())]
        if not all(map(self._api.runs_in_brain, tools)):
            raise not_passed("a tool that the provider runs", "Use a tool that runs on this machine.")


def _refuse_outside_content(kind: str, block: Json) -> None:
    """A provider that fetches an address would also carry data out of the brain's sandbox."""
    if kind in _KEPT_BY_PROVIDER:
        raise not_passed(f"a part of type {kind}", _SEND_IT)
    if "audio" in kind or "video" in kind or block.get("audio"):
        raise not_passed("sound or video", "Send text or images.")
    if kind == "None" and block.keys() <= {"id", "type"}:
        raise not_passed("a reference to a stored item", _SEND_IT)
    addresses = (value for name, value in block.items() if name.endswith("_url") and value)
    if kind == "url" or block.get("file_id") or not all(map(_is_inline, addresses)) or _is_remote_file(kind, block):
        raise not_passed("an image or a file that is given by its address or id", _SEND_IT)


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


def _as_blocks(content: str | list[Json] | None) -> list[Json]:
    if isinstance(content, str):
        return [{"type": "text", "text": content}]
    return content or []


def _shorten_cache(marked: Json) -> None:
    if isinstance(marked.get("cache_control"), dict):
        marked["cache_control"].pop("ttl", None)


def _unmarked(block: Json) -> Json:
    return {name: value for name, value in block.items() if name != "cache_control"}
