"""Commands for requests and secrets."""

from typing import Any

import click

from quorum.cli import names
from quorum.cli.terminal import details, given, interactive, json_option, listing, open_org, read_input, say, show, tell
from quorum.errors import QuorumError

_request = click.argument("id", shell_complete=names.requests)


@click.group()
def requests() -> None:
    """Answer what agents ask of you."""


@requests.command("list")
@click.option("--all", "closed_too", is_flag=True, help="List closed requests too.")
@json_option
def list_requests(closed_too: bool, as_json: bool) -> None:
    """List the requests that wait for you."""
    columns = ["id", "status", "kind", "agent", "title", "reason"]
    listing(open_org().requests.list(closed_too=closed_too), as_json, columns, "Nothing waits for you.")


@requests.command("show")
@_request
@json_option
def show_request(id: str, as_json: bool) -> None:
    """Show a request, with the exact call if it holds one."""

    def render(request: dict[str, Any]) -> str:
        keys = ["id", "status", "kind", "agent", "task", "goal", "tool", "secret", "created"]
        answer = f"Answer: {request['answer']}" if request["answer"] else ""
        return details(request, keys, request["text"], answer)

    show(open_org().requests.show(id), as_json, render)


@requests.command()
@_request
@click.argument("note", default="")
@click.option("--always", is_flag=True, help="Also approve this same call, with these same arguments, in future.")
def approve(id: str, note: str, always: bool) -> None:
    """Approve a request, with an optional NOTE to the agent."""
    _print_outcome(open_org().requests.approve(id, note, always=always))


@requests.command()
@_request
@click.argument("note", default="")
def deny(id: str, note: str) -> None:
    """Deny a request, with an optional NOTE to the agent."""
    _print_outcome(open_org().requests.deny(id, note))


@requests.command()
@_request
@click.argument("text", default="")
@click.option(
    "--secret",
    default="",
    metavar="NAME",
    shell_complete=names.secrets,
    help="Grant this secret. You are asked for it if it is new.",
)
def answer(id: str, text: str, secret: str) -> None:
    """Answer a question, or grant a credential.

    TEXT may be - for standard input. It goes into history, so give a credential with --secret.
    """
    _print_outcome(open_org().requests.answer(id, given(text), secret=secret, value=lambda: _read_secret(secret)))


def _print_outcome(request: dict[str, Any]) -> None:
    say(f"Request {request['id']} is {request['status']}.")
    if request["cap"]:
        tell(f"An answer moves no cap, so the work still waits. {request['text']}")


def _read_secret(name: str) -> str:
    value: str = click.prompt(f"Value of {name}", hide_input=True, err=True) if interactive() else read_input("-")
    if not value.strip():
        raise QuorumError(f"No value was given for secret {name}. Pipe it in, or run this in a terminal.")
    return value


@click.group()
def secret() -> None:
    """Keep credentials outside history."""


@secret.command("set")
@click.argument("name", shell_complete=names.secrets)
def set_secret(name: str) -> None:
    """Store a secret, from standard input or a hidden prompt.

    NAME has letters, digits and underscores, such as ANTHROPIC_API_KEY. The value is kept in .quorum/secrets/.
    """
    open_org(needs_settings=False).secrets.set(name, _read_secret(name))
    say(f"Stored {name}.")


@secret.command("list")
@json_option
def list_secrets(as_json: bool) -> None:
    """List the names of stored secrets."""
    listing(open_org(needs_settings=False).secrets.list(), as_json, ["id"], "No secrets are stored.")


@secret.command()
@click.argument("name", shell_complete=names.secrets)
def remove(name: str) -> None:
    """Delete a secret."""
    open_org(needs_settings=False).secrets.remove(name)
    say(f"Removed {name}.")


COMMANDS = [requests, secret]
