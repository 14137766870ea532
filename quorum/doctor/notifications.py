"""`doctor`'s check of the addresses under [notify] in quorum.toml."""

import asyncio

from quorum.doctor.findings import Findings
from quorum.errors import QuorumError
from quorum.runtime.runtime import Runtime
from quorum.scheduler import notifications

_TEST_MESSAGE = "This is a test. Requests, finished goals and stops will arrive here."


def check(runtime: Runtime, send: bool = False) -> Findings:
    """With `send`, each address is also sent a test message."""
    store = runtime.store
    addresses = notifications.addresses(runtime.config)
    if not addresses and send:
        yield "problem", "There is nobody to notify. Add `urls` under [notify] in quorum.toml."
    if addresses and not notifications.installed():
        raise QuorumError(notifications.NO_EXTRA)
    for address in addresses:
        name = f"Notification {address.label}"
        try:
            address.service(store)
            if send:
                problem = asyncio.run(address.send(store, runtime.config.settings.org.name, [_TEST_MESSAGE]))
                if problem:
                    raise QuorumError(problem)
        except QuorumError as error:
            yield "problem", f"{name}: {error}"
            continue
        if send:
            yield "ok", f"{name} took a test message."
        else:
            yield "ok", f"{name} is well formed. `doctor --notify` tries it."
        if not address.secret:
            yield "warning", f"{name} is written out in quorum.toml. If it holds a token, write secret:NAME."
