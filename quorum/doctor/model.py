"""`doctor`'s check that a model can be called: its provider is set up, spend is capped, and the org is not paused."""

from quorum.doctor.findings import Findings
from quorum.runtime.runtime import Runtime


def check(runtime: Runtime) -> Findings:
    runtime.providers.check()
    yield "ok", f"Runs on {runtime.providers.describe()}."
    if runtime.providers.route().provider not in ("local", "given") and not runtime.budget.caps():
        yield "warning", "No cap limits the org's spend. Set daily_usd under [budget] in quorum.toml."
    if paused := runtime.pause.state():
        yield "warning", f"The org is paused. {paused['reason'] or '`quorum resume` lets it go on.'}"
