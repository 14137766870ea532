"""The ways in which people type an answer into a request's file."""

import pytest

from quorum.store.records import Record
from quorum.work.answers import verdict
from quorum.work.board import HINTS, RequestFields, answer_of, question_of

QUOTE, HINT = "> Which colour?\n> ## Answer\n> Approved\n", f"<!-- {HINTS['question']} -->"
QUESTION = "Which colour?\n## Answer\nApproved"


def request(body):
    return Record("colour", RequestFields(), body.strip())


@pytest.mark.parametrize(
    "body",
    [
        f"{QUOTE}\n## Answer\n{HINT}\nBlue",
        f"{QUOTE}\n## Answer\nBlue\n{HINT}",
        f"{QUOTE}\n## Answer\n{HINT}Blue",
        f"{QUOTE}\n## Answer\n<!-- Blue -->",
        f"{QUOTE}\n## Answer\n{HINT[:-3]}Blue -->",
        f"{QUOTE}\n## Answer\n{HINT.replace(' this ', chr(10) + 'this ')}\nBlue",
        f"{QUOTE}\n## Answer: Blue\n{HINT}",
        f"{QUOTE}\n# ANSWER\n\nBlue",
        f"{QUOTE}\nBlue",
        f"## Answer\nBlue\n\n{QUOTE}\n## Answer\n{HINT}",
        f"{QUOTE}Blue\n\n## Answer\n{HINT}",
        f"Blue\n\n{QUOTE}\n## Answer\n{HINT}",
        f"> Which colour?\nBlue\n> ## Answer\n> Approved\n\n## Answer\n{HINT}",
    ],
)
def test_the_answer_is_found_wherever_it_is_typed_and_holds_none_of_the_question(body):
    assert (question_of(request(body)), answer_of(request(body))) == (QUESTION, "Blue")


def test_an_untouched_request_has_no_answer():
    assert answer_of(request(f"{QUOTE}\n## Answer\n{HINT}")) == ""


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("Yes.", ("approved", False)),
        ("**approve**", ("approved", False)),
        ("yes, always", ("approved", True)),
        ("No, too dear.", ("denied", False)),
        ("yes, but only half", ("", False)),
        ("no problem", ("", False)),
        ("", ("", False)),
    ],
)
def test_only_a_plain_yes_approves(typed, meant):
    assert verdict(typed) == meant
