"""The time of `memory.search` over 100,000 notes, against a bare FTS5 query on the same notes."""

from collections.abc import Iterator
from contextlib import closing
from datetime import timedelta
from itertools import cycle, islice
from random import Random

from benchmarks.kit.bm25 import Bm25
from benchmarks.kit.conversations import Conversation, Note, conversations, rows
from benchmarks.kit.figures import Figure, Options
from benchmarks.kit.orgs import AGENT, load_notes, new_org, require
from benchmarks.kit.timing import MILLISECONDS, interleaved
from quorum.search.english import STOP_WORDS
from quorum.testing import Clock

NOTES = 100_000
QUERIES = 150
THREAD = 20


def run(options: Options) -> Iterator[Figure]:
    data = conversations(options)
    clock = Clock()
    notes = _repeated(data, 200 if options.quick else NOTES, clock)
    asked = [each.question for conversation in data for each in conversation.questions]
    queries = Random(0).sample(asked, min(QUERIES, len(asked)))
    stop_words = set(STOP_WORDS.split())
    with (
        new_org(options.folder / "org", clock=clock) as org,
        closing(Bm25(notes, options.folder / "bare.sqlite")) as bare,
    ):
        load_notes(org, rows(notes))
        memory = org.agent(AGENT).memory
        require(memory.search(notes[0].text), "the notes cannot be found")  # this also builds the index
        ours, plain, lean = interleaved(
            queries, memory.search, lambda query: bare.search(query, 10), lambda q: bare.search(q, 10, stop_words)
        )
    yield Figure("Notes", len(notes))
    yield Figure("Median search", ours, MILLISECONDS)
    yield Figure("Median bare FTS5 query", plain, MILLISECONDS)
    yield Figure("Search over the bare query", ours / plain, "{:.2f}", at_most=1.5)
    yield Figure("  over a bare query without its stop words", ours / lean, "{:.2f}")


def _repeated(data: list[Conversation], count: int, clock: Clock) -> list[Note]:
    """The data's notes over and over, as a thread every four hours up to now."""
    notes = islice(cycle(note for conversation in data for note in conversation.notes), count)
    start = clock.now() - timedelta(hours=4 * count / THREAD)
    gap = timedelta(hours=4)
    return [
        note.model_copy(update={"at": start + gap * (at // THREAD), "thread": f"t{at // THREAD}"})
        for at, note in enumerate(notes)
    ]
