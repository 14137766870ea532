"""A task's checkout, from making it to removing it. Each step is safe to repeat after a crash."""

import asyncio
import os
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from quorum.errors import QuorumError, ToolError
from quorum.projects.mirror import Mirror
from quorum.projects.snapshot import Snapshot
from quorum.sandbox import Command, Finished, Sandbox, process
from quorum.settings import Agent, Config
from quorum.store import RUNTIME, Store, files
from quorum.text import digest, tidy

LONGEST_PATCH = 100_000
_COPY = """
set -e
git init -q --template= --object-format="$FORMAT"
git symbolic-ref HEAD refs/heads/unborn
git fetch -q --tags --update-shallow "$MIRROR" "$BASE:refs/heads/base" "$START:refs/heads/$BRANCH"
git checkout -q base
git config user.name "$AGENT"
git config user.email agent@quorum.invalid
"""
# What `setup` left behind is not the agent's work, whether or not the repository ignores it.
_BEGIN = r"""
set -e
mkdir -p .git/info
printf '%s\n' __pycache__/ .pytest_cache/ .mypy_cache/ .ruff_cache/ .venv/ node_modules/ >> .git/info/exclude
git ls-files -z --others --directory --no-empty-directory --exclude-standard | tr '\0' '\n' > .git/left
sed 's/[][*?\\]/\\&/g; s,^,/,' .git/left >> .git/info/exclude
git checkout -q --force "$BRANCH" --
"""


@dataclass(frozen=True)
class Checkout:
    """The stored state of a task's working copy of a project."""

    task: str
    project: str
    branch: str
    base: str = ""
    ready: bool = False
    known: tuple[str, ...] = ()  # commits of the branch that the files already account for
    pushed: str = ""
    diffstat: str = ""
    patch: str = ""
    tests: str = ""  # the outcome for what was pushed, or else for the last try


class Checkouts:
    """Makes, tests, pushes and removes each task's checkout."""

    def __init__(self, store: Store, config: Config, sandbox: Sandbox) -> None:
        self._store = store
        self._config = config
        self._sandbox = sandbox
        self._locks = defaultdict[Path, asyncio.Lock](asyncio.Lock)

    def of(self, task: str) -> Checkout | None:
        found = self._store.read_json(self._file(task))
        return Checkout(**found) if found else None

    def granted(self, agent: Agent) -> list[str]:
        """The projects that an agent may work on."""
        return [name for name in agent.projects if name in self._config.settings.projects]

    def usable(self, task: str, agent: Agent) -> Checkout | None:
        """The task's checkout, if it is set up and the agent may still work on its project."""
        checkout = self.of(task)
        return checkout if checkout and checkout.ready and checkout.project in self.granted(agent) else None

    def tasks(self) -> list[str]:
        return [entry.name.removesuffix(".json") for entry in files.entries(self._store.private / "checkouts")]

    def folder(self, checkout: Checkout) -> Path:
        return self._store.workspace / "projects" / f"{checkout.project}-{digest(checkout.task, 8)}"

    async def make(self, checkout: Checkout, agent: Agent) -> Finished | None:
        """Make the checkout from the branch if it exists, and else from the base. Returns the outcome of `setup`."""
        project = self._config.settings.projects[checkout.project]
        folder = self.folder(checkout)
        mirror = Mirror(self._store, checkout.project, project)
        async with self._locked(folder):
            self._save(checkout)
            await _erase(folder)
            async with self._locked(mirror.folder):
                tips = await mirror.fetch()
                start = tips.get(checkout.branch, tips["base"])
                base = await mirror.fork_point(start)
                names = {"BASE": base, "START": start, "BRANCH": checkout.branch, "AGENT": agent.id}
                names["FORMAT"] = mirror.object_format
                mounts = {"MIRROR": (mirror.folder, False)}
                await self._run_or_fail(Command(_COPY, folder, environment=names, extra_mounts=mounts))
            # `setup` has the network, so it runs on the base: the branch holds what an agent wrote.
            setup = Command(project.setup, folder, network=True, timeout=project.timeout)
            outcome = await self._sandbox.run(setup) if project.setup else None
            await self._run_or_fail(Command(_BEGIN, folder, environment=names))
            with self._store.change(agent.id, unit=checkout.task):
                self._save(replace(checkout, base=base, ready=True, known=(start,)))
                said = f"{agent.id} has a checkout of {checkout.project}"
                facts = {"project": checkout.project, "commit": start, "setup": outcome and outcome.ok}
                self._store.event("project.opened", agent.id, said, task=checkout.task, **facts)
        return outcome

    async def propose(self, checkout: Checkout, agent: Agent, message: str, even_if_failing: bool) -> Checkout:
        project = self._config.settings.projects[checkout.project]
        folder = self.folder(checkout)
        mirror = Mirror(self._store, checkout.project, project)
        scratch = self._scratch(checkout)
        async with self._locked(folder):
            async with self._locked(mirror.folder):
                branch, parent = _branch_and_parent(checkout, await mirror.fetch())
            await _erase(scratch)
            try:
                snapshot = await Snapshot.take(self._sandbox, mirror, folder, parent, scratch)
                changed = await snapshot.differs_from(parent)
                if not changed and parent == checkout.base:
                    raise ToolError(f"Nothing has changed in {self._store.relative(folder)}, so nothing was pushed.")
                await snapshot.check(parent, self._store.secrets)
                tests = await self._test(checkout, even_if_failing)
                commit = parent
                if changed:
                    text = self._store.secrets.withhold(f"{tidy(message).strip()}\n\nQuorum-Task: {checkout.task}")
                    commit = await snapshot.commit(parent, text, agent, self._store.now()[:19] + "Z")
                    # Saved before the push, so that after a crash the commit is not taken for someone else's.
                    checkout = self._save(replace(checkout, known=(*checkout.known, commit)))
                    await mirror.push(snapshot.repository, commit, branch)
                diffstat = await snapshot.diffstat(checkout.base)
                patch = await snapshot.patch(checkout.base)
            finally:
                await _erase(scratch)
        patch = self._store.secrets.scrub(patch)[:LONGEST_PATCH]
        proposed = replace(checkout, branch=branch, pushed=commit, diffstat=diffstat, patch=patch, tests=tests)
        return self._record_push(proposed, agent)

    async def run_tests(self, checkout: Checkout) -> Finished:
        async with self._locked(self.folder(checkout)):
            return await self._sandbox.run(self._test_command(checkout))

    async def remove(self, task: str) -> None:
        if checkout := self.of(task):
            folder = self.folder(checkout)
            async with self._locked(folder):
                self._save(replace(checkout, ready=False))
                await _erase(folder)
                await _erase(self._scratch(checkout))
                with self._store.change(RUNTIME):
                    self._store.remove(self._file(task))
                    self._store.event("project.closed", RUNTIME, f"Removed the checkout of {task}", task=task)

    async def _test(self, checkout: Checkout, even_if_failing: bool) -> str:
        project = self._config.settings.projects[checkout.project]
        if not project.test:
            return "not run, because the project has no `test` command"
        done = await self._sandbox.run(self._test_command(checkout))
        if done.ok:
            return f"passed (`{project.test}`)"
        cause = done.stopped or f"exit status {done.status}"
        outcome = f"FAILED (`{project.test}`: {cause})"
        if even_if_failing:
            return outcome
        if not checkout.pushed:
            self._save(replace(checkout, tests=outcome))
        raise ToolError(f"Nothing was pushed. The tests {outcome}.\n{done.output}")

    def _test_command(self, checkout: Checkout) -> Command:
        project = self._config.settings.projects[checkout.project]
        return Command(project.test, self.folder(checkout), timeout=project.timeout)

    def _record_push(self, checkout: Checkout, agent: Agent) -> Checkout:
        with self._store.change(agent.id, unit=checkout.task):
            said = f"{agent.id} proposes {checkout.branch} in {checkout.project}. Tests: {checkout.tests}"
            facts = {"project": checkout.project, "branch": checkout.branch, "commit": checkout.pushed}
            once = digest(f"{checkout.branch} {checkout.pushed}")
            self._store.event_once("branch.proposed", agent.id, said, digest=once, task=checkout.task, **facts)
            return self._save(checkout)

    @asynccontextmanager
    async def _locked(self, folder: Path) -> AsyncIterator[None]:
        """Lock the folder, against file tools too, so that `setup` sees the base and the tested files are pushed."""
        async with self._locks[folder]:
            with self._sandbox.occupying(folder):
                yield

    async def _run_or_fail(self, command: Command) -> None:
        done = await self._sandbox.run(command)
        if not done.ok:
            raise ToolError(f"The checkout could not be made. {done.report()}")

    def _save(self, checkout: Checkout) -> Checkout:
        with self._store.change(RUNTIME):
            self._store.write_json(self._file(checkout.task), asdict(checkout))
        return checkout

    def _file(self, task: str) -> Path:
        return self._store.private / "checkouts" / f"{task}.json"

    def _scratch(self, checkout: Checkout) -> Path:
        return self._store.private / "proposals" / self.folder(checkout).name


def _branch_and_parent(checkout: Checkout, tips: dict[str, str]) -> tuple[str, str]:
    """The branch to push and the commit to build on. A branch that someone else has moved is left to them."""
    branch = checkout.branch
    number = 1
    while branch in tips and tips[branch] not in checkout.known:
        number += 1
        branch = f"{checkout.branch}-{number}"
    return branch, tips.get(branch, checkout.base)


async def _erase(folder: Path) -> None:
    """Delete a folder without following links.

    This uses `rm`, because builds leave read-only folders, and trees too deep for `shutil.rmtree`.
    """
    if folder.is_symlink():
        files.remove(folder)
    elif folder.exists():
        script = 'rm -rf "$1" 2>/dev/null || { chmod -R u+rwx "$1"; rm -rf "$1"; }'
        done = await process.run(
            ["sh", "-c", script, "sh", str(folder)], folder.parent, {"PATH": os.defpath}, 600, 1024
        )
        if not done.ok:
            raise QuorumError(f"Cannot remove {folder}. {done.report()}")
