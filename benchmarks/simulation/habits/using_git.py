"""Habits with git: reverts, branch switches, resets and stashes."""

import os
import re
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from benchmarks.simulation.checks import GOAL, Evidence, job_of
from benchmarks.simulation.habits.acts import GaveUp, Habit, Hands, Reverted, Rewound, files_with, read_files

_PERSON = ("-c", "user.name=person", "-c", "user.email=person@example.invalid")
_REQUESTS = {"kind: question": "study", "kind: approval": "sell", "kind: budget": "spend"}
FURTHEST_BACK = 6  # commits


def _git(hands: Hands, *arguments: str) -> subprocess.CompletedProcess[str]:
    environment = os.environ | {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CEILING_DIRECTORIES": str(hands.root.parent)}
    command = ["git", *_PERSON, *arguments]
    return subprocess.run(command, cwd=hands.root, env=environment, capture_output=True, text=True, errors="replace")


def _insist(hands: Hands, *arguments: str) -> None:
    """Run plain git. If it refuses, try `quorum git`, and then give up."""
    for through_quorum in (False, True):
        if through_quorum:
            hands.quorum_git()
        with _watched(hands):
            done = _git(hands, *arguments)
            if not done.returncode:
                return
            if (hands.root / ".git/REVERT_HEAD").exists():
                _git(hands, "revert", "--abort")
                break
    raise GaveUp(done.stdout + done.stderr)


@contextmanager
def _watched(hands: Hands) -> Iterator[None]:
    """Note what git does to the files in this block, since that changes what the org should end with."""
    files = read_files(hands.root)
    effects = _effects_present(hands)
    yield
    files_now = read_files(hands.root)
    effects_now = _effects_present(hands)
    jobs = {_job_of_file(name, text) for name, text in files.items() ^ files_now.items()} - {""}
    hands.note(Rewound(frozenset(jobs), effects - effects_now, effects_now))


def _effects_present(hands: Hands) -> frozenset[str]:
    effects = Evidence(hands.root, hands.world).effects()
    return frozenset(effect.name for effect in effects if effect.count and not effect.lasting)


def _job_of_file(name: str, text: str) -> str:
    if name.startswith(("workspace/tasks/", "workspace/goals/")):
        return job_of(text)
    if name.startswith("workspace/requests/"):
        return next(job for kind, job in _REQUESTS.items() if kind in text)
    return GOAL if name.startswith("workspace/meetings/") else ""


def _commits(hands: Hands, *filters: str) -> list[str]:
    """Commits, newest first. If plain git shows none, the person looks with `quorum git`."""
    if not _git(hands, "rev-list", *filters, "HEAD").stdout:
        hands.quorum_git()
    if found := _git(hands, "rev-list", *filters, "HEAD").stdout.split():
        return found
    raise GaveUp("There is no such commit.")


def _an_earlier_commit(hands: Hands) -> str:
    return hands.random.choice(_commits(hands, "--skip=1", f"--max-count={FURTHEST_BACK}"))


def _revert_the_latest(hands: Hands, _: str) -> None:
    _revert(hands, _commits(hands, "--extended-regexp", "--author=^(ceo|cto|seller|spender) ")[0])


def _revert_an_earlier(hands: Hands, _: str) -> None:
    _revert(hands, hands.random.choice(_commits(hands, "--skip=1", '--grep= finished "')))


def _revert_the_draft(hands: Hands, _: str) -> None:
    _revert(hands, _commits(hands, '--grep= finished "Do job-draft')[0])


def _revert(hands: Hands, commit: str) -> None:
    _insist(hands, "revert", "--no-edit", commit)
    subject = _git(hands, "log", "-1", "--format=%s", commit).stdout
    if finished := re.match(r'\w+ finished "[^"]*job-(\w+)', subject):
        memories = _git(hands, "show", "--format=", commit, "--", "agents/*/MEMORY.md").stdout
        notes = set(re.findall(r"(?m)^\+.*?(note-\w+)", memories)) - set(re.findall(r"(?m)^-.*?(note-\w+)", memories))
        added = _git(hands, "show", "--format=", "--name-only", "--diff-filter=A", commit, "--", "workspace/docs")
        hands.note(Reverted(finished[1], tuple(sorted(notes)), tuple(added.stdout.splitlines())))


def _reset(hands: Hands, _: str) -> None:
    _insist(hands, "reset", "--hard", _an_earlier_commit(hands))


def _switch(hands: Hands, _: str) -> None:
    _insist(hands, "checkout", "-b", "trial", _an_earlier_commit(hands))


def _switch_and_return(hands: Hands, name: str) -> None:
    _switch(hands, name)
    hands.pause()
    _insist(hands, "checkout", "main")


def _stash(hands: Hands, _: str, *, pop: bool) -> None:
    _insist(hands, "stash", "--include-untracked", "--", "agents", "workspace")
    if pop:
        hands.pause()
        with _watched(hands):
            if _git(hands, "stash", "pop").returncode:
                _git(hands, "reset", "--merge")  # they leave the stash for later


_AT_WORK = files_with("tasks", "started:")
_WORK_DONE = files_with("tasks", "status: done")
REVERTS = [
    Habit("the latest commit of an agent reverted", _WORK_DONE, _revert_the_latest),
    Habit("an earlier finished task reverted", files_with("tasks", "job-launch", "started:"), _revert_an_earlier),
    Habit("the writing of a document reverted", files_with("tasks", "job-draft", "status: done"), _revert_the_draft),
]
REWINDS = [
    Habit("a switch to an older branch", _AT_WORK, _switch),
    Habit("a switch to an older branch and back", _AT_WORK, _switch_and_return),
    Habit("a hard reset", _AT_WORK, _reset),
    Habit("a stash", _AT_WORK, partial(_stash, pop=False)),
    Habit("a stash and its pop", _AT_WORK, partial(_stash, pop=True)),
]
