"""Splits a request's prompt into parts whose size is known, and refuses parts whose size cannot be."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from pydantic_core import to_json

from quorum.json_types import Json
from quorum.models.endpoint.api import Api, not_passed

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

PartId = tuple[int, int]  # a hash of the part, and how many equal parts come before it


@dataclass
class Prompt:
    """The parts of one prompt. A part is the same in each request that has it, wherever the cache marks are."""

    sizes: dict[PartId, int] = field(default_factory=dict)  # the most tokens that each part can be
    thinking: set[PartId] = field(default_factory=set)
    user_texts: set[PartId] = field(default_factory=set)


def read_prompt(api: Api, body: Json) -> Prompt:
    """Also takes the lifetime off each cache mark in `body`, since a longer-lived cache has a higher price."""
    return _Reader(api, body).read()


class _Reader:
    """Walks one request."""

    def __init__(self, api: Api, body: Json) -> None:
        self._api = api
        self._body = body
        self._prompt = Prompt()
        self._seen = Counter[int]()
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
        for name in self._api.prompt_fields:
            for item in _as_blocks(body.get(name)):
                self._read_item(name, item)
        return self._prompt

    def _read_item(self, field: str, item: Json) -> None:
        """A message has a part for each block, because clients add blocks to a message that they have sent."""
        role = item.get("role")
        if role is None or "content" not in item:
            self._read_block(field, item)
            return
        for block in _as_blocks(item["content"]):
            self._read_block(role, block)
        if len(item) > 2:
            self._read_block(role, {name: value for name, value in item.items() if name != "content"})

    def _read_block(self, role: str, block: Json) -> None:
        id = self._add(role, self._checked(block))
        kind = block.get("type")
        if kind in _THINKING or "reasoning_details" in block or "reasoning_content" in block:
            self._prompt.thinking.add(id)
        elif role == "user" and kind in ("text", "input_text"):
            self._prompt.user_texts.add(id)

    def _add(self, role: str, part: Any) -> PartId:
        """No token is shorter than a byte."""
        encoded = to_json(part)
        digest = hash((role, encoded))
        id = (digest, self._seen[digest])
        self._seen[digest] += 1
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
        if kind in _IMAGES:
            self._added += self._api.image_tokens
            return {"image": hash(to_json(block))}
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
    if kind not in (*_IMAGES, *_FILES, "document"):
        return
    for place in (block, block.get("source"), block.get("file"), block.get("image_url")):
        if not isinstance(place, dict):
            continue
        addresses = (place.get(name) for name in ("url", "image_url", "file_url", "file_data"))
        is_remote = any(isinstance(url, str) and ":" in url[:2000] and url[:5] != "data:" for url in addresses)
        if is_remote or place.get("file_id") or place.get("type") == "url":
            raise not_passed("an image or a file that is given by its address or id", _SEND_IT)


def _as_blocks(content: str | list[Json] | None) -> list[Json]:
    if isinstance(content, str):
        return [{"type": "text", "text": content}]
    return content or []


def _shorten_cache(marked: Json) -> None:
    if isinstance(marked.get("cache_control"), dict):
        marked["cache_control"].pop("ttl", None)


def _unmarked(block: Json) -> Json:
    return {name: value for name, value in block.items() if name != "cache_control"}
