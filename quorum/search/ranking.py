"""From a query to hits: FTS5 proposes candidates, and they are scored here, each in its context."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from quorum.search.catalogue import FILE_SPAN
from quorum.search.entries import Hit
from quorum.search.query import Query, Term
from quorum.search.relevance import Relevance
from quorum.search.vectors import Likeness
from quorum.search.view import Row, View
from quorum.search.words import terms

MOST_TERMS = 32
POOL = 100
POSTINGS = 3_000
SATURATION = 1.2
LENGTH_PENALTY = 0.5
NEXT_SHARES = (0.4, 0.3)
PREVIOUS_SHARES = (0.4, 0.3)
SITTING_SHARE = 0.4
NAMED_SOURCE = 2.0
NAMED_DATE = 3.0
DAYS_TO_TELL = 7
MEANING = 0.5

Scores = dict[int, float]


class Clue(NamedTuple):
    """A term of the query that occurs on the shelves."""

    term: Term
    entries: int
    weight: float


def search(view: View, query: Query, limit: int, relevant_only: bool, likeness: Likeness | None) -> list[Hit]:
    clues = _clues(view, query)
    pool = POOL + limit
    numbers = _candidates(view, query, clues, pool)
    if likeness:
        numbers += likeness.nearest(pool // 2)
    rows = {row.number: row for row in view.rows(numbers)}
    if relevant_only:
        relevance = Relevance(query, {clue.term: clue.entries for clue in clues}, view.size)
        rows = {number: row for number, row in rows.items() if relevance.holds_for(row.terms)}
    own = _own_scores(view, query, clues, rows.values(), likeness)
    scores = _with_context(view, rows, own, pool // 2, widen=not relevant_only)
    _favour_named(query, rows, scores)
    ranked = sorted(scores, key=lambda number: (-scores[number], -rows[number].moment, number))
    return _distinct((view.hit(number, scores[number]) for number in ranked), limit)


def _clues(view: View, query: Query) -> list[Clue]:
    """The most informative terms, best first."""
    counts = ((term, view.count(term.text)) for term in query.terms)
    clues = [
        Clue(term, count, term.weight * math.log(1 + (view.size - count + 0.5) / (count + 0.5)))
        for term, count in counts
        if count
    ]
    clues.sort(key=lambda clue: -clue.weight * (0.5 + clue.term.telling) * (1 + clue.term.stressed))
    return clues[:MOST_TERMS]


def _candidates(view: View, query: Query, clues: list[Clue], pool: int) -> list[int]:
    """An entry with none of the rarer terms will not win, and passing over those is what makes this fast."""
    found = view.dated(query.spans, pool // 2) if query.spans else []
    if not clues:
        return found
    by_rarity = sorted(clues, key=lambda clue: -clue.weight)
    rare, postings, weight = 0, 0, 0.0
    half = sum(clue.weight for clue in clues) / 2
    for clue in by_rarity:
        if postings > pool and weight >= half and postings + clue.entries > POSTINGS:
            break
        rare, postings, weight = rare + 1, postings + clue.entries, weight + clue.weight
    texts = [clue.term.text for clue in by_rarity]
    found += view.matching(texts[:rare], texts[rare:], pool)
    if query.spans:
        found += view.matching(texts, [], pool // 2, _with_days_to_tell(query))
    return found


def _with_days_to_tell(query: Query) -> list[tuple[int, int]]:
    """What happened on a day is often written down some days later."""
    return [(first, last + DAYS_TO_TELL) for first, last in query.spans]


def _own_scores(
    view: View, query: Query, clues: list[Clue], rows: Iterable[Row], likeness: Likeness | None
) -> Scores:
    needles = [(f" {clue.term.text} ", clue.weight) for clue in clues]
    scores = {}
    for row in rows:
        damping = SATURATION * (1 - LENGTH_PENALTY + LENGTH_PENALTY * row.length / view.mean_length)
        counts = [(row.terms.count(needle), weight) for needle, weight in needles if needle in row.terms]
        scores[row.number] = sum(weight * count / (count + damping) for count, weight in counts)
    best = max(scores.values(), default=0.0) or 1.0
    scores = {number: score / best for number, score in scores.items()}
    if likeness:
        # An entry that is not embedded yet is taken to be as close in meaning as it is in words.
        scores = {number: score + MEANING * likeness.of(number, score) for number, score in scores.items()}
    return scores


def _with_context(view: View, rows: dict[int, Row], own: Scores, lenders: int, widen: bool) -> Scores:
    """An answer rarely repeats the words of its question, so entries lend score along their thread.

    Entries that merely follow each other in a file lend nothing. With `widen`, borrowers join `rows`.
    """
    scores = defaultdict(float, own)
    for number in sorted(own, key=lambda number: -own[number])[:lenders]:
        if rows[number].thread and own[number]:
            before, after = view.around(rows[number], len(NEXT_SHARES))
            shares = [*zip(before, PREVIOUS_SHARES, strict=False), *zip(after, NEXT_SHARES, strict=False)]
            for neighbour, share in shares:
                if widen or neighbour in rows:
                    scores[neighbour] += share * own[number]
    rows.update((row.number, row) for row in view.rows(scores.keys() - rows.keys()))
    best: defaultdict[object, float] = defaultdict(float)
    for number, score in own.items():
        sitting = _sitting(rows[number])
        best[sitting] = max(best[sitting], score)
    return {number: score + SITTING_SHARE * best[_sitting(rows[number])] for number, score in scores.items()}


def _sitting(row: Row) -> object:
    """What an entry was written as part of: its thread, or else that hour's part of its file."""
    return row.thread or (row.number // FILE_SPAN, row.moment // 3600)


def _favour_named(query: Query, rows: dict[int, Row], scores: Scores) -> None:
    asked = {term.text for term in query.terms}
    sources = {row.source for row in rows.values()}
    named = {source for source in sources if asked.intersection(terms(source))}
    spans = _with_days_to_tell(query)
    for number, row in rows.items():
        if spans and any(first <= row.day <= last for first, last in spans):
            exact = any(first <= row.day <= last for first, last in query.spans)
            # The constant lets "what happened in May?" find entries that share no word with it.
            scores[number] = (scores[number] + 0.05 * (1 + exact)) * NAMED_DATE
        if row.source in named:
            scores[number] *= NAMED_SOURCE


def _distinct(hits: Iterator[Hit], limit: int) -> list[Hit]:
    """One hit for a source's repeats on one day. Any other word, number or sign makes a different note."""
    found: dict[object, Hit] = {}
    for hit in hits:
        wording = " ".join(hit.text.casefold().split()).rstrip(".!。")
        found.setdefault((wording, hit.source, hit.at.date() if hit.at else hit.path), hit)
        if len(found) == limit:
            break
    return list(found.values())
