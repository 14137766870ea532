"""Which of an org's files the person's ignore rules single out.

A rule such as `workspace/` or `*.md` says that the org is no part of some other project, and not that a file is secret.
Git stops at the first ignored folder, so such a blanket rule would also hide a `.env` rule. The rules are therefore
copied to a temporary folder without the blanket ones, and git judges the copy.
"""

import os
import re
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from quorum.errors import CannotWrite, DamagedFile
from quorum.store import files
from quorum.store.git.checkout_files import ask, checkout_around, empty_repository
from quorum.store.git.repository import OWN_RULES, GitFailed, Repository
from quorum.store.git.tracking import tracked

_RECORD_FOLDERS = ("goals", "tasks", "requests", "meetings", "knowledge", "docs/decisions")
_AGENT_FILES = ("agent.yaml", "grants.yaml", "MEMORY.md", "PERSONA.md", "imported-instructions.md")
# What the org runs on. No rule takes these out of history.
_OWN_FILE = re.compile(
    rf"quorum\.toml|(?:.*/)?\.gitattributes|workspace/knowledge/\.gitignore|workspace/audit/[^/]+\.jsonl"
    rf"|workspace/(?:{'|'.join(_RECORD_FOLDERS)})/.+\.md"
    rf"|agents/[^/]+/(?:(?i:{'|'.join(map(re.escape, _AGENT_FILES))}|agent\.yml)"
    r"|(?:archive|inbox|worklog|panels)/.+\.(?:md|jsonl))"
)
# A rule that ignores one of these made-up paths is a blanket rule.
_ANY_ORG = (
    "quorum.toml",
    "agents/any/agent.yaml",
    "agents/any/MEMORY.md",
    "skills/any/SKILL.md",
    "workspace/audit/any.jsonl",
    "workspace/docs/any.md",
    "workspace/tasks/any.md",
)
# Whoever ignores a whole folder has no reason to name these as well.
_USUAL_SECRETS = (b".env", b".env.local", b".env.production", b"*.pem", b"*.key")


@dataclass(frozen=True)
class Rule:
    """One line of an ignore file."""

    file: Path
    line: int
    pattern: bytes


class IgnoredFiles:
    """Finds the rule, if any, that marks a file of the org as one to keep out of git."""

    def __init__(self, root: Path, repository: Repository) -> None:
        self._root = root
        self._repository = repository
        self._blanket: set[Rule] = set()

    def rules_for(self, names: Iterable[str]) -> Mapping[str, Rule | DamagedFile]:
        """The rule for each name that has one, or the ignore file that cannot be read and so may have one."""
        asked = [name for name in names if tracked(name) and not _OWN_FILE.fullmatch(name)]
        if not asked:
            return {}
        try:
            return self._rules_for(asked)
        except DamagedFile as unreadable:
            return dict.fromkeys(asked, unreadable)
        except OSError as error:
            raise CannotWrite(f"Cannot write a temporary file: {error.strerror}. Make room, and start again.") from None

    def _rules_for(self, names: list[str]) -> dict[str, Rule]:
        outer = checkout_around(self._root) if self._repository.hidden else None
        org = PurePosixPath(self._root.relative_to(outer or self._root))
        paths = {str(org / name): name for name in names}
        probes = [str(org / name) for name in _ANY_ORG]
        rules = self._read_rules(outer, org, [*paths, *probes])
        if not any(rules.values()):
            return {}
        while True:
            found = _check(self._without_blanket(rules), [*paths, *probes])
            blanket = {found[probe] for probe in probes if probe in found}
            if not blanket:
                return {name: found[path] for path, name in paths.items() if path in found}
            self._blanket |= blanket

    def _without_blanket(self, rules: dict[PurePosixPath, list[Rule]]) -> dict[PurePosixPath, list[Rule]]:
        kept = {folder: [rule for rule in found if rule not in self._blanket] for folder, found in rules.items()}
        dropped = (rule for found in rules.values() for rule in found if rule in self._blanket)
        if blanket := next(dropped, None):
            kept[PurePosixPath()][:0] = [Rule(blanket.file, blanket.line, pattern) for pattern in _USUAL_SECRETS]
        return kept

    def _read_rules(self, outer: Path | None, org: PurePosixPath, paths: list[str]) -> dict[PurePosixPath, list[Rule]]:
        """The rules that bear on `paths`, by the folder that they start from. A later rule wins, as in git."""
        top = outer or self._root
        folders = {folder for path in paths for folder in PurePosixPath(path).parents}
        sources = {folder: [top / folder / ".gitignore"] for folder in folders}
        sources[org].insert(0, self._repository.folder / "info" / "exclude")
        if outer:
            sources[PurePosixPath()].insert(0, _exclude_file(outer))
        sources[PurePosixPath()].insert(0, _global_file(outer / ".git" if outer else self._repository.folder, top))
        return {folder: [rule for file in found for rule in _rules_in(file)] for folder, found in sources.items()}


def _global_file(repository: Path, top: Path) -> Path:
    with suppress(GitFailed):  # history does not depend on the person's git settings being valid
        if named := ask(repository, top, "config", "--path", "core.excludesFile").rstrip(b"\n"):
            return top / os.fsdecode(named)
    return Path(os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config"), "git", "ignore")


def _exclude_file(checkout: Path) -> Path:
    if (checkout / ".git").is_file():  # a worktree or a submodule
        with suppress(GitFailed):
            named = ask(checkout / ".git", checkout, "rev-parse", "--git-path", "info/exclude")
            return checkout / os.fsdecode(named.rstrip(b"\n"))
    return checkout / ".git" / "info" / "exclude"


def _rules_in(file: Path) -> list[Rule]:
    if not os.path.isfile(file):
        return []
    data = (files.read(file) or b"").removeprefix(b"\xef\xbb\xbf")
    theirs = OWN_RULES.sub(lambda block: b"\n" * block[0].count(b"\n"), data)
    lines = enumerate(theirs.split(b"\n"), 1)
    return [Rule(file, number, line) for number, line in lines if line.strip() and not line.startswith(b"#")]


def _check(rules: dict[PurePosixPath, list[Rule]], paths: Collection[str]) -> dict[str, Rule]:
    """The rule by which git ignores each of `paths` that it does ignore."""
    with empty_repository() as repository:
        top = repository / "copy"
        top.mkdir()
        for folder, found in rules.items():
            if found:
                (top / folder).mkdir(parents=True, exist_ok=True)
                (top / folder / ".gitignore").write_bytes(b"".join(rule.pattern + b"\n" for rule in found))
        arguments = ("-c", f"core.excludesFile={os.devnull}", "check-ignore", "--no-index", "-v", "-z", "--stdin")
        asked = b"".join(b"./" + os.fsencode(path) + b"\0" for path in paths)
        answer = ask(repository, top, *arguments, stdin=asked, isolated=True)
    fields = [os.fsdecode(field) for field in answer.split(b"\0")[:-1]]
    ignored = {}
    for index in range(0, len(fields), 4):
        source, line, pattern, path = fields[index : index + 4]
        if not pattern.startswith("!"):
            ignored[path.removeprefix("./")] = rules[PurePosixPath(source).parent][int(line) - 1]
    return ignored
