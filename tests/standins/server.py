"""What the stand-ins share: the script, the record and the HTTP server."""

import json
import socket
import sys
import threading
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass(frozen=True)
class Call:
    name: str
    arguments: dict | str = field(default_factory=dict)  # a string is sent as it is, valid JSON or not
    id: str | None = None  # None makes one up


@dataclass(frozen=True)
class Fault:
    """An error response. Its type follows from the status."""

    status: int
    message: str = "Scripted fault"
    code: str | None = None
    headers: dict = field(default_factory=dict)


@dataclass(frozen=True)
class Answer:
    text: str = ""
    calls: tuple[Call, ...] = ()
    stop: str | None = None  # in the provider's words; None is the usual one for this content
    blocks: tuple[dict, ...] = ()  # Anthropic only: sent between the thinking and the text
    # Stop before the stop reason: "end" closes cleanly, "drop" breaks the connection, and a Fault
    # arrives as an event inside the 200.
    cut: str | Fault | None = None
    read_again: int = 0  # Anthropic only: input tokens that its server tools added


@dataclass(frozen=True)
class Verbatim:
    """Exactly this response, to imitate a server that bends the protocol."""

    body: str
    content_type: str = "text/event-stream"
    status: int = 200
    headers: dict = field(default_factory=dict)
    drop: bool = False


def calls(name, /, **arguments):
    return Answer(calls=(Call(name, arguments),))


class Invalid(Exception):
    """The real API would refuse this request."""

    def __init__(self, message, status=400, code=None):
        self.fault = Fault(status, message, code)


def require(condition, message, status=400, code=None):
    if not condition:
        raise Invalid(message, status, code)


def pieces(text):
    """Text in a few parts, as a stream delivers it."""
    size = max(8, len(text) // 8)
    return [text[start : start + size] for start in range(0, len(text), size)]


class StandIn:
    """Subclasses give `path`, `check`, `answer` and `error`."""

    key = "dummy-key-for-tests"
    prefix = ""

    def __init__(self, script=(), *, record=True):
        self.requests = []  # every body that arrived, valid or not
        self.rejections = []  # why requests were refused, scripted faults aside
        self.connections = 0
        self._script = script if callable(script) else deque(script)
        self._record = record
        self._lock = threading.Lock()

    def __enter__(self):
        self._server = _Server(self)
        self.url = f"http://127.0.0.1:{self._server.server_port}{self.prefix}"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, kind, *_):
        self._server.stop()
        if self._server.errors and kind is None:
            raise self._server.errors[0]

    def respond(self, path, headers, content):
        try:
            body = self._admit(path, headers, content)
            checked = self.check(body, headers)
        except Invalid as invalid:
            self.rejections.append(invalid.fault.message)
            return self._refuse(invalid.fault)
        step = self._next_step(body)
        if isinstance(step, Fault):
            return self._refuse(step)
        if isinstance(step, Verbatim):
            return step
        return self.answer(Answer(step) if isinstance(step, str) else step, body, checked)

    def _admit(self, path, headers, content):
        require(path == self.path, f"Not found: {path}", 404)
        require(headers.get("content-type") == "application/json", "The content type must be JSON")
        require(len(content) <= 32_000_000, "Request exceeds the maximum allowed number of bytes", 413)
        try:
            body = json.loads(content)
            json.dumps(body, ensure_ascii=False, allow_nan=False).encode()
        except ValueError as error:
            raise Invalid(f"The request body is not valid JSON: {error}") from None
        if self._record:
            self.requests.append(body)
        require(not self.key or headers.get("authorization") == f"Bearer {self.key}", "Invalid API key", 401)
        return body

    def _next_step(self, body):
        if callable(self._script):
            return self._script(body)
        with self._lock:
            assert self._script, "The stand-in got more requests than its script has steps"
            return self._script.popleft()

    def _refuse(self, fault):
        return Verbatim(json.dumps(self.error(fault)), "application/json", fault.status, fault.headers)


class _Server(ThreadingHTTPServer):
    request_queue_size = 1024

    def __init__(self, standin):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.standin, self.errors, self.sockets = standin, [], set()

    def process_request(self, request, client_address):
        self.standin.connections += 1
        self.sockets.add(request)
        super().process_request(request, client_address)

    def shutdown_request(self, request):
        self.sockets.discard(request)
        super().shutdown_request(request)

    def handle_error(self, request, client_address):
        # A client that hangs up, or is killed, is no news.
        if not isinstance(error := sys.exception(), ConnectionError):
            self.errors.append(error)

    def stop(self):
        self.shutdown()
        for connection in self.sockets.copy():
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    wbufsize = -1

    def do_POST(self):
        length = int(self.headers.get("content-length", 0))
        if len(content := self.rfile.read(length)) < length:
            raise ConnectionError("The client left in the middle of its request")
        standin = self.server.standin
        try:
            response = standin.respond(self.path, self.headers, content)
        except Exception as error:
            # A 400 is not retried, so a broken script fails its test at once; leaving `with` raises it.
            self.server.errors.append(error)
            response = standin._refuse(Fault(400, f"The stand-in failed: {error!r}"))
        self._send(response)

    def _send(self, response):
        self.send_response(response.status)
        headers = {"content-type": response.content_type, "transfer-encoding": "chunked", **response.headers}
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        if data := response.body.encode():
            self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))
        if response.drop:
            self.close_connection = True
        else:
            self.wfile.write(b"0\r\n\r\n")

    def log_message(self, *_):
        pass
