"""What a sandbox must show of a program that is installed outside the system's folders."""

import os
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from quorum.store import files


@dataclass(frozen=True)
class Installed:
    """A command line that works in the sandbox once `needs` are shown there, each under its own path."""

    words: tuple[str, ...]
    needs: tuple[Path, ...]


def find(words: Sequence[str], search_path: str) -> Installed:
    """Find a program, its interpreter, and the files that its arguments name. Raises `FileNotFoundError`."""
    program = _which(words[0], search_path)
    # An installer such as nvm puts the right interpreter beside the program.
    interpreter = _interpreter(program, f"{program.parent}:{search_path}")
    programs = [Path(interpreter[0]), program] if interpreter else [program]
    named = [Path(word) for word in words[1:] if os.path.isabs(word) and os.path.isfile(word)]
    needs = [path for each in [*programs, *named] for path in _needs(each)]
    start = [_to_run(programs[0]), *interpreter[1:], *map(_to_run, programs[1:])]
    arguments = [_to_run(Path(word)) if Path(word) in named else word for word in words[1:]]
    return Installed((*start, *arguments), tuple(dict.fromkeys(needs)))


def _which(name: str, search_path: str) -> Path:
    if not (found := shutil.which(name, path=search_path)):
        raise FileNotFoundError(name)
    return Path(os.path.realpath(os.path.dirname(found)), os.path.basename(found))


def _interpreter(program: Path, search_path: str) -> list[str]:
    """The program and arguments on a script's first line."""
    line = files.read_at(program, 0, 256).partition(b"\n")[0]
    words = os.fsdecode(line[2:]).split() if line.startswith(b"#!") else []
    if words and os.path.basename(words[0]) == "env":
        words = [word for word in words[1:] if word != "-S"]
    return [str(_which(words[0], search_path)), *words[1:]] if words else []


def _virtual_environment(path: Path) -> Path | None:
    return path.parent.parent if (path.parent.parent / "pyvenv.cfg").is_file() else None


def _to_run(path: Path) -> str:
    """Python finds its virtual environment by the link that started it. Other links may not be in the sandbox."""
    return str(path if _virtual_environment(path) else path.resolve())


def _needs(path: Path) -> list[Path]:
    real = path.resolve()
    if packages := [folder for folder in real.parents if folder.name == "node_modules"]:
        return [packages[-1]]
    libraries = [real.parent.parent / "lib"] if real.parent.name == "bin" else []
    if environment := _virtual_environment(path):
        return [environment, real.parent, *libraries]
    return [real, *libraries]
