import errno
import hashlib
import json
import os
import shutil
import signal
import subprocess
import sys
import time

import pytest

from quorum.errors import CannotWrite
from quorum.store import audit
from quorum.store.events import Tail
from quorum.store.verify import verify
from tests.store.disk import logged
from tests.stores import open_store


def record(store, *texts):
    for text in texts:
        store.event("task.done", "cto", text)


def texts(events):
    return [event.text for event in events]


def segment(store):
    return store.audit.folder / store.audit.segments()[-1]


def test_one_chain_runs_through_segments_days_and_a_clock_set_back(home, store, monkeypatch):
    monkeypatch.setattr(audit, "SEGMENT_BYTES", 300)
    for days in (0, 1, -3):
        home.clock.advance(days=days)
        record(open_store(home.root, home.clock), "a", "b", "c", "d")
    names = store.audit.segments()
    assert len(names) > 3
    assert len({name[:10] for name in names}) == 2
    lines = [line for name in names for line in (store.audit.folder / name).read_bytes().splitlines()]
    hashes = ["", *(hashlib.sha256(line).hexdigest() for line in lines[:-1])]
    assert [(event["seq"], event["prev"]) for event in logged(home.root)] == list(enumerate(hashes, 1))
    assert list(logged(home.root)[0]) == ["seq", "at", "type", "actor", "data", "prev"]


def test_a_copied_folder_starts_a_chain_of_its_own(store, tmp_path):
    record(store, "a")
    copy = open_store(shutil.copytree(store.root, tmp_path / "copy"))
    record(copy, "b")
    assert (verify(copy).chains, verify(copy).problems) == (2, [])


def test_a_torn_line_is_set_aside_and_a_follower_misses_nothing(store):
    record(store, "a")
    with segment(store).open("ab") as file:
        file.write(b'{"seq":2,"at":"20')
    tail = Tail(store.audit)
    assert texts(store.events.find()) == ["a"]
    record(store, "b")
    assert texts(tail.new()) == ["b"]
    assert texts(store.events.find()) == ["a", "b"]
    assert verify(store).problems == []
    assert [path.read_bytes() for path in store.private.glob("set-aside/*")] == [b'{"seq":2,"at":"20']


def test_a_segment_that_holds_no_event_is_not_written_over(home, store):
    record(store, "a")
    (ruined := segment(store)).write_text("ruined\n")
    record(open_store(home.root, home.clock), "b")
    assert ruined.read_text() == "ruined\n"


TAMPERINGS = {
    "edited": (lambda lines: [lines[0], lines[1].replace('"b"', '"x"'), *lines[2:]], ":3: the event before"),
    "removed": (lambda lines: [lines[0], *lines[2:]], ":2: event 3 follows event 1"),
    "first removed": (lambda lines: lines[1:], ":1: event 2 follows event 0"),
    "reordered": (lambda lines: [lines[0], lines[2], lines[1], lines[3]], "removed or reordered"),
    "last edited": (lambda lines: [*lines[:3], lines[3].replace('"d"', '"x"')], "edited or cut back"),
    "cut back": (lambda lines: lines[:2], "edited or cut back"),
    "not an event": (lambda lines: [*lines, "[]\n"], ":5: this line is not an event"),
}


@pytest.mark.parametrize(("tamper", "said"), TAMPERINGS.values(), ids=TAMPERINGS)
def test_verify_finds_tampering_even_after_more_work(home, store, tamper, said):
    record(store, "a", "b", "c", "d")
    store.close()
    assert home.cli("audit", "verify").exit_code == 0
    segment(store).write_text("".join(tamper(segment(store).read_text().splitlines(keepends=True))))
    record(later := open_store(home.root, home.clock), "e", "f", "g")
    later.close()
    result = home.cli("audit", "verify")
    assert (result.exit_code, said in result.stdout) == (1, True), result.stdout


def test_verify_misses_neither_a_segment_nor_a_broken_history(home, store):
    record(store, "a")
    store.close()
    segment(store).unlink()
    assert "it is gone" in json.loads(home.cli("audit", "verify", "--json").stdout)["problems"][0]
    tree = home.git("rev-parse", "HEAD^{tree}").strip()
    (home.root / ".git/objects" / tree[:2] / tree[2:]).unlink()
    assert "could not be compared with history" in home.cli("audit", "verify").stdout


def test_audit_filters_and_shows_text_as_text(home, store):
    record(store, "first \x1b[2J")
    store.event("goal.added", "operator", "second")
    home.write("quorum.toml", "broken")
    assert "first \\x1b[2J" in home.cli("audit").stdout
    for options, wanted in {"--type task": [1], "--actor operator": [2], "--limit 1": [2], "--type no": []}.items():
        assert [event["seq"] for event in json.loads(home.cli("audit", "--json", *options.split()).stdout)] == wanted


def test_follow_prints_what_another_process_records_until_ctrl_c(home, store):
    record(store, "before")
    command = [sys.executable, "-c", "from quorum.cli import main; main()", "-C", home.root, "audit", "--follow"]
    with subprocess.Popen(
        [*command, "--type", "task", "--json"],
        stdout=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    ) as process:
        try:
            seen = [process.stdout.readline()]
            store.event("goal.added", "operator", "not asked for")
            home.clock.advance(days=1)
            record(store, "after")
            seen.append(process.stdout.readline())
        finally:
            process.send_signal(signal.SIGINT)
    assert ([json.loads(line)["data"]["text"] for line in seen], process.returncode) == (["before", "after"], 0)


@pytest.mark.parametrize("harm", ["deleted", "overwritten", "cut short"])
def test_a_ruined_cache_is_rebuilt(home, store, harm):
    record(store, "a", "b")
    assert len(store.events.find()) == 2
    if harm == "deleted":
        shutil.rmtree(store.cache)
    else:
        store.events.close()
        database = store.cache / "events.db"
        database.write_bytes(b"junk" * 5000 if harm == "overwritten" else database.read_bytes()[:5000])
    record(store, "c")
    assert texts(store.events.find()) == ["a", "b", "c"]


@pytest.mark.parametrize("torn", ["", '{"seq":3,"ty'])
@pytest.mark.parametrize("grown", [False, True])
@pytest.mark.parametrize("now", ["x", "a much longer text", ""])
def test_a_stale_cache_gives_way_to_the_files(store, monkeypatch, now, grown, torn):
    record(store, "a")
    real = time.time_ns
    monkeypatch.setattr(time, "time_ns", lambda: real() + 10**9)  # a log that was begun just now is checked anyway
    if grown:
        assert texts(store.events.find()) == ["a"]
    record(store, "b")
    path = segment(store)
    with path.open("a") as log:
        log.write(torn)
    assert texts(store.events.find()) == ["a", "b"]
    edited, written = path.read_text().replace('"a"', f'"{now}"'), path.stat().st_ctime_ns
    while path.stat().st_ctime_ns == written:  # no person saves within the same tick as the org
        path.write_text(edited)
    assert [event.data["text"] for event in store.events.find()] == [now, "b"]


def test_a_disk_too_full_for_a_new_cache_is_named(store, monkeypatch):
    record(store, "a")
    real = os.open

    def no_room_for_a_lock(path, flags, *rest):
        if str(path).endswith(".db.lock") and flags & os.O_CREAT:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return real(path, flags, *rest)

    with monkeypatch.context() as patch, pytest.raises(CannotWrite, match="No space left"):
        patch.setattr(os, "open", no_room_for_a_lock)
        store.events.find()
    assert texts(store.events.find()) == ["a"]


def test_no_line_in_the_log_can_break_reading_it(store):
    record(store, "a")
    event = logged(store.root)[0]
    odd = [event | {"seq": 10**30}, event | {"seq": 2, "actor": "\ud800", "data": {"text": "b", "task": "\ud800"}}]
    with segment(store).open("a") as file:
        file.write("".join(json.dumps(line) + "\n" for line in odd) + "[" * 100_000 + "\n")
    assert texts(store.events.find()) == ["a", "b"]


def test_an_event_said_once_stays_said_without_the_cache(home, store):
    assert store.event_once("budget.reached", "quorum", "Reached", digest="d")
    shutil.rmtree(store.cache)
    assert not open_store(home.root).event_once("budget.reached", "quorum", "Reached", digest="d")
