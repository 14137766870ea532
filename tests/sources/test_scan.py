import asyncio
import bz2
import gzip
import json
import lzma
import os
from datetime import UTC, datetime
from itertools import islice, product
from zoneinfo import ZoneInfo

import pytest

from quorum.errors import ToolError
from quorum.sources import scan as scanning
from quorum.sources.groups import LogQuery
from quorum.sources.timestamps import Timestamps
from quorum.sources.worker import ScanRequest, read_logs
from quorum.store.secrets import SecretStore

NOW = datetime(2026, 1, 5, 9, tzinfo=UTC)
EIGHT = NOW.timestamp() - 3600
AT = "2026-01-05 08:00:00"
SECRET = "hunter2-correct-horse-battery"


def order(folder, query="", errors=False, path="app.log"):
    question = LogQuery(query, NOW.timestamp() - 86_400, NOW.timestamp(), errors)
    return ScanRequest(folder, (path,), question, UTC, NOW, SecretStore(folder / "secrets"))


@pytest.fixture
def read(tmp_path):
    SecretStore(tmp_path / "secrets").set("DB", SECRET)

    def read(content=None, **options):
        if content is not None:
            (tmp_path / "app.log").write_bytes(content if isinstance(content, bytes) else content.encode())
        return order(tmp_path, **options).run()

    return read


def counts(found):
    return [group.count for group in found.groups]


@pytest.mark.parametrize(
    "line",
    [
        "2026-01-05T08:00:00Z up",
        "2026-01-05 08:00:00,123 up",
        "[2026-01-05 09:00:00 +0100] [7] up",
        "2026-01-05T03:00:00.123456789-05:00 stdout F up",
        "2026-01-05 08:00:00.123 UTC [7] up",
        "2026/01/05 08:00:00 up",
        '10.0.0.1 - - [05/Jan/2026:10:00:00 +0200] "GET / HTTP/1.1" 200 up',
        "[05/Jan/2026 08:00:00] up",
        "05-Jan-2026 08:00:00.123 up",
        "05.01.2026 08:00:00 up",
        "Jan  5 08:00:00 web app[7]: up",
        "Jan 05, 2026 8:00:00 AM up",
        "[Mon Jan 05 08:00:00.123456 2026] up",
        "I0105 08:00:00.123456 7 main.go:1] up",
        'level=info time="2026-01-05T08:00:00Z" msg=up',
        f"{EIGHT:.3f} up",
    ],
)
def test_common_ways_to_write_a_time(line):
    at, rest = Timestamps(UTC, NOW).split(line)
    assert at == EIGHT and rest.endswith("up") and ":00:00" not in rest


def test_a_time_without_a_zone_or_a_year_is_completed():
    stamps = Timestamps(ZoneInfo("Europe/Berlin"), NOW)
    assert stamps.split("2026-01-05 09:00:00 up")[0] == EIGHT
    assert stamps.split("Dec 31 23:00:00 up")[0] == datetime(2025, 12, 31, 22, tzinfo=UTC).timestamp()
    assert stamps.split("2026-13-45 08:00:00 up")[0] is None


def test_similar_lines_in_the_window_make_one_group(read):
    found = read(
        "2026-01-03 08:00:00 ERROR order 1 for 'old' failed id=a user a@example.com\n"
        "2026-01-05 08:30:00 ERROR order 22 for 'Ann Lee' failed id=beef user b@example.com\n"
        f"{AT} ERROR order 3f9a for 'Bo' failed id=x7 user c@example.org\n"
        f"{AT} INFO finished with no error\n"
        "2026-01-05 09:00:01 ERROR too late\n"
    )
    assert [(g.count, g.error, g.first, g.last) for g in found.groups] == [
        (2, True, EIGHT, EIGHT + 1800),
        (1, False, EIGHT, EIGHT),
    ]


def test_a_request_is_an_error_by_its_status_alone(read):
    line = '10.0.0.{0} - - [05/Jan/2026:08:00:00 +0000] "{1} HTTP/1.1" {2} 5 "-" "Browser {1}"\n'
    asked = [("GET /cart/1", 200), ("GET /cart/2", 502), ("GET /cart/33?x=y", 502), ("POST /error", 200)]
    assert counts(read("".join(line.format(n, *each) for n, each in enumerate(asked)), errors=True)) == [2]


PYTHON = """ERROR request {n} failed
Traceback (most recent call last):
  File "/app/{place}.py", line {n}, in total
    return row[name]
           ~~~^^^^^^
KeyError: {word}

During handling of the above exception, another exception occurred:

Traceback (most recent call last):
  File "/app/views.py", line 9, in post
    raise Broken(name)
shop.Broken: {word}"""
JAVA = """ERROR [main] request {n} failed
java.lang.IllegalStateException: {word}
\tat shop.{place}.total(Cart.java:{n})
Caused by: java.io.IOException: closed
\tat shop.Db.read(Db.java:7)
\t... 12 more"""
NODE = """TypeError: Cannot read {word}
    at total (/app/{place}.js:{n}:5)
    at process.run (node:internal/process:95:5)"""
GO = """panic: runtime error: {word}

goroutine {n} [running]:
main.(*Cart).total(0xc0000{n})
\t/app/{place}.go:{n} +0x1d
main.main()
\t/app/main.go:8 +0x2{n}"""
CARRIERS = {
    "plain": lambda text: f"{AT} {text}\n",
    "json": lambda text: json.dumps({"ts": EIGHT * 1000, "level": 50, "msg": "oops", "err": {"stack": text}}) + "\n",
    "docker": lambda text: "".join(json.dumps({"log": f"{x}\n", "time": AT}) + "\n" for x in text.split("\n")),
    "syslog": lambda text: "".join(f"Jan  5 08:00:00 web shop[7]: {x}\n" for x in text.split("\n")),
}


@pytest.mark.parametrize("carrier", CARRIERS)
@pytest.mark.parametrize(
    ("trace", "title"),
    [(PYTHON, "shop.Broken: red"), (JAVA, "IllegalStateException: red"), (NODE, "read red"), (GO, "error: red")],
    ids=["python", "java", "node", "go"],
)
def test_tracebacks_are_grouped_by_where_they_come_from(read, trace, title, carrier):
    cases = [(1, "cart", "red"), (25, "cart", "green"), (1, "till", "red")]
    text = "".join(CARRIERS[carrier](trace.format(n=n, place=place, word=word)) for n, place, word in cases)
    found = read(text + f"{AT} INFO fine\n")
    assert [(g.count, g.error, g.first) for g in found.groups] == [
        (2, True, EIGHT),
        (1, True, EIGHT),
        (1, False, EIGHT),
    ]
    assert found.groups[0].title.endswith(title) and "cart" in found.groups[0].example


def test_json_lines_of_any_shape_are_read(read):
    records = [
        {"timestamp": AT, "level": "error", "message": "lost 1"},
        {"time": EIGHT * 1e9, "severity": "ERROR", "msg": "lost 2"},
        {"time": AT, "level": "info", "msg": "error rate is fine"},
        {"time": 10**400, "level": ["odd"], "msg": {"a": None}, "error": 7},
    ]
    found = read("\n".join([*map(json.dumps, records), '{"cut": "sho', '{"a":' * 5000]))
    assert [(g.count, g.error) for g in found.groups][:2] == [(2, True), (1, False)] and found.total == 6


def test_a_query_has_words_phrases_and_exclusions(read):
    text = f"{AT} Card declined by bank\n{AT} card was declined\n{AT} card declined in test\n"
    assert [g.title for g in read(text, query='"card declined" -TEST').groups] == ["Card declined by bank"]
    assert read(text, query="declined card").total == 3
    assert read(text, query="(.*").total == 0


def test_rotated_and_packed_copies_are_read_once_each(read, tmp_path):
    line = f"{AT} ERROR lost\n".encode()
    copies = {"app.log.1": bytes, "app.log.2.gz": gzip.compress, "app.log-20260104.bz2": bz2.compress}
    for name, pack in (
        copies | {"app-2026-01-04.log.xz": lzma.compress, "app.logic": bytes, "app.log.9": bytes}
    ).items():
        (tmp_path / name).write_bytes(pack(line))
    os.utime(tmp_path / "app.log.9", (0, 0))
    assert counts(read(line)) == [5]
    assert counts(read(path="app*[gz1-9]")) == [5]


def test_a_file_cut_short_gives_what_it_has_and_says_so(read, tmp_path):
    (tmp_path / "app.log.1.gz").write_bytes(gzip.compress("".join(f"{AT} up {n}\n" for n in range(900)).encode())[:-40])
    found = read(f"{AT} down\n")
    assert found.total > 500 and "app.log.1.gz could not be read to its end" in found.remarks[0]


def test_nothing_to_read_is_an_error_and_not_a_quiet_day(read):
    with pytest.raises(ToolError, match=r"no file matches app\.log"):
        read()
    with pytest.raises(ToolError, match="not text"):
        read(b"PK\x03\x04zipped")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
def test_encodings_and_line_endings(read, encoding):
    (group,) = read((f"{AT} \x1b[31mERROR\x1b[0m café fermé\r\n" * 9).encode(encoding)).groups
    assert (group.count, group.title, group.first) == (9, "ERROR café fermé", EIGHT)


def test_huge_lines_and_entries_are_cut(read):
    found = read("\0" * 200_000 + f"{AT} ERROR {'x' * 3_000_000}\n{AT} ERROR deep\n" + "  at f (a.js:1)\n" * 9000)
    assert counts(found) == [1, 1] and all(len(g.example) <= 3000 and g.first == EIGHT for g in found.groups)


def test_a_flood_of_distinct_lines_pushes_out_neither_common_lines_nor_rare_errors(read, monkeypatch):
    monkeypatch.setattr(scanning, "MOST_GROUPS", 40)
    words = map("".join, islice(product("ghijklmn", repeat=4), 1000))
    found = read(f"{AT} ERROR rare\n" + "".join(f"{AT} INFO {word}\n{AT} INFO usual\n" for word in words))
    kept = {group.title: group.count for group in found.groups}
    assert len(kept) <= 40 and (kept["ERROR rare"], kept["INFO usual"], found.total) == (1, 1000, 2001)
    assert f"dropped with the rarest: {2001 - sum(kept.values())}." in found.remarks[-1]


@pytest.mark.parametrize("padding", [0, 370, 385, 4000])
def test_no_part_of_a_secret_survives_the_cut(read, padding):
    found = read(f"{AT} ERROR {'.' * padding}{SECRET}\n{AT} WARN {'.' * padding}sk_live_{'Z9' * 12}\n")
    assert found.total == 2 and "hunter" not in repr(found) and "sk_live" not in repr(found)


@pytest.mark.parametrize(
    "text",
    [
        "Authorization: Bearer PRIVATE1234567",
        "postgres://shop:PRIVATE@db/shop",
        '{"password": "very PRIVATE"}',
        "/login?access_token=PRIVATE&x=1",
        f"-----BEGIN PRIVATE KEY-----\n{'PRIVATEx' * 8}\n",
    ],
)
def test_credentials_that_were_never_stored_are_withheld(read, text):
    found = repr(read(f"{AT} ERROR {text}\n"))
    assert "PRIVATE" not in found and "[key withheld]" in found


def test_a_query_cannot_spell_out_a_secret(read):
    assert [read(f"{AT} login {SECRET}\n", query=query).total for query in ("hunter2", "-hunter2", "login")] == [
        0,
        1,
        1,
    ]


def test_a_link_planted_in_the_workspace_is_not_followed(read, tmp_path):
    (tmp_path / "workspace").mkdir()
    (tmp_path / "workspace/own.log").write_text("own\n")
    (tmp_path / "workspace/planted.log").symlink_to(tmp_path / "secrets/DB")
    assert [group.title for group in read(path="workspace/*.log").groups] == ["own"]


def test_stopping_a_scan_ends_its_process(tmp_path, monkeypatch):
    (tmp_path / "app.log").write_bytes(gzip.compress(b"up\n" * 1_000_000) * 1000)
    workers, start = [], asyncio.create_subprocess_exec

    async def stop_once_started():
        async def started(*command, **options):
            workers.append(await start(*command, **options))
            asyncio.get_running_loop().call_soon(job.cancel)
            return workers[0]

        monkeypatch.setattr(asyncio, "create_subprocess_exec", started)
        job = asyncio.create_task(read_logs(order(tmp_path)))
        await asyncio.wait([job])
        return job.cancelled()

    assert asyncio.run(stop_once_started()) and workers[0].returncode == 1


def test_a_no_break_space_is_a_space(read):
    assert read(f"{AT} up\n".replace(" ", "\xa0")).groups[0].first == EIGHT


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize(
    "lines",
    [
        [("注文の処理に失敗しました", "cp932")],
        [("订单处理失败，请稍后再试", "gb18030"), ("系统", "gb18030")],
        [("Błąd połączenia z bazą", "cp1250")],
        [("café fermé", "cp1252"), ("周二 — café", "utf-8")],
        [("Ошибка оплаты", "cp1251"), ("Склад закрыт", "utf-8")],
    ],
)
def test_each_line_is_read_in_the_encoding_that_wrote_it(read, lines, pack):
    data = b"".join(f"{AT} \x1b[31mERROR\x1b[0m {text}\n".encode(codec) for text, codec in lines)
    found = read(pack(data * 1000))
    assert {group.title: group.count for group in found.groups} == {f"ERROR {text}": 1000 for text, _ in lines}


def records(count):
    failed = {"time": AT, "level": "error", "message": "No [stock], {café}", "tags": [{"a": float("nan")}]}
    return [failed if n % 4 else {"time": AT, "level": "info", "message": f"Order {n} sent"} for n in range(count)]


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize(("codec", "pack"), [("utf-8", bytes), ("utf-8-sig", gzip.compress), ("utf-16", bytes)])
def test_a_json_array_gives_a_group_for_each_kind_of_record(read, indent, codec, pack):
    found = read(pack(json.dumps(records(4000), indent=indent, ensure_ascii=False).encode(codec)))
    assert [(group.title, group.count, group.error, group.first) for group in found.groups] == [
        ("INFO Order 0 sent", 1000, False, EIGHT),
        ("ERROR No [stock], {café}", 3000, True, EIGHT),
    ]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("[]\n", []),
        (json.dumps([f"{AT} ERROR down", f"{AT} ERROR down", f"{AT} up"]), [2, 1]),
        (f"{json.dumps(records(4))}\n" * 2, [2, 6]),
        (json.dumps([{"message": "x " * 100_000}, *records(4)]), [1, 1, 3]),
        ('[{"user": 7}] signed in\n' * 3, [3]),
        ('["main"] started\n' * 3, [3]),
    ],
    ids=["empty", "strings", "two arrays", "long item", "plain after a record", "plain after a string"],
)
def test_other_logs_that_start_with_a_bracket(read, text, expected):
    assert counts(read(text)) == expected


def test_a_json_array_that_is_cut_short_is_read_up_to_the_cut(read):
    found = read(json.dumps(records(9), indent=2)[:-20])
    assert counts(found) == [2, 6] and "item 9 of its JSON array is cut short" in found.remarks[0]


def test_a_json_record_loses_its_colour_codes_and_padding(read):
    lines = [{"level": "error ", "msg": "\x1b[31mdown\x1b[0m"}, {"level": "error", "msg": "down"}]
    (group,) = read("\n".join(map(json.dumps, lines))).groups
    assert (group.title, group.count) == ("ERROR down", 2)
