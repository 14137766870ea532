"""Reading text as editors really save it, and writing it back the same way."""

import codecs
import re
from pathlib import Path

from quorum.errors import DamagedFile

BOMS = [
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
]
_NON_WESTERN = ["gb18030", "cp932", "cp949", "big5", "euc_jp", "cp1251", "cp1253", "koi8_r"]
_LINE = re.compile(r"([^\r\n]*)(\r\n|\r|\n)")


def decode(data: bytes, path: Path | str) -> str:
    """The text, with `\\n` for every line ending."""
    return _decode(data, path)[0].replace("\r\n", "\n").replace("\r", "\n")


def encode(text: str, like: bytes | None, path: Path) -> bytes:
    """`text` in the encoding and line endings of `like`, the file's present content."""
    try:
        old, bom, encoding = _decode(like or b"", path)
    except DamagedFile:
        old = ""
        bom = b""
        encoding = "utf-8"
    if "\r" in old:
        lines = _LINE.findall(old)
        endings = [ending for _, ending in lines]
        usual = max(set(endings), key=endings.count)
        ending_of = dict(lines)  # an unchanged line keeps its own ending
        text = _LINE.sub(lambda line: line[1] + str(ending_of.get(line[1], usual)), text)
    try:
        return bom + text.encode(encoding)
    except UnicodeEncodeError:
        return text.encode("utf-8", "replace")


def _decode(data: bytes, path: Path | str) -> tuple[str, bytes, str]:
    marked = ((bom, encoding) for bom, encoding in BOMS if data.startswith(bom))
    bom, encoding = next(marked, (b"", ""))
    encoding = encoding or guess(data)
    try:
        text = data[len(bom) :].decode(encoding)
    except UnicodeDecodeError as error:
        line = data[: error.start].count(b"\n") + 1
        raise DamagedFile(path, f"this is not valid {encoding} text. Save it as UTF-8.", line) from None
    if "\0" in text:
        line = text[: text.index("\0")].count("\n") + 1
        raise DamagedFile(path, "it holds binary data, not text. Save it as UTF-8.", line)
    return text, bom, encoding


def guess(data: bytes) -> str:
    start = data[:2000]
    # In UTF-16, the zero bytes fall mostly at even offsets or mostly at odd ones.
    even = start[::2].count(0)
    odd = start[1::2].count(0)
    if max(even, odd) * 8 > len(start) and min(even, odd) * 8 < max(even, odd):
        return "utf-16-be" if even > odd else "utf-16-le"
    if _decodes(data, "utf-8"):
        return "utf-8"
    # Western text has lone accented letters; other scripts come in long runs of high bytes.
    if sum(map(len, re.findall(rb"[\x80-\xff]{4,}", data[:100_000]))) >= 24:
        from charset_normalizer import from_bytes

        if best := from_bytes(data, cp_isolation=_NON_WESTERN).best():
            return best.encoding
    return "cp1252" if _decodes(data, "cp1252") else "latin-1"


def _decodes(data: bytes, encoding: str) -> bool:
    try:
        data.decode(encoding)
    except UnicodeDecodeError:
        return False
    return True
