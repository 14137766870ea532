"""Material put before a meeting, cut to fit, with an account of what was cut."""

from collections.abc import Mapping

from quorum.text import clip, tokens


def fitted(material: Mapping[str, str], room: int) -> tuple[dict[str, str], list[str]]:
    """The material within `room` tokens, and a sentence about each cut.

    Short pieces stay whole, and long ones share the remaining tokens equally.
    """
    kept = {}
    cuts = []
    shortest_first = sorted(material.items(), key=lambda item: len(item[1]))
    for done, (name, text) in enumerate(shortest_first):
        share = room // (len(material) - done)
        shown = clip(text, share, mark="")
        if shown != text:
            # End at a whole line, unless that would drop more than half of what fits.
            line_end = shown.rfind("\n", len(shown) // 2)
            if line_end >= 0:
                shown = shown[: line_end + 1]
            lines = text.rstrip("\n").count("\n") + 1
            read = shown.count("\n")
            cuts.append(f"{name} was cut to fit: {len(shown):,} of {len(text):,} characters ({read} of {lines} lines).")
            shown += "\n[The rest was cut to fit, and you have not seen it.]"
        kept[name] = shown
        room -= tokens(shown)
    return {name: kept[name] for name in material}, cuts
