"""Budgets, retention and tokens."""

from quorum.errors import DamagedFile
from quorum.web.dashboard.page import Done, Facts, PageRequest, Pages

pages = Pages("settings")
LABELS = {
    "budget.task_usd": "Each task",
    "budget.daily_usd": "Each day",
    "budget.monthly_usd": "Each month",
    "budget.total_usd": "In all",
    "retention.private_context_days": "Days to keep private context",
}


@pages.page("/settings", "settings.html")
def settings(request: PageRequest) -> Facts:
    org = request.org
    values = {}
    problem = ""
    try:
        for key, value in org.settings.show(*LABELS).items():
            values[key] = "" if value is None else str(value).removesuffix(".0")
    except DamagedFile as error:
        problem = str(error)
    return {"labels": LABELS, "saved": values, "problem": problem, "tokens": org.tokens.list()}


@pages.form("/settings")
def save(request: PageRequest) -> Done:
    # Only what was changed in the form is sent on, so a hand edit to another key stands.
    changed = [key for key in LABELS if key in request.form and request.form[key] != request.form.get(f"was.{key}")]
    request.org.settings.save({key: request.number(key, f"“{LABELS[key]}”") for key in changed})
    return Done("Saved to quorum.toml." if changed else "Nothing was changed.", "/settings")


@pages.form("/tokens")
def create_token(request: PageRequest) -> Done:
    token = request.org.tokens.create(request["member"], request["scope"], new_member=True)
    return Done("Copy the token now. It is not shown again.", "/settings", once=token)


@pages.form("/tokens/{id}/revoke")
def revoke_token(request: PageRequest) -> Done:
    request.org.tokens.revoke(request.id)
    return Done("Revoked.", "/settings")


@pages.form("/leave")
def leave(request: PageRequest) -> Done:
    request.request.app.state.login.end_all()
    return Done("", "/")
