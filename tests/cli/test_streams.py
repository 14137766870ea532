"""Commands whose output has nowhere to go."""

import os
import subprocess
import sys

import pytest

from tests.standins import AnthropicStandIn

pytestmark = pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")


def shell(home, words):
    command = ["sh", "-c", f'"$0" -m quorum -C "$1" {words}', sys.executable, home.root]
    environment = os.environ | {"ANTHROPIC_API_KEY": AnthropicStandIn.key}
    return subprocess.run(command, capture_output=True, text=True, env=environment, check=False)


@pytest.mark.parametrize("command", ["status", "status --json", "--help", "completion bash"])
@pytest.mark.parametrize(("target", "cause"), [(">/dev/full", "No space left on device"), (">&-", "it is closed")])
def test_a_result_that_cannot_be_printed_names_the_cause(home, command, target, cause):
    done = shell(home, f"{command} {target}")
    assert (done.returncode, done.stderr) == (1, f"Error: Cannot write to standard output: {cause}.\n")


@pytest.mark.parametrize(
    ("target", "status", "said"),
    [
        ("2>/dev/full", 1, "Error: Cannot write to standard error: No space left on device.\n"),
        (">/dev/full 2>&1", 1, ""),
        (">&- 2>&-", 0, ""),
    ],
)
def test_a_run_does_its_work_without_its_feed(home, target, status, said):
    task = home.task()
    with AnthropicStandIn(lambda body: "Done.") as server:
        home.configure(f'[model]\nbase_url = "{server.url}"\n[memory]\nembeddings = "off"')
        done = shell(home, f"run --until-idle {target}")
    assert (done.returncode, done.stdout) == (status, said)
    assert home.show(task)["status"] == "done"
