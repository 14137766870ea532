"""What `make run` prints while it sets up, with shell scripts in place of pip and Quorum."""

import os
import shutil
import subprocess
from pathlib import Path

ROOT = Path(__file__).parents[2]


def make_run(folder, pip):
    for name in ("Makefile", "pyproject.toml", "constraints.txt"):
        shutil.copy(ROOT / name, folder)
    (folder / ".venv/bin").mkdir(parents=True, exist_ok=True)
    for name, script in {"pip": pip, "quorum": "echo Running"}.items():
        program = folder / ".venv/bin" / name
        program.write_text(f"#!/bin/sh\n{script}\n")
        program.chmod(0o755)
    return subprocess.run(["make", "run"], cwd=folder, env={"PATH": os.environ["PATH"]}, capture_output=True, text=True)


def test_an_install_that_works_prints_one_line(tmp_path):
    done = make_run(tmp_path, "echo Collecting click; echo A notice >&2")
    assert done.stdout == "Installing Quorum and llama.cpp into .venv.\nRunning\n"
    assert done.stderr == ""


def test_an_install_that_fails_shows_why_and_starts_nothing(tmp_path):
    done = make_run(tmp_path, "echo The conflict is caused by click; exit 1")
    assert done.returncode
    assert "The conflict is caused by click" in done.stderr
    assert "Running" not in done.stdout
    assert not (tmp_path / ".venv/.local").exists()
