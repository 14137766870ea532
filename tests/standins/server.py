"""What the stand-ins share: the record, the bill and the HTTP server."""

import base64
import hashlib
import json
import os
import socket
import sys
import threading
from collections import deque
from contextlib import suppress
from dataclasses import astuple, dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.standins.script import Answer, Fault, Verbatim


@dataclass(frozen=True)
class Bill:
    """Tokens. The three kinds of input do not overlap, and `output` includes `thinking`."""

    input: int = 0
    cached: int = 0
    cache_writes: int = 0
    output: int = 0
    thinking: int = 0

    @property
    def prompt(self):
        return self.input + self.cached + self.cache_writes

    def __add__(self, other):
        return Bill(*map(sum, zip(astuple(self), astuple(other), strict=True)))


@dataclass
class Request:
    path: str
    headers: Message
    body: dict = field(default_factory=dict)


class Invalid(Exception):
    """The real API would refuse this request."""

    def __init__(self, message, status=400, code=None, param=None):
        self.fault = Fault(status, message, code, param=param)


def require(condition, message, status=400, code=None, param=None):
    if not condition:
        raise Invalid(message, status, code, param)


def pieces(text):
    """Text in a few parts, as a stream delivers it."""
    size = max(8, len(text) // 8)
    return [text[start : start + size] for start in range(0, len(text), size)]


def sign(*texts):
    """A signature in base64 that any run of a stand-in can verify."""
    return base64.b64encode(hashlib.sha512(repr(texts).encode()).digest()).decode()


def as_json(payload, status=200, headers=None):
    return Verbatim(json.dumps(payload), "application/json", status, headers or {})


class Endpoint:
    """One API. Subclasses give `check`, `answer` and `error`."""

    ping = ": keep-alive\n\n"

    def refuse(self, fault, request):
        return as_json(self.error(fault), fault.status, fault.headers)

    def frame(self, event):
        return f"data: {json.dumps(event)}\n\n"

    def error_frame(self, fault):
        return self.frame(self.error(fault))

    def streamed(self, answer, events, ending, last=""):
        """A stream of `events`, and then of `ending` and `last` unless the answer is cut."""
        body = "".join(map(self.frame, events))
        if isinstance(answer.cut, Fault):
            body += self.error_frame(answer.cut)
        elif not answer.cut:
            body += "".join(map(self.frame, ending)) + last
        return Verbatim(body, drop=answer.cut == "drop", ping=self.ping if answer.cut == "ping" else "")

    def unstreamed(self, answer, payload, request):
        """One JSON document. Without a stream, a keep-alive is a blank line before the document."""
        if isinstance(answer.cut, Fault):
            return self.refuse(answer.cut, request)
        if answer.cut == "ping":
            return Verbatim("", "application/json", ping="\n")
        if answer.cut:
            return Verbatim(json.dumps(payload)[:20], "application/json", drop=answer.cut == "drop")
        return as_json(payload)


class StandIn(Endpoint):
    """A server with one API at `path`, or with several if `endpoint` is overridden."""

    key = "dummy-key-for-tests"
    prefix = ""
    models = None  # the names that exist; None takes any
    context = 128_000
    cache_minimum = 0
    cache_slots = 8
    bad_key = Fault(401, "Invalid API key")
    rate_limit = Fault(429, "Rate limit reached")
    overloaded = Fault(503, "The server is overloaded")

    def __init__(self, script=(), *, models=None, context=None, record=True):
        self.models = models or self.models
        self.context = context or self.context
        self.requests = []  # every body that arrived, valid or not
        self.headers = []  # of each request
        self.paths = []  # of each request
        self.rejections = []  # why requests were refused, scripted faults aside
        self.refused = []  # the bodies of those requests
        self.lost = []  # tool calls that came back without their thinking, where the provider lets that pass
        self.billed = Bill()
        self.connections = 0
        self.pinging = threading.Event()  # set when a client has had a few of the endless pings
        self.hung_up = threading.Event()  # set when a client leaves endless pings
        self._script = script if callable(script) else deque(script)
        self._record = record
        self._prompts = deque(maxlen=self.cache_slots)
        self._lock = threading.Lock()

    @property
    def model(self):
        """A model name that this stand-in takes."""
        return self.models[0] if self.models else "any-model"

    def __enter__(self):
        self._server = _Server(self)
        self.root = f"http://127.0.0.1:{self._server.server_port}"
        self.url = self.root + self.prefix
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, kind, *_):
        self._server.stop()
        if self._server.errors and kind is None:
            raise self._server.errors[0]

    def endpoint(self, path):
        return self if path == self.path else None

    def authorize(self, request):
        if self.key and request.headers.get("authorization") != f"Bearer {self.key}":
            raise Invalid(self.bad_key.message, self.bad_key.status, self.bad_key.code)

    def knows(self, model):
        return self.models is None or model in self.models

    def get(self, path):
        return Verbatim("404 page not found", "text/plain", 404)

    def respond(self, path, headers, content):
        request = Request(path, headers)
        endpoint = self.endpoint(path)
        try:
            require(endpoint, f"Not found: {path}", 404)
            self._admit(request, content)
            checked = endpoint.check(request)
        except Invalid as invalid:
            self.rejections.append(invalid.fault.message)
            self.refused.append(request.body)
            return (endpoint or self).refuse(invalid.fault, request)
        step = self._next_step(request.body)
        if isinstance(step, Fault):
            return endpoint.refuse(step, request)
        if isinstance(step, Verbatim):
            return step
        return endpoint.answer(Answer(step) if isinstance(step, str) else step, request, checked)

    def charge(self, bill):
        with self._lock:
            self.billed += bill
        return bill

    def charge_for(self, prompt, output, thinking, *, writes=False):
        """Bill a call. What its prompt shares with a recent one is cached; with `writes`, the rest is written."""
        with self._lock:
            shared = [os.path.commonprefix([earlier, prompt]) for earlier in self._prompts]  # noqa: RUF071 (text)
            self._prompts.append(prompt)
        size = len(prompt) // 4
        longest = max(map(len, shared), default=0) // 4
        cached = longest if longest >= self.cache_minimum else 0
        written = size - cached if writes and size >= self.cache_minimum else 0
        return self.charge(Bill(size - cached - written, cached, written, output, thinking))

    def _admit(self, request, content):
        require(request.headers.get_content_type() == "application/json", "The content type must be JSON")
        require(len(content) <= 32_000_000, "Request exceeds the maximum allowed number of bytes", 413)
        try:
            body = json.loads(content)
            json.dumps(body, ensure_ascii=False, allow_nan=False).encode()
        except ValueError as error:
            raise Invalid(f"The request body is not valid JSON: {error}") from None
        request.body = body
        if self._record:
            with self._lock:
                self.requests.append(body)
                self.headers.append(request.headers)
                self.paths.append(request.path)
        self.authorize(request)

    def _next_step(self, body):
        if callable(self._script):
            return self._script(body)
        with self._lock:
            assert self._script, "The stand-in got more requests than its script has steps"
            return self._script.popleft()


class _Server(ThreadingHTTPServer):
    request_queue_size = 1024

    def __init__(self, standin):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.standin = standin
        self.errors = []
        self.sockets = set()
        self.stopping = threading.Event()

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
        self.stopping.set()
        self.shutdown()
        for connection in self.sockets.copy():
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    wbufsize = -1

    def do_GET(self):
        self._send(self.server.standin.get(self.path))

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
            response = standin.refuse(Fault(400, f"The stand-in failed: {error!r}"), Request(self.path, self.headers))
        self._send(response)

    def _send(self, response):
        self.send_response(response.status)
        headers = {"content-type": response.content_type, "transfer-encoding": "chunked", **response.headers}
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self._write(response.body)
        if response.ping:
            self._keep_pinging(response.ping)
        if response.drop or response.ping:
            self.close_connection = True
        else:
            self.wfile.write(b"0\r\n\r\n")

    def _write(self, content):
        if data := content.encode() if isinstance(content, str) else content:
            self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))

    def _keep_pinging(self, ping):
        sent = 0
        try:
            while not self.server.stopping.wait(0.02):
                self._write(ping)
                self.wfile.flush()
                sent += 1
                if sent == 5:
                    self.server.standin.pinging.set()
        except ConnectionError:
            self.server.standin.hung_up.set()

    def log_message(self, *_):
        pass
