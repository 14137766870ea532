"""Reading text as editors really save it, and writing it back the same way."""

import codecs
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from difflib import SequenceMatcher
from pathlib import Path

from quorum.errors import DamagedFile

WESTERN = ("cp1252", "iso8859-1")  # the second also reads the five bytes that the first leaves out
STRAY_BYTES = "quorum-western"  # an error handler for decoding: reads an invalid byte as Windows-1252
_BOMS = [
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
]
_WIDE = ("utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be")
_CODE_PAGES = (*WESTERN, "cp1250", "cp1251", "cp1253", "koi8-r", "gb18030", "big5", "cp932", "euc_jp", "cp949")
_FEW_BYTES = 2  # so few non-ASCII bytes fit any code page, and say nothing against Windows-1252
_CLEAR_MAJORITY = 4  # to one, among the non-ASCII bytes of a line or a file
_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")


@dataclass(frozen=True)
class Encoding:
    """How a file's text is stored."""

    codec: str = "utf-8"
    bom: bytes = b""
    other_lines: str = ""  # in UTF-8 that another program has added to: the codec of the lines that are not UTF-8

    def split(self, data: bytes) -> list[bytes]:
        """The bytes of each line, with its ending."""
        data = data.removeprefix(self.bom)
        if self.codec in _WIDE:
            return [line.encode(self.codec) for line in _LINE.findall(data.decode(self.codec))]
        return data.splitlines(keepends=True)

    def read(self, data: bytes) -> str:
        if self.other_lines:
            return "".join(map(self.read_line, self.split(data)))
        return data.removeprefix(self.bom).decode(self.codec)

    def read_line(self, line: bytes) -> str:
        is_other = self.other_lines and not _is_utf8(line)
        return line.decode(self.other_lines if is_other else self.codec, STRAY_BYTES)


_UTF8 = Encoding()


def decode(data: bytes, path: Path | str) -> str:
    """The text, with `\\n` for every line ending."""
    return _with_newlines(_decode(data, path)[0])


def encode(text: str, like: bytes | None, path: Path) -> bytes:
    """`text` in the encoding of `like`, the file's present content. A line that stays keeps its bytes and its ending.

    If that encoding cannot hold the text, the whole file becomes UTF-8, because no editor shows two encodings at once.
    """
    try:
        old, encoding = _decode(like or b"", path)
    except DamagedFile:
        return text.encode("utf-8", "replace")
    if encoding is _UTF8 and "\r" not in old:
        return text.encode("utf-8", "replace")
    text = _with_newlines(text.encode("utf-8", "replace").decode())
    old_lines = _LINE.findall(old)
    lines = _with_endings(text, old_lines)
    stored = dict(zip(old_lines, encoding.split(like or b""), strict=True))
    with suppress(UnicodeEncodeError, DamagedFile):
        data = encoding.bom + b"".join(stored.get(line) or line.encode(encoding.codec) for line in lines)
        if decode(data, path) == text:  # new text can sway the detection of a code page
            return data
    return "".join(lines).encode()


def detect(data: bytes) -> Encoding:
    """The encoding of a file, or of whole lines from its start."""
    return wide(data) or _narrow(data)


def wide(data: bytes) -> Encoding | None:
    """The form of UTF-16 or UTF-32 that `data` is in, if any."""
    for mark, codec in _BOMS:
        if data.startswith(mark):
            return Encoding(codec, mark)
    sample = data[:4096] if len(data) > 16 else data * 8  # the detector passes over a text of a few letters
    if sample.count(0) * 8 <= len(sample):  # a stray zero byte is damage, which the detector can take for UTF-16
        return None
    return next((Encoding(codec) for codec in _scores(sample, _WIDE) if codec in _WIDE), None)


def _narrow(data: bytes) -> Encoding:
    bom = codecs.BOM_UTF8 if data.startswith(codecs.BOM_UTF8) else b""
    with suppress(UnicodeDecodeError):
        data.decode()
        return Encoding(bom=bom)
    lines = [line for line in data.removeprefix(bom).splitlines() if not line.isascii()]
    others = [line for line in lines if not _is_utf8(line)]
    in_others = sum(map(_non_ascii, others))
    in_utf8 = sum(map(_non_ascii, lines)) - in_others
    # A short line in a code page can be valid UTF-8 by chance.
    if not bom and in_others > _CLEAR_MAJORITY * in_utf8:
        return Encoding(_code_page(lines))
    return Encoding(bom=bom, other_lines=_code_page(others))


def _decode(data: bytes, path: Path | str) -> tuple[str, Encoding]:
    try:
        text = data.decode()
    except UnicodeDecodeError:
        return _decode_detected(data, path)
    if "\0" in text or text.startswith("\ufeff"):
        return _decode_detected(data, path)
    return text, _UTF8


def _decode_detected(data: bytes, path: Path | str) -> tuple[str, Encoding]:
    encoding = wide(data)
    if not encoding and b"\0" in data:
        raise _binary(path, data.partition(b"\0")[0].decode("latin-1"))
    encoding = encoding or _narrow(data)
    try:
        text = encoding.read(data)
    except UnicodeDecodeError as error:
        line = _line_after(error.object[: error.start].decode(encoding.codec))
        raise DamagedFile(path, f"this is not valid {encoding.codec} text. Save it as UTF-8.", line) from None
    if "\0" in text:
        raise _binary(path, text.partition("\0")[0])
    return text, encoding


def _binary(path: Path | str, before: str) -> DamagedFile:
    return DamagedFile(path, "it holds binary data, not text. Save it as UTF-8.", _line_after(before))


def _line_after(text: str) -> int:
    return _with_newlines(text).count("\n") + 1


def _scores(sample: bytes, candidates: tuple[str, ...]) -> dict[str, float]:
    """The candidates that can read `sample`, likeliest first."""
    import chardet  # slow to load, and clean UTF-8 never needs it

    found = chardet.detect_all(
        sample,
        ignore_threshold=True,
        max_bytes=len(sample),
        include_encodings=candidates,
        no_match_encoding=None,
        compat_names=False,
        prefer_superset=False,
    )
    return {result["encoding"]: result["confidence"] for result in found if result["encoding"]}


def _code_page(lines: list[bytes]) -> str:
    """The code page of these lines. The less text there is, the further another must lead Windows-1252."""
    # A colour code, or the first letters of a line, could pass for the sign of a binary file.
    sample = re.sub(rb"[\0-\x1f]", b" ", b" ".join([b"", *lines, b""]))
    scores = _scores(sample, _CODE_PAGES)
    western = max(scores.get(codec, 0) for codec in WESTERN)
    words = set(re.findall(rb"[A-Za-z\x80-\xff]+", sample))  # a word that is repeated adds no evidence
    weight = 1 - _FEW_BYTES / max(sum(map(_non_ascii, words)), 1)
    for codec, score in scores.items():
        if score * weight > western:
            return codec
    with suppress(UnicodeDecodeError):
        sample.decode(WESTERN[0])
        return WESTERN[0]
    return WESTERN[1]


def _is_utf8(line: bytes) -> bool:
    """Whether a line is UTF-8, but for a stray byte or a character that was cut short."""
    stray = len(line) - len(line.decode("utf-8", "ignore").encode())
    return _non_ascii(line) - stray >= _CLEAR_MAJORITY * stray


def _non_ascii(data: bytes) -> int:
    return len(data) - len(data.decode("ascii", "ignore"))


def _with_newlines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _with_endings(text: str, old_lines: list[str]) -> list[str]:
    """The lines of `text`. One that stays has the ending that it had, and a new one has the file's usual ending."""
    old_endings = [line[len(line.rstrip("\r\n")) :] for line in old_lines]
    counts = Counter(filter(None, old_endings))
    usual = max(counts, key=counts.__getitem__, default="\n")
    *lines, unended = text.split("\n")
    endings = [usual] * len(lines)
    if len(counts) > 1:
        for before, after in _kept([line.rstrip("\r\n") for line in old_lines], lines):
            endings[after] = old_endings[before] or usual
    for index in range(1, len(lines)):
        if not lines[index] and endings[index - 1] + endings[index] == "\r\n":  # the two would read as one ending
            endings[index] = "\r"
    return [line + ending for line, ending in zip(lines, endings, strict=True)] + [unended]


def _kept(old: list[str], new: list[str]) -> Iterator[tuple[int, int]]:
    """The old and the new index of each line that stays."""
    # Most writes change one place, and the matcher is slow on a long file, so it gets only what differs.
    shorter = min(len(old), len(new))
    head = next((n for n in range(shorter) if old[n] != new[n]), shorter)
    tail = next((n for n in range(shorter - head) if old[-1 - n] != new[-1 - n]), shorter - head)
    yield from ((n, n) for n in range(head))
    yield from ((len(old) - 1 - n, len(new) - 1 - n) for n in range(tail))
    matcher = SequenceMatcher(None, old[head : len(old) - tail], new[head : len(new) - tail])
    for before, after, size in matcher.get_matching_blocks():
        yield from ((head + before + n, head + after + n) for n in range(size))


def _read_stray_bytes(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


codecs.register_error(STRAY_BYTES, _read_stray_bytes)
