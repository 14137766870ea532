"""The `/enter` route, where the printed login link leads."""

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from quorum.errors import QuorumError
from quorum.web.dashboard.page import form_of, refused
from quorum.web.dashboard.render import HEADERS


async def enter(request: Request) -> Response:
    """Log a browser in. The redirect takes the token out of the address bar."""
    response = RedirectResponse("/", 303, HEADERS)
    try:
        given = await form_of(request) if request.method == "POST" else request.query_params
        await run_in_threadpool(request.app.state.login.enter, given.get("token", ""), request, response)
    except QuorumError as error:
        try:
            # An old link is no error in a browser that is already logged in.
            await run_in_threadpool(request.app.state.login.admit, request)
        except QuorumError:
            return await run_in_threadpool(refused, request, error, {})
    return response
