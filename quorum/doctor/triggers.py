"""`doctor`'s check that each trigger in quorum.toml can fire."""

import os

from quorum.doctor.findings import Findings
from quorum.errors import NotFound, QuorumError
from quorum.json_types import Json
from quorum.runtime.runtime import Runtime
from quorum.triggers.runs import owner
from quorum.triggers.watched_files import WatchedFolder


def check(runtime: Runtime) -> Findings:
    working = 0
    for row in runtime.fresh().trigger_listing.rows():
        try:
            if warning := _trigger_warning(runtime, row):
                yield "warning", f"Trigger {row['id']} {warning}"
            else:
                working += 1
        except QuorumError as error:
            yield "problem", f"Trigger {row['id']} in quorum.toml cannot fire. {error}"
    if working:
        noun = "trigger" if working == 1 else "triggers"
        yield "ok", f"{working} {noun} can fire."


def _trigger_warning(runtime: Runtime, row: Json) -> str:
    """The rest of a sentence that warns about the trigger, or "". Raises if its agent or panel does not exist."""
    settings = runtime.config.settings
    trigger = settings.triggers[row["id"]]
    agent = owner(runtime.config, trigger)
    if trigger.panel and trigger.panel not in settings.panels:
        raise NotFound.among("panel", trigger.panel, settings.panels)
    if trigger.watch:
        watch = WatchedFolder(runtime.store.root, trigger.watch)
        if not watch.names() and not os.path.isdir(watch.folder):
            return f"watches {watch.folder}, which does not exist yet."
    if trigger.at and not row["next"] and not row["last"]:
        return "is set for a time already past, and will not fire. Change `at`."
    if agent.status == "paused" and not trigger.meeting:
        return f"starts work for {agent.id}, who is paused."
    return ""
