"""`agent train`: study each document that changed, merge what all of them show, and write the profile."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from quorum.agents.personas import documents, mail, profile
from quorum.agents.personas.traits import TrainingCache, TraitExtractor
from quorum.errors import DamagedFile, QuorumError
from quorum.json_types import Json
from quorum.models.gate import NO_ANSWER, Gate
from quorum.settings import Agent
from quorum.store import Store
from quorum.text import digest, one_line, tidy


@dataclass
class SourceDocument:
    """One file in a persona's documents folder."""

    path: Path
    name: str
    fingerprint: str
    people: mail.AddressCounts

    @property
    def key(self) -> str:
        return f"file-{digest(self.name, 24)}"


class Training:
    """One training run. It can be killed at any point: the next run pays only for the answers that are missing."""

    def __init__(self, store: Store, gate: Gate, agent: Agent, progress: Callable[[str], None]) -> None:
        self._store = store
        self._agent = agent
        self._progress = progress
        if agent.documents_folder is None:
            raise QuorumError(f"{agent.id} is not a persona. Add `documents: FOLDER` to agents/{agent.id}/agent.yaml.")
        if problem := documents.folder_problem(agent):
            raise QuorumError(f"{agent.id} cannot be trained: {problem}. Nothing was changed.")
        self.folder = agent.documents_folder
        self._cache = TrainingCache(store, agent.id)
        self._extractor = TraitExtractor(store, gate, agent, self._cache)
        self._addresses: list[str] = []
        self._studied: dict[str, list[str]] = {}  # for each document, the keys of its pieces
        self._read: list[str] = []
        self._skipped: dict[str, str] = {}

    async def run(self, workers: int, afresh: bool = False) -> Json:
        claim = self._store.claim(f"train-{self._agent.id}")
        if not claim.take():
            raise QuorumError(f"{self._agent.id} is being trained already, by another command.")
        try:
            await asyncio.to_thread(profile.commit_edits, self._store, self._agent)
            if afresh:
                self._cache.clear()
            found = await asyncio.to_thread(self._scan_documents)
            await self._study_all(found, workers)
            text = profile.written(self._agent, await self._points())
            report = await asyncio.to_thread(self._save, text)
            self._prune_cache(found)
            return report
        finally:
            claim.release()

    def _prune_cache(self, found: list[SourceDocument]) -> None:
        keys = {"voice", "profile", *self._extractor.used}
        for document in found:
            keys.add(document.key)
            keys.update(self._cache.get(document.key).get("pieces", ()))
        self._cache.keep_only(keys)

    def _scan_documents(self) -> list[SourceDocument]:
        """List the documents and find the persona's addresses. That takes all the mail, so it precedes model calls."""
        found = []
        for path, problem in documents.walk(self.folder):
            name = tidy(path.relative_to(self.folder).as_posix())
            with self._skip_on_error(name):
                if problem:
                    raise DamagedFile(path, problem)
                data = documents.content(path)
                document = SourceDocument(path, name, digest(data, 32), {})
                known = self._cache.get(document.key)
                if known.get("fingerprint") == document.fingerprint:
                    document.people = known["people"]
                elif path.suffix.lower() in documents.MAIL:
                    document.people = mail.count_addresses(documents.read(path, data))
                found.append(document)
        self._addresses = mail.own_addresses(self._agent, (document.people for document in found))
        has_mail = any(document.people for document in found)
        self._cache.put("voice", {"addresses": self._addresses} if has_mail else {})
        if self._addresses:
            self._progress(f"In email, the persona is {', '.join(self._addresses)}. If not, set `name` in agent.yaml.")
        return found

    async def _study_all(self, found: list[SourceDocument], workers: int) -> None:
        waiting = list(enumerate(found, 1))[::-1]

        async def work() -> None:
            try:
                while waiting:
                    number, document = waiting.pop()
                    with self._skip_on_error(document.name):
                        await self._study(document, f"[{number}/{len(found)}] {one_line(document.name)}")
            finally:
                waiting.clear()

        # After a failure, calls in flight finish: one that is cut off is charged in full, and teaches nothing.
        outcomes = await asyncio.gather(*(work() for _ in range(workers)), return_exceptions=True)
        for failure in filter(None, outcomes):
            raise failure

    async def _study(self, document: SourceDocument, label: str) -> None:
        if document.people and not self._addresses:
            problem = "it is not clear whose mail this is. Set `name` in agent.yaml to the persona's name or address."
            raise DamagedFile(document.path, problem)
        own = sorted(document.people.keys() & self._addresses)
        record = {"fingerprint": document.fingerprint, "people": document.people, "own": own}
        known = self._cache.get(document.key)
        same = known.get("fingerprint") == document.fingerprint and known["own"] == own
        if same and all(map(self._cache.get, known["pieces"])):
            keys = known["pieces"]
        else:
            pieces = await asyncio.to_thread(self._pieces, document.path)
            keys = []
            for number, piece in enumerate(pieces, 1):
                part = f", part {number} of {len(pieces)}" if len(pieces) > 1 else ""
                self._progress(label + part)
                keys.append(await self._extractor.study(piece))
            self._cache.put(document.key, record | {"pieces": keys})
            if keys:
                self._read.append(document.name)
        if not keys:
            raise DamagedFile(document.path, "the persona wrote none of it.")
        self._studied[document.name] = keys

    def _pieces(self, path: Path) -> list[str]:
        parts = documents.read(path, documents.content(path))
        own = [part for part in parts if not part.sender or part.sender.address in self._addresses]
        return self._extractor.pieces(own)

    @contextmanager
    def _skip_on_error(self, name: str) -> Iterator[None]:
        try:
            yield
        except DamagedFile as error:
            self._skipped[name] = error.problem
        except NO_ANSWER as error:
            self._skipped[name] = str(error)
        else:
            return
        self._progress(f"Skipped {one_line(name, 200)}: {self._skipped[name]}")

    async def _points(self) -> dict[str, list[str]]:
        traits = [self._cache.get(key) for name in sorted(self._studied) for key in self._studied[name]]
        if not any(any(found.values()) for found in traits):
            cause = "the model found nothing in them" if traits else "every one was skipped"
            raise QuorumError(f"Nothing was learned from the documents in {self.folder}: {cause}. Nothing was changed.")
        points = {}
        for section, title in profile.SECTIONS.items():
            self._progress(f"Writing the profile: {title.lower()}")
            candidates = [point for found in traits for point in found[section]]
            points[section] = await self._extractor.merge(section, candidates)
        return points

    def _save(self, text: str) -> Json:
        store = self._store
        agent = self._agent
        while True:
            committed = profile.commit_edits(store, agent)
            path = profile.file_of(agent)
            edited = committed is not None and digest(committed) != self._cache.get("profile").get("digest")
            name = store.relative(path)
            earlier = store.history.log(name)[0].id if edited else None
            with store.change(agent.id, apart=True):
                if store.read_bytes(path) != committed:
                    continue
                store.write(path, text)
                saved = store.read_bytes(path) or b""
                self._cache.put("profile", {"digest": digest(saved)})
                counts = {"documents": len(self._studied), "read": len(self._read), "skipped": len(self._skipped)}
                said = f"Trained {agent.id} (documents: {counts['documents']}, new or changed: {counts['read']})"
                store.event("persona.trained", agent.id, said, agent=agent.id, path=name, **counts)
            return {
                "id": agent.id,
                "path": name,
                "changed": saved != committed,
                "edits_in": earlier if saved != committed else None,
                "read": sorted(self._read),
                "unchanged": len(self._studied) - len(self._read),
                "skipped": [{"file": file, "reason": reason} for file, reason in sorted(self._skipped.items())],
                "addresses": self._addresses,
            }
