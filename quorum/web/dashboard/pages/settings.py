"""Budgets, retention and tokens."""

from quorum.errors import DamagedFile
from quorum.web.dashboard.page import Done, Facts, Pages, Visit

pages = Pages("settings")
LABELS = {
    "budget.task_usd": "Each task",
    "budget.daily_usd": "Each day",
    "budget.monthly_usd": "Each month",
    "budget.total_usd": "In all",
    "retention.private_context_days": "Days to keep private context",
}


@pages.page("/settings", "settings.html")
def settings(visit: Visit) -> Facts:
    org, values, problem = visit.org, {}, ""
    try:
        values = {key: "" if v is None else str(v).removesuffix(".0") for key, v in org.settings.show(*LABELS).items()}
    except DamagedFile as error:
        problem = str(error)
    return {"labels": LABELS, "saved": values, "problem": problem, "tokens": org.tokens.list()}


@pages.form("/settings")
def save(visit: Visit) -> Done:
    # Only what was changed in the form is sent on, so a hand edit to another key stands.
    changed = [key for key in LABELS if key in visit.form and visit.form[key] != visit.form.get(f"was.{key}")]
    visit.org.settings.save({key: visit.number(key, f"“{LABELS[key]}”") for key in changed})
    return Done("Saved to quorum.toml." if changed else "Nothing was changed.", "/settings")


@pages.form("/tokens")
def create_token(visit: Visit) -> Done:
    token = visit.org.tokens.create(visit["member"], visit["scope"], new_member=True)
    return Done("Copy the token now. It is not shown again.", "/settings", once=token)


@pages.form("/tokens/{id}/revoke")
def revoke_token(visit: Visit) -> Done:
    visit.org.tokens.revoke(visit.id)
    return Done("Revoked.", "/settings")


@pages.form("/leave")
def leave(visit: Visit) -> Done:
    visit.request.app.state.login.end_all()
    return Done("", "/")
