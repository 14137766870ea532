"""Git signs in with the operator's own credentials, and the error says so when it has none."""

import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tests.projects.scenes import OPEN, declare, work


class WantsAPassword(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response_only(401)
        self.send_header("WWW-Authenticate", 'Basic realm="git"')
        self.send_header("Content-Length", "0")
        self.end_headers()


@pytest.fixture
def address(monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", "/dev/null")
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    for name in ("GIT_ASKPASS", "SSH_ASKPASS"):
        monkeypatch.delenv(name, raising=False)
    with HTTPServer(("127.0.0.1", 0), WantsAPassword) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.mark.parametrize("credentials", ["", "olga:dummy-password@"])
def test_a_repository_that_wants_a_password_says_how_to_give_one(home, app, address, credentials):
    declare(home, repo=f"http://{credentials}{address}/app.git")
    _, (result,) = work(home, OPEN)
    assert "credential helper" in result.text
    assert "dummy-password" not in result.text
