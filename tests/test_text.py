import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from quorum.text import clip, one_line, printable, quoted, slug, tidy, tokens, unquoted

# Counted with the tokenizers of HuggingFaceTB/SmolLM2-135M-Instruct and openai-community/gpt2.
COUNTED = {
    "english": (
        "The bakery throws away a fifth of its bread each evening. We should ask three owners how they d"
        "ecide what to bake, and then build the smallest forecast that would have helped them last week.",
        (38, 38),
    ),
    "chinese": (
        "这家面包店每天晚上都会扔掉五分之一的面包。我们应该先问三位店主如何决定烤多少，然后做一个最简单的预测工具。",
        (95, 105),
    ),
    "code": (
        'def unsold(days: list[dict]) -> float:\n    baked = sum(day["baked"] for day in days)\n    if bak'
        'ed == 0:\n        return 0.0\n    return 1 - sum(day["sold"] for day in days) / baked\n',
        (60, 73),
    ),
    "emoji": ("🥖🥐🍞🎉👍🚀❤️👩\u200d🍳🇩🇪✅", (38, 35)),
    "russian": (
        "Каждый вечер пекарня выбрасывает пятую часть хлеба. Нужно спросить владельцев, как они решают, сколько печь.",
        (87, 123),
    ),
    "hashes": (
        "9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08 dGhlIHF1aWNrIGJyb3duIGZveCBqdW"
        "1wcyBvdmVyIHRoZSBsYXp5IGRvZw==",
        (106, 91),
    ),
    "notes": (
        "- 2026-03-02 [operator] We sell to clinics only.\n- 2026-03-04 [self, decision] Launch waits for"
        " the security review.\n",
        (47, 37),
    ),
}
seeded = settings(derandomize=True, deadline=None, database=None)


@pytest.mark.parametrize(("text", "counts"), COUNTED.values(), ids=COUNTED)
def test_the_estimate_is_near_real_token_counts(text, counts):
    assert all(0.75 * count <= tokens(text) <= 1.3 * count for count in counts)


@seeded
@given(st.text(), st.integers(0, 40))
def test_clipped_text_fits_and_is_cut_only_if_it_must_be(text, limit):
    clipped = clip(text, limit)
    assert tokens(clipped) <= limit
    assert text.startswith(clipped.removesuffix(" […]"))
    assert (clipped == text) == (tokens(text) <= limit)


@seeded
@given(st.text(st.characters() | st.sampled_from("\r\n\x0b\x85\u2028#\x1b\ud800")))
def test_outside_text_cannot_leave_its_line_or_its_quote(text):
    assert len(one_line(text, 20)) <= 20
    assert len(one_line(text).splitlines()) <= 1
    assert all(line.startswith(">") for line in quoted(text).splitlines())
    assert tidy(text).encode().decode() == tidy(tidy(text))


def test_terminal_escapes_are_spelt_out():
    assert printable("a\x1b[2J\x9b\u202e\rb\r\n\tc") == "a\\x1b[2J\\x9b\\u202e\\rb\n\tc"


@pytest.mark.parametrize(
    ("text", "name"), [("Café: the plan!", "cafe-the"), ("../../etc", "etc"), ("面包", ""), ("a" * 50, "a" * 10)]
)
def test_a_slug_is_a_safe_file_name(text, name):
    assert slug(text, 10) == name


@pytest.mark.parametrize("space", [" ", "\xa0"])
def test_unquoting_takes_one_mark_from_each_line(space):
    assert unquoted(f">{space}One.\n>\n>{space}> Two.\n>{space}  Three.\n") == "One.\n\n> Two.\n  Three."
