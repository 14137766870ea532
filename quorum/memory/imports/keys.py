"""Holding back whatever is shaped like a key, and knowing the lines that had one."""

import re

from quorum.store import keys
from quorum.store.secrets import SecretStore

WITHHELD = keys.WITHHELD
# An import can afford false alarms, which cost a word and are reported. So it also takes these for keys, whatever their
# length and however random: more providers' prefixes, and signed web tokens.
_LIKELY_KEY = re.compile(
    r"(?<![\w-])(?:sk-[a-z]{2,10}-(?=[\w-]{0,32}\d)[\w-]{32,}|(?:gsk_|xai-|ntn_|npm_|pplx-|tvly-)[A-Za-z0-9]{30,}"
    r"|xapp-\d-[\w-]{20,}|eyJ[\w-]{10,}\.eyJ[\w-]{10,}\.[\w-]{10,})",
    re.ASCII,
)
# A long unbroken value is a key if its label says so. The last part of a webhook's address is one too.
_LABELLED = re.compile(
    r"(?i)((?:key|token|secret|password|passwd)[\"'*`]{0,3}[ \t]{0,3}[:=][ \t*]{0,5}[\"'`]?|\b(?:bearer|basic) "
    r"|hooks\.slack\.com/services/|discord(?:app)?\.com/api/webhooks/)"
    r"(?=[\w+/=.-]{0,200}\d)(?!\S{0,200}\.[a-z]{2,4}(?![\w+/=-]))[\w+=-][\w+/=.-]{22,2000}[\w+/=-]",
    re.ASCII,
)
_URL_PASSWORD = re.compile(r"(://[^\s:/@]{0,100}:)(?!secret:|[$<{*])[^\s/?#@]{6,200}(?=@)")
# A key that was cut short ends with its last line of base64, so that the notes after it are not lost.
_PRIVATE_KEY = re.compile(
    r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY[A-Z ]{0,10}-----"
    r"(?:(?:(?!-----BEGIN ).){0,20000}?-----END [A-Z ]{0,40}-----|(?:(?:[\s>]|\\n)++[A-Za-z0-9+/=]{16,}+)*+)",
    re.DOTALL,
)


def without_keys(text: str, secrets: SecretStore) -> str:
    """`text` with a placeholder for each key and stored secret. What follows a private key keeps its line number."""
    text = _PRIVATE_KEY.sub(lambda key: WITHHELD + "\n" * key[0].count("\n"), text)
    text = keys.without_keys(_LIKELY_KEY.sub(WITHHELD, secrets.scrub(text)))
    text = _LABELLED.sub(rf"\1{WITHHELD}", text)
    return _URL_PASSWORD.sub(rf"\1{WITHHELD}", text)


def lines_with_keys(text: str, cleaned: str) -> list[int]:
    """The number of each line at which `without_keys` put a placeholder."""
    if text == cleaned:
        return []
    pairs = zip(text.split("\n"), cleaned.split("\n"), strict=False)
    return [n for n, (old, new) in enumerate(pairs, 1) if old != new and (WITHHELD in new or "secret:" in new)]
