"""Serving an org on a thread and an event loop of its own, so that no request can hold up the scheduler."""

import asyncio
import errno
import socket
import threading
import time
from typing import TYPE_CHECKING, Self

from quorum.errors import QuorumError
from quorum.org import Org

if TYPE_CHECKING:
    import uvicorn

GRACE = 2  # seconds into a stop at which clients are dropped
LONGEST_STOP = 3  # seconds into a stop at which handlers are cancelled


class CannotListen(QuorumError):
    """The address is in use, or is not this machine's."""


class Server:
    """Serves an org's dashboard, REST API and MCP on a background thread.

    `with Server(org): org.run()` serves while the org runs. Pass `alone` if nothing in this process runs the org.
    """

    def __init__(self, org: Org, *, host: str | None = None, port: int | None = None, alone: bool = False) -> None:
        settings = org.tokens.server()
        self._org = org
        self._alone = alone
        self._host = host or settings.host
        self._port = settings.port if port is None else port
        self._serving: tuple[uvicorn.Server, threading.Thread] | None = None
        self.url = ""
        self.link = ""  # opens the dashboard, and logs in whoever follows it
        self._closing = threading.Event()

    def __enter__(self) -> Self:
        """Once this returns, connections are accepted."""
        listener = _listen(self._host, self._port)
        try:
            self._start(listener)
        except BaseException:
            listener.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        if self._serving:
            server, thread = self._serving
            self._closing.set()  # live feeds never end by themselves
            server.should_exit = True
            thread.join()
            self._serving = None

    def wait(self) -> None:
        """Block until the server stops, or a signal's handler raises."""
        # Not `join`: once a signal interrupts that, Python 3.11 takes the thread for ended, and `__exit__` cannot wait.
        while self._serving and self._serving[1].is_alive():
            time.sleep(0.2)
            self._org.tokens.server()  # raises once the org is in a newer format

    def _start(self, listener: socket.socket) -> None:
        import uvicorn

        from quorum.web.app import create_app

        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self._host, self._host)
        host = f"[{host}]" if ":" in host else host.lower()
        self.url = f"http://{host}:{listener.getsockname()[1]}"
        self._org.knowledge.prepare()
        app = create_app(self._org, host=host, alone=self._alone)
        self.link = f"{self.url}/enter?token={app.state.login.token}"
        self._closing = app.state.closing
        config = uvicorn.Config(
            app,
            log_config=None,
            log_level="error",
            access_log=False,
            server_header=False,
            ws="none",
            timeout_graceful_shutdown=LONGEST_STOP,
        )
        server = _dropping_server(config)
        thread = threading.Thread(target=server.run, args=([listener],), name="web", daemon=True)
        thread.start()
        self._serving = server, thread


def _dropping_server(config: "uvicorn.Config") -> "uvicorn.Server":
    """A server that hangs up on stalled clients when it stops. Left alone, uvicorn cancels each with a traceback."""
    import uvicorn

    class Dropping(uvicorn.Server):
        """A uvicorn server that aborts the connections still open `GRACE` seconds into a shutdown."""

        async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
            asyncio.get_running_loop().call_later(GRACE, self._drop)
            await super().shutdown(sockets)

        def _drop(self) -> None:
            for connection in list(self.server_state.connections):
                connection.transport.abort()

    return Dropping(config)


def _listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=512)
    except (OSError, TypeError, UnicodeError) as error:
        in_use = getattr(error, "errno", None) == errno.EADDRINUSE
        cause = f"Port {port} on {host} is in use." if in_use else f"Cannot listen on {host}:{port}: {error}."
        raise CannotListen(f"{cause} Choose another with --port, or under [server] in quorum.toml.") from None
    # Connections inherit this. Without it, each reply on a reused connection waits 40 ms for an ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
