"""A checkout's files as a git tree: packed inside the sandbox, then checked outside it."""

import re
from dataclasses import dataclass
from pathlib import Path

from quorum.errors import ToolError
from quorum.projects.mirror import Mirror, git
from quorum.sandbox import Command, Sandbox
from quorum.settings import Agent
from quorum.store import files
from quorum.store.secrets import SecretStore

MOST_FILES = 1000
MOST_BYTES = 20 * files.MB
_ADVICE = "Delete what does not belong in the repository, or list it in .gitignore."

# A fresh git folder, so that no setting or hook of the checkout is read even where there is no sandbox.
# Unlike `git add`, `update-index` starts nothing in a nested repository, and leaves a new one out.
_PACK_SCRIPT = r"""
set -e
export GIT_DIR="$OUT/git" GIT_WORK_TREE="$PWD" GIT_ALTERNATE_OBJECT_DIRECTORIES="$MIRROR/objects"
git init -q --template= --object-format="$FORMAT"
git read-tree "$PARENT"
set --; [ ! -f .git/info/exclude ] || set -- --exclude-from=.git/info/exclude
git ls-files -z --cached > "$OUT/names"
git ls-files -z --others --exclude-standard "$@" >> "$OUT/names"
git update-index -z --add --remove --replace --stdin < "$OUT/names"
git write-tree > "$OUT/tree"
{ cat "$OUT/tree"; echo "^$PARENT^{tree}"; } |
    git pack-objects -q --revs --window=0 --no-reuse-delta --stdout > "$OUT/pack"
"""


@dataclass(frozen=True)
class Snapshot:
    """A checkout's files at one moment, as a git tree that can be checked, compared and committed."""

    repository: Path  # outside the sandbox, with the tree in it
    tree: str

    @classmethod
    async def take(cls, sandbox: Sandbox, mirror: Mirror, checkout: Path, parent: str, scratch: Path) -> "Snapshot":
        out = scratch / "out"
        files.make_folder(out)
        extra_mounts = {"MIRROR": (mirror.folder, False), "OUT": (out, True)}
        names = {"PARENT": parent, "FORMAT": mirror.object_format}
        packed = await sandbox.run(Command(_PACK_SCRIPT, checkout, environment=names, extra_mounts=extra_mounts))
        if not packed.ok:
            raise ToolError(f"The checkout's files could not be read. {packed.report()}")
        repository = await mirror.scratch_repository(scratch / "work.git")
        pack = repository / "objects/pack/work.pack"
        files.move(out / "pack", pack)
        await git(repository, "index-pack", "--strict", str(pack))
        return cls(repository, (out / "tree").read_text().strip())

    async def differs_from(self, commit: str) -> bool:
        return self.tree not in await git(self.repository, "rev-parse", f"{commit}^{{tree}}")

    async def check(self, parent: str, secrets: SecretStore) -> None:
        """Refuse what no one means to push: a flood of files, a huge one, or a credential."""
        await self._check_size(parent)
        await self._check_for_secrets(parent, secrets)

    async def _check_size(self, parent: str) -> None:
        changes = await self._diff(parent, "--raw")
        paths = dict(re.findall(r"(?m)^:\d+ \d+ \w+ (\w+) \w+\t(.*)", changes))  # by blob id
        if changes.count("\n") >= MOST_FILES:
            middle = changes.split("\n")[MOST_FILES // 2].partition("\t")[2]
            raise ToolError(f"More than {MOST_FILES:,} files have changed, such as {middle}. {_ADVICE}")
        listed = await git(self.repository, "verify-pack", "-v", "objects/pack/work.pack")
        blobs = re.findall(r"(?m)^(\w+) blob +(\d+)", listed)
        sizes = {blob: int(size) for blob, size in blobs if blob in paths}
        if sum(sizes.values()) > MOST_BYTES:
            largest = paths[max(sizes, key=sizes.__getitem__)]
            raise ToolError(
                f"The changed files hold over {files.format_size(MOST_BYTES)}, most of all {largest}. {_ADVICE}"
            )

    async def _check_for_secrets(self, parent: str, secrets: SecretStore) -> None:
        patch = self.repository / "added.patch"
        await self._diff(parent, "--text", "--unified=0", "--diff-filter=d", f"--output={patch}")
        for part in patch.read_bytes().decode(errors="replace").split("\ndiff --git "):
            heading, *lines = part.split("\n")
            added = [line[1:] for line in lines if line.startswith("+")]
            if secrets.leak_in("\n".join([heading, *added])):
                name = heading.rpartition(" b/")[2]
                raise ToolError(f"{name} holds a secret, or text shaped like a key. Take it out. Nothing was pushed.")

    async def commit(self, parent: str, message: str, agent: Agent, at: str) -> str:
        facts = {"NAME": agent.id, "EMAIL": "agent@quorum.invalid", "DATE": at}
        identity = {f"GIT_{who}_{key}": value for who in ("AUTHOR", "COMMITTER") for key, value in facts.items()}
        made = await git(
            self.repository, "commit-tree", "--no-gpg-sign", "-p", parent, "-m", message, self.tree, **identity
        )
        return made.split()[-1]

    async def diffstat(self, base: str) -> str:
        return await self._diff(base, "--stat=100", "--stat-count=30")

    async def patch(self, base: str) -> str:
        return await self._diff(base, "--patch", "--irreversible-delete")

    async def _diff(self, commit: str, *options: str) -> str:
        return await git(self.repository, "diff-tree", "-r", *options, commit, self.tree)
