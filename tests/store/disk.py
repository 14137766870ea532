"""Short ways to change a store, and to watch it from other processes."""

import json
import subprocess
import sys
from pathlib import Path


def save(store, name, text, actor="cto", **options):
    with store.change(actor, **options):
        store.write(store.root / name, text)
        store.event("file.written", actor, f"{actor} wrote {name}")


def logged(root):
    """Events as the files hold them, without going through the cache."""
    segments = sorted((root / "workspace/audit").glob("*.jsonl"))
    return [json.loads(line) for segment in segments for line in segment.read_bytes().splitlines()]


def types(root):
    return [event["type"] for event in logged(root)]


def git(folder, *arguments):
    done = subprocess.run(["git", *map(str, arguments)], cwd=folder, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stderr
    return done.stdout


def every_object(store):
    return store.history.repository.run("cat-file", "--batch-all-objects", "--batch").decode("latin-1")


def elsewhere(root, code):
    """Start another process, in which `store` is the org's store."""
    start = "import sys, pathlib; from tests.stores import open_store; store = open_store(pathlib.Path(sys.argv[1]))\n"
    command = [sys.executable, "-c", start + code, str(root)]
    return subprocess.Popen(
        command, cwd=Path(__file__).parents[2], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    )
