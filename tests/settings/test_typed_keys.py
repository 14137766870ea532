"""A key's value typed into quorum.toml is printed nowhere and committed never."""

import subprocess

import pytest

from quorum.errors import DamagedFile
from quorum.settings.org import load

SHAPED = "sk-ant-" + "api03-Zq7Lm2Xv9Rt4Kp8W"
LIKE_A_NAME = "Zq7Lm2Xv9Rt4" + "Kp8WbN3cY6hJ1dF5gS0a"
HEX = "c4f1a9e07b3d" + "52c8e6f0a1b79d34e5f2"
PLAIN = "correct-horse-battery"
TASK = '[triggers.alert]\ntask = "Look."\n'
MCP = '[mcp.tracker]\nurl = "https://example.com/mcp"\n'
REFUSED = [
    '[model]\nkey = "{}"',
    "[model]\nkey = {}",
    '[model]\nkey = "{}',
    "[model]\nkey = “{}”",
    "[model]\nkey: {}",
    '[Model]\n"Key" = "secret:{}"',
    '[model]\nkey = ["{}"]',
    '[models]\ncheap = {{ name = "a", key = "{}" }}',
    '[models]\ncheap = {{ name = "a", key = {} }}',
    "[models]\ncheap.key = '{}'",
    '[model]\napi_key = "{}"',
    '[stripe]\nkey = "{}"',
    '[sources.app]\nsentry = "acme"\nkey = "{}"',
    TASK + 'webhook = "{}"',
    TASK + 'webhook = true\nsecret = "{}"',
    MCP + "headers = {{ Authorization = Bearer {} }}",
    MCP + 'headers = "Authorization: Bearer {}"',
    '[mcp.time]\ncommand = "time"\nenv = ["API_TOKEN={}"]',
    '[notify]\nurls = "ntfys://example.com/topic?token={}"',
]
VALID_BUT_HELD = [
    MCP + 'headers = {{ Authorization = "Bearer {}" }}',
    '[mcp.tracker]\nurl = "https://example.com/mcp?api_key={}"',
    '[mcp.time]\ncommand = "time"\nenv = {{ API_TOKEN = "{}" }}',
    '[mcp.time]\ncommand = "time"\nargs = ["--verbose", "--token", "{}"]',
    '[notify]\nurls = ["slack://T01/B02/{}"]',
    '[notify]\nurls = [\n  "secret:PHONE",\n  "pover://user@{}",\n]',
    '[model]\n# key = "{}"',
]


def line_of(home, value):
    return home.read("quorum.toml").partition(value)[0].count("\n") + 1


def history(home):
    command = ["git", "cat-file", "--batch-all-objects", "--batch"]
    return subprocess.run(command, cwd=home.root, capture_output=True, check=True).stdout.decode(errors="replace")


@pytest.mark.parametrize("value", [SHAPED, LIKE_A_NAME, HEX, PLAIN])
@pytest.mark.parametrize("setting", REFUSED)
def test_a_typed_key_is_refused_by_line_and_is_neither_quoted_nor_committed(home, setting, value):
    with home.open() as org:
        home.configure(setting.format(value))
        with pytest.raises(DamagedFile) as refused:
            load(home.root / "quorum.toml")
        org._runtime.store.history.flush()
    assert refused.value.line == line_of(home, value)
    assert value[:10] not in str(refused.value) + history(home)


@pytest.mark.parametrize("setting", VALID_BUT_HELD)
def test_a_key_in_a_setting_that_takes_values_works_and_is_not_committed(home, setting):
    home.configure(setting.format(LIKE_A_NAME))
    home.run()
    (notice,) = home.events("history.held")
    assert notice["data"]["text"].startswith("quorum.toml:")
    assert LIKE_A_NAME not in history(home)


def test_no_command_or_event_shows_a_key_typed_while_the_org_runs(home):
    with home.open() as org:
        home.configure(f'[model]\nkey = "{PLAIN}"')
        with pytest.raises(DamagedFile) as refused:
            org.run(until_idle=True)
        shown = str([refused.value, org.status(), org.audit.list()])
    for command in (["status"], ["doctor"], ["doctor", "--json"], ["run", "--until-idle"], ["git", "status"]):
        shown += home.cli(*command).output
    assert PLAIN not in shown + history(home)


def test_a_stored_secrets_value_is_no_name_and_a_stored_name_is_no_value(home):
    with home.open() as org:
        org.secrets.set(LIKE_A_NAME, "hunter2abc")
    home.configure(f'[model]\nkey = "{LIKE_A_NAME}"')
    assert load(home.root / "quorum.toml").model.key == LIKE_A_NAME
    home.configure('[model]\nkey = "hunter2abc"')
    with pytest.raises(DamagedFile, match="not the key itself"):
        load(home.root / "quorum.toml")


def test_a_key_under_another_setting_is_not_quoted(home):
    home.configure(f'[model]\neffort = "{SHAPED}"')
    assert "api03" not in home.cli("status").output


@pytest.mark.parametrize(
    "setting",
    [
        '[model]\nkey = "secret:OPENAI_API_KEY_2026"',
        '[model]\nkey = "OpenRouterProductionKey2"',
        '[model]\nkey = "ollama"\nmax_tokens = 100000',
        '[model]\nkey = ""\n# key = "MY_KEY"',
        '[triggers.alert]\nwebhook = "yes"\ntask = """\n[model]\nkey = "a risk"\n"""',
        MCP + 'headers = { Authorization = "Bearer secret:TRACKER_TOKEN" }',
        '[mcp.tracker]\nurl = "https://example.com/mcp?token=secret:tracker_token"',
        '[mcp.a]\ncommand = "secret server --token secret:a_token"\nenv = { SORT_KEY = "created_at", TOKEN = "${T}" }',
        '[notify]\nurls = ["ntfys://ntfy.example.com/acme-alerts", "json://127.0.0.1:8000/notifications"]',
    ],
)
def test_names_and_ordinary_values_are_valid_and_committed(home, setting):
    home.configure(setting)
    with home.open() as org:
        org._runtime.store.history.flush()
    assert home.git("show", "HEAD:quorum.toml") == home.read("quorum.toml")
