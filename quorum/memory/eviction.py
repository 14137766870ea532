"""Deciding what leaves a memory that is over its threshold. Nothing here touches the disk."""

from quorum.memory import summary
from quorum.memory.document import Block, Document


def leaving(document: Document, notes: list[Block], limit: int, keep_recent: int) -> list[Block]:
    """What to move out of a memory, given its `notes` oldest first. The summary, if only that must shrink."""
    text = [b for b in document.blocks if b.section != "pinned" and (b.content or b.kind == "heading")]
    text = [block for block in text if block.kind != "note" or block.section != "notes"]
    free, tight = _free(document.without([*notes, *text]), limit), max(limit // 10, 40)
    cost = _costs(document)
    if free < tight:
        # Pinned text leaves no room, so nothing can make it fit. Move notes in batches, not one at a time.
        older = _older(notes, cost, min(keep_recent, limit // 3), limit // 3)
        return older if size(older) >= limit // 4 else []
    written, moved = sum(cost[block.line] for block in text), []
    if free - written < tight:
        moved = _topmost(text, cost, written - max(free - summary.bound(limit) - limit // 8, 0) * 2 // 3)
    free -= written - sum(cost[block.line] for block in moved)
    # Some room stays free, or the next note would start another compaction.
    keep = min(keep_recent, (free - min(summary.bound(limit), max(free // 2, summary.LEAST_TOKENS))) * 3 // 4)
    moved += _older(notes, cost, keep, min(limit // 2, free - summary.LEAST_TOKENS))
    return moved or (document.summary if document.tokens > limit else [])


def summary_room(rest: Document, limit: int) -> int:
    """The summary's bound, or less where that is what it takes for the file to fit."""
    free = _free(rest, limit)
    return min(summary.bound(limit), free) if free >= summary.LEAST_TOKENS else summary.bound(limit)


def size(blocks: list[Block]) -> int:
    return sum(block.tokens for block in blocks)


def _free(document: Document, limit: int) -> int:
    """What is left of `limit` for the summary's lines, once it has its heading."""
    headed = summary.replaced(document, "Covers", [])
    return limit - headed.tokens + size(headed.summary)


def _costs(document: Document) -> dict[int, int]:
    """Each block's tokens by its line, with the blank lines that follow it."""
    costs, line = {0: 0}, 0
    for block in document.blocks:
        line = line if block.kind == "blank" else block.line
        costs[line] = costs.get(line, 0) + block.tokens
    return costs


def _older(notes: list[Block], cost: dict[int, int], keep: int, newest: int) -> list[Block]:
    """All but the last `keep` tokens. The very last note may take up to `newest`."""
    count, used = len(notes), 0
    while count:
        used += cost[notes[count - 1].line]
        if used > (max(keep, newest) if count == len(notes) else keep):
            break
        count -= 1
    return notes[:count]


def _topmost(text: list[Block], cost: dict[int, int], excess: int) -> list[Block]:
    moved: list[Block] = []
    for block in text:
        if excess <= 0:
            # What stays of a section keeps its heading.
            heading = [b for b in moved if b.kind == "heading"][-1:] if block.kind != "heading" else []
            return [b for b in moved if b not in heading]
        moved.append(block)
        excess -= cost[block.line]
    return moved
