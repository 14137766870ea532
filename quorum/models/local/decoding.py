"""How llama.cpp picks each token: sampling settings, and grammars that rule the wrong ones out."""

import json
from collections.abc import Sequence

from quorum.json_types import Json

# DRY penalises repeating a run of tokens. That ends loops, but would also garble a copied path or id,
# so a tool's arguments are sampled without it, and prose may repeat a dozen tokens freely.
CALL: Json = {"temperature": 0.2, "min_p": 0.1}
PROSE: Json = {
    "temperature": 0.5,
    "min_p": 0.1,
    "repeat_penalty": 1.05,
    "dry_multiplier": 0.8,
    "dry_allowed_length": 12,
    "dry_penalty_last_n": 512,
}

# Left to itself, a small model may write headings with nothing under them, or never stop.
# A colon must lead to a list, and a square bracket would open a placeholder.
ARTICLE: Json = PROSE | {
    "grammar": r"""
root     ::= "# " heading section section section?
section  ::= "\n\n## " heading "\n\n" (prose | (words ":\n\n")? (bullets | steps))
heading  ::= [^#\n0-9 ] [^\n]{2,90}
prose    ::= sentence (" " sentence)?
bullets  ::= "- " sentence "\n- " sentence ("\n- " sentence)?
steps    ::= "1. " sentence "\n2. " sentence ("\n3. " sentence)?
sentence ::= words "."
words    ::= [^#`{<*\[\n0-9 -] [^\n<.:\[]{12} ([^\n<.:\[] | [.] [a-z0-9] | [0-9] [:] [0-9]){0,300}
"""
}
SENTENCE: Json = CALL | {"grammar": r"root ::= [A-Za-z] [^\n<.]{12} ([^.<\n] | [.] [a-z0-9]){0,400} [.]"}

# Asked for a short sentence, a small model still writes forty words. So a full stop is made likelier,
# and there are no commas, since each would begin one more clause.
_SHORT_SENTENCE = r"[^.,;<\n]{12} ([^.,;<\n] | [.] [a-z0-9] | [0-9] [,] [0-9]){0,300} [.]"
_SOONER_STOP: Json = {"logit_bias": [[".", 3.0]]}

# Indentation is paid for by the token, and this is also how a past call is shown to the model.
_ONE_LINE = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": ", "lenient": True}


def outlined(openings: Sequence[str]) -> Json:
    """Sampling for one short sentence per opening, each on its own line.

    The grammar ends the reply, so there is no repeat penalty, which could garble a word.
    """
    lines = ' "\\n" '.join(f"{json.dumps(opening + ' ', ensure_ascii=False)} rest" for opening in openings)
    return {
        "temperature": 0.7,
        "min_p": 0.1,
        **_SOONER_STOP,
        "grammar": f"root ::= {lines}\nrest ::= {_SHORT_SENTENCE}",
    }


def shaped(sampling: Json, schema: Json | None) -> Json:
    """`sampling`, with a grammar that allows only JSON that fits `schema`, if a schema is given."""
    if schema is None:
        return sampling
    import xllamacpp  # type: ignore[import-untyped]

    return sampling | {"grammar": xllamacpp.json_schema_to_grammar(schema | {"x-guidance": _ONE_LINE})}
