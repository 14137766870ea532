"""Where the link leads."""

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from quorum.errors import QuorumError
from quorum.web.dashboard.page import form_of, refused
from quorum.web.dashboard.render import HEADERS


async def enter(request: Request) -> Response:
    """The redirect takes the token out of the address bar."""
    response = RedirectResponse("/", 303, HEADERS)
    try:
        given = await form_of(request) if request.method == "POST" else request.query_params
        await run_in_threadpool(request.app.state.login.enter, given.get("token", ""), request, response)
    except QuorumError as error:
        try:
            await run_in_threadpool(request.app.state.login.admit, request)  # an old link, in a browser that is in
        except QuorumError:
            return await run_in_threadpool(refused, request, error, {})
    return response
