"""Whole jobs, by the small coding agent and by the real ones."""

import shlex

from tests.brains.kit import coders, sh, text_of, use
from tests.repositories import EMPTY_CART, FIXED
from tests.tools.test_shell import sandboxed

pytestmark = sandboxed
FIX = sh(f"printf %s {shlex.quote(FIXED)} > cart.sh; printf %s {shlex.quote(EMPTY_CART)} >> check.sh")
PROPOSE = use("propose_branch", message="Let an empty cart cost nothing")


@coders("claude", "opencode", "opencode on openai", "codex")
def test_it_fixes_a_bug_and_saves_a_note(home, shop):
    home.write("agents/cto/MEMORY.md", "Prices are in cents.\n")
    task = home.task("An empty cart crashes. Fix it.")
    shop.work(FIX, use("remember", text="mean() guards against zero"), PROPOSE, "Fixed the empty cart.")
    shown = home.show(task)
    assert shown["status"] == "done", shown["reason"]
    assert shown["result"].endswith("\n\nFixed the empty cart.")
    assert shop.repository.git("show", f"{shown['branch']}:cart.sh") == FIXED.strip()
    assert shop.repository.changed(shown["branch"]) == ["cart.sh", "check.sh"]
    assert "mean() guards against zero" in shop.memory()
    first = text_of(shop.asked[0])
    for told in ("Your role: Engineer", "Prices are in cents.", "An empty cart crashes."):
        assert first.count(told) == 1
    tools = [event["data"]["tool"] for event in home.events("tool.called")]
    assert tools == ["open_project", "shell", "remember", "propose_branch"]
    assert "- shell(printf %s 'mean()" in shop.worklog(task)
    assert shop.server.rejections == []
