"""What the operator writes to set a brain up, and what `doctor` and `cost` then say."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from quorum.brains import programs
from quorum.brains.ready import ready_for
from quorum.sandbox import installed
from tests.brains.kit import SMALL, Coder
from tests.models.brought import GPT
from tests.tools.test_shell import sandboxed


def findings(shop):
    with shop.open() as org:
        return [(row["level"], row["text"]) for row in org.doctor() if row["id"] == "brains"]


def program(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)
    return path


@sandboxed
def test_doctor_says_what_a_working_brain_calls(shop):
    assert findings(shop) == [("ok", "cto's brain, small, is installed, and calls claude-sonnet-5-6 through the gate.")]


def test_a_ready_brain_needs_no_table_and_doctor_says_how_to_install_it(home, shop, monkeypatch):
    monkeypatch.setattr(os, "get_exec_path", lambda *_: ["/bin"])
    home.write("agents/cto/agent.yaml", "role: Engineer\nBrain: Claude\n")
    (level, missing), (_, unused) = findings(shop)
    assert level == "problem"
    assert "Run `npm install -g @agentclientprotocol/claude-agent-acp`" in missing
    assert unused.startswith("No agent has the brain small.")


def test_doctor_names_the_missing_extra(shop, monkeypatch):
    monkeypatch.setattr(programs, "is_installed", lambda module: False)
    assert "needs the `brains` extra" in findings(shop)[0][1]


def test_a_brain_whose_protocol_the_provider_lacks_is_told_which_model_to_set(home, shop, tmp_path):
    shop.coder = Coder("small", (str(program(tmp_path / "codex-acp", "#!/bin/sh\n")),))
    shop.configure()
    assert "needs a model on OpenAI or a server like it, and its own is anthropic" in findings(shop)[0][1]
    shop.configure('model = "gpt"', GPT.table(shop.server, "models.gpt"))
    assert "calls gpt-6-sol through the gate" in findings(shop)[-1][1]


@sandboxed
def test_cost_and_doctor_say_that_caps_do_not_cover_a_brain_with_its_own_account(home, shop):
    assert "caps do not cover" not in home.cli("cost").output
    shop.configure("metered = false")
    assert (
        "cto's brain, small, has its own account. It is not in these sums, and caps do not" in home.cli("cost").output
    )
    assert json.loads(home.cli("cost", "--json").stdout)["unmetered"] == [{"agent": "cto", "brain": "small"}]
    (_, uncovered), (_, offline) = findings(shop)
    assert "Caps do not cover it: an attempt is limited only to 200 steps and 3600 seconds." in uncovered
    assert "Add `network: true`" in offline


@pytest.mark.parametrize(
    ("value", "problem"), [("secret:KEY", "holds the provider's key"), ("secret:NONE", "quorum secret set NONE")]
)
def test_a_metered_brain_is_not_started_with_the_providers_key_or_a_missing_secret(home, shop, value, problem):
    shop.configure(f'env = {{ ANYTHING = "{value}" }}')
    task = home.task()
    shop.work()
    assert home.show(task)["status"] == "blocked"
    assert problem in home.show(task)["reason"]


@pytest.mark.parametrize(
    ("table", "problem"),
    [
        ("[brains.mine]\nargs = []", "give this brain a `command`. Only these need none: claude, codex, opencode."),
        ('[brains.claude]\nmodel = "nope"', "there is no [models.nope]"),
        ('[brains.claude]\ncommand = "a \'b"', "quotation mark"),
        ("[brains.claude]\nmeterd = false", "did you mean 'metered'?"),
        ('[brains.claude]\nenv = { "A=B" = "c" }', "is not the name of an environment variable"),
    ],
)
def test_a_wrong_table_is_refused_with_its_cause(home, table, problem):
    home.configure(table)
    result = home.cli("status")
    assert result.exit_code == 1
    assert problem in result.output


def test_a_misspelt_brain_is_corrected(home):
    home.write("agents/cto/agent.yaml", "role: Engineer\nbrain: cluade\n")
    assert "there is no [brains.cluade] in quorum.toml; did you mean 'claude'?" in home.cli("doctor").output


@pytest.mark.parametrize(
    ("words", "package"),
    [
        (["/opt/bin/opencode.exe", "acp"], "opencode-ai"),
        (["npx", "-y", "@agentclientprotocol/codex-acp@2"], "@agentclientprotocol/codex-acp"),
        (["node", "/x/node_modules/@acp/claude-agent-acp/dist/index.js"], "@agentclientprotocol/claude-agent-acp"),
        (["other", "--config", "/home/opencode/settings"], ""),
        (list(SMALL.command), ""),
    ],
)
def test_ready_settings_go_by_the_programs_name(words, package):
    assert ready_for(words).package == package


def test_a_script_from_npm_brings_its_packages_and_the_interpreter_beside_it(tmp_path):
    node = program(tmp_path / "nvm/bin/node", '#!/bin/sh\necho "node runs $1 $2"\n')
    script = program(tmp_path / "nvm/lib/node_modules/agent/dist/index.js", "#!/usr/bin/env node\n")
    (tmp_path / "nvm/bin/agent").symlink_to(script)
    found = installed.find(["agent", "acp"], str(tmp_path / "nvm/bin"))
    assert subprocess.run(found.words, capture_output=True, text=True).stdout == f"node runs {script} acp\n"
    assert set(found.needs) == {node, tmp_path / "nvm/lib", tmp_path / "nvm/lib/node_modules"}


def test_a_missing_interpreter_is_named(shop, tmp_path):
    shop.coder = Coder("small", (str(program(Path(tmp_path, "agent"), "#!/usr/bin/env no-such-node\n")),))
    shop.configure()
    assert "needs no-such-node, which is not a program here" in findings(shop)[0][1]
