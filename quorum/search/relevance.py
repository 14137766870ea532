"""Whether an entry is about a query's subject, and not just the least bad match."""

import math
from collections.abc import Mapping

from quorum.search.query import Query, Term

_FEW = 5
_FEW_SHARE = 0.02
_SHORT_QUERY = 8


class Relevance:
    """Counts the telling words that an entry shares with the query.

    One is enough if the query is short or stresses it. The longer the query, the more it shares with any
    entry by chance, so the more are needed.
    """

    def __init__(self, query: Query, counts: Mapping[Term, int], entries: int) -> None:
        few = max(_FEW, entries * _FEW_SHARE)
        self._needed = 1 + math.log(max(len(query.terms) / _SHORT_QUERY, 1), 4)
        self._asked = sum(term.telling for term in query.terms)
        # A word that is all over the archive, like the org's own name, tells less.
        self._shared = [(term, min(few / count, 1) ** 0.5) for term, count in counts.items()]

    def holds_for(self, terms: str) -> bool:
        shared = [(term, rarity) for term, rarity in self._shared if f" {term.text} " in terms]
        told = sum(term.telling for term, _ in shared)
        if told >= 0.5 and told > self._asked / 2:
            return True  # it has most of the query, however common those words are
        stress = min(self._needed, 2)
        evidence = sum(
            term.telling * rarity * (stress if term.stressed and term.telling == 1 else 1)
            for term, rarity in shared
        )
        return evidence >= self._needed
