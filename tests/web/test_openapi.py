import subprocess
import sys

import schemathesis


def test_schemathesis_finds_no_fault(site, home, tmp_path):
    """Every check, on valid and invalid requests made from the document."""
    document = f"{site.url}/openapi.json"
    schemathesis.openapi.from_dict(site.client.get(document).json()).validate()
    (header,) = (f"{name}: {value}" for name, value in site.bearer("boss", "operator").items())
    options = ["--checks=all", "--phases=coverage,fuzzing", "--max-examples=5", "--seed=1", "--no-color"]
    command = [sys.executable, "-c", "from schemathesis.cli import schemathesis; schemathesis()", "run", document]
    result = subprocess.run([*command, "-H", header, *options], cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    assert site.org.goals.list()
    assert site.org.knowledge.queue()
