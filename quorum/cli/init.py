"""`quorum init`, and the questions that it asks on a terminal."""

import os
import shlex
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from quorum.cli import names
from quorum.cli.terminal import chosen_folder, interactive, plain, say, tell

if TYPE_CHECKING:
    from quorum.org import Org


@dataclass
class _Answers:
    """What to change in the template."""

    settings: dict[str, Any] = field(default_factory=dict)
    secrets: dict[str, str] = field(default_factory=dict)


@click.command()
@click.argument(
    "folder", metavar="[DIR]", type=click.Path(path_type=Path), required=False, shell_complete=names.folders
)
@click.option(
    "--template",
    default="starter",
    show_default=True,
    metavar="NAME",
    shell_complete=names.templates,
    help="The org to start from: starter, product-team, architecture-review or product-council.",
)
def init(folder: Path | None, template: str) -> None:
    """Make a new org from a template.

    It goes in DIR, or in the current folder. No file that is already there is changed. On a terminal, and without
    --template, it asks for the mission and the model, and checks the model with a few small calls.
    """
    from quorum.org import Org
    from quorum.settings import templates

    root = ((chosen_folder() or Path()) / (folder or "")).expanduser()
    has_flag = click.get_current_context().get_parameter_source("template") != ParameterSource.DEFAULT
    answers = None
    if interactive() and sys.stdout.isatty() and not has_flag:
        templates.check(template, root)  # before the questions, and nothing is written until they are answered
        answers = _Answers()
        _ask_for_mission(answers, root)
        _ask_for_model(answers)
    with Org.init(root, template) as org:
        say(str(org.root))
        for event in org.audit.list(type="history"):
            tell(event["data"]["text"])
        command = "quorum" if org.root == Path.cwd() else f"quorum -C {shlex.quote(str(org.root))}"
        tell(f"Made an org of {plain([agent['id'] for agent in org.agents.list()])}.")
        if answers:
            _apply(org, answers, command)
        panel = next(iter(org.status()["panels"]), None)
        first = f'meet "A question?" --panel {panel}' if panel else "run"
        tell(f"Read quorum.toml, then start it: {command} {first}")


def _ask_for_mission(answers: _Answers, root: Path) -> None:
    from quorum.text import tidy

    if mission := _ask("What is the org's mission? Leave it empty for the example, an app for bakeries", ""):
        answers.settings = {"org.name": tidy(root.resolve().name) or "Quorum", "org.mission": tidy(mission)}


def _ask_for_model(answers: _Answers) -> None:
    from quorum.models.builtin_providers import (
        DEFAULT_CLAUDE,
        OLLAMA_CONTEXT,
        OWN_SERVER_CONTEXT,
        SERVICES,
        address,
        is_own_server,
    )
    from quorum.models.environment import providers_at_hand
    from quorum.plugins import BUILT_IN_PROVIDERS
    from quorum.store.secrets import KEY_NAMES

    for provider, variable in providers_at_hand().items():
        tell(f"{variable} is set. Choose {provider} to use it.")
    has_claude = os.environ.get("ANTHROPIC_API_KEY", "").strip()
    auto = "Claude, because ANTHROPIC_API_KEY is set" if has_claude else "a free trial on a small local model"
    tell(f"auto is {auto}. openai is also for any server that speaks its protocol.")
    provider = _ask("Which provider?", "auto", click.Choice(["auto", *BUILT_IN_PROVIDERS], case_sensitive=False))
    answers.settings["model.provider"] = provider
    if provider in ("auto", "local"):
        return
    service = SERVICES.get(provider)
    base_url = usual_address = address(provider, None)
    if provider in ("openai", "ollama"):
        base_url = _ask("At which address?", usual_address, _checked("base_url"))
    if base_url != usual_address:
        answers.settings["model.base_url"] = base_url
    name = _ask("Which model?", service.example if service else DEFAULT_CLAUDE)
    if name != DEFAULT_CLAUDE or service:
        answers.settings["model.name"] = name
    own_server = is_own_server(provider, name, base_url)
    if own_server:
        context = OLLAMA_CONTEXT if provider == "ollama" else OWN_SERVER_CONTEXT
        answers.settings["model.context"] = _ask("Its context, in tokens", context, click.IntRange(min=2048))
    if not (provider == "ollama" and own_server):
        _ask_for_price(answers, provider, name, base_url, own_server)
        if own_server:
            _ask_for_servers_key(answers)
        elif not any(os.environ.get(variable, "").strip() for variable in KEY_NAMES[provider]):
            optional = service and not service.needs_key
            _ask_for_key(answers, KEY_NAMES[provider][0], "if it needs none" if optional else "to set it later")


def _ask_for_price(answers: _Answers, provider: str, name: str, base_url: str | None, own_server: bool) -> None:
    from quorum.models.price_list import listed

    if listed(name, provider, base_url):
        return
    tell(f"{name} has no listed price, and the org's cap needs one. On your own hardware it is 0.")
    dollars = click.FloatRange(min=0, max=1e6)
    usual = 0.0 if own_server else None
    price = {side: _ask(f"Dollars for a million {side} tokens", usual, dollars) for side in ("input", "output")}
    answers.settings[f"prices.{name}"] = price


def _ask_for_servers_key(answers: _Answers) -> None:
    has_other = os.environ.get("OPENAI_API_KEY", "").strip()
    _ask_for_key(answers, "SERVER_KEY", "to send it your OPENAI_API_KEY" if has_other else "if it needs none")
    if answers.secrets:
        answers.settings["model.key"] = "SERVER_KEY"


def _ask_for_key(answers: _Answers, name: str, without: str) -> None:
    from quorum.store.secrets import LONGEST, SHORTEST

    question = f"Its key, to be kept outside git as {name} (leave it empty {without})"
    while key := click.prompt(question, default="", show_default=False, hide_input=True, err=True).strip():
        if SHORTEST <= len(key) <= LONGEST:
            answers.secrets[name] = key
            return
        tell(f"A key has {SHORTEST} to {LONGEST:,} characters.")


def _ask(question: str, default: Any, kind: Any = None) -> Any:
    suffix = " " if question.endswith("?") else ": "
    answer = click.prompt(question, default, type=kind, show_default=default != "", prompt_suffix=suffix, err=True)
    return answer.strip() if isinstance(answer, str) else answer


def _checked(key: str) -> Any:
    """A prompt's type that takes what this key of [model] takes."""
    from pydantic import ValidationError

    from quorum.settings.org import ModelChoice

    def check(answer: str) -> str:
        try:
            ModelChoice.model_validate({key: answer.strip()})
        except ValidationError as error:
            raise ValueError(error.errors()[0]["msg"].removeprefix("Value error, ")) from None
        return answer

    return check


def _apply(org: "Org", answers: _Answers, command: str) -> None:
    for name, value in answers.secrets.items():
        org.secrets.set(name, value)
    org.settings.save(answers.settings)
    if "org.mission" in answers.settings:
        tell("Their roles are the example's. Fit them to your mission in agents/*/agent.yaml.")
    findings = [row for row in org.doctor(models=True, progress=tell) if row["id"] == "models"]
    for row in findings:
        tell(f"{row['level']:<8}{row['text']}")
    if any(row["level"] == "problem" for row in findings):
        tell(f"The org is made, but its model does not work yet. Mend that, then check it: {command} doctor --models")


COMMANDS = [init]
