import socket
from concurrent.futures import ThreadPoolExecutor
from threading import Event
from urllib.parse import urlsplit

import pytest
from starlette.requests import Request

from quorum import Org
from quorum.knowledge.members import TooFast
from quorum.testing import calls, prompt_of, says
from quorum.web import Server
from quorum.web.api import ENDPOINTS
from quorum.web.auth import Authenticator
from tests.orgs import obliging


def refusal(response):
    assert response.json().keys() == {"error", "cause"}
    return response.status_code


def test_save_retrieve_propose_and_review(site):
    alice, boss = site.bearer("alice"), site.bearer("boss", "operator")
    (item,) = site.post("tools/remember_context", alice, items=[{"statement": "Ship on Tuesdays."}]).json()["items"]
    assert site.post("tools/retrieve_context", alice, query="ship").json() == {"private": [item], "reference": []}
    assert site.post("tools/retrieve_context", boss, query="ship").json() == {"private": [], "reference": []}
    id = site.post("tools/promote_context", alice, context_id=item["context_id"]).json()["id"]
    other = site.post("tools/remember_knowledge", alice, statement="Never ship.").json()["id"]
    assert [row["id"] for row in site.get("knowledge/queue", boss).json()] == [id, other]
    assert site.post(f"knowledge/{other}/reject", boss, reason="No.").json()["status"] == "rejected"
    assert site.post(f"knowledge/{id}/approve", boss, text="Ship on Mondays.").json()["status"] == "approved"
    assert site.post("tools/read_concept", alice, concept_id=id).json()["statement"] == "Ship on Mondays."


def test_loopback_is_not_a_login_and_each_scope_has_its_bounds(site):
    lesser = {"remember": site.bearer("reader", "read"), "operator": site.bearer("writer")}
    lesser["webhook"] = site.bearer("boss", "operator")
    for endpoint in ENDPOINTS:
        request = endpoint.method, "/api/v1" + endpoint.path.format(id="x")
        for headers in ({}, {"Authorization": "Bearer qrm_wrong"}, {"Authorization": "Basic eDp5"}):
            assert refusal(site.client.request(*request, headers=headers)) == 401
        if endpoint.scope != "read":
            assert refusal(site.client.request(*request, headers=lesser[endpoint.scope])) == 403


@pytest.mark.parametrize("path", ["/api/v1/tools/search_knowledge", "/mcp", "/openapi.json"])
def test_a_foreign_host_or_origin_is_refused_even_with_a_token(site, path):
    alice = site.bearer("alice")
    hosts = [{"Host": host} for host in ("evil.example", "127.0.0.1.evil.example", "localhost:80@evil.example")]
    origins = [{"Origin": origin} for origin in ("http://evil.example", "null", "http://127.0.0.1:1")]
    for headers in hosts + origins:
        response = site.client.post(path, headers=alice | headers, json={"query": ""})
        assert (refusal(response), "allowed_hosts" in response.text) == (403, True)


def test_its_own_origin_and_a_named_proxy_are_let_in(site, home):
    alice, origin = site.bearer("alice"), {"Origin": "https://quorum.example"}
    home.configure('[server]\nallowed_hosts = ["Quorum.example"]')
    for headers in ({"Origin": site.url}, origin, origin | {"Host": "quorum.example"}):
        assert site.post("tools/search_knowledge", alice | headers, query="").status_code == 200


def test_bad_requests_get_their_status_and_cause(site):
    alice, path = site.bearer("alice"), "/api/v1/tools/remember_context"
    assert refusal(site.post("tools/nothing", alice)) == 404
    assert refusal(site.post("tools/read_concept", alice, concept_id="nothing")) == 404
    assert refusal(site.get("tools/read_concept", alice)) == 405
    for body in (b"{", b"[]", b"\xff", b"[" * 100_000, b'{"items": [{"statement": " "}]}'):
        assert refusal(site.client.post(path, headers=alice, content=body)) == 422
    long = site.post("tools/remember_context", alice, items=[{"statement": "x" * 2001}])
    assert (refusal(long), "not transcripts" in long.text) == (422, True)


@pytest.mark.parametrize("path", ["/api/v1/tools/remember_context", "/mcp"])
def test_a_body_over_the_limit_is_refused_with_or_without_a_length(site, path):
    headers, body = site.bearer("alice") | {"Content-Type": "application/json"}, b" " * (1024 * 1024 + 1)
    assert refusal(site.client.post(path, headers=headers, content=body)) == 413
    assert refusal(site.client.post(path, headers=headers, content=iter([body]))) == 413


def test_half_a_surrogate_pair_breaks_nothing(site):
    alice = site.bearer("alice")
    for tool, body in {
        "remember_context": rb'{"items": [{"statement": "a\ud83d"}]}',
        "remember_knowledge": rb'{"statement": "a\ud83d"}',
        "retrieve_context": rb'{"query": "a\ud83d", "\ud83d": 1}',
    }.items():
        assert site.client.post(f"/api/v1/tools/{tool}", headers=alice, content=body).status_code in (200, 422)


def test_the_rate_limit_is_each_members_own(site, home):
    home.configure("[server]\nrequests_per_minute = 1")
    alice, bob = site.bearer("alice"), site.bearer("bob")
    first, second, other = (site.post("tools/search_knowledge", who, query="") for who in (alice, alice, bob))
    assert (first.status_code, refusal(second), other.status_code) == (200, 429, 200)
    assert 0 < int(second.headers["Retry-After"]) <= 60


def test_waiting_as_long_as_told_is_enough(home):
    home.configure("[server]\nrequests_per_minute = 2")
    with home.open() as org:
        auth = Authenticator(org, lambda: home.clock.now().timestamp())
        header = b"authorization", f"Bearer {org.tokens.create('alice', 'read')}".encode()
        request = Request({"type": "http", "headers": [header]})
        auth.admit(request)
        auth.admit(request)
        with pytest.raises(TooFast, match="in 30 s"):
            auth.admit(request)
        home.clock.advance(seconds=30)
        assert auth.admit(request).name == "alice"


def test_the_api_makes_a_token_only_for_a_new_member(site):
    boss, _ = site.bearer("boss", "operator"), site.bearer("alice")
    assert refusal(site.post("tokens", boss, member="Alice", scope="read")) == 403
    token = site.post("tokens", boss, member="bob", scope="read").json()["token"]
    assert site.post("tools/search_knowledge", {"Authorization": f"Bearer {token}"}, query="").status_code == 200


def test_writers_at_once_lose_nothing(site):
    members = [site.bearer(f"m{number}") for number in range(2)]

    def save(number):
        return site.post("tools/remember_context", members[number % 2], items=[{"statement": f"note {number}"}])

    with ThreadPoolExecutor(10) as pool:
        assert {response.status_code for response in pool.map(save, range(20))} == {200}
    for first, member in enumerate(members):
        kept = site.post("tools/retrieve_context", member, query="note", limit=100).json()["private"]
        assert {item["statement"] for item in kept} == {f"note {number}" for number in range(first, 20, 2)}


def test_an_operator_steers_the_org_while_it_runs(home, site):
    model = obliging(calls("request", kind="question", text="Which colour?"), says("Waiting."))
    boss, waiting, done = site.bearer("boss", "operator"), Event(), Event()

    def watch(event):
        {"task.waiting": waiting, "goal.done": done}.get(event.type, Event()).set()

    with Org.open(home.root, model=model) as org, Server(org, port=0) as server, ThreadPoolExecutor(1) as pool:
        site.client.base_url = server.url
        running = pool.submit(org.run, on_event=watch)
        try:
            goal = site.post("goals", boss, text="Paint the shop.", debate=False).json()["id"]
            assert waiting.wait(60)
            (request,) = site.get("requests", boss).json()
            assert site.get("status", boss).json()["running"]
            assert site.post(f"requests/{request['id']}/answer", boss, text="Blue.").json()["status"] == "answered"
            assert done.wait(60)
            assert site.get(f"goals/{goal}", boss).json()["status"] == "done"
            assert refusal(site.post(f"requests/{request['id']}/deny", boss)) == 409
        finally:
            org.stop()
        running.result()


@pytest.mark.parametrize(("verb", "status", "written"), [("approve", "approved", True), ("deny", "denied", False)])
def test_an_operator_approves_or_denies_a_held_call(home, site, verb, status, written):
    home.write("agents/cto/agent.yaml", "role: Engineer\ntools:\n  write_file: ask\n")
    task, boss = home.task(), site.bearer("boss", "operator")
    home.run(obliging(calls("write_file", path="workspace/docs/plan.md", content="Blue.")))
    (request,) = site.get("requests", boss).json()
    path = f"requests/{request['id']}/{verb}"
    assert refusal(site.post(path, site.bearer("alice"))) == 403
    assert refusal(site.post(f"requests/{request['id']}/answer", boss, text="Yes.")) == 422
    response = site.post(path, boss, note="Because of the budget.")
    assert (response.status_code, response.json()["status"]) == (200, status)
    assert (site.get("requests", boss).json(), refusal(site.post(path, boss))) == ([], 409)
    model = home.run()
    assert (home.show(task)["status"], (home.root / "workspace/docs/plan.md").exists()) == ("done", written)
    assert "Because of the budget." in prompt_of(model.asked("task")[-1])


@pytest.mark.parametrize("path", ["/api/v1/tools/remember_context", "/mcp"])
def test_a_client_that_hangs_up_in_mid_upload_leaves_no_traceback(home, caplog, path):
    with home.open() as org, Server(org, port=0) as server:
        address = urlsplit(server.url)
        head = (
            f"POST {path} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {org.tokens.create('a', 'remember')}\r\n"
            "Content-Type: application/json\r\nContent-Length: 99\r\nExpect: 100-continue\r\n\r\n"
        )
        with socket.create_connection((address.hostname, address.port), timeout=60) as client:
            client.sendall(head.encode())
            assert b"100 Continue" in client.recv(100)
    assert "Traceback" not in caplog.text
