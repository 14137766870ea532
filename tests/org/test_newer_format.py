import click
import pytest

from quorum import Org, QuorumError
from quorum.cli import quorum
from quorum.testing import says
from quorum.web import Server
from tests.orgs import obliging

NEWER = "format = 2\n[galaxy]\nstars = 3\n"
REFUSAL = "is in format 2, and this Quorum knows only format 1. Upgrade Quorum"


def snapshot(home):
    return {path: path.is_file() and path.read_bytes() for path in home.root.rglob("*")}


def command_lines(group=quorum, words=()):
    """Every command, with a value for whatever it requires."""
    for name, command in group.commands.items():
        if isinstance(command, click.Group):
            yield from command_lines(command, (*words, name))
        if not isinstance(command, click.Group) or command.invoke_without_command:
            required = (param for param in command.params if param.required)
            values = ([*p.opts[:1] * isinstance(p, click.Option), __file__] for p in required)
            yield [*words, name, *(word for value in values for word in value)]


def test_every_command_refuses_it_and_nothing_is_written_or_recovered(home, monkeypatch):
    monkeypatch.setenv("QUORUM_TOKEN", "dummy")
    home.write("quorum.toml", NEWER)
    home.write(".quorum/journal", "a journal in a form that is yet to be invented")
    before, lines = snapshot(home), [line for line in command_lines() if line[0] not in ("init", "completion")]
    assert len(lines) > 50
    results = {" ".join(line): home.cli(*line, input="some input\n") for line in lines}
    assert {line: r.output for line, r in results.items() if r.exit_code != 1 or REFUSAL not in r.stderr} == {}
    assert home.cli("init").exit_code == 1
    assert snapshot(home) == before


@pytest.mark.parametrize(
    "saved",
    [
        NEWER.encode("utf-16"),
        NEWER.replace("\n", "\r\n").encode("utf-8-sig"),
        '"Format" = "2"',
        "format\xa0= 2",
        "format = 2\nsyntax := [[that is not TOML",
        "<<<<<<< HEAD\nformat = 1\n=======\nformat = 2\n>>>>>>> theirs\n",
    ],
)
def test_open_refuses_it_however_the_rest_reads(home, saved):
    home.write("quorum.toml", saved)
    with pytest.raises(QuorumError, match=REFUSAL):
        Org.open(home.root)
    assert not (home.root / ".quorum").exists()


def test_a_mission_that_mentions_a_format_is_only_text(home):
    home.configure('[org]\nmission = """\nformat = 2\n"""')
    assert home.cli("pause").exit_code == 0


def test_a_running_org_stops_and_writes_nothing_more(home):
    first, second, seen = home.task(), home.task(), {}

    def upgraded(request):
        home.write("quorum.toml", NEWER)
        seen.update({path: data for path, data in snapshot(home).items() if "workspace" in path.parts})
        return says("Done.")

    with pytest.raises(QuorumError, match=REFUSAL):
        home.run(model := obliging(upgraded))
    assert len(model.requests) == 1
    assert {path: data for path, data in snapshot(home).items() if "workspace" in path.parts} == seen
    home.configure()
    home.run()
    assert [home.show(id)["status"] for id in (first, second)] == ["done", "done"]


def test_an_idle_org_and_a_server_stop_too(home):
    with home.open() as org, pytest.raises(QuorumError, match=REFUSAL):
        org.run(on_event=lambda event: event.type == "org.idle" and home.write("quorum.toml", NEWER))
    home.configure()
    with home.open() as org, Server(org, port=0, alone=True) as server:
        home.write("quorum.toml", NEWER)
        with pytest.raises(QuorumError, match=REFUSAL):
            server.wait()
