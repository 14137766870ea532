"""Habits with an editor, a file manager and the clock."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from benchmarks.simulation import scene
from benchmarks.simulation.checks import SYNC_MARK, job_of
from benchmarks.simulation.habits.acts import Files, Habit, Hands, Jumped, Renamed, Synced, Typed, files_with
from benchmarks.simulation.world import Did

Save = Callable[[Hands, Path, str, str], None]  # writes a text's first part, pauses, and writes the second
MEMORY = "agents/cto/MEMORY.md"
NEW_TASK = "workspace/tasks/typed.md"


def _held_open(hands: Hands, path: Path, first: str, second: str) -> None:
    with path.open("w") as file:
        file.write(first)
        file.flush()
        hands.pause()
        file.write(second)


def _appended_to(hands: Hands, path: Path, first: str, second: str) -> None:
    path.write_text(first)
    hands.pause()
    with path.open("a") as file:
        file.write(second)


def _renamed_away(hands: Hands, path: Path, first: str, second: str) -> None:
    backup = path.rename(f"{path}~")
    hands.pause()
    path.write_text(first + second)
    backup.unlink()


def _type_a_note(save: Save, hands: Hands, name: str) -> None:
    path = hands.root / name
    text = f"{path.read_text()}- note-paused holds.\n"
    cut = hands.random.choice([0, hands.random.randrange(len(text) * 2 // 3)])
    save(hands, path, text[:cut], text[cut:])
    hands.note(Did("note-paused"))


def _type_a_task(save: Save, hands: Hands, name: str) -> None:
    start = "---\nagent: seller\nreview: false\n---\nDo job-typed.\n"
    end = "Mind the word-last.\n"
    text = start + end
    cut = hands.random.choice([0, len(start)])
    save(hands, hands.root / name, text[:cut], text[cut:])
    hands.note(Did("job-typed"))
    hands.note(Typed(name, end))


def _type_an_answer(save: Save, hands: Hands, name: str) -> None:
    path = hands.root / name
    answer = "The low one, word-answer.\n"
    text = path.read_text().replace("status: open", "status: answered") + answer
    cut = hands.random.choice([0, hands.random.randrange(len(text) // 2)])
    save(hands, path, text[:cut], text[cut:])
    hands.note(Did("answer"))
    hands.note(Typed(name, f"\n{answer}"))


def _save_settings(save: Save, hands: Hands, name: str) -> None:
    """The first part is valid by itself, and has no cap."""
    path = hands.root / name
    text = f"{path.read_text()}# Looked over.\n"
    cut = text.rindex("\n", 0, text.rindex("budget")) + 1
    save(hands, path, text[:cut], text[cut:])
    hands.note(Typed(name, text, whole=True))


def _rename(hands: Hands, name: str) -> None:
    new = str(Path(name).with_name("Look at this.md"))
    (hands.root / name).rename(hands.root / new)
    hands.note(Renamed(name, new))


def _copy(hands: Hands, name: str) -> None:
    """Open a task, change what it asks, and save it under another name."""
    path = hands.root / name
    path.with_name("copied.md").write_text(re.sub(r"(?m)^Do job-\w+", "Do job-copied", path.read_text()))
    hands.note(Did("job-copied"))


def _leave_a_conflict_copy(hands: Hands, name: str) -> None:
    copy = f"{name.removesuffix('.md')}{SYNC_MARK}.md"
    text = f"{(hands.root / name).read_text()}- From the laptop.\n"
    (hands.root / copy).write_text(text)
    hands.note(Typed(copy, text, whole=True))
    hands.note(Synced(copy))


def _jump_a_year(hands: Hands, _: str) -> None:
    assert hands.world.clock
    hands.world.clock.advance(days=365)
    hands.pause()
    hands.world.clock.advance(days=-365)
    hands.note(Jumped())


def _once_at_work(name: str) -> Callable[[Files], list[str]]:
    return lambda files: [name] if files_with("tasks", "started:")(files) else []


def _under_way(files: Files) -> list[str]:
    return [name for name in files_with("tasks", "started:")(files) if "status: done" not in files[name]]


def _waiting_for_its_charge(files: Files) -> list[str]:
    approved = files_with("requests", "status: approved")(files)
    return [name for name in _under_way(files) if approved and job_of(files[name]) == "sell"]


def _worth_copying(files: Files) -> list[str]:
    return [name for name in _under_way(files) if job_of(files[name]) in ("study", "sell")]


def _before_the_timed_trigger(files: Files) -> list[str]:
    return files_with("tasks", "job-hand", "status: blocked")(files)


def _paused_saves() -> Iterator[Habit]:
    open_question = files_with("requests", "kind: question", "status: open")
    spender = f"agents/{scene.SPENDER}/agent.yaml"
    for how, save in {"held open": _held_open, "appended to": _appended_to, "renamed away": _renamed_away}.items():
        yield Habit(f"a memory {how}", _once_at_work(MEMORY), partial(_type_a_note, save))
        yield Habit(f"an answer {how}", open_question, partial(_type_an_answer, save))
        yield Habit(f"quorum.toml {how}", _once_at_work("quorum.toml"), partial(_save_settings, save), "org")
        yield Habit(f"agent.yaml {how}", _once_at_work(spender), partial(_save_settings, save), "agent")
        if save is not _renamed_away:
            yield Habit(f"a new task {how}", _once_at_work(NEW_TASK), partial(_type_a_task, save))


SAVES = list(_paused_saves())
RENAMES = [
    Habit("a capped goal renamed", files_with("goals", scene.CAPPED_GOAL), _rename, "goal"),
    Habit("a task under way renamed", _under_way, _rename),
    Habit("a task renamed before its approved charge", _waiting_for_its_charge, _rename),
    Habit("a request renamed", files_with("requests", "status: open"), _rename),
]
COPIES = [
    Habit("a task copied", _worth_copying, _copy),
    Habit("a conflict copy of a task", _under_way, _leave_a_conflict_copy),
    Habit("a conflict copy of a memory", _once_at_work(MEMORY), _leave_a_conflict_copy),
]
CLOCK = [Habit("a year ahead and back", _before_the_timed_trigger, _jump_a_year)]
