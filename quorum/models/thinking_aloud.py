"""Keeping out of a reply the thinking that an open model writes into its text, before the answer."""

import re
from collections.abc import Callable
from dataclasses import replace

from quorum.models.contract import Reply
from quorum.models.thinking import thinking_tokens
from quorum.text import tokens

_TAGS = {
    "<think>": "</think>",
    "<thinking>": "</thinking>",
    "<thought>": "</thought>",
    "<reasoning>": "</reasoning>",
    "<seed:think>": "</seed:think>",
    "[THINK]": "[/THINK]",
    "◁think▷": "◁/think▷",
    "<|channel>thought": "<channel|>",
    "<|channel|>analysis": "<|channel|>final<|message|>",
}
# Some chat templates write the opening tag into the prompt, so that the reply has only the closing one.
# It then starts a line or follows a sentence. A tag that is talked about follows a space or is quoted.
_BARE_CLOSING = re.compile(r"""(?:^|(?<=[\w.!?。！？]))</think>(?![`'"])""", re.MULTILINE)


class ThinkingAloud:
    """One model's habit of thinking in its text. A tag within the answer is only text."""

    def __init__(self) -> None:
        self._starts_in_thought = False  # it has sent a bare closing tag

    def cleaned(self, reply: Reply, asked_for: int) -> Reply:
        """`asked_for` is the number of tokens that the answer itself may take."""
        thought_apart = thinking_tokens(reply.raw) > 0
        if (answer := _after_tags(reply.text)) is not None:
            return replace(reply, text=answer)
        if not thought_apart and (answer := _after_bare_closing(reply.text)) is not None:
            self._starts_in_thought = True
            return replace(reply, text=answer)
        # What is left may be thinking that never ended.
        suspect = self._starts_in_thought or _opens_a_tag(reply.text) or tokens(reply.text) > asked_for * 2
        never_closed = reply.text.lstrip().startswith("<think>")  # some models go straight on to a call
        return replace(reply, text="") if never_closed or (reply.stop == "length" and suspect) else reply

    def listener(self, hears: Callable[[str], None]) -> Callable[[str], None]:
        """A listener to one reply's stream, which passes on only the answer. The first bare thought gets through."""
        held: str | None = ""

        def hear(piece: str) -> None:
            nonlocal held
            if held is None:
                hears(piece)
                return
            held += piece
            if answer := self._answer_so_far(held):
                held = None
                hears(answer)

        return hear

    def _answer_so_far(self, text: str) -> str | None:
        start = text.lstrip()
        if _opens_a_tag(text) or any(opening.startswith(start) for opening in _TAGS):
            return _after_tags(text)
        return _after_bare_closing(text) if self._starts_in_thought else text


def _opens_a_tag(text: str) -> bool:
    return text.lstrip().startswith(tuple(_TAGS))


def _after_tags(text: str) -> str | None:
    for opening, closing in _TAGS.items():
        if text.lstrip().startswith(opening) and closing in text:
            return text.partition(closing)[2].lstrip()
    return None


def _after_bare_closing(text: str) -> str | None:
    closed = _BARE_CLOSING.search(text)
    before = text[: closed.start()] if closed else ""
    if closed and "<think>" not in before and before.count("```") % 2 == 0:
        return text[closed.end() :].lstrip()
    return None
