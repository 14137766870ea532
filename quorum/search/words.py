"""Text into index terms. Stored text and queries both come through here, so they always agree."""

import re
import unicodedata
from functools import lru_cache
from itertools import pairwise

from quorum.search.english import stem

# Thai, Lao, Myanmar, Khmer, kana and Han have no spaces; Hangul joins particles to its words.
_UNSPACED = (
    "\u0e01-\u0e3a\u0e40-\u0e4e\u0e80-\u0eff\u1000-\u1049\u1780-\u17d3\u3005\u3041-\u3096\u30a1-\u30fa\u30fc"
    "\u3400-\u9fff\uac00-\ud7a3\U00020000-\U0003134f"
)
# Indic vowel signs are part of a word, though `\w` leaves them out.
_WORD = re.compile(f"[{_UNSPACED}]+|(?:[^\\W_{_UNSPACED}]|[\u0900-\u0963\u0966-\u0dff])+")
_ASCII_WORD = re.compile("[A-Za-z0-9]+")
_IS_UNSPACED = re.compile(f"[{_UNSPACED}]")
_ACCENT = re.compile("[\u0300-\u036f\u0591-\u05bd\u064b-\u065f\u00ad\u200b-\u200d\ufe00-\ufe0f]")
_PLAIN = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe"})
_LONGEST = 64


def words(text: str) -> list[str]:
    """Words in their own case, without accents. A run of a script that has no spaces is one word."""
    if text.isascii():
        return _ASCII_WORD.findall(text)
    bare = _ACCENT.sub("", unicodedata.normalize("NFKD", text.replace("™", " ")))
    return _WORD.findall(unicodedata.normalize("NFC", bare))


def is_unspaced(word: str) -> bool:
    return bool(_IS_UNSPACED.match(word))


def pairs(run: str) -> list[str]:
    return [first + second for first, second in pairwise(run)]


@lru_cache(maxsize=50_000)
def term(word: str) -> str:
    folded = word[:_LONGEST].casefold().translate(_PLAIN)
    return stem(folded) if folded.isascii() and folded.isalpha() else folded


def terms(text: str) -> list[str]:
    """The index terms of `text`. With no dictionary to split an unspaced run, each character and pair is a term."""
    if text.isascii():
        return [term(word) for word in words(text)]
    found: list[str] = []
    for word in words(text):
        if is_unspaced(word):
            found += [*word, *pairs(word)]
        else:
            found.append(term(word))
    return found
