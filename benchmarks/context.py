"""Private context: 50 clients that write at once, and `retrieve_context` against a bare FTS5 query."""

import http.client
import json
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from random import Random
from threading import Barrier

from benchmarks.kit.bm25 import Bm25
from benchmarks.kit.business import SUBJECTS, finding
from benchmarks.kit.conversations import Note
from benchmarks.kit.figures import Figure, Options
from benchmarks.kit.orgs import new_org, require
from benchmarks.kit.timing import MILLISECONDS, interleaved
from quorum import Org
from quorum.testing import Clock
from quorum.web import Server

CLIENTS = 50
WRITES = 20
MEMBERS = 10
ITEMS = 10_000
CONCEPTS = 50
QUERIES = 120
BATCH = 100


def run(options: Options) -> Iterator[Figure]:
    clients = 4 if options.quick else CLIENTS
    writes = 2 if options.quick else WRITES
    with new_org(options.folder / "org") as org:
        yield from _writers(org, clients, writes)
        yield from _retrieval(org, options)


def _writers(org: Org, clients: int, writes: int) -> Iterator[Figure]:
    """Clients save statements over HTTP. Several share each member, so they contend for that member's database."""
    tokens = [org.tokens.create(f"member-{number}", "remember") for number in range(min(MEMBERS, clients))]
    together = Barrier(clients)

    def write(client: int) -> None:
        headers = {"Authorization": f"Bearer {tokens[client % len(tokens)]}"}
        with closing(http.client.HTTPConnection(server.url.removeprefix("http://"), timeout=120)) as connection:
            together.wait()
            for number in range(writes):
                body = {"items": [{"statement": f"Step {number} is done."}], "thread_key": f"client-{client}"}
                connection.request("POST", "/api/v1/tools/remember_context", json.dumps(body), headers)
                connection.getresponse().read()

    def kept(client: int) -> int:
        wanted = {"query": "step", "thread_key": f"client-{client}", "limit": 100}
        return len(org.knowledge.call(tokens[client % len(tokens)], "retrieve_context", wanted)["private"])

    with Server(org, port=0, alone=True) as server, ThreadPoolExecutor(clients) as pool:
        start = time.perf_counter()
        list(pool.map(write, range(clients)))
        seconds = time.perf_counter() - start
    yield Figure(f"Writes by {clients} clients at once", clients * writes)
    yield Figure("  lost or refused", clients * writes - sum(map(kept, range(clients))), at_most=0)
    yield Figure("  a second", clients * writes / seconds)


def _retrieval(org: Org, options: Options) -> Iterator[Figure]:
    """Times `retrieve_context` without HTTP: checking the token, and searching private context and knowledge."""
    random = Random(0)
    token = org.tokens.create("reader", "remember")
    items = 200 if options.quick else ITEMS
    concepts = 2 if options.quick else CONCEPTS
    queries = 3 if options.quick else QUERIES
    texts = [f"{finding(random, random.choice(SUBJECTS))} Ticket {number}." for number in range(items)]
    for at in range(0, items, BATCH):
        batch = [{"statement": text} for text in texts[at : at + BATCH]]
        org.knowledge.call(token, "remember_context", {"items": batch})
    for _ in range(concepts):
        org.knowledge.add(finding(random, random.choice(SUBJECTS)))
    subjects = [random.choice(SUBJECTS) for _ in range(queries)]

    def retrieve(query: str) -> None:
        found = org.knowledge.call(token, "retrieve_context", {"query": query})
        require(found["private"], f"nothing was found for {query!r}")

    notes = (Note(text=text, at=Clock().now(), source="") for text in texts)
    with closing(Bm25(notes, options.folder / "bare.sqlite")) as bare:
        retrieve(subjects[0])  # builds the knowledge base's index
        asked = [f"{subject} for overseas customers" for subject in subjects]
        ours, plain = interleaved(asked, retrieve, lambda query: bare.search(query, 10))
    yield Figure("Private statements", items)
    yield Figure(f"Median retrieve_context, with {concepts} concepts", ours, MILLISECONDS)
    yield Figure("Median bare FTS5 query", plain, MILLISECONDS)
    yield Figure("retrieve_context over the bare query", ours / plain, "{:.2f}")
