"""The live feed, as server-sent events.

Each browser reads the audit log at its own pace, from its own place. Nothing is queued for it, so a stalled
one costs the org nothing, and one that comes back misses nothing.
"""

import asyncio
import json
import time
from collections.abc import AsyncIterator
from contextlib import suppress

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse

from quorum.errors import QuorumError
from quorum.org import Org
from quorum.web.dashboard import render
from quorum.web.errors import refusal

POLL, CHECK = 0.05, 5  # seconds between looks at the log, and at whether the visitor is still logged in


async def stream(request: Request) -> Response:
    state = request.app.state
    try:
        await run_in_threadpool(state.login.admit, request)
    except QuorumError as error:
        return refusal(error)
    given = request.headers.get("last-event-id") or request.query_params.get("after", "")
    place = await run_in_threadpool(state.org.trail.resumable, given)
    headers = {"X-Accel-Buffering": "no"}
    return StreamingResponse(_messages(request, place), headers=headers, media_type="text/event-stream")


async def _messages(request: Request, place: str) -> AsyncIterator[str]:
    state, checked = request.app.state, time.monotonic()
    yield f"retry: 1000\nid: {place}\n\n"
    with suppress(QuorumError):  # the browser connects again, and is then told why not
        while not state.closing.is_set():
            if time.monotonic() - checked > CHECK:
                await run_in_threadpool(state.login.admit, request)
                checked = time.monotonic()
                yield ": still here\n\n"
            place, messages = await run_in_threadpool(_since, state.org, place)
            if messages:
                yield messages
            await asyncio.sleep(POLL)


def _since(org: Org, place: str) -> tuple[str, str]:
    if not (events := org.trail.after(place)):
        return place, ""
    time_of_org, messages = org.overview.time(), []
    for event in events:
        shown = event["type"] not in render.QUIET
        html = render.text(org, "feed_item.html", {"org": time_of_org, "event": event}) if shown else ""
        messages.append(f"id: {event['id']}\ndata: {json.dumps({'type': event['type'], 'html': html})}\n\n")
    return events[-1]["id"], "".join(messages)
