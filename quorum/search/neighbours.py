"""An answer rarely repeats the words of its question, so entries lend score to those around them."""

from collections import defaultdict
from collections.abc import Iterable

from quorum.search.tables import FILE_SPAN
from quorum.search.view import Row, VisibleIndex

SHARES = (0.3, 0.3)  # lent to the nearest entry in a thread, and to the next
ANSWER_SHARES = (0.6, 0.3)  # the same, after a question
EXCHANGE_SECONDS, EXCHANGE_TRUST = 300, 0.5
SITTING_SHARE = 0.4

Scores = dict[int, float]


def with_context(view: VisibleIndex, rows: dict[int, Row], own: Scores, lenders: list[int]) -> Scores:
    """Scores after lending. Borrowers join `rows`."""
    scores = defaultdict(float, own)
    loose = (number for number in lenders if not rows[number].thread and rows[number].moment)
    nearby = view.rows({number + step for number in loose for step in range(-len(SHARES), len(SHARES) + 1)})
    for row in (rows[number] for number in lenders):
        before, after = view.around(row, len(SHARES)) if row.thread else _exchange(row, nearby)
        lent = own[row.number] * (1 if row.thread else EXCHANGE_TRUST)
        onward = ANSWER_SHARES if row.asks else SHARES
        for neighbour, share in (*zip(before, SHARES, strict=False), *zip(after, onward, strict=False)):
            scores[neighbour] += share * lent
    rows |= view.rows(scores.keys() - rows.keys())
    best: defaultdict[object, float] = defaultdict(float)
    for number, score in own.items():
        sitting = _sitting(rows[number])
        best[sitting] = max(best[sitting], score)
    return {number: score + SITTING_SHARE * best[_sitting(rows[number])] for number, score in scores.items()}


def answers(view: VisibleIndex, rows: Iterable[Row]) -> set[int]:
    """The entry that follows each question in its thread."""
    return {number for row in rows if row.asks and row.thread for number in view.around(row, 1)[1]}


def _exchange(row: Row, nearby: dict[int, Row]) -> tuple[list[int], list[int]]:
    """With no thread, different sources taking turns within minutes are probably talking to each other.

    One source's notes that merely follow each other lend nothing.
    """

    def side(step: int) -> list[int]:
        found: list[int] = []
        while len(found) < len(SHARES) and (other := nearby.get(row.number + step * (len(found) + 1))):
            if other.thread or abs(other.moment - row.moment) > EXCHANGE_SECONDS:
                break
            if not found and other.source == row.source:
                break
            found.append(other.number)
        return found

    return side(-1), side(1)


def _sitting(row: Row) -> object:
    """What an entry was written as part of: its thread, or else that hour's part of its file."""
    return row.thread or (row.number // FILE_SPAN, row.moment // 3600)
