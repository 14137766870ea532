"""Email: what each sender wrote themselves, and which sender is the persona."""

import codecs
import email
import email.policy
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime
from email.message import EmailMessage
from email.utils import getaddresses, parsedate_to_datetime
from pathlib import Path

from quorum.agents.personas.document_text import DocumentText, Person, html_text
from quorum.errors import DamagedFile
from quorum.settings import Agent
from quorum.store import encoding
from quorum.text import one_line, tidy

# For each address: its name, how many messages it is on, and how many of those it sent.
AddressCounts = dict[str, tuple[str, int, int]]

_ENVELOPE = re.compile(rb"(?m)^From \S.*\n(?=[!-9;-~]+:)")
# All that follows one of these is a signature, or someone else's message with no quote marks.
_END_OF_OWN_TEXT = re.compile(
    r"(?mi)^(?:-- $|-{2,} ?(?:original|forwarded|ursprüngliche|weitergeleitete|message d'origine|mensaje original)"
    r"|begin forwarded message|sent from my \w+$"
    r"|\*?(?:from|von|de|van) ?:.*\n+\*?(?:sent|date|to|subject|gesendet|datum|envoyé|enviado|verzonden) ?:)"
)
_WROTE = re.compile(
    r"(?m)^(?:On|Am|Le|El|Op) (?=.{0,200}\d).{0,200}(?:\n.{0,200})?\b(?:wrote|schrieb|écrit|escribió|schreef)\b"
    r".{0,200}:[ \t]*$"
)


def read_eml(data: bytes, path: Path) -> list[DocumentText]:
    return _messages([_normalised(data, path).lstrip()], path)


def read_mbox(data: bytes, path: Path) -> list[DocumentText]:
    messages = _ENVELOPE.split(_normalised(data, path))
    return _messages((re.sub(rb"(?m)^>(>*From )", rb"\1", raw) for raw in messages), path)


def own_words(body: str) -> str:
    """An email's body without quoted replies, forwarded messages and the signature."""
    body = _END_OF_OWN_TEXT.split(body, maxsplit=1)[0]
    for line in _WROTE.finditer(body):
        if not body[line.end() :].lstrip().startswith(">"):
            body = body[: line.start()]
            break
    # A line such as "Someone wrote:" belongs to the quotation under it.
    body = _WROTE.sub("", body)
    body = re.sub(r"(?m)^.*\b(?:wrote|writes):[ \t]*\n+(?=>)", "", body)
    body = re.sub(r"(?m)^[ \t]*>.*$", "", body)
    body = re.sub(r"\n{3,}", "\n\n", body)
    return body.strip().rstrip("_").strip()


def count_addresses(parts: Iterable[DocumentText]) -> AddressCounts:
    found: AddressCounts = {}
    for part in parts:
        people = {person.address: person for person in (*part.recipients, part.sender) if person}
        for address, person in people.items():
            name, seen, sent = found.get(address, ("", 0, 0))
            if person == part.sender:
                sent += 1
            found[address] = (name or person.name, seen + 1, sent)
    return found


def own_addresses(agent: Agent, counts: Iterable[AddressCounts]) -> list[str]:
    """The persona's addresses: those under the agent's name, or else the one on most messages. Empty on a tie."""
    named: set[str] = set()
    seen: Counter[str] = Counter()
    sent: Counter[str] = Counter()
    for people in counts:
        for address, (name, on, wrote) in people.items():
            seen[address] += on
            sent[address] += wrote
            if is_named(agent, Person(address, name)):
                named.add(address)
    if named:
        return sorted(named)
    best = max(((seen[address], sent[address]) for address in seen), default=None)
    leaders = [address for address in seen if (seen[address], sent[address]) == best]
    return leaders if len(leaders) == 1 else []


def is_named(agent: Agent, person: Person) -> bool:
    """Whether `person` matches `name` in agent.yaml, which may be a name, an address, or `Name <address>`."""
    if addresses := re.findall(r"[^\s<>,]+@[^\s<>,]+", agent.name.lower()):
        return person.address in addresses
    wanted = _words(agent.name or agent.id)
    local_part = person.address.partition("@")[0]
    return bool(wanted) and any(wanted <= _words(text) for text in (person.name, local_part))


def _words(name: str) -> set[str]:
    plain = "".join(c for c in unicodedata.normalize("NFKD", name.casefold()) if not unicodedata.combining(c))
    return set(re.findall(r"[^\W_]+", plain))


def _normalised(data: bytes, path: Path) -> bytes:
    """Undo only what an editor did to the whole file (encoding, BOM, line ends): each part names its own charset."""
    if encoding.wide(data):
        data = encoding.decode(data, path).encode()
    return data.removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n").replace(b"\r", b"\n")


def _messages(raws: Iterable[bytes], path: Path) -> list[DocumentText]:
    found = []
    for raw in raws:
        message = email.message_from_bytes(raw, policy=email.policy.default)
        if senders := _people(message, "from"):
            recipients = tuple(_people(message, "to") + _people(message, "cc"))
            subject = one_line(_header(message, "subject"), 80)
            text = own_words(_body(message, path))
            found.append(DocumentText(text, subject, _date(message), senders[0], recipients))
    if not found:
        raise DamagedFile(path, "it holds no email with a From line.")
    return found


def _header(message: EmailMessage, name: str) -> str:
    # `email` raises many kinds of exception on a malformed header, and one bad header must not lose a mailbox.
    try:
        return tidy(", ".join(map(str, message.get_all(name, []))))
    except Exception:
        return ""


def _people(message: EmailMessage, header: str) -> list[Person]:
    pairs = getaddresses([_header(message, header)])
    return [Person(address.lower(), name) for name, address in pairs if address]


def _date(message: EmailMessage) -> datetime | None:
    with suppress(ValueError, OverflowError):
        return parsedate_to_datetime(_header(message, "date"))
    return None


def _body(message: EmailMessage, path: Path) -> str:
    part = message.get_body(("plain", "html"))
    data = part.get_payload(decode=True) if part else None
    if part is None or not isinstance(data, bytes):
        return ""
    text = tidy(_decoded(data, part.get_content_charset() or "ascii", path))
    return html_text(text, without_quotes=True) if part.get_content_subtype() == "html" else text


def _decoded(data: bytes, charset: str, path: Path) -> str:
    with suppress(LookupError, ValueError):
        return data.decode(charset)
    with suppress(DamagedFile):
        return encoding.decode(data, path)
    return ""
