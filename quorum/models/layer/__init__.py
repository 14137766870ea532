"""Every provider but Anthropic, through `pydantic_ai.direct`, which keeps up with their APIs.

Only `model`, `target` and `quirks` may be imported before a call. The others import the library, which takes seconds.
"""
