"""Filling and erasing a checkout's folder. Git touches the folder only through the sandbox."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from quorum.errors import QuorumError, ToolError
from quorum.projects.mirror import Mirror
from quorum.sandbox import Command, Sandbox, process
from quorum.store import files

UNPUSHED_PATCH = "unpushed.patch"
# `setup` may install the repository's hooks, which could refuse or change what these steps do.
_NO_HOOKS = {"GIT_CONFIG_COUNT": "1", "GIT_CONFIG_KEY_0": "core.hooksPath", "GIT_CONFIG_VALUE_0": "/dev/null"}
_COPY = """
set -e
git init -q --template= --object-format="$FORMAT"
git symbolic-ref HEAD refs/heads/unborn
git fetch -q --tags --update-shallow "$MIRROR" "$BASE:refs/heads/base" "$START:refs/heads/$BRANCH" "$SETUP"
git checkout -q --detach "$SETUP"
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
_LIST_CONFLICTS = "git -c core.quotePath=false diff --name-only --diff-filter=U | sed 's/^/conflict /'"
# The changes become a local commit, because git starts no merge over changes that are not committed.
_APPLY = f"""
set -e
cp "$KEPT/{UNPUSHED_PATCH}" .git/
if git apply --3way --whitespace=nowarn .git/{UNPUSHED_PATCH} >/dev/null 2>&1 || [ -n "$(git ls-files -u)" ]; then
    {_LIST_CONFLICTS}
    git add -u
    git commit -q --allow-empty -m "Changes that were not pushed"
    rm .git/{UNPUSHED_PATCH}
    echo applied
fi
"""
_MERGE = f"""
git merge -q --no-commit --no-ff refs/heads/base > .git/merged 2>&1
[ -f .git/MERGE_HEAD ] || {{ cat .git/merged; exit 1; }}
{_LIST_CONFLICTS}
"""
_OWN_COMMITS = 'git rev-list --max-count=1 --all --not --tags refs/heads/base "$START" | sed "s/^/commit /"'


@dataclass(frozen=True)
class CheckoutFolder:
    """The steps that turn an empty folder into a working copy of one branch."""

    sandbox: Sandbox
    path: Path
    branch: str

    async def copy(self, mirror: Mirror, agent: str, *, base: str, start: str, setup: str) -> None:
        """Copy the branch at `start`, and `base` under that name. The files are left as they are at `setup`."""
        names = {"BASE": base, "START": start, "SETUP": setup, "AGENT": agent, "FORMAT": mirror.object_format}
        await self._run(_COPY, names, {"MIRROR": (mirror.folder, False)})

    async def switch_to_branch(self) -> None:
        await self._run(_BEGIN, {}, {})

    async def apply(self, kept: Path) -> tuple[bool, list[str]]:
        """Apply the patch in the folder `kept`. Returns whether it applied, and the files left with conflicts."""
        output = await self._run(_APPLY, {}, {"KEPT": (kept, False)})
        return "applied" in output.split("\n"), _conflicts(output)

    async def merge_base(self) -> list[str]:
        """Start a merge of `base` into the branch. Returns the files left with conflicts."""
        return _conflicts(await self._run(_MERGE, {}, {}))

    async def has_own_commits(self, start: str) -> bool:
        """Whether the agent has committed or stashed anything. With no sandbox, its .git is not opened."""
        if self.sandbox.missing:
            return False
        done = await self.sandbox.run(Command(_OWN_COMMITS, self.path, environment={"START": start}))
        return done.output.startswith("commit ")

    async def _run(self, script: str, names: dict[str, str], mounts: dict[str, tuple[Path, bool]]) -> str:
        environment = names | _NO_HOOKS | {"BRANCH": self.branch}
        done = await self.sandbox.run(Command(script, self.path, environment=environment, extra_mounts=mounts))
        if not done.ok:
            raise ToolError(f"The checkout could not be made. {done.report()}")
        return done.output


def _conflicts(output: str) -> list[str]:
    return re.findall(r"(?m)^conflict (.+)$", output)


async def erase(folder: Path) -> None:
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
