"""The parts of `quorum.search` that split and weigh words, imported on first use.

Every command imports `quorum.memory`. Most never compare two notes, and start sooner without the search package.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from quorum.search.english import STOP_WORDS as STOP_WORDS
    from quorum.search.query import informativeness as informativeness
    from quorum.search.words import is_unspaced as is_unspaced
    from quorum.search.words import term as term
    from quorum.search.words import terms as terms
else:
    _MODULES = {
        "STOP_WORDS": "english",
        "informativeness": "query",
        "is_unspaced": "words",
        "term": "words",
        "terms": "words",
    }

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(name)
        globals()[name] = getattr(import_module(f"quorum.search.{_MODULES[name]}"), name)
        return globals()[name]
