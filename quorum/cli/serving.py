"""Commands that serve the org over HTTP and MCP, and commands for its access tokens."""

import os
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from typing import TYPE_CHECKING

import click

from quorum.cli.terminal import json_option, listing, open_org, say, tell
from quorum.errors import QuorumError
from quorum.event_types import AnnouncedType

if TYPE_CHECKING:
    from quorum.org import Org
    from quorum.store import Event
    from quorum.web import Server

Feed = Callable[["Event"], None]
port_option = click.option(
    "--port",
    type=click.IntRange(0, 65_535),
    metavar="N",
    help="Listen on this port, in place of [server] port. 0 takes a free one.",
)


def _addresses(server: "Server") -> str:
    return f"Dashboard: {server.link} (MCP is at /mcp, and REST at /api/v1)"


def with_server(org: "Org", port: int | None, feed: Feed) -> Feed:
    """A feed that starts the server once the org is running. An org that cannot be served still runs."""
    from quorum.web import CannotListen, Server

    def observe(event: "Event") -> None:
        feed(event)
        if event.type == "org.running":
            try:
                server = click.get_current_context().with_resource(Server(org, port=port))
                feed(_notice("server.listening", _addresses(server)))
            except CannotListen as error:
                feed(_notice("server.skipped", f"{error} The org runs without its server."))

    return observe


def _notice(kind: AnnouncedType, text: str) -> "Event":
    """Wrap a message as an event for the feed, so that a log of JSON lines gets no plain text."""
    from quorum.store import RUNTIME, Event

    return Event(kind, RUNTIME, datetime.now(UTC).isoformat(timespec="seconds"), {"text": text})


@click.command()
@click.option("--host", metavar="ADDRESS", help="Listen on this address, in place of [server] host.")
@port_option
def serve(host: str | None, port: int | None) -> None:
    """Serve the dashboard, REST and MCP, without running the agents."""
    from quorum.cli.feed import feed
    from quorum.web import Server

    write = feed()
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    click.get_current_context().call_on_close(lambda: signal.signal(signal.SIGTERM, before))
    with suppress(KeyboardInterrupt), Server(open_org(), host=host, port=port, alone=True) as server:
        write(_notice("server.listening", _addresses(server)))
        server.wait()
        raise QuorumError("The server stopped by itself. The lines above say why.")


@click.command()
def mcp() -> None:
    """Serve MCP on stdio, for a coding assistant.

    It acts as the holder of the token in the environment variable QUORUM_TOKEN; see `quorum token create`.
    """
    if not (token := os.environ.get("QUORUM_TOKEN", "").strip()):
        raise QuorumError("Set QUORUM_TOKEN. `quorum token create NAME --scope remember` makes a token.")
    org = open_org()
    org.tokens.authenticate(token).require("read")
    org.knowledge.prepare()

    import asyncio

    import structlog

    from quorum.web.mcp_server import over_stdio

    structlog.configure(logger_factory=structlog.PrintLoggerFactory(sys.stderr))  # stdout is reserved for MCP
    with suppress(KeyboardInterrupt):
        asyncio.run(over_stdio(org, token))


@click.group()
def token() -> None:
    """Let people and programs use the org over MCP and REST."""


@token.command()
@click.argument("member")
@click.option(
    "--scope",
    type=click.Choice(["read", "remember", "operator", "webhook"], case_sensitive=False),
    default="remember",
    show_default=True,
    help="read retrieves; remember also saves and proposes; operator also reviews and steers. "
    "webhook fires the trigger called MEMBER.",
)
def create(member: str, scope: str) -> None:
    """Make a token and print it. It is not shown again.

    MEMBER is a name that you choose for the person or program that will hold it.
    """
    tokens = open_org(needs_settings=False).tokens
    others = [row["id"] for row in tokens.list() if row["member"] == member.lower() and row["scope"] != "webhook"]
    say(tokens.create(member, scope))
    if others and scope != "webhook":
        tell(f"It shares {member}'s private context with their other tokens: {', '.join(others)}.")


@token.command("list")
@json_option
def list_tokens(as_json: bool) -> None:
    """List the tokens that are in force."""
    empty = "There are no tokens. Make one with `quorum token create NAME`."
    listing(open_org(needs_settings=False).tokens.list(), as_json, ["id", "member", "scope", "created"], empty)


@token.command()
@click.argument("which", metavar="ID|MEMBER")
def revoke(which: str) -> None:
    """Revoke one token, or all of a member's, at once."""
    for row in open_org(needs_settings=False).tokens.revoke(which):
        say(f"Revoked token {row['id']} of {row['member']}.")


COMMANDS = [serve, mcp, token]
