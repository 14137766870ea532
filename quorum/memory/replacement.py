"""Retiring a note in favour of a later one. The old note goes to the archive, marked with its successor."""

import re
from collections.abc import Mapping, Sequence

from quorum.errors import QuorumError
from quorum.memory import notes, rule_wording, rules, summary, summary_sources, wording
from quorum.memory.document import Block, Section
from quorum.memory.file import Draft, MemoryFile
from quorum.memory.links import plain
from quorum.memory.notes import Note
from quorum.memory.summary_sources import Outdated, SummarySources
from quorum.memory.trailers import Replacement, with_replacement
from quorum.text import one_line

_WORDS_OF_ANY_WITHDRAWAL = (
    "withdraw withdrawn forget drop scrap cancel ignore lift revoke"
    " rule instruction ban said no longer applies holds please"
)
MOST_LISTED = 4
LONGEST_PROSE = 300  # characters; a longer paragraph or table says more than one thing
_FEWEST_LETTERS = 2


class NotReplaced(QuorumError):
    """The quotation names no single note, or the note is not the speaker's to replace."""


def may_replace(new: Note, old: Note, section: Section = "notes") -> bool:
    """Only the operator replaces the operator's word, which includes whatever they pinned. An import pins by itself."""
    pinned_by_hand = section == "pinned" and not old.imported
    return new.operators_word or not (old.operators_word or pinned_by_hand)


def quoted(file: MemoryFile, draft: Draft, quotation: str, successor: Note) -> list[Block]:
    """The note that a quotation or an id names, with its other wordings. It may name a summary line instead."""
    links = file.links(draft.document)
    words = _words_of(quotation)
    if len(words) < _FEWEST_LETTERS:
        raise NotReplaced("Quote some words of the note that is out of date.")
    by_id = links.find(words) if re.fullmatch(r"[0-9a-f]{6,12}", words) else None
    found = [by_id] if by_id and not by_id.note.replaced else links.holding(words)
    found = [block for block in found if block.note.wording != successor.wording]
    found = [block for block in found if plain(block.note.text).rstrip(".") == words] or found
    if not found:
        found = [block for block in summary.point_blocks(draft.document) if words in plain(block.note.text)]
    if not found:
        raise NotReplaced(_nothing_holds(file, words))
    if len({wording.gist(block.note.text) for block in found}) > 1:
        listed = "\n".join(f"  {block.ref}: {one_line(block.note.text, 120)}" for block in found[:MOST_LISTED])
        raise NotReplaced(f"{len(found)} notes hold those words. Quote more of the one you mean, or its id:\n{listed}")
    if found[0].kind == "summary":
        behind = SummarySources(file, draft.document).contradicted(found[0].note, successor.text)
        found = [found[0], *links.find_all(note.id for note in behind).values()]
    if not all(may_replace(successor, block.note, block.section) for block in found):
        raise NotReplaced("That is the operator's word, which only they can replace, with `quorum memory add`.")
    if any(block.kind == "text" and len(block.note.text) > LONGEST_PROSE for block in found):
        raise NotReplaced(f"Those words are part of a longer text. Edit it in {file.about['path']}.")
    return found


def retire(
    file: MemoryFile, draft: Draft, pairs: Sequence[tuple[Block, Block]], quotation: str = ""
) -> list[tuple[Block, Block]]:
    """Archive and mark the first note of each pair, as replaced by the second. Returns the pairs, and any repeats.

    `quotation` says which part of the old notes is out of date.
    """
    draft.document = draft.document.without(old for old, _ in pairs if old.kind == "summary")
    named = [(old, new) for old, new in pairs if old.kind != "summary"]
    successors = {old.ref: (old, new) for old, new in [*_repeats(file, draft, named), *named]}
    in_file = [block for block in draft.document.contents if block.ref in successors]
    file.to_archive(draft, in_file)
    draft.document = draft.document.without(in_file)
    marks = {ref: Replacement(new.ref, file.day_of(new)) for ref, (_, new) in successors.items()}
    archived = file.archive.named(marks.keys())
    file.archive.rewrite(archived, lambda block: with_replacement(block.raw, marks[block.ref]))
    for old, new in named:
        draft.document = draft.document.adding("notes", _other_rules(old, new, _words_of(quotation), file))
    if successors:
        links = file.links(draft.document)
        latest = {ref: links.current(links.find(new.ref) or new) or new for ref, (_, new) in successors.items()}
        outdated = [Outdated(old.named, latest[ref].named) for ref, (old, _) in successors.items()]
        draft.document = summary_sources.mended(file, draft.document, outdated)
    return [*successors.values(), *(pair for pair in pairs if pair[0].kind == "summary")]


def report(file: MemoryFile, actor: str, pairs: Sequence[tuple[Block, Block]]) -> None:
    """Log each replacement. The notes are named by id, so that the log quotes no more than their first words."""
    for old, new in pairs:
        text = f"In {file.subject}'s memory, “{one_line(new.note.text, 60)}” replaces “{one_line(old.note.text, 60)}”"
        file.event("memory.replaced", actor, text, note=old.ref, by=new.ref)


def follow(file: MemoryFile, moved: Mapping[str, Block]) -> None:
    """Point the marks that name one of the ids in `moved` at the note that now stands for that id."""

    def pointed(block: Block) -> str:
        assert block.note.replaced
        successor = moved[block.note.replaced.by]
        mark = Replacement(successor.ref, file.day_of(successor), block.note.replaced.reworded)
        return with_replacement(block.raw, mark)

    if moved:
        file.archive.rewrite(_marked_by(file, moved), pointed)


def unlink(file: MemoryFile, deleted: Sequence[Block], actor: str) -> None:
    """Mend the marks that name deleted notes.

    A note's earlier wordings are deleted with it. What it replaced passes to its own successor, or else holds again.
    A replaced rule stays marked, because deleting the rule that took its place withdraws both.
    """
    by_ref = {block.ref: block for block in deleted}

    def mended(block: Block) -> str:
        mark = block.note.replaced
        assert mark
        if mark.reworded:
            return ""
        seen = set()
        while mark and mark.by in by_ref and mark.by not in seen:
            seen.add(mark.by)
            mark = by_ref[mark.by].note.replaced
        raw = with_replacement(block.raw, mark)
        if mark:
            return raw
        if rules.strength(notes.parse(raw)) >= rules.Strength.FIRM:
            return block.raw
        text = f"In {file.subject}'s memory, “{one_line(block.note.text, 60)}” holds again: its successor was deleted"
        file.event("memory.revived", actor, text, note=block.ref)
        return raw

    file.archive.rewrite(_marked_by(file, by_ref), mended)


def withdrawn_by(file: MemoryFile, draft: Draft, sentence: str) -> Block | None:
    """The one rule that a sentence such as "Forget the Sunday rule" speaks of. None if that is not clear."""
    named = wording.content_terms(sentence) - wording.content_terms(_WORDS_OF_ANY_WITHDRAWAL)
    standing = (block for block in file.links(draft.document).holding("") if block.note.by_the_operator)
    shares = [(len(named & wording.content_terms(b.note.text)), b) for b in standing if rules.stated_in(b.note)]
    most = max((share for share, _ in shares), default=0)
    best = [block for share, block in shares if share == most]
    is_clear = most and 2 * most >= len(named) and len({wording.gist(block.note.text) for block in best}) == 1
    return best[0] if is_clear else None


def _other_rules(old: Block, new: Block, words: str, file: MemoryFile) -> list[str]:
    """Lines for the rules that stand beside the outdated sentence of a note, so that they are not withdrawn with it."""
    said = list(rule_wording.sentences(rules.said_in(old.note)))
    outdated = [each for each in said if words and (words in plain(each) or plain(each).rstrip(".") in words)]
    outdated = outdated or sorted(said, key=lambda each: -wording.closeness(each, new.note.text))[:1]
    kept = [each for each in rules.separate_rules(old.note) if each not in outdated]
    kept = [each for each in kept if plain(each) not in plain(new.note.text)]
    return [Note.new(each, old.note.source, old.note.at or file.now(), origin=old.note.origin).line() for each in kept]


def _marked_by(file: MemoryFile, refs: Mapping[str, Block]) -> list[Block]:
    return [block for block in file.archive.replaced() if block.note.replaced and block.note.replaced.by in refs]


def _repeats(file: MemoryFile, draft: Draft, pairs: Sequence[tuple[Block, Block]]) -> list[tuple[Block, Block]]:
    """Earlier notes that say the same as a replaced one, each with that one's successor."""
    found = []
    for old, new in pairs:
        gist = wording.gist(old.note.text)
        if gist == wording.gist(new.note.text):
            continue
        for block in file.links(draft.document).like(old.note.text):
            earlier = block.ref != new.ref and (block.note.moment <= new.note.moment or not new.note.at)
            if earlier and wording.gist(block.note.text) == gist and may_replace(new.note, block.note, block.section):
                found.append((block, new))
    return found


def _words_of(quotation: str) -> str:
    """A quotation without what tends to be copied along: a bullet, a date and source, quotation marks, an ellipsis."""
    text = notes.parse(quotation.strip()).text if re.match(r"\s*(- )?(\d{4}-\d\d-\d\d )?\[", quotation) else quotation
    return plain(text).removesuffix("[…]").strip(" '\"….")


def _nothing_holds(file: MemoryFile, words: str) -> str:
    if any(words in plain(block.note.text) for block in file.archive.replaced()):
        return "That note has been replaced already. Quote the note that replaced it."
    return f"No note holds the words {one_line(words, 80)!r}. Quote them exactly."
