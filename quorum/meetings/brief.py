"""Material put before a meeting, cut to fit, with an account of what was cut."""

from collections.abc import Mapping

from quorum.text import clip, tokens


def fitted(material: Mapping[str, str], room: int) -> tuple[dict[str, str], list[str]]:
    """Short pieces stay whole, and long ones share what is left equally."""
    kept, cuts = {}, []
    for done, (name, text) in enumerate(sorted(material.items(), key=lambda item: len(item[1]))):
        shown = clip(text, room // (len(material) - done), mark="")
        if shown != text:
            # End at a whole line, unless one very long line would take most of it away.
            shown = shown[: shown.rfind("\n", len(shown) // 2) + 1] or shown
            lines, read = text.rstrip("\n").count("\n") + 1, shown.count("\n")
            cuts.append(f"{name} was cut to fit: {len(shown):,} of {len(text):,} characters ({read} of {lines} lines).")
            shown += "\n[The rest was cut to fit, and you have not seen it.]"
        kept[name], room = shown, room - tokens(shown)
    return {name: kept[name] for name in material}, cuts
