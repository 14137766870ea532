"""Documents for a persona, and a scripted model whose profile shows which of them it was given."""

import io
import re

from quorum.testing import answers, prompt_of
from tests.orgs import obliging

FOUNDER, SALES = "Founder <founder@x.example>", "Sales <sales@x.example>"


def letter(body, sender=FOUNDER, to=SALES):
    return f"From: {sender}\nTo: {to}\nSubject: Prices\nDate: Mon, 3 Mar 2025 06:10:00 +0100\n\n{body}\n"


def mbox(*letters):
    return "\n".join(f"From someone@x.example Mon Mar  3 06:10:00 2025\n{text}" for text in letters)


def pdf(*pages):
    from pypdf import PdfWriter
    from pypdf.generic import DecodedStreamObject, DictionaryObject, NameObject

    def table(**entries):
        named = {key: NameObject(value) if isinstance(value, str) else value for key, value in entries.items()}
        return DictionaryObject({NameObject(f"/{key}"): value for key, value in named.items()})

    writer, saved = PdfWriter(), io.BytesIO()
    for text in pages:
        page, stream = writer.add_blank_page(600, 800), DecodedStreamObject()
        stream.set_data(f"BT /F1 12 Tf 50 700 Td ({text}) Tj ET".encode())
        page.update(table(Resources=table(Font=table(F1=table(Type="/Font", Subtype="/Type1", BaseFont="/Helvetica")))))
        page.replace_contents(stream)
    writer.write(saved)
    return saved.getvalue()


def study(request):
    """One point for each word in capitals."""
    marks = re.findall(r"\b[A-Z]{5,}\d*\b", prompt_of(request))
    return answers(style=["Blunt"], priorities=["Cash"], knowledge=[f"Knows {m.lower()}" for m in marks], decisions=[])


def merge(request):
    return answers(points=re.findall(r"(?m)^- (.*)", prompt_of(request)))


def reader(*steps, **purposes):
    return obliging(*steps, **{"persona_study": study, "persona_merge": merge} | purposes)
