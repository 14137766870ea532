"""A checkout's files as a git tree: packed inside the sandbox, then checked outside it."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

from quorum.errors import ToolError
from quorum.projects.mirror import Mirror, git, merge_trees
from quorum.sandbox import Command, Sandbox
from quorum.settings import Agent
from quorum.store import files
from quorum.store.secrets import SecretStore

MOST_FILES = 1000
MOST_BYTES = 20 * files.MB
_CONFLICT_MARKER = re.compile(r"(?:<{7,}|>{7,})(?: |\r?$)")
_ADVICE = "Delete what does not belong in the repository, or list it in .gitignore."

# A fresh git folder, so that no setting or hook of the checkout is read even where there is no sandbox.
# Unlike `git add`, `update-index` starts nothing in a nested repository, and leaves a new one out.
_PACK_SCRIPT = r"""
set -e
export GIT_DIR="$OUT/git" GIT_WORK_TREE="$PWD" GIT_ALTERNATE_OBJECT_DIRECTORIES="$MIRROR/objects"
git init -q --template= --object-format="$FORMAT"
git read-tree "$PARENT"
if [ -n "$MERGING" ]; then  # what the base added is tracked, even if it is ignored or is a submodule
    git diff-tree -r "$FORK" "$MERGING" > "$OUT/merged"
    sed -E 's/^:[0-7]+ ([0-7]+) [0-9a-f]+ ([0-9a-f]+) [A-Z]/\1 \2/' "$OUT/merged" | git update-index --index-info
fi
set --; [ ! -f .git/info/exclude ] || set -- --exclude-from=.git/info/exclude
git ls-files -z --cached > "$OUT/names"
git ls-files -z --others --exclude-standard "$@" >> "$OUT/names"
git update-index -z --add --remove --replace --stdin < "$OUT/names"
git write-tree > "$OUT/tree"
{ cat "$OUT/tree"; printf '^%s^{tree}\n' $PARENT $MERGING; } |
    git pack-objects -q --revs --window=0 --no-reuse-delta --stdout > "$OUT/pack"
"""
_APPLY_SCRIPT = 'GIT_DIR="$OUT/git" GIT_WORK_TREE="$PWD" git apply --whitespace=nowarn "$OUT/theirs.patch"'


@dataclass(frozen=True)
class Snapshot:
    """A checkout's files at one moment, as a git tree that can be checked, compared and committed."""

    repository: Path  # outside the sandbox, with the tree in it
    tree: str
    parent: str
    merging: str  # a second parent, or ""
    fork: str  # the last commit that the two parents share

    @classmethod
    async def take(
        cls, sandbox: Sandbox, mirror: Mirror, checkout: Path, scratch: Path, *, parent: str, merging: str, fork: str
    ) -> "Snapshot":
        out = scratch / "out"
        files.make_folder(out)
        extra_mounts = {"MIRROR": (mirror.folder, False), "OUT": (out, True)}
        names = {"PARENT": parent, "MERGING": merging, "FORK": fork, "FORMAT": mirror.object_format}
        packed = await sandbox.run(Command(_PACK_SCRIPT, checkout, environment=names, extra_mounts=extra_mounts))
        if not packed.ok:
            raise ToolError(f"The checkout's files could not be read. {packed.report()}")
        repository = await mirror.scratch_repository(scratch / "work.git")
        pack = repository / "objects/pack/work.pack"
        files.move(out / "pack", pack)
        await git(repository, "index-pack", "--strict", str(pack))
        return cls(repository, (out / "tree").read_text().strip(), parent, merging, fork)

    async def differs_from(self, commit: str) -> bool:
        return self.tree not in await git(self.repository, "rev-parse", f"{commit}^{{tree}}")

    async def check(self, secrets: SecretStore, *, had_conflicts: bool) -> None:
        """Refuse what no one means to push: a flood of files, a huge one, a credential, or half a merge.

        In a merge, only what neither parent has is the agent's work.
        """
        await self._check_size()
        added = await self._added_lines(self.parent)
        if self.merging:
            await self._check_merge_is_there()
            also = await self._added_lines(self.merging)
            added = {name: _among(lines, also[name]) for name, lines in added.items() if name in also}
        for name, lines in added.items():
            if secrets.leak_in("\n".join([name, *lines])):
                raise ToolError(f"{name} holds a secret, or text shaped like a key. Take it out. Nothing was pushed.")
        marked = [name for name, lines in added.items() if had_conflicts and any(map(_CONFLICT_MARKER.match, lines))]
        if marked:
            raise ToolError(f"Conflict markers remain in {', '.join(marked[:20])}. Settle them. Nothing was pushed.")

    async def _check_size(self) -> None:
        changes = await self._changes(self.parent, self.tree)
        if self.merging:
            also = await self._changes(self.merging, self.tree)
            changes = {path: blob for path, blob in changes.items() if path in also}
        if len(changes) > MOST_FILES:
            middle = list(changes)[MOST_FILES // 2]
            raise ToolError(f"More than {MOST_FILES:,} files have changed, such as {middle}. {_ADVICE}")
        paths = {blob: path for path, blob in changes.items()}
        listed = await git(self.repository, "verify-pack", "-v", "objects/pack/work.pack")
        blobs = re.findall(r"(?m)^(\w+) blob +(\d+)", listed)
        sizes = {blob: int(size) for blob, size in blobs if blob in paths}
        if sum(sizes.values()) > MOST_BYTES:
            largest = paths[max(sizes, key=sizes.__getitem__)]
            raise ToolError(
                f"The changed files hold over {files.format_size(MOST_BYTES)}, most of all {largest}. {_ADVICE}"
            )

    async def _check_merge_is_there(self) -> None:
        """After `git merge --abort`, a merge commit of these files would undo the base's work and not show it."""
        on_the_base = await self._changes(self.fork, self.merging)
        only_there = on_the_base.keys() - (await self._changes(self.fork, self.parent)).keys()
        if only_there and only_there.isdisjoint(await self._changes(self.parent, self.tree)):
            raise ToolError(
                f"The base's changes, such as to {min(only_there)}, are no longer in your files. "
                "Bring them back with `git merge base`. Nothing was pushed."
            )

    async def _changes(self, old: str, new: str) -> dict[str, str]:
        """The new blob of each path that differs."""
        listed = await self._diff_text(old, new, "--raw")
        return {path: blob for blob, path in re.findall(r"(?m)^:\d+ \d+ \w+ (\w+) \w+\t(.*)", listed)}

    async def _added_lines(self, commit: str) -> dict[str, list[str]]:
        """The lines that each new or changed file has gained since `commit`."""
        patch = await self._diff_text(commit, self.tree, "--text", "--unified=0", "--diff-filter=d")
        added: dict[str, list[str]] = {}
        for part in f"\n{patch}".split("\ndiff --git ")[1:]:
            heading, *lines = part.split("\n")
            name = heading[len(heading) // 2 + 1 :].replace("b/", "", 1)  # the heading has the same path twice
            added.setdefault(name, []).extend(line[1:] for line in lines if line.startswith("+"))
        return added

    async def _diff_text(self, old: str, new: str, *options: str) -> str:
        """Through a file, because a command's long output is cut."""
        output = self.repository / "diff"
        await git(self.repository, "diff-tree", "-r", *options, f"--output={output}", old, new)
        return output.read_bytes().decode(errors="replace")

    async def write_patch(self, path: Path) -> None:
        """Save the changes since the parent, in a form that `git apply --3way` takes."""
        await self._write_patch(self.parent, self.tree, path)

    async def merge_into_files(self, theirs: str, sandbox: Sandbox, checkout: Path, agent: Agent, at: str) -> list[str]:
        """Add to the checkout's files what `theirs` has changed since the parent. Returns the files with conflicts.

        Both sides are put directly on the parent, so a branch that was rebased merges like one that was added to.
        The folder is changed in place, because a coding agent may be running in it.
        """
        for name, tree in {"yours": self.tree, "theirs": f"{theirs}^{{tree}}"}.items():
            side = await replace(self, tree=tree, merging="").commit(name, agent, at)
            await git(self.repository, "update-ref", f"refs/heads/{name}", side)  # names the conflict markers
        merged, conflicts = await merge_trees(self.repository, "yours", "theirs")
        if merged != self.tree:
            out = self.repository.parent / "out"
            await self._write_patch(self.tree, merged, out / "theirs.patch")
            applied = await sandbox.run(Command(_APPLY_SCRIPT, checkout, extra_mounts={"OUT": (out, False)}))
            if not applied.ok:
                raise ToolError(f"git apply failed. {applied.report()}")
        return conflicts

    async def _write_patch(self, old: str, new: str, path: Path) -> None:
        whole = self.repository / "whole.patch"
        await git(self.repository, "diff-tree", "-r", "--binary", "--full-index", f"--output={whole}", old, new)
        files.write(path, whole.read_bytes())

    async def commit(self, message: str, agent: Agent, at: str) -> str:
        facts = {"NAME": agent.id, "EMAIL": "agent@quorum.invalid", "DATE": at}
        identity = {f"GIT_{who}_{key}": value for who in ("AUTHOR", "COMMITTER") for key, value in facts.items()}
        parents = ["-p", self.parent, *(["-p", self.merging] if self.merging else [])]
        made = await git(
            self.repository, "commit-tree", "--no-gpg-sign", *parents, "-m", message, self.tree, **identity
        )
        return made.split()[-1]


def _among(lines: list[str], others: list[str]) -> list[str]:
    known = set(others)
    return [line for line in lines if line in known]
