"""An answer rarely repeats the words of its question, so entries lend score to those around them."""

from collections import defaultdict
from collections.abc import Iterable

from quorum.search.tables import FILE_SPAN
from quorum.search.view import Row, VisibleIndex

SHARES = (0.3, 0.3)  # lent to the nearest entry in a thread, and to the next
ANSWER_SHARES = (0.6, 0.3)  # the same, after a question
EXCHANGE_SECONDS = 300  # entries with no thread that are this close in time may be one conversation
EXCHANGE_TRUST = 0.5  # scales what such entries lend, since the conversation is only a guess
# A thread gets no bonus for covering more of the query: that helps short notes, but hurts long ones about as much.
GROUP_SHARE = 0.4  # every entry gains this share of the best score in its thread or hour

Scores = dict[int, float]


def with_context(view: VisibleIndex, rows: dict[int, Row], own: Scores, lenders: list[int]) -> Scores:
    """The scores after each of `lenders` has lent to its neighbours. Neighbours that `rows` lacks are added to it."""
    scores = defaultdict(float, own)
    unthreaded = [number for number in lenders if not rows[number].thread and rows[number].moment]
    steps = range(-len(SHARES), len(SHARES) + 1)
    nearby = view.rows({number + step for number in unthreaded for step in steps})
    for lender in lenders:
        row = rows[lender]
        if row.thread:
            before, after = view.around(row, len(SHARES))
            lender_score = own[row.number]
        else:
            before, after = _unthreaded_neighbours(row, nearby)
            lender_score = own[row.number] * EXCHANGE_TRUST
        onward = ANSWER_SHARES if row.asks else SHARES
        for neighbour, share in (*zip(before, SHARES, strict=False), *zip(after, onward, strict=False)):
            scores[neighbour] += share * lender_score
    rows |= view.rows(scores.keys() - rows.keys())
    best: defaultdict[object, float] = defaultdict(float)
    for number, score in own.items():
        group = _group_key(rows[number])
        best[group] = max(best[group], score)
    return {number: score + GROUP_SHARE * best[_group_key(rows[number])] for number, score in scores.items()}


def answers(view: VisibleIndex, rows: Iterable[Row]) -> set[int]:
    """The entry that follows each question in its thread."""
    found: set[int] = set()
    for row in rows:
        if row.asks and row.thread:
            _, after = view.around(row, 1)
            found.update(after)
    return found


def _unthreaded_neighbours(row: Row, nearby: dict[int, Row]) -> tuple[list[int], list[int]]:
    """The neighbours before and after an entry that has no thread.

    Different sources taking turns within minutes are probably talking to each other.
    One source's notes that merely follow each other lend nothing.
    """

    def side(step: int) -> list[int]:
        found: list[int] = []
        for distance in range(1, len(SHARES) + 1):
            other = nearby.get(row.number + step * distance)
            if other is None or other.thread or abs(other.moment - row.moment) > EXCHANGE_SECONDS:
                break
            if not found and other.source == row.source:
                break
            found.append(other.number)
        return found

    return side(-1), side(1)


def _group_key(row: Row) -> object:
    """A key shared by entries that were written together: their thread, or else their file and hour."""
    return row.thread or (row.number // FILE_SPAN, row.moment // 3600)
