"""The shapes that the catalogue lacks. Each pattern takes time in proportion to the text."""

import re
from collections.abc import Iterator

# The catalogue wants a key whole and of today's length. These are the keys that orgs handle most, and they are caught
# also when cut short, or when the provider changes their length.
_LOOSE_KEY = re.compile(
    r"(?<![A-Za-z0-9-])(?:sk-ant-[\w-]{16,}|sk-(?:proj-[\w-]{20,}|[A-Za-z0-9]{32,})"
    r"|[sr]k_(?:live|test)_[A-Za-z0-9]{16,}|whsec_[A-Za-z0-9]{24,}|gh[pousr]_[A-Za-z0-9]{30,}"
    r"|github_pat_\w{30,}|glpat-[\w-]{20,}|(?:AKIA|ASIA)[A-Z0-9]{16}|AIza[\w-]{35}"
    r"|xox[abprs]-[A-Za-z0-9-]{20,}|qrm_[0-9a-f]{48}|hf_[A-Za-z0-9]{30,}|sntry[su]_[\w+/=]{30,})",
    re.ASCII,
)
_PRIVATE_KEY = re.compile(
    r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----.*?(?:-----END [A-Z ]{0,40}-----|\Z)", re.DOTALL
)
# Begins at the colon, because a pattern that begins with fixed text is searched many times faster.
_TELEGRAM_TOKEN = re.compile(r":AA(?<=\d{8}:AA)[\w-]{33,}", re.ASCII)
_BOT_NUMBER = re.compile(r"\d+\Z")
_LONGEST_BOT_NUMBER = 12
_ADDRESS = re.compile(r"://[^\s\"'`<>\\]++")
_SCHEME = re.compile(r"[A-Za-z][\w+.:-]*\Z", re.ASCII)
_LONGEST_SCHEME = 30
# Whoever has one of these addresses can post to the chat: Slack, Discord, Teams (two kinds) and Google Chat.
_WEBHOOK = re.compile(
    r"://(?:hooks\.slack(?:-gov)?\.com/(?:services|workflows|triggers)/"
    r"|(?:\w{1,10}\.)?discord(?:app)?\.com/api/(?:v\d{1,2}/)?webhooks/"
    r"|[\w.-]{1,100}\.office(?:365)?\.com/webhook(?:b2)?/"
    r"|[\w.-]{1,200}\.(?:logic\.azure|powerplatform)\.com[:/][^?]{0,300}\?[^#]{0,300}?\bsig="
    r"|chat\.googleapis\.com/v1/spaces/[^?]{0,100}\?[^#]{0,300}?\btoken="
    r")(?P<secret>[\w/@%=~-]++)",
    re.ASCII,
)
_PASSWORD = re.compile(r"://(?!secret:)[^:/?#\[\]]{0,200}:(?!\d{1,5}[?#,;|)&])(?P<secret>[^/]{1,300})@(?=[\w\[$({/])")
_PLACEHOLDER = re.compile(
    r"[A-Z_-]+|[xX*.…•]+|secret:\w+|\$[A-Z_][A-Z0-9_]*|\$[a-z_]+|%[sv]|%\(\w+\)s|%\w+%|[$#]?[{(\[].*[})\]]|<.*>"
)
_SHORTEST_WEBHOOK_TOKEN = 16


def is_placeholder(value: str) -> bool:
    """Whether a value only stands for a password, as `PASSWORD`, `${DB_PASSWORD}` and `secret:DB` do."""
    return bool(_PLACEHOLDER.fullmatch(value))


def token_spans(text: str) -> Iterator[tuple[int, int]]:
    """The start and end of each loosely shaped key, private key and Telegram bot token."""
    for pattern in (_LOOSE_KEY, _PRIVATE_KEY):
        yield from (match.span() for match in pattern.finditer(text))
    for match in _TELEGRAM_TOKEN.finditer(text):
        number = _BOT_NUMBER.search(text, max(match.start() - _LONGEST_BOT_NUMBER, 0), match.start())
        yield (number or match).start(), match.end()


def address_spans(text: str) -> Iterator[tuple[int, int, str]]:
    """The start and end of each password or webhook token in an address, with the whole address."""
    for address in _ADDRESS.finditer(text):
        whole = ""
        for secret in _secret_parts(text, *address.span()):
            if not whole:
                scheme = _SCHEME.search(text, max(address.start() - _LONGEST_SCHEME, 0), address.start())
                whole = text[(scheme or address).start() : address.end()].rstrip(".,;:!?)]*")
            yield *secret.span("secret"), whole


def _secret_parts(text: str, start: int, end: int) -> Iterator[re.Match[str]]:
    for match in _PASSWORD.finditer(text, start, end):
        if not is_placeholder(match["secret"]):
            yield match
    for match in _WEBHOOK.finditer(text, start, end):
        parts = match["secret"].split("/")
        if any(len(part) >= _SHORTEST_WEBHOOK_TOKEN and _is_token(part) for part in parts[1:] or parts):
            yield match


def _is_token(part: str) -> bool:
    return not (part.isdigit() or is_placeholder(part) or re.fullmatch(r"[a-z]+(?:[_-][a-z]+)+", part))
