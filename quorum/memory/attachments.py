"""What a prompt gets from a memory's archive without asking: rules, and the notes that bear on its topic."""

from dataclasses import dataclass, field, replace

from quorum.memory import current, rules, wording
from quorum.memory.current import Group, Successors
from quorum.memory.document import Block, Document
from quorum.memory.memory import Memory
from quorum.memory.notes import Note
from quorum.memory.recall import Recall
from quorum.search import Hit
from quorum.search.later import NOVEL, LaterEntries
from quorum.search.query import informativeness
from quorum.text import tokens

MOST_HITS = 20
MOST_RULES = 200  # of the latest, that are considered although they share no word with the topic
MOSTOWN_RULES = 3
MOST_NOTABLE = 4
MOST_OF_A_KIND = 3  # of routine notes that are much alike
MOST_LATER = 3  # for each note
FOLLOWED_IN_THE_FILE = 3


@dataclass(frozen=True)
class Attached:
    """Lines for a prompt, and the notes that they give."""

    rules: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    hits: list[Hit] = field(default_factory=list)

    def __add__(self, other: "Attached") -> "Attached":
        return Attached(self.rules + other.rules, self.notes + other.notes, self.hits + other.hits)


def attached(recall: Recall, memory: Memory, topic: str, budget: int, *, rules_only: bool = False) -> Attached:
    """The archived rules and notes for a task, meeting, plan or chat on `topic`, within `budget` tokens."""
    if not memory.archive.names():
        return Attached()
    document = memory.read()
    successors = Successors(memory)
    standing = _rules(recall, memory, document, topic, budget // 2)
    # Outside the budget, because the memory itself holds the old note, as after a save from an old buffer.
    lines = current.within(successors.still_shown(successors.ids_in(document)), max(budget, 200))
    if not rules_only:
        given = {hit.id for hit in standing}
        groups = _groups(
            recall, memory, successors, topic, _on_topic(document, topic) + standing[:FOLLOWED_IN_THE_FILE]
        )
        groups = [[hit for hit in group if hit.id not in given or not rules.strength(_note(hit))] for group in groups]
        lines += current.within(filter(None, groups), budget - sum(tokens(_rule_line(hit)) for hit in standing))
    standing.sort(key=lambda hit: hit.moment)
    hits = [*standing, *(hit for hit, _ in lines)]
    return Attached(list(map(_rule_line, standing)), [line for _, line in lines], hits)


def _groups(recall: Recall, memory: Memory, successors: Successors, topic: str, shown: list[Hit]) -> list[Group]:
    """The relevant archived notes, each behind later ones that may overtake it. The prompt already has `shown`."""
    own = recall.rules(memory, topic, MOST_HITS, relevant_only=True)
    constraints = [replace(hit, kind=rules.RULE) for hit in own if hit.kind == rules.Strength.OWN.name]
    relevant = recall.archived(memory, topic, MOST_HITS)

    def behind_later(group: Group, finder: LaterEntries) -> Group:
        is_talk = current.is_talk(group[0])
        return current.behind_later(group, finder, successors, 1 if is_talk else MOST_LATER, sure_only=is_talk)

    def follow(finder: LaterEntries) -> list[Group]:
        # Routine notes on a name are many, and would crowd out the few that say something lasting.
        novel = [hit for hit in relevant if finder.novelty(hit.text) >= NOVEL]
        notable = finder.notable(MOST_NOTABLE) if relevant else []
        found = [*relevant[:1], *constraints[:MOSTOWN_RULES], *novel, *notable, *relevant]
        hits = current.few_of_a_kind(current.repeats_once(found), finder, MOST_OF_A_KIND)[:MOST_HITS]
        groups = [behind_later(successors.group(hit), finder) for hit in hits]
        for_shown = [behind_later([hit], finder)[:-1] for hit in shown if relevant or hit.id]
        return [*groups[:2], *for_shown, *groups[2:]]

    return recall.in_archive(memory, topic, follow)


def _on_topic(document: Document, topic: str) -> list[Hit]:
    """The dated lines of the memory file that share most with the topic. A later note on them may be in the archive."""
    asked = {each for each in wording.content_terms(topic) if informativeness(each) == 1}

    def shared(block: Block) -> int:
        return len(asked & wording.content_terms(block.note.text))

    older = [*document.summary, *(b for b in document.contents if b.section != "notes" or rules.strength(b.note))]
    best = sorted((block for block in older if block.note.at and shared(block)), key=shared, reverse=True)
    return [_as_hit(block) for block in best[:FOLLOWED_IN_THE_FILE]]


def _as_hit(block: Block) -> Hit:
    """A summary line gets no id. The notes behind it are in the archive, where a search can judge their relevance."""
    note = block.note
    return Hit(note.text, note.at, note.source, id=block.ref if block.content else "")


def _rules(recall: Recall, memory: Memory, document: Document, topic: str, budget: int) -> list[Hit]:
    """The operator's archived rules. If they do not all fit, those that match the topic, then the surest and latest."""
    latest = [hit for hit in recall.latest_rules(memory, MOST_RULES) if _strength(hit) > rules.Strength.OWN]
    if not latest:
        return []
    matching = [hit for hit in recall.rules(memory, topic, MOST_HITS) if _strength(hit) > rules.Strength.OWN]
    said = {wording.gist(block.note.text) for block in document.contents}
    chosen = []
    for hit in [*matching, *sorted(latest, key=_strength, reverse=True)]:
        gist = wording.gist(hit.text)
        if gist not in said and tokens(_rule_line(hit)) < budget:
            said.add(gist)
            chosen.append(hit)
            budget -= tokens(_rule_line(hit)) + 1
    return chosen


def _strength(hit: Hit) -> rules.Strength:
    return rules.Strength[hit.kind]


def _note(hit: Hit) -> Note:
    return Note(hit.text, hit.source, hit.kind)


def _rule_line(hit: Hit) -> str:
    day = f"{hit.at.date()} " if hit.at else ""
    return f"- {day}{' '.join(hit.text.split())}"
