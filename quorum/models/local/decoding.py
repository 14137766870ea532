"""How llama.cpp picks each token: sampling settings, and grammars that rule the wrong ones out."""

from quorum.models.contract import Json

# DRY penalises repeating a run of tokens. That ends loops, but would also garble a copied path or id,
# so a tool's arguments are sampled without it.
CALL: Json = {"temperature": 0.2, "min_p": 0.1}
PROSE: Json = {
    "temperature": 0.5,
    "min_p": 0.1,
    "repeat_penalty": 1.05,
    "dry_multiplier": 0.8,
    "dry_allowed_length": 4,
    "dry_penalty_last_n": 512,
}

# Left to itself, a small model may write headings with nothing under them, or never stop.
ARTICLE: Json = PROSE | {
    "grammar": r"""
root    ::= "# " heading section section section
section ::= "\n## " heading "\n" line (gap line){0,4}
heading ::= [^#\n] [^\n]{2,90} "\n"
line    ::= [^#`{\n] [^\n]{24,} "\n"
gap     ::= "\n"?
"""
}
SENTENCE: Json = PROSE | {"grammar": r"root ::= [A-Za-z] [^\n]{20} ([^.\n] | [.] [a-z0-9]){0,400} [.]"}

# Indentation is paid for by the token, and this is also how a past call is shown to the model.
_ONE_LINE = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": ", "lenient": True}


def shaped(sampling: Json, schema: Json | None) -> Json:
    """`sampling`, held to JSON of this shape if there is one."""
    if schema is None:
        return sampling
    import xllamacpp  # type: ignore[import-untyped]

    return sampling | {"grammar": xllamacpp.json_schema_to_grammar(schema | {"x-guidance": _ONE_LINE})}
