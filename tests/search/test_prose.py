from hypothesis import given, settings
from hypothesis import strategies as st

from quorum.search import passages


def test_a_heading_starts_a_passage_and_stays_with_its_text():
    text = "# Plan\n\n## Price\n\nIt is 49.\n\n## Launch\nIn May.\n```\n# a comment\n```\n"
    assert [(each.line, each.text, each.source) for each in passages(text, source="plan")] == [
        (1, "# Plan\n\n## Price\n\nIt is 49.", "plan"),
        (7, "## Launch\nIn May.\n```\n# a comment\n```", "plan"),
    ]


def test_long_prose_is_cut_between_sentences():
    for sentence in ("Dr. Ada paid 1.5 dollars,\ne.g. for tea. ", "我们决定了定价。"):
        found = passages(sentence * 200)
        assert len(found) > 1
        assert not any(each.text.replace(sentence.strip(), "").strip() for each in found)


PARTS = ["Word ", "end. ", "\n", "\n\n", "\r\n", "# Title\n", "- item", "```\n", "句。", "x" * 700, " " * 700]


@settings(derandomize=True, database=None, deadline=None)
@given(st.lists(st.sampled_from(PARTS), max_size=60).map("".join))
def test_passages_are_bounded_lose_nothing_and_know_their_line(text):
    position = 0
    for each in passages(text):
        start = text.index(each.text, position)
        assert not text[position:start].strip()
        assert each.line == text.count("\n", 0, start) + 1
        assert len(each.text) <= 1800
        position = start + len(each.text)
    assert not text[position:].strip()
