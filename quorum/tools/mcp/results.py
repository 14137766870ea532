"""The text of a tool's result, read from the JSON that the server sent, however odd that is."""

import json
from typing import Any

from quorum.json_types import Json


def result_text(result: Json) -> str:
    content = result.get("content") or []
    blocks = content if isinstance(content, list) else [content]
    texts = [_block_text(block) for block in blocks]
    structured = result.get("structuredContent")
    if structured is not None and not _repeats(structured, texts):
        texts.append(json.dumps(structured, ensure_ascii=False))
    return "\n".join(texts)


def _block_text(block: Any) -> str:
    if not isinstance(block, dict):
        return str(block)
    inner = block["resource"] if isinstance(block.get("resource"), dict) else block
    text = inner.get("text")
    if text is None:
        return f"[{block.get('type', 'content')}, not shown] {inner.get('uri', '')}".strip()
    return text if isinstance(text, str) else json.dumps(text, ensure_ascii=False)


def _repeats(structured: Any, texts: list[str]) -> bool:
    """Whether the texts say all that the structured content does, as the protocol recommends that they should."""
    if not texts:
        return False
    values = [_parsed(text) for text in texts]
    said = [{}, *texts, *values, texts, values, "\n".join(texts)]
    if structured in said:
        return True
    # SDKs wrap a value that is not an object, as in {"result": 3}, and give each item of a list its own block.
    return isinstance(structured, dict) and len(structured) == 1 and next(iter(structured.values())) in said


def _parsed(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text
