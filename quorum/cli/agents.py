"""Commands for agents."""

from typing import Any

import click

from quorum.cli import terminal
from quorum.cli.chat import chat
from quorum.cli.terminal import details, given, json_option, listing, open_org, say, show


@click.group()
def agent() -> None:
    """See, hire, train, pause and retire agents."""


@agent.command("list")
@json_option
def list_agents(as_json: bool) -> None:
    """List agents."""
    empty = "No agents. Add one with `quorum agent hire ID --role ROLE`."
    listing(open_org().agents.list(), as_json, ["id", "status", "reports_to", "role", "reason"], empty)


@agent.command("show")
@click.argument("id")
@json_option
def show_agent(id: str, as_json: bool) -> None:
    """Show an agent's definition, tools, memory size and spend."""

    def render(agent: dict[str, Any]) -> str:
        size = f"{agent['memory']['tokens']:,} of {agent['memory']['threshold']:,} tokens"
        who = ["id", "name", "role", "status", "manager", "expertise", "stance", "runs_on", "documents"]
        has = ["tools", "granted", "budget", "memory", "panels", "open_tasks", "cost_usd", "notices"]
        return details(agent | {"memory": size}, who + has, agent["instructions"].strip())

    show(open_org().agent(id).show(), as_json, render)


@agent.command()
@click.argument("id")
@click.option("--role", required=True, metavar="TEXT")
@click.option("--reports-to", default="", metavar="ID", help="By default, the lead.")
@click.option("--name", default="", metavar="TEXT")
@click.option("--instructions", default="", metavar="TEXT")
@click.option("--expertise", default="", metavar="A,B")
@click.option("--stance", default="", metavar="TEXT")
@click.option("--model", default="", metavar="ALIAS")
@click.option("--documents", default="", metavar="DIR", help="Makes it a persona. Relative to the org's folder.")
def hire(id: str, role: str, **fields: Any) -> None:
    """Add an agent."""
    say(f"Hired {(id := open_org().agents.hire(id, role, **fields)['id'])}. Its definition is agents/{id}/agent.yaml.")


@agent.command()
@click.argument("id")
@click.option("--afresh", is_flag=True, help="Read every document again, as after a change of model.")
@json_option
def train(id: str, afresh: bool, as_json: bool) -> None:
    """Distil a persona's PERSONA.md from its documents."""

    def render(report: dict[str, Any]) -> str:
        counts = f"{len(report['read'])} read, {report['unchanged']} unchanged, {len(report['skipped'])} skipped"
        lines = [f"{report['path']} is {'written' if report['changed'] else 'up to date'}. Documents: {counts}."]
        if commit := report["edits_in"]:
            lines.append(f"The version it replaced is in history: quorum git show {commit}:{report['path']}")
        return "\n".join(lines)

    try:
        report = open_org().agent(id).train(afresh=afresh, progress=terminal.tell)
    except KeyboardInterrupt:
        terminal.tell(f"\nWhat was read so far is kept. Go on with `quorum agent train {id}`.")
        raise
    show(report, as_json, render)
    for notice in report["notices"]:
        terminal.tell(notice)


@agent.command()
@click.argument("id")
def pause(id: str) -> None:
    """Stop an agent after its current step. Its tasks wait."""
    open_org().agent(id).pause()
    say(f"Paused {id}.")


@agent.command()
@click.argument("id")
def resume(id: str) -> None:
    """Bring back a paused or retired agent."""
    open_org().agent(id).resume()
    say(f"Resumed {id}.")


@agent.command()
@click.argument("id")
@click.option("--to", "successor", default="", metavar="ID", help="Who takes its work. By default, its manager.")
def retire(id: str, successor: str) -> None:
    """Retire an agent. Its memory stays, and its work is reassigned."""
    moved = open_org().agent(id).retire(successor)
    say(f"Retired {id}. Its memory is kept. Reassigned: {', '.join(moved) or 'nothing'}.")


@click.command()
@click.argument("agent")
@click.argument("text")
@click.option("--no-wait", is_flag=True, help="Do not wait for the reply.")
@json_option
def tell(agent: str, text: str, no_wait: bool, as_json: bool) -> None:
    """Put TEXT in an agent's memory and inbox, and show its reply."""

    def progress(event: Any) -> None:
        if event.type in ("model.loading", "tool.called", "work.deferred", "org.working", "file.damaged"):
            terminal.tell(event.text)

    task = open_org().tell(agent, given(text), wait=not no_wait, on_event=progress)
    show(task, as_json, lambda task: task["result"])
    if task["status"] == "failed":
        raise click.ClickException(f"{task['agent']} has the message, but gave no reply. {task['reason']}")
    if task["status"] != "done":
        terminal.tell(f"{task['agent']} has the message. {task['reason'] or 'It replies when the org runs.'}")
        terminal.tell(f"The reply will be in `quorum task show {task['id']}`.")


COMMANDS = [agent, tell, chat]
