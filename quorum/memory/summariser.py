"""The one routine that turns older items into a bounded summary: for memory, meetings, sessions and chats."""

import asyncio
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal

from quorum.models.budget import Account, BudgetReached
from quorum.models.contract import Message, ModelFault, Request
from quorum.models.gate import Gate
from quorum.prompts import render
from quorum.settings import Config
from quorum.store import Store
from quorum.text import clip, digest, tokens

Scope = Literal["memory", "panel", "meeting", "session", "chat"]
MOST_PIECES = 12
PIECE_TOKENS = 24_000
TIMEOUT = 600


@dataclass(frozen=True)
class Summary:
    """A summary's text, and how it was made."""

    text: str
    method: Literal["model", "heuristic", "clipped"]
    fallback: str = ""  # why the model's summary was not used


class _Unusable(Exception):
    pass


class Summariser:
    """Summarises with a model, or with a heuristic when the model is turned off or fails."""

    def __init__(self, store: Store, config: Config, gate: Gate) -> None:
        self._store = store
        self._config = config
        self._gate = gate

    def capacity(self) -> int:
        """The most tokens that one summary reads, over all its pieces."""
        return self._piece_tokens() * MOST_PIECES // 2

    async def summarise(
        self,
        scope: Scope,
        previous: str,
        items: list[str],
        bound: int,
        *,
        agent: str,
        account: Account,
        fallback: Callable[[], str] | None = None,
        heuristic: bool = False,
        keep: str = "",
    ) -> Summary:
        """Fold `items` into `previous`, within `bound` tokens. If the model fails, a heuristic is used instead."""
        problem = ""
        if self._config.settings.memory.summaries == "model" and not heuristic:
            account = replace(account, model=self._config.settings.memory.model)
            try:
                text = previous
                for piece in _pieces(items, self._piece_tokens()):
                    text = await self._ask(scope, text, piece, bound, agent, account, keep)
                return Summary(text, "model")
            except TimeoutError:
                problem = "the model timed out"
            except (_Unusable, ModelFault, BudgetReached) as error:
                problem = str(error)
        text = fallback() if fallback else openings(previous, items, bound)
        return Summary(text, "heuristic", problem)

    def forget(self, keep: str) -> None:
        """Drop the replies kept for a summary. Call it in the change that uses the summary."""
        self._gate.forget(keep)

    def record(
        self, actor: str, scope: Scope, subject: str, content: str, sizes: tuple[int, int], how: Summary, **data: Any
    ) -> None:
        """Log a `context.truncated` event. `content` is what was shortened; `sizes` its tokens before and after."""
        before, after = sizes
        verb = "Clipped" if how.method == "clipped" else "Compacted"
        text = f"{verb} the {scope} of {subject}: {before:,} to {after:,} tokens"
        if how.method == "clipped":
            text += f"; {how.text}"
        elif how.method == "heuristic":
            text += ", with no model"
        data |= {
            "scope": scope,
            "subject": subject,
            "tokens_before": before,
            "tokens_after": after,
            "method": how.method,
            "digest": digest(f"{scope} {subject} {content}"),
        }
        if how.fallback:
            text += f" ({how.fallback})"
            data["fallback"] = how.fallback
        # Clipping changes nothing on disk, so it would otherwise be reported at every call.
        record = self._store.event_once if how.method == "clipped" else self._store.event
        record("context.truncated", actor, text, **data)

    def _piece_tokens(self) -> int:
        return min(PIECE_TOKENS, self._gate.limits(self._config.settings.memory.model).context // 3)

    async def _ask(
        self, scope: Scope, previous: str, items: list[str], bound: int, agent: str, account: Account, keep: str
    ) -> str:
        given = tokens(previous) + sum(map(tokens, items))
        words = max(min(bound, given * 2 // 3) // 2, 15)
        prompt = render("summary", scope=scope, previous=previous, items=items, words=words)
        room = self._gate.limits(account.model).tier.summary_tokens(bound)
        request = Request((), (Message("user", prompt),), max_tokens=room, purpose="summary", agent=agent)
        async with asyncio.timeout(TIMEOUT):
            reply = await self._gate.reply(request, account, keep=keep)
        text = reply.text.strip()
        if reply.stop != "end":
            raise _Unusable("the model refused" if reply.stop == "refusal" else "the model's summary was cut off")
        if not re.search(r"\w", text):
            raise _Unusable("the model's summary was empty")
        if tokens(text) >= given:
            raise _Unusable("the model's summary was no shorter than its input")
        return clip(text, bound)


def _pieces(items: list[str], size: int) -> Iterator[list[str]]:
    piece: list[str] = []
    used = 0
    for whole in items:
        item = clip(whole, size)
        if piece and used + tokens(item) > size:
            yield piece
            piece = []
            used = 0
        piece.append(item)
        used += tokens(item)
    yield piece


def openings(previous: str, items: list[str], bound: int) -> str:
    """A summary with no model: how each item began, dropping the oldest when they do not all fit."""
    width = max(bound // (2 * max(len(items), 1)), min(40, bound - 4))
    lines = [line for line in previous.split("\n") if line]
    for item in items:
        opening = clip(" ".join(item.split()), width)
        lines.append(f"- {opening}")
    kept = []
    for line in reversed(lines):
        bound -= tokens(line) + 1
        if bound < 0:
            break
        kept.append(line)
    return "\n".join(reversed(kept))
