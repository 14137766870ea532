import subprocess

import pytest

from quorum.testing import calls, prompt_of, says
from tests.orgs import obliging
from tests.work.scenes import asked, requests, results

VALUE = "c0rrect-h0rse-battery"
PEM_LINE = "MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7"
PEM = f"-----BEGIN {'PRIVATE'} KEY-----\n{PEM_LINE}\n-----END PRIVATE KEY-----"


def places_with(home, value, *models):
    """Every file, git object and prompt that holds `value`, apart from the stored secrets."""
    paths = (path for path in home.root.rglob("*") if path.is_file() and path.parent.name != "secrets")
    contents = {str(path): path.read_bytes() for path in paths}
    command = ["git", "cat-file", "--batch-all-objects", "--batch"]
    contents["git"] = subprocess.run(command, cwd=home.root, check=True, capture_output=True).stdout
    assert b"Which colour?" in contents["git"]
    contents["prompts"] = "".join(prompt_of(request) for model in models for request in model.requests).encode()
    return [name for name, data in contents.items() if value.encode() in data]


def type_in(home, id, text):
    home.write(f"workspace/requests/{id}.md", home.read(f"workspace/requests/{id}.md") + text + "\n")


def test_a_secret_is_granted_by_name_and_its_value_is_nowhere(home, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "dummy-provider-key-123")
    _, id = asked(home, "credential")
    assert "looks like a credential" in home.cli("requests", "answer", id, VALUE).output
    assert home.cli("requests", "answer", id, "--secret", "SHOP", input=VALUE).exit_code == 0
    leak = home.write("workspace/projects/env.txt", f"{VALUE} dummy-provider-key-123")
    model = home.run(
        obliging(
            calls("read_file", path="workspace/projects/env.txt"),
            calls("write_file", path="workspace/docs/keys.md", content=VALUE),
            calls("remember", text=f"It is {VALUE}"),
            calls("send_message", to="ceo", text=VALUE),
            says(f"Used {VALUE}."),
        )
    )
    assert "secret:SHOP secret:OPENAI_API_KEY" in results(model)[0]
    assert "You may use secret:SHOP" in home.read("agents/cto/MEMORY.md")
    assert "SHOP" in home.read("agents/cto/grants.yaml")
    assert (home.root / ".quorum/secrets/SHOP").stat().st_mode & 0o777 == 0o600
    assert places_with(home, VALUE, model) == places_with(home, "dummy-provider-key-123", model) == [str(leak)]


@pytest.mark.parametrize(
    ("typed", "value"),
    [(f"`{VALUE}`", VALUE), (f"Here you are: ghp_{'a1' * 18}", "a1" * 18), (PEM, PEM_LINE)],
    ids=["word", "key", "pem"],
)
def test_a_value_typed_into_the_file_moves_to_the_secrets(home, typed, value):
    task, id = asked(home, "credential")
    type_in(home, id, typed)
    model = home.run()
    assert home.show(task)["status"] == "done"
    assert "You may use secret:KEY_" in prompt_of(model.requests[0])
    assert places_with(home, value, model) == []


def test_the_name_of_a_stored_secret_grants_it(home):
    _, id = asked(home, "credential")
    home.cli("secret", "set", "SHOP_KEY", input=VALUE)
    type_in(home, id, "SHOP_KEY")
    home.run()
    assert "[SHOP_KEY]" in home.read("agents/cto/grants.yaml")
    assert home.cli("secret", "list").stdout.split() == ["ID", "SHOP_KEY"]


def test_a_plain_word_is_neither_stored_nor_passed_on(home):
    _, id = asked(home, "credential")
    type_in(home, id, "Tomorrow")
    assert home.run().requests == []
    assert "a reply or a password" in str(home.events("file.damaged"))
    assert (len(requests(home)), home.cli("secret", "list").stdout) == (1, "")
