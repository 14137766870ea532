"""Finding keys, tokens and passwords in text by their shape, when no stored secret names them."""

from quorum.store.keys.finding import WITHHELD, Key, find_keys, without_keys

__all__ = ["WITHHELD", "Key", "find_keys", "without_keys"]
