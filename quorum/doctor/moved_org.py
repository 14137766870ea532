"""`doctor`'s check of an org that was copied or cloned: what its files and log refer to, but this copy lacks.

Only names and counts are used. No secret and no private statement is read.
"""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path

from quorum.agents.session import session_file
from quorum.doctor.findings import Findings
from quorum.errors import DamagedFile
from quorum.knowledge.members import CONTEXTS, Member
from quorum.knowledge.tokens import TokenStore
from quorum.meetings.minutes import TRANSCRIPT
from quorum.meetings.state import working_notes_file
from quorum.runtime.runtime import Runtime
from quorum.store import OPERATOR, Event, files
from quorum.store.audit import clone_of
from quorum.store.git.repository import GitFailed
from quorum.store.git.tracking import AUDIT
from quorum.store.secrets import PROVIDER_KEYS, REFERENCE
from quorum.tools.grants import Grants
from quorum.triggers.watched_files import COPIES
from quorum.work.background_jobs import awaited_jobs

# Once a copy is this old, missing things are reported only if a setting, a grant or open work needs them.
RECENT_FOR = timedelta(days=30)
_LEFT_OUT = re.compile(r"(.+?)(?::\d+ holds something| is left out of history)")


def check(runtime: Runtime) -> Findings:
    moved = _MovedOrg(runtime.fresh())
    texts = [*moved.secrets(), *moved.tasks(), *moved.meetings(), *moved.revoked_tokens(), *moved.modes()]
    texts += moved.log()
    if moved.recent:
        texts += [*moved.tokens(), *moved.contexts(), *moved.proposals(), *moved.chats(), *moved.pause()]
        texts += [*moved.files(), *moved.history()]
    for text in texts:
        yield "warning", text
    if moved.moved and not texts:
        yield "ok", "The org has also been at work in another copy. Nothing that it needs was left there."


def _short_list(names: Iterable[str]) -> str:
    """Up to ten of the names, and a count of the rest."""
    listed = sorted(set(names))
    shown = ", ".join(listed[:10])
    return f"{shown} and {len(listed) - 10} more" if len(listed) > 10 else shown


def _size(path: Path) -> int:
    """The file's size in bytes, or 0 if the file is missing."""
    signature = files.signature(path)
    return signature[0] if signature else 0


class _MovedOrg:
    """Finds what a copy of an org lacks. Each public method yields the warnings about one kind of thing.

    `moved` is true if the log has events from another copy, and `recent` if this copy is also new.
    """

    def __init__(self, runtime: Runtime) -> None:
        store = runtime.store
        self._runtime = runtime
        self._store = store
        self._clone = store.audit.clone
        self.moved = any(clone_of(name) != self._clone for name in store.audit.segments())
        first = store.events.rows("SELECT at FROM events WHERE clone = ? AND seq = 1", self._clone)
        self.recent = self.moved and all(store.clock.now() - datetime.fromisoformat(at) < RECENT_FOR for (at,) in first)

    def secrets(self) -> Iterator[str]:
        stored = self._store.secrets.names()
        for name, reasons in sorted(self._wanted_secrets().items()):
            in_environment = name in PROVIDER_KEYS and os.environ.get(name, "").strip()
            if name not in stored and not in_environment:
                remedy = f"Store it with `quorum secret set {name}`."
                yield f"Secret {name} is not on this machine ({'; '.join(reasons)}). {remedy}"

    def tasks(self) -> Iterator[str]:
        store = self._store
        services = self._runtime.services
        for task in self._runtime.board.tasks.open():
            id = task.id
            fields = task.fields
            if fields.started and not fields.finished and not fields.in_review and self._lost_session(id):
                yield (
                    f"Task {id} was begun, but its session is not on this machine. It will go on from the steps in "
                    "the log. To keep the whole conversation, copy .quorum/sessions/ before you run."
                )
            for job in awaited_jobs(task):
                if job not in services.background_jobs.pending():
                    yield (
                        f"Task {id} waits for background job {job}, which is not on this machine. Its agent will be "
                        "told that the outcome is unknown. Or let the other copy finish it, and copy or pull again."
                    )
            checkout = store.events.find(task=id, type="project", limit=1)
            if checkout and checkout[0].type == "project.opened" and not self._has_checkout(id):
                yield (
                    f"Task {id} has no checkout of {checkout[0].data.get('project')} on this machine, and will make a "
                    "new one. For changes that were not pushed, copy workspace/projects/ and .quorum/checkouts/."
                )
            for name in re.findall(rf"(?m)^Read it at: ({COPIES}/\S+)$", task.body):
                if not os.path.exists(store.root / name):
                    yield f"Task {id} is about {name}, which is not on this machine. Copy it, or cancel the task."

    def meetings(self) -> Iterator[str]:
        for meeting in self._runtime.board.meetings.open():
            working_notes = self._store.read_json(working_notes_file(self._store, meeting.id))
            before_transcript = meeting.body.partition(f"\n{TRANSCRIPT}")[0]
            given = re.search(r"(?m)^(?:- )?(Material|Repository): ", before_transcript)
            if given and not (working_notes.get("brief") or os.path.isdir(working_notes.get("repo", ""))):
                yield (
                    f"Meeting {meeting.id} is under way, but its {given[1].lower()} is not on this machine. It will "
                    "go on from the minutes alone, unless you copy .quorum/meetings/."
                )

    def tokens(self) -> Iterator[str]:
        here = {(token.name, token.scope) for token in TokenStore(self._store).live()}
        for member, scope in sorted(self._tokens_elsewhere() - here):
            remedy = f"Copy .quorum/tokens.json, or run `quorum token create {member} --scope {scope}`."
            yield f"The {scope} token of {member} does not work on this machine. {remedy}"

    def revoked_tokens(self) -> Iterator[str]:
        revoked = {event.data.get("token") for event in self._elsewhere("token.revoked")}
        for token in TokenStore(self._store).live():
            if token.id in revoked:
                remedy = f"Run `quorum token revoke {token.id}`."
                yield f"Token {token.id} of {token.name} was revoked in another copy, and still works here. {remedy}"

    def contexts(self) -> Iterator[str]:
        """Saving private context logs no event, so a token's holder is named if the token's scope allowed saving."""
        config = self._runtime.config
        store = self._store
        days = config.settings.retention.private_context_days
        since = (store.clock.now() - timedelta(days=days)).isoformat()[:10] if days else ""
        sql = """SELECT DISTINCT actor FROM events WHERE type = 'tool.called' AND clone != ? AND at >= ?
                 AND json_extract(data, '$.tool') = 'remember_context' AND NOT json_extract(data, '$.failed')"""
        savers = {actor for (actor,) in store.events.rows(sql, self._clone, since)}
        members = [Member("agent", agent.id) for agent in config.roster() if agent.id in savers]
        unknown = self._tokens_elsewhere(include_local=False)
        members += [Member("member", name) for name, scope in unknown if scope in ("remember", "operator")]
        names = [member.actor for member in members if not (store.private / CONTEXTS / member.context_file).exists()]
        if names:
            yield (
                f"Any private context of {_short_list(names)} is not on this machine. "
                "Copy .quorum/context/ with .quorum/tokens.json, or they begin with none."
            )

    def proposals(self) -> Iterator[str]:
        """Until it is approved, a proposal is kept out of git."""
        last = {str(event.data.get("concept")): event for event in self._store.events.find(type="knowledge")}
        waiting = (
            id for id, event in last.items() if event.type == "knowledge.proposed" and event.clone != self._clone
        )
        if ids := [id for id in waiting if self._runtime.board.concepts.status(id) is None]:
            yield (
                f"Proposals that await review are not on this machine: {_short_list(ids)}. "
                "Review them in the other copy, or copy workspace/knowledge/."
            )

    def chats(self) -> Iterator[str]:
        agents = {event.actor for event in self._elsewhere("chat.answered")} & self._runtime.config.agents.keys()
        if names := [id for id in agents if not (self._store.private / "chats" / id).exists()]:
            remedy = "Copy .quorum/chats/, or begin a new one."
            yield f"Your chat with {_short_list(names)} is not on this machine. {remedy}"

    def pause(self) -> Iterator[str]:
        events = [e for e in self._store.events.find(type="org") if e.type not in ("org.created", "org.stopped")]
        paused = events and events[-1].type == "org.paused" and events[-1].actor == OPERATOR
        if paused and not self._runtime.pause.state():
            yield "The org was paused in the copy that it came from, and is not here. `quorum pause` pauses this one."

    def files(self) -> Iterator[str]:
        store = self._store
        sql = """SELECT DISTINCT path, task FROM events
                 WHERE type = 'file.written' AND clone != ? AND path GLOB 'workspace/projects/*'"""
        in_checkouts = {event.data.get("task") for event in store.events.find(type="project.opened")}
        written = [path for path, task in store.events.rows(sql, self._clone) if task not in in_checkouts]
        # By folder, since a command may have removed or renamed a file in it.
        folders = {"/".join(path.split("/")[:3]) for path in written}
        if absent := [name for name in folders if not os.path.lexists(store.root / name)]:
            yield f"Agents wrote to {_short_list(absent)}, which git does not carry. Copy workspace/projects/."
        held = (_LEFT_OUT.match(event.text) for event in self._elsewhere("history.held", "history.skipped"))
        if absent := [match[1] for match in held if match and not os.path.lexists(store.root / match[1])]:
            yield f"{_short_list(absent)} was kept out of history, and is not on this machine. Copy it if you need it."

    def history(self) -> Iterator[str]:
        repository = self._store.history.repository
        began = self._elsewhere("task.added", "memory.added")[:1]
        if (repository.folder / "shallow").exists():
            yield "This clone is shallow, so `memory log` and `restore` see little. Run `git fetch --unshallow`."
        elif began and not self._git("log", "-1", "--format=%h", f"--grep=^Quorum-Event: {began[0].clone}:"):
            yield (
                "The org's earlier git history is not on this machine, so a new one has begun, and it will not merge "
                "with the other copy's. To keep the old one, copy the org again with .git and .quorum/history.git."
            )

    def log(self) -> Iterator[str]:
        """A running org's log grows while it is copied, so the copy's git may hold more of it than its files do."""
        if not self.moved:
            return
        for name, blob in self._store.history.committed(AUDIT).items():
            theirs = clone_of(name.removeprefix(AUDIT)) not in ("", self._clone)
            if theirs and _size(self._store.root / name) < blob.size:
                remedy = f"If the org was copied while it ran, run `quorum git checkout HEAD -- {name}`."
                yield f"Git holds more of another copy's log than the file does. {remedy}"

    def modes(self) -> Iterator[str]:
        root = self._store.root
        if self._store.private.exists() and self._store.private.stat().st_mode & 0o077:
            yield "Others can read .quorum/, which holds secrets. Run `chmod 700 .quorum`, on a drive that keeps modes."
        if not self.moved:
            return
        rows = self._git("ls-tree", "-r", "-z", "HEAD", "--", "skills").split("\0")
        programs = [row.partition("\t")[2] for row in rows if row.startswith("100755")]
        if lost := [name for name in programs if (root / name).exists() and not os.access(root / name, os.X_OK)]:
            yield f"{_short_list(lost)} can no longer be run: the copy lost its mode. Mend it with `chmod +x`."

    def _wanted_secrets(self) -> dict[str, list[str]]:
        """The name of each secret that the org needs, with the reasons.

        Secrets named in quorum.toml count only if the org has moved. Otherwise each setting's own check reports them.
        """
        config = self._runtime.config
        wanted: dict[str, list[str]] = {}
        if self.moved:
            for name in self._secrets_in_settings():
                wanted[name] = ["quorum.toml names it"]
        for agent in config.roster():
            with suppress(DamagedFile):
                for name in Grants(self._store).of(agent.id).secrets:
                    wanted.setdefault(name, []).append(f"agents/{agent.id}/grants.yaml grants it")
        last = {str(event.data.get("name")): event for event in self._store.events.find(type="secret")}
        if self.recent:
            for name, event in last.items():
                if event.type == "secret.set" and event.clone != self._clone:
                    wanted.setdefault(name, [f"it was stored in another copy on {event.at[:10]}"])
        return wanted

    def _secrets_in_settings(self) -> set[str]:
        config = self._runtime.config
        settings = config.settings
        names = {choice.key.removeprefix("secret:") for choice in (settings.model, *settings.models.values())}
        names |= {source.key for source in settings.sources.values() if source.sentry}
        if any(agent.is_granted("charge") for agent in config.roster()):
            names.add(settings.stripe.key)
        names.update(REFERENCE.findall(settings.model_dump_json(include={"mcp", "notify", "model", "models"})))
        return names - {""}

    def _tokens_elsewhere(self, include_local: bool = True) -> set[tuple[str, str]]:
        """The member and scope of each unrevoked token that another copy made.

        Without `include_local`, tokens that also work in this copy are left out.
        """
        excluded = {event.data.get("token") for event in self._store.events.find(type="token.revoked")}
        if not include_local:
            excluded.update(token.id for token in TokenStore(self._store).live())
        made = (event.data for event in self._elsewhere("token.created"))
        return {(str(data.get("member")), str(data.get("scope"))) for data in made if data.get("token") not in excluded}

    def _lost_session(self, task: str) -> bool:
        """Whether the task has called a model, and yet its session file is missing or empty."""
        if _size(session_file(self._store, task)):
            return False
        return bool(self._store.events.find(task=task, type="model.called", limit=1))

    def _has_checkout(self, task: str) -> bool:
        checkouts = self._runtime.services.checkouts
        checkout = checkouts.of(task)
        return checkout is not None and checkouts.folder(checkout).is_dir()

    def _elsewhere(self, *types: str) -> list[Event]:
        """The events of these types that other copies recorded, oldest first."""
        found = (event for type in types for event in self._store.events.find(type=type))
        return sorted((event for event in found if event.clone != self._clone), key=lambda event: event.at)

    def _git(self, *arguments: str) -> str:
        try:
            return os.fsdecode(self._store.history.repository.run(*arguments))
        except GitFailed:
            return ""
