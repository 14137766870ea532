"""Loopback stand-ins for Stripe Checkout and Sentry's issues, written from their public documentation."""

import json
import threading
from collections import deque
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from random import Random
from urllib.parse import parse_qsl, urlsplit


class Service:
    """`faults` holds (status, headers) to answer with first; None lets one request through."""

    key = "dummy-key-for-tests"

    def __enter__(self):
        self.requests, self.faults = [], deque()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.service = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def respond(self, method, path, fields, headers):
        self.requests.append((path, fields, headers))
        if self.faults and (fault := self.faults.popleft()):
            return self.error(fault[0], "Scripted fault", fault[1])
        if headers["authorization"] != f"Bearer {self.key}":
            return self.error(401, f"Invalid key: {headers['authorization']}")
        return self.answer(method, path, fields, headers)

    def error(self, status, message, headers=None):
        return status, {"detail": message}, headers or {}


class Stripe(Service):
    """As a new account behaves: Managed Payments is on, unless a request turns it off."""

    ITEM = "line_items[0][price_data]"
    OPTIONAL = {"success_url", "client_reference_id", "managed_payments[enabled]"}
    MINIMUMS = {"usd": 50, "eur": 50, "gbp": 30, "jpy": 50, "isk": 1, "kwd": 1}
    REQUIRED = {"mode", "line_items[0][quantity]", f"{ITEM}[currency]", f"{ITEM}[unit_amount]"}

    def __init__(self):
        self.sessions, self._keys = [], {}
        self.once_made = lambda: None  # runs after a session exists and before the caller hears of it

    def error(self, status, message, headers=None, type="invalid_request_error"):
        return status, {"error": {"type": type, "message": message}}, headers or {}

    def forget_keys(self):
        self._keys.clear()

    def answer(self, method, path, fields, headers):
        key = headers["idempotency-key"]
        if (method, path) != ("POST", "/v1/checkout/sessions"):
            return self.error(404, "Unrecognized request URL")
        if key in self._keys:
            first, session = self._keys[key]
            changed = self.error(400, "This key was used with other parameters", type="idempotency_error")
            return (200, session, {}) if first == fields else changed
        if set(fields) - self.OPTIONAL != self.REQUIRED | {f"{self.ITEM}[product_data][name]"}:
            return self.error(400, "Missing or unknown parameter")
        currency, amount = fields[f"{self.ITEM}[currency]"], int(fields[f"{self.ITEM}[unit_amount]"])
        if currency not in self.MINIMUMS:
            return self.error(400, f"Invalid currency: {currency}")
        if not fields.get("success_url"):
            return self.error(400, "Missing required param: success_url.")
        if fields.get("managed_payments[enabled]") != "false":
            return self.error(400, "Invalid line_items[0]: the product tax code is missing.")
        if amount < self.MINIMUMS[currency]:
            return self.error(400, "The Checkout Session's total amount due must add up to at least the minimum")
        id = f"cs_test_{len(self.sessions)}"
        url = f"{self.url}/c/pay/{id}#{Random(id).randbytes(220).hex()}"  # real links are about this long
        session = {"id": id, "object": "checkout.session", "url": url, "amount_total": amount, "currency": currency}
        self.sessions.append(session)
        self._keys[key] = fields, session
        self.once_made()
        return 200, session, {}


class Sentry(Service):
    ISSUES = "/api/0/organizations/acme/issues/"

    def __init__(self, count):
        self.links_to = ""  # another origin for the Link header to name
        self.message = "'sku'"
        times = {"firstSeen": "2026-01-05T07:00:00.123Z", "lastSeen": "2026-01-05T08:30:00Z"}
        self.issues = [
            {"id": str(n), "shortId": f"SHOP-{n}", "title": f"KeyError {n}", "count": str(1000 - n), **times}
            for n in range(count)
        ]

    def answer(self, method, path, fields, headers):
        if path == self.ISSUES:
            start, limit = int(fields.get("cursor", "0:0:0").split(":")[1]), int(fields["limit"])
            more, cursor = str(start + limit < len(self.issues)).lower(), f"0:{start + limit}:0"
            url = f"{self.links_to or self.url}{path}"
            link = (
                f'<{url}?cursor=0:0:1>; rel="previous"; results="false"; cursor="0:0:1", '
                f'<{url}?cursor={cursor}>; rel="next"; results="{more}"; cursor="{cursor}"'
            )
            return 200, self.issues[start : start + limit], {"Link": link}
        if path.startswith(self.ISSUES) and path.endswith("/events/latest/"):
            frame = {"filename": "shop/cart.py", "lineNo": 12, "function": "total", "inApp": True}
            frame |= {"context": [[11, "def total():"], [12, "  return row['sku']"]], "vars": {"card": "4242-private"}}
            fault = {"type": "KeyError", "value": self.message, "stacktrace": {"frames": [frame]}}
            return 200, {"entries": [{"type": "exception", "data": {"values": [fault]}}]}, {}
        return self.error(404, "The requested resource does not exist")


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url, content = urlsplit(self.path), self.rfile.read(int(self.headers.get("content-length", 0)))
        fields = dict(parse_qsl(content.decode() or url.query, keep_blank_values=True))
        status, body, headers = self.server.service.respond(self.command, url.path, fields, self.headers)
        data = json.dumps(body).encode()
        try:
            self.send_response(status)
            for name, value in {"Content-Type": "application/json", "Content-Length": len(data), **headers}.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(data)
        except ConnectionError:
            pass  # the client was killed

    do_POST = do_GET

    def log_message(self, *_):
        pass
