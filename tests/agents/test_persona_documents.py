import io
import sys
from email.message import EmailMessage
from pathlib import Path

import pytest

from quorum.agents.personas import documents, mail
from quorum.errors import DamagedFile
from tests.agents.personas import letter, mbox, pdf

TEXT = "The café pays €49 a month. No discounts."


def read(name, data):
    return documents.read(Path(name), data if isinstance(data, bytes) else data.encode())


@pytest.mark.parametrize("saved_as", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.MD", f"{TEXT}\n"),
        ("a.html", f"<html><script>x()</script>\n<p>{TEXT}</p></html>"),
        ("a.eml", letter(TEXT)),
        ("a.mbox", mbox(letter(TEXT))),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(name, content, saved_as, ending):
    (writing,) = read(name, content.replace("\n", ending).encode(saved_as))
    assert writing.text.strip() == TEXT


def test_a_pdf_is_read_by_page():
    assert [(w.place, w.text) for w in read("a.pdf", pdf("One.", "Two."))] == [("page 1", "One."), ("page 2", "Two.")]


def test_a_word_file_keeps_its_tables_in_place():
    import docx

    document, saved = docx.Document(), io.BytesIO()
    document.add_paragraph("Prices.")
    row = document.add_table(1, 2).rows[0]
    row.cells[0].text, row.cells[1].text = "Shop", "49"
    document.add_paragraph("No discounts.")
    document.save(saved)
    assert read("a.docx", saved.getvalue())[0].text == "Prices.\n\n| Shop | 49 |\n\nNo discounts."


def test_html_keeps_a_sentence_whole_and_paragraphs_apart():
    assert read("a.htm", "<p>We <b>never</b>\n discount.</p><p>Ever.</p>")[0].text == "We never discount.\n\nEver."


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("a.pdf", b"%PDF-1.4 private words", "not a valid .pdf"),
        ("a.pdf", pdf(""), "OCR"),
        ("a.docx", b"private words", "not a valid .docx"),
        ("a.eml", b"private words", "no email"),
        ("a.txt", b"\x89PNG\r\n\x1a\n\0\0\0\0 private words, and more of them", "binary"),
        ("a.md", b" \n", "no text"),
    ],
)
def test_a_file_that_cannot_be_read_gives_the_cause_and_none_of_its_text(name, data, cause):
    with pytest.raises(DamagedFile, match=cause) as error:
        read(name, data)
    assert "private" not in str(error.value)


def test_without_the_extra_the_remedy_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "pypdf", None)
    with pytest.raises(DamagedFile, match=r"quorum-org\[documents\]"):
        read("a.pdf", b"%PDF-1.4")


@pytest.mark.parametrize(
    "rest",
    [
        "On Mon, 3 Mar 2025 at 09:00, Sales <sales@x.example> wrote:\n> Theirs.",
        "On Mon, 3 Mar 2025 at 09:00, Sales <\nsales@x.example> wrote:\n\n> Theirs.",
        "On 3 March 2025, Sales wrote:\nTheirs.",
        "Am 03.03.2025 um 09:00 schrieb Sales <sales@x.example>:\n> Theirs.",
        "Sales wrote:\n> Theirs.\n>> Older.",
        "-----Original Message-----\nFrom: Sales\n\nTheirs.",
        "________________________________\nFrom: Sales\nSent: Monday\n\nTheirs.",
        "---------- Forwarded message ---------\nTheirs.",
        "Begin forwarded message:\n\nTheirs.",
        "-- \nFounder, Acme",
    ],
)
def test_what_others_wrote_is_not_the_senders_own(rest):
    assert mail.own_words(f"Mine.\n\n{rest}\n") == "Mine."


def test_answers_between_quotations_are_kept():
    body = "On 3 March 2025, Sales wrote:\n> Discount?\nNo.\n> Why?\nOn reflection, it cost us.\nFrom now on, never."
    assert mail.own_words(body) == "No.\n\nOn reflection, it cost us.\nFrom now on, never."


def test_an_encoded_html_email_loses_its_quotation_and_attachment():
    message = EmailMessage()
    message["From"], message["Subject"], message["Date"] = "Café <Founder@X.example>", "Café prices", "soon"
    html = "<p>The café stays.</p><blockquote>Theirs.</blockquote>"
    message.set_content(html, subtype="html", charset="latin-1", cte="base64")
    message.add_attachment("Attached.", filename="other.txt")
    (writing,) = read("a.eml", bytes(message))
    assert (writing.text, writing.place, writing.at) == ("The café stays.", "Café prices", None)
    assert writing.sender == ("founder@x.example", "Café")


def test_a_mailbox_is_split_only_where_a_message_begins():
    found = read("a.mbox", mbox(letter("One.\n\nFrom here on, no.\n>From me."), letter("Two.")))
    assert [writing.text for writing in found] == ["One.\n\nFrom here on, no.\nFrom me.", "Two."]


@pytest.mark.parametrize("declared", ["utf-8", "us-ascii", "no-such-charset"])
@pytest.mark.parametrize(("text", "codec"), [(TEXT, "cp1252"), (TEXT, "utf-8"), ("Скидок не будет.", "cp1251")])
def test_an_email_that_names_the_wrong_charset_is_read(declared, text, codec):
    head = f"From: a@x.example\nContent-Type: text/plain; charset={declared}\n\n"
    assert [writing.text for writing in read("a.eml", (head + text).encode(codec))] == [text]


@pytest.mark.parametrize("saved_as", ["utf-16", "utf-16-le"])
def test_an_email_that_an_editor_saved_again_is_read(saved_as):
    saved = f"From: a@x.example\r\n\r\n{TEXT}".encode(saved_as)
    assert [writing.text for writing in read("a.eml", saved)] == [TEXT]
