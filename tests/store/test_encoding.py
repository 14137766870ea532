import codecs
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from quorum import merging
from quorum.errors import DamagedFile

NOTE = "- 周二 — café\n"
CHINESE = "- 这家面包店每天晚上都会扔掉五分之一的面包，我们应该先问店主。\n"
POLISH = "- Proszę zamówić mąkę na piątek.\n"
SAMPLES = {
    "cp1252": ["Café – 5 €", "naïve", "Lunedì", "È già pronto", "3 × 4 m²", "crêpe", "It’s done.", "„Gruß“ an Jürgen"],
    "latin-1": ["José \x9d", "café \x81"],
    "cp1250": [POLISH, "Zażółć gęślą jaźń", "Łódź", "Pekárna je ve středu zavřená."],
    "cp1251": ["Привет", "Запуск в пятницу", "BMW стоит у входа"],
    "koi8_r": ["Запуск в пятницу"],
    "cp1253": ["Καλημέρα"],
    "gb18030": [CHINESE, "周二开会", CHINESE + "谢谢"],  # the last line is valid UTF-8 too
    "big5": ["星期五發布新版本，請提前通知客戶。"],
    "cp932": ["①髙橋さんに連絡してください。"],
    "euc_jp": ["注文の処理に失敗しました"],
    "cp949": ["안녕하세요"],
    **{codec: ["ok", "Café", NOTE] for codec in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")},
}


@pytest.fixture
def path(store):
    return store.workspace / "notes.md"


def rewrite(store, path, data, change):
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(data)
    with store.change("cto"):
        store.write(path, change(store.read(path)))
    return path.read_bytes()


@pytest.mark.parametrize("before", ["", "The shop opens at seven.\n" * 1000], ids=["alone", "after much English"])
@pytest.mark.parametrize(("codec", "text"), [(codec, text) for codec in SAMPLES for text in SAMPLES[codec]])
def test_text_is_read_and_written_as_it_was_saved(store, path, codec, text, before):
    written = rewrite(store, path, (before + text).encode(codec), lambda old: old + "\nMore.\n")
    assert store.read(path) == before + text + "\nMore.\n"
    assert written == (before + text + "\nMore.\n").encode(codec)


@pytest.mark.parametrize("bom", [b"", codecs.BOM_UTF8])
@pytest.mark.parametrize(
    ("added", "shown"),
    [
        (b"- It\x92s late\r\n", "- It’s late\n"),
        ("- Запуск в пятницу\n".encode("cp1251"), "- Запуск в пятницу\n"),
        ("- 周三".encode() + b" isn\x92t free\n", "- 周三 isn’t free\n"),
    ],
)
def test_utf8_with_a_line_from_another_program_keeps_every_line(store, path, bom, added, shown):
    saved = bom + NOTE.encode() + added
    assert rewrite(store, path, saved, lambda old: old + CHINESE) == saved + CHINESE.encode()
    assert store.read(path) == NOTE + shown + CHINESE


@pytest.mark.parametrize(("codec", "text"), [("cp1252", "- Café – 5 €\n"), ("cp1250", POLISH)])
def test_a_code_page_that_cannot_hold_a_new_line_gives_way_to_utf8(store, path, codec, text):
    written = rewrite(store, path, text.replace("\n", "\r\n").encode(codec), lambda old: old + CHINESE)
    assert written == (text + CHINESE).replace("\n", "\r\n").encode()


def test_a_write_is_never_read_back_as_other_text(store, path):
    rewrite(store, path, "Zoë\n".encode("cp1252"), lambda old: "Write Ã© for it\n")
    assert store.read(path) == "Write Ã© for it\n"


def test_a_character_with_two_spellings_keeps_its_own(store, path):
    saved = b"\xfb\xfc" + "橋さんに連絡してください。\n".encode("cp932")
    assert rewrite(store, path, saved, lambda old: old + "More.\n") == saved + b"More.\n"


def test_equal_lines_keep_their_different_endings(store, path):
    saved = b"a\r\n\r\nb\n\nc\r\n\r\nd\n\ne\r\nlast"
    written = rewrite(store, path, saved, lambda old: "new\n" + old.replace("e\nlast", "E\nlast"))
    assert written == b"new\r\n" + saved.replace(b"e\r\n", b"E\r\n")


def test_a_last_line_gets_an_ending_only_when_another_follows(store, path):
    assert rewrite(store, path, b"a\r\nb", lambda old: old + "\nc") == b"a\r\nb\r\nc"


def test_any_mix_of_endings_is_written_as_the_text_that_was_meant(store, path):
    @settings(derandomize=True, deadline=None, max_examples=150, database=None)
    @given(st.text("ab\r\n"), st.text("ab\n"))
    def check(old, new):
        assert rewrite(store, path, old.encode(), lambda text: text) == old.encode()
        rewrite(store, path, old.encode(), lambda text: new)
        assert store.read(path) == new

    check()


@pytest.mark.parametrize(
    ("data", "problem"),
    [
        ("上\n上\n\ud800 three\n".encode("utf-16", "surrogatepass"), "not valid utf-16"),
        (b"one\rtwo\r\nthree \xff\0 and more of it\n", "binary"),
    ],
)
def test_a_file_that_cannot_be_decoded_is_named_with_its_line(home, store, data, problem):
    with pytest.raises(DamagedFile, match=rf"notes\.md:3: .*{problem}"):
        store.read(home.write("workspace/notes.md", data))


def test_utf8_does_not_load_the_detector():
    code = (
        "import sys; from quorum.store import encoding; "
        "print(len(encoding.decode(b'\\xef\\xbb\\xbfcaf\\xc3\\xa9', 'a')), 'chardet' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "4 False\n"


def test_a_save_during_a_write_is_merged_byte_for_byte(store, path):
    rewrite(store, path, (NOTE + "one\ntwo\n").encode(), str)
    with store.change("cto"):
        store.write(path, store.read(path) + CHINESE)
        saved = b"It\x92s late\r\n" + path.read_bytes()
        path.write_bytes(saved)
    assert path.read_bytes() == saved + CHINESE.encode()


def test_the_merge_driver_keeps_the_bytes_of_our_lines(tmp_path):
    base = (NOTE + "one\ntwo\n").encode()
    sides = {"base": base, "ours": b"It\x92s late\r\n" + base, "theirs": base + CHINESE.encode()}
    for name, data in sides.items():
        (tmp_path / name).write_bytes(data)
    merging.main(*(str(tmp_path / name) for name in sides), "agents/cto/MEMORY.md")
    assert (tmp_path / "ours").read_bytes() == b"<!-- rev 1 -->\n" + sides["ours"] + CHINESE.encode()
