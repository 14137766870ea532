"""The product-team template from a production log to a branch: a real repository and sandbox, a scripted model."""

import re
from collections import deque

from quorum import Org
from quorum.testing import Clock, calls, prompt_of, says
from tests.orgs import obliging
from tests.repositories import CART, EMPTY_CART, FIXED, Repository
from tests.tools.test_shell import sandboxed

LOG = "".join(f"2026-01-05T03:1{n}:00Z ERROR cart.sh: division by 0 for order 10{n}\n" for n in range(3))


def delegate(request):
    assert "division by 0" in prompt_of(request)
    return calls("delegate", to="engineer", text="Fix the division by 0 in cart.sh on an empty cart.")


def edit(request):
    folder = re.search(r"workspace/projects/app-\w+", prompt_of(request))[0]
    return calls("edit_file", path=f"{folder}/cart.sh", old=CART, new=FIXED)


def report(request):
    return says(f"Please review {re.search(r'Branch `(.+?)`', prompt_of(request))[1]}.")


@sandboxed
def test_a_morning_error_becomes_a_tested_branch_and_monday_brings_a_market_note(tmp_path):
    app, root, clock = Repository(tmp_path / "app"), tmp_path / "team", Clock("2026-01-05T06:00:00")
    (tmp_path / "logs").mkdir()
    (tmp_path / "logs/app.log").write_text(LOG)
    propose = calls("propose_branch", message="Give an empty cart a mean of 0")
    test_first = calls("shell", command=f"echo '{EMPTY_CART.strip()}' >> check.sh")
    scripts = {
        "lead": deque([calls("pull_errors"), says("Waiting."), delegate, says("Waiting."), report]),
        "engineer": deque([calls("open_project"), test_first, propose, edit, propose, says("Fixed.")]),
        "analyst": deque(
            [calls("write_file", path="workspace/docs/market/2026-01-05.md", content="Quiet."), says("Done.")]
        ),
    }

    def play(request):
        step = scripts[request.agent].popleft()
        return step(request) if callable(step) else step

    Org.init(root, "product-team").close()
    model = obliging(task=play)
    for hours in (0, 1.5, 1):
        clock.advance(hours=hours)
        with Org.open(root, model=model, clock=clock) as org:
            org.run(until_idle=True)
            assert hours or model.requests == []
    with Org.open(root, model=model, clock=clock) as org:
        done = [org.tasks.show(event["data"]["task"]) for event in org.audit.list(type="task.done")]
        proposals = [e["data"] for e in org.audit.list(type="tool.called") if e["data"]["tool"] == "propose_branch"]
        assert [row["text"] for row in org.doctor() if row["level"] == "problem"] == []

    results, (branch,) = {task["agent"]: task["result"] for task in done}, app.proposed()
    assert {task["agent"]: task["reviewer"] for task in done}["engineer"] == "lead"  # though the triage is not reviewed
    assert [call["failed"] for call in proposals] == [True, False]
    assert (app.git("show", f"{branch}:cart.sh"), app.git("show", "main:cart.sh")) == (FIXED.strip(), CART.strip())
    assert app.changed(branch) == ["cart.sh", "check.sh"]
    assert "Tests: passed (`make test`)" in results["engineer"]
    assert [task["written"] for task in done if task["agent"] == "engineer"] == [[]]  # no link to a removed checkout
    assert results["lead"] == f"Please review {branch}."
    assert (root / "workspace/docs/market/2026-01-05.md").read_text() == "Quiet."
    assert list((root / "workspace/projects").iterdir()) == []
