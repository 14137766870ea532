"""The git commands behind history. Commits go through fast-import: no index, hooks, identity or signing."""

import hashlib
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any

from quorum.errors import CannotWrite, QuorumError
from quorum.store import files
from quorum.store.git import packing
from quorum.store.git.tracking import ROOTS, RUNTIME, ignore_rules

MARK = "Quorum-Org: 1"
_SETTINGS = ("-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false", "-c", "core.fsync=committed,reference")
# A git hook passes these on to what it starts, and they describe the hook's repository.
_INHERITED = re.compile(
    r"GIT_(?:DIR|COMMON_DIR|WORK_TREE|IMPLICIT_WORK_TREE|INDEX_FILE|PREFIX|NAMESPACE|QUARANTINE_PATH|CONFIG"
    r"|CONFIG_PARAMETERS|OBJECT_DIRECTORY|ALTERNATE_OBJECT_DIRECTORIES|GRAFT_FILE|SHALLOW_FILE|\w+_PATHSPECS)"
)
_ISOLATED_ENV = {"GIT_CONFIG_GLOBAL": os.devnull, "LC_ALL": "C"}  # some of git's messages are read
OWN_RULES = re.compile(rb"(?ms)^# Quorum keeps these.*?^# End of Quorum's rules\.\n")
_CORRUPT_INDEX = re.compile(r"index file (smaller than expected|corrupt)|bad (signature|index)|unknown index entry")
_UNFINISHED = ("MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "MERGE_MSG", "rebase-merge", "rebase-apply")


class GitFailed(QuorumError):
    """History could not be written just now. What is queued stays queued."""


@dataclass(frozen=True, slots=True)
class Blob:
    """The id and size of a file's content in git."""

    sha: str
    size: int

    def starts(self, data: bytes) -> bool:
        """Whether `data` begins with this blob's content."""
        algorithm = "sha1" if len(self.sha) == 40 else "sha256"
        return self.sha == hashlib.new(algorithm, b"blob %d\0" % self.size + data[: self.size]).hexdigest()

    @classmethod
    def of(cls, data: bytes) -> "Blob":
        return cls(hashlib.sha1(b"blob %d\0" % len(data) + data).hexdigest(), len(data))

    def equals(self, data: bytes | None) -> bool:
        return data is not None and len(data) == self.size and self.starts(data)


@dataclass
class Commit:
    """A commit that is yet to be made: its authors, message and files."""

    authors: list[str]
    at: str
    lines: list[str]  # the first is the subject
    contents: dict[str, bytes | None] = field(default_factory=dict)
    trailers: dict[str, str] = field(default_factory=dict)
    is_a_command: bool = False  # of the operator's

    def message(self) -> str:
        subject = self.lines[0]
        body = self.lines[1:]
        if len(subject) > 100:
            subject = subject[:99] + "…"
            body = self.lines  # the body gives the first line in full
        bullets = [f"- {line}" for line in body]
        trailers = [f"Co-authored-by: {_identity(author)}" for author in self.authors[1:]]
        trailers += [f"{key}: {value}" for key, value in self.trailers.items()]
        paragraphs = [subject, "\n".join(bullets), "\n".join(trailers)]
        return "\n\n".join(filter(None, paragraphs))


def git_command(environment: dict[str, str]) -> list[str]:
    """The start of a git command line that sees `environment`, and nothing of another repository."""
    if not shutil.which("git"):
        raise GitFailed("git is not installed, so nothing can be committed. Install it.")
    inherited = (name for name in os.environ if _INHERITED.fullmatch(name) and name not in environment)
    unset = [part for name in inherited for part in ("-u", name)]
    return ["env", *unset, "git"] if unset else ["git"]


def _git(arguments: Sequence[str], cwd: Path, environment: dict[str, str], **options: Any) -> tuple[int, bytes, str]:
    os.environ.setdefault("GIT_PYTHON_REFRESH", "quiet")
    import git

    # A session of its own, so that Ctrl-C in the terminal does not cut a commit short.
    result: Any = git.Git(cwd).execute(
        [*git_command(environment), *_SETTINGS, *arguments],
        env=_ISOLATED_ENV | environment,
        with_extended_output=True,
        with_exceptions=False,
        stdout_as_string=False,
        strip_newline_in_stdout=False,
        start_new_session=True,
        **options,
    )
    return result[0], result[1], result[2]


@contextmanager
def _temporary_folder() -> Iterator[str]:
    """A folder for files that git must read. It is often on the org's own disk, and then fills with it."""
    try:
        with tempfile.TemporaryDirectory() as name:
            yield name
    except OSError as error:
        raise CannotWrite(f"Cannot write a temporary file: {error.strerror}. Make room, and start again.") from error


def merge_lines(theirs: str, base: str, ours: str, *, keep_both: bool) -> tuple[str, bool]:
    """Merge three ways, preferring `theirs` in a conflict. Also says whether nothing of `ours` was dropped."""
    sides = {"theirs": theirs, "base": base, "ours": ours}
    with _temporary_folder() as name:
        for leaf, text in sides.items():
            Path(name, leaf).write_bytes(text.encode())
        try:
            union_status, union, _ = _git(["merge-file", "-p", "--union", *sides], Path(name), {})
            # To git, "ours" is the first file, which is `theirs` here.
            preferred_status, preferred, _ = _git(["merge-file", "-p", "--ours", *sides], Path(name), {})
        except GitFailed:
            return theirs, False
    if union_status or preferred_status:
        return theirs, False
    if keep_both:
        return union.decode(), True
    return preferred.decode(), preferred == union


class Repository:
    """The git repository that holds an org's history, and the commands that Quorum runs on it."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._hidden = root / ".quorum" / "history.git"

    @cached_property
    def folder(self) -> Path:
        """The `.git` at the org's root if that is new, empty or Quorum's; else .quorum/history.git."""
        own = self._root / ".git"
        if self._hidden.exists() or own.is_file():
            return self._hidden
        if not own.exists():
            inside_another = any((parent / ".git").exists() for parent in self._root.parents)
            return self._hidden if inside_another else own

        def ask(*arguments: str) -> bytes:
            return _git(arguments, self._root, self._environment(own))[1]

        # Only HEAD's first parents count: someone's repository may have fetched or merged an org's history.
        if first := ask("log", "--first-parent", "--max-parents=0", "--format=%B%n.", "HEAD", "--"):
            marked = MARK.encode() in first.split(b"\n")
            return own if marked or ((own / "shallow").exists() and _is_shallow_org(ask)) else self._hidden
        if OWN_RULES.search(files.read(own / "info" / "exclude") or b""):
            return own  # too damaged to show its first commit, which is no reason to start a second history
        return self._hidden if ask("for-each-ref", "--count=1") or ask("ls-files") else own

    @property
    def hidden(self) -> bool:
        return self.folder == self._hidden

    def environment(self) -> dict[str, str]:
        return self._environment(self.folder)

    def _environment(self, folder: Path) -> dict[str, str]:
        return {"GIT_DIR": str(folder), "GIT_WORK_TREE": str(self._root)}

    def run(self, *arguments: str, **options: Any) -> bytes:
        status, output, errors = _git(arguments, self._root, self.environment(), **options)
        if status:
            reason = next((line for line in errors.splitlines() if line.strip()), f"exit status {status}")
            raise GitFailed(f"git {arguments[0]} failed in {self.folder}: {reason}")
        return output

    def create(self) -> None:
        """Make the repository if there is none, or finish one whose creation was cut short."""
        made = [self.folder / name for name in ("HEAD", "config")]
        blank = [path for path in made if not (files.read(path) or b"").strip(b"\0")]
        if not blank and all((self.folder / name).exists() for name in ("objects", "refs")):
            return
        files.make_folder(self.folder)
        branches = [entry.name for entry in files.entries(self.folder / "refs" / "heads") if "." not in entry.name]
        for path in (*blank, *self.folder.glob("*.lock")):
            files.remove(path)
        branch = branches[0] if len(branches) == 1 else "main"
        self.run("init", "--quiet", "--template=", f"--initial-branch={branch}")
        for path in made:  # git does not sync these
            files.write(path, files.read(path) or b"")

    def has_commits(self) -> bool:
        """Whether HEAD has a commit. Raises for a broken branch, which git would take for one not yet begun."""
        if not any(self.folder.glob("objects/*/*")):
            return False
        self.tip("refs/heads/")
        return bool(self.run("rev-list", "-1", "--ignore-missing", "HEAD", "--"))

    def damage(self) -> str:
        """What is wrong with the repository, and the remedy. Empty if every commit has all its objects."""
        if not (self.folder / "HEAD").exists():
            return ""
        arguments = ["fsck", "--connectivity-only", "--no-dangling", "--no-progress"]
        status, output, errors = _git(arguments, self._root, self.environment())
        if not status:
            return ""
        report = errors + "\n" + output.decode("utf-8", "replace")
        reason = next((line for line in report.splitlines() if line), "")
        location = self.folder.relative_to(self._root)
        remedy = f"Restore {location} from a backup or a clone, or move it away to start a new history from the files."
        with suppress(GitFailed):
            branch = self.branch()
            reflog = files.read(self.folder / "logs" / branch) or b""
            tips = re.findall(rb"(?m)^[0-9a-f]{40,} ([0-9a-f]{40,}) ", reflog)
            if tips and branch in errors:
                remedy = f"Point the branch at its last commit: write {tips[-1].decode()} into {location}/{branch}."
        return f"History in {location} is damaged ({reason}). The org's files do not depend on it. {remedy}"

    def replaced_by_hand(self, prefix: str) -> Iterator[tuple[str, str, Blob]]:
        """Each file under `prefix` that a commit not made by Quorum changed or removed: revision, name, content."""
        pairs = []  # "commit parent", as diff-tree reads them
        for row in self.run("log", "--format=%H %ce %P").decode("utf-8", "replace").splitlines():
            commit, committer, *parents = row.split(" ")
            if f"<{committer}>" not in _identity(RUNTIME):
                pairs += [f"{commit} {parent}" for parent in parents if parent]
        if not pairs:
            return
        options = ("--stdin", "--always", "-r", "--no-renames", "--diff-filter=MDT", "--", prefix)
        revisions = (pair.split()[1] for pair in pairs)
        found = []
        for row in self._run_with_input(pairs, "diff-tree", *options):
            if not row.startswith(":"):
                revision = next(revisions)[:12]
            elif row.startswith(":100"):
                found.append((revision, row.partition("\t")[2], row.split()[2]))
        sizes = self._run_with_input([sha for _, _, sha in found], "cat-file", "--batch-check=%(objectsize)")
        for (revision, name, sha), size in zip(found, sizes, strict=True):
            if not size.isdecimal():
                raise GitFailed(f"{self.folder} has lost {name} of commit {revision}.")
            yield revision, name, Blob(sha, int(size))

    def _run_with_input(self, lines: list[str], *arguments: str) -> list[str]:
        with _temporary_folder() as name, open(Path(name, "input"), "w+b") as stream:
            stream.write("".join(f"{line}\n" for line in lines).encode())
            stream.seek(0)
            return self.run(*arguments, istream=stream).decode("utf-8", "replace").splitlines()

    def exclude(self, withheld: Sequence[str]) -> None:
        """Keep what history leaves out from a person's `git add` too. Their own rules stay."""
        rules = ["/*", *(f"!/{name}" for name in ROOTS)] if self.hidden else []
        rules += ignore_rules()
        rules += [_ignore_rule(name) for name in withheld]
        block = "\n".join(["# Quorum keeps these out of history.", *rules, "# End of Quorum's rules.\n"])
        path = self.folder / "info" / "exclude"
        present = files.read(path) or b""
        wanted = os.fsencode(block) + OWN_RULES.sub(b"", present)
        if wanted != present:
            files.write(path, wanted)

    def branch(self) -> str:
        head = (files.read(self.folder / "HEAD") or b"").decode("utf-8", "replace").strip()
        if head == "ref: refs/heads/.invalid":  # a reftable repository keeps HEAD elsewhere
            head = "ref: " + self.run("symbolic-ref", "HEAD").decode().strip()
        if not head.startswith("ref: ") or self.is_halfway():
            raise GitFailed(
                "Commits are waiting: the org's repository is in a merge, revert or rebase, or on no branch."
            )
        return head.removeprefix("ref: ")

    def is_halfway(self) -> bool:
        """Whether a person has begun a merge, revert or rebase, and has not committed it."""
        return any((self.folder / name).exists() for name in _UNFINISHED)

    def tip(self, branch: str) -> str:
        status, output, errors = _git(
            ["for-each-ref", "--format=%(objectname)", branch], self._root, self.environment()
        )
        if status or "broken ref" in errors:
            raise GitFailed(f"The branch in {self.folder} cannot be read ({errors.strip()}). Run `quorum doctor`.")
        return output.decode().strip()

    def tree(self, commit: str) -> dict[str, Blob]:
        blobs = {}
        for row in self.run("ls-tree", "-r", "-l", "-z", commit, "--", *ROOTS).split(b"\0")[:-1]:
            about, _, name = row.partition(b"\t")
            mode, _, sha, size = about.decode().split()
            if mode.startswith("100"):
                blobs[os.fsdecode(name)] = Blob(sha, int(size))
        return blobs

    def commit(self, branch: str, parent: str, commits: list[Commit]) -> str:
        """Add `commits` and return the new tip. Fails, changing nothing, if the branch moved meanwhile."""
        self._clear_stale_lock(f"{branch}.lock", 3)
        self._clear_stale_lock("HEAD.lock", 3)
        with tempfile.TemporaryFile(dir=self.folder) as stream:
            for commit in commits:
                when = f"{int(datetime.fromisoformat(commit.at).timestamp())} +0000"
                header = f"commit {branch}\nmark :1\nauthor {_identity(commit.authors[0])} {when}\n"
                stream.write(f"{header}committer {_identity(RUNTIME)} {when}\n".encode())
                stream.write(_data(commit.message().encode("utf-8", "replace") + b"\n"))
                if parent and commit is commits[0]:
                    stream.write(f"from {parent}\n".encode())
                # Removals first: a file may have given way to a folder of the same name.
                for name, content in sorted(commit.contents.items(), key=lambda item: item[1] is not None):
                    stream.write(self._file_command(name, content))
            stream.write(b"get-mark :1\ndone\n")
            stream.seek(0)
            return self.run("fast-import", "--quiet", "--done", istream=stream).decode().strip()

    def catch_up_index(self) -> bool:
        """Make `git status` agree with the new commits. False while someone else holds the index."""
        self._clear_stale_lock("index.lock", 600)
        try:
            self.run("reset", "--quiet", "HEAD", "--", *ROOTS)
        except GitFailed as error:
            # Git does not sync the index, so a power cut can ruin it. It holds nothing that history lacks.
            if not _CORRUPT_INDEX.search(str(error)) or not (self.folder / "index").exists():
                return False
            files.remove(self.folder / "index")
            return self.catch_up_index()
        return True

    def pack_if_due(self) -> "subprocess.Popen[bytes] | None":
        """Pack, in the background, once enough loose objects have gathered."""
        environment = self.environment()
        return packing.pack(self.folder, [*git_command(environment), *_SETTINGS], _ISOLATED_ENV | environment)

    def _file_command(self, name: str, content: bytes | None) -> bytes:
        path = b'"%s"' % re.sub(rb'["\\\n]', lambda match: b"\\%03o" % match[0][0], os.fsencode(name))
        if content is None:
            return b"D %s\n" % path
        mode = b"755" if os.access(self._root / name, os.X_OK) else b"644"
        return b"M %s inline %s\n" % (mode, path) + _data(content)

    def _clear_stale_lock(self, name: str, seconds: float) -> None:
        if files.age(self.folder / name) > seconds:
            (self.folder / name).unlink(missing_ok=True)


def _is_shallow_org(ask: Callable[..., bytes]) -> bool:
    """A shallow clone lacks the first commit. It is an org's if Quorum committed to it, or it holds little else."""
    if _identity(RUNTIME).encode() in ask("log", "--first-parent", "--format=%cn <%ce>", "HEAD", "--").split(b"\n"):
        return True
    names = os.fsdecode(ask("ls-tree", "--name-only", "HEAD")).splitlines()
    only_org = all(name in ROOTS or name.startswith((".git", "README", "LICENSE")) for name in names)
    return only_org and bool(ask("ls-tree", "HEAD", "workspace/audit/.gitattributes"))


def _ignore_rule(name: str) -> str:
    """A gitignore pattern for one path, with its special characters escaped."""
    return "/" + re.sub(r"[\\*?\[ ]", r"\\\g<0>", name).replace("\n", "?")


def _identity(actor: str) -> str:
    name = re.sub(r"[<>\s\0]", "-", actor) or RUNTIME
    return f"{name} <{name}@quorum.invalid>"


def _data(content: bytes) -> bytes:
    return b"data %d\n%s\n" % (len(content), content)
