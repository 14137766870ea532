import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from quorum.github.description import describe, inert
from quorum.github.feedback import asks_nothing, failed_checks
from quorum.github.records import CheckRun

PIECES = ["@", "bob", "#", "12", "GH", "-", "\\", "&", "#64;", "commat;", "<", "!--", ">", "!", "[a](b)", " ", "\n"]


@given(st.lists(st.sampled_from([*PIECES, "/issues", "/"])).map("".join))
def test_a_models_text_looks_the_same_and_renders_as_nothing_that_acts(text):
    assert inert(text).replace("\u200b", "") == text
    html = MarkdownIt().render(inert(text))
    assert not re.search(r"@\w|#\d|\bGH-\d|/issues/\d|<!--|<img|<bob", html)


def test_a_description_of_any_size_fits_githubs_limits():
    long = "@a #1 word " * 20_000
    title, body = describe(
        message=f"{'@' * 500}\n\n{long}",
        task_title="",
        account=long,
        diffstat=long,
        withhold=str,
        agent="cto",
        commit="abc",
        tests=long,
        reviewer="",
        follows=True,
    )
    assert len(title) <= 256
    assert len(body) <= 65_536


@pytest.mark.parametrize("text", ["", " \n", "LGTM", "Looks good to me, thanks!", "👍🏽", ":shipit:", "+1", "/retest"])
def test_praise_asks_for_nothing(text):
    assert asks_nothing(text)


@pytest.mark.parametrize(
    "text", ["LGTM, but rename it", "Looks good?", "👎", "/api is wrong", "不行", "nice " * 9999 + "x"]
)
def test_anything_else_is_read(text):
    assert not asks_nothing(text)


def test_only_a_check_that_judged_the_code_has_failed_and_new_conclusions_are_no_error():
    conclusions = ["success", "neutral", "skipped", "cancelled", "action_required", "stale", "timed_out", "failure"]
    runs = [CheckRun(id=1, name=name, status="completed", conclusion=name) for name in conclusions * 2]
    assert [check.name for check in failed_checks("a" * 40, runs, [], ())] == ["timed_out", "failure"]
