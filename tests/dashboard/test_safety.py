import httpx2
import pytest

from quorum.testing import calls
from quorum.web.dashboard import site
from quorum.web.dashboard.render import markdown
from tests.dashboard.scenes import every_page, served
from tests.orgs import obliging


@pytest.fixture
def stranger(dashboard):
    with httpx2.Client(base_url=dashboard.server.url, timeout=60, trust_env=False) as client:
        yield client


def test_no_route_answers_without_a_login_and_no_form_without_its_proof(dashboard, stranger):
    routes = [route for route in site.routes() if route.path not in ("/static", "/enter")]
    assert len(routes) > 30
    for route in routes:
        method, path = "POST" if "POST" in route.methods else "GET", route.path_format.format(id="cto")
        refusal = stranger.request(method, path)
        assert (refusal.status_code, "Acme" in refusal.text) == (401, False), path
        if method == "POST":
            assert dashboard.client.post(path, data={"proof": "é"}).status_code == 403, path
    assert dashboard.org.status()["paused"] is None


def test_the_link_becomes_a_cookie_that_scripts_cannot_read(dashboard, stranger):
    assert stranger.get("/enter?token=é").status_code == 401
    response = stranger.get(dashboard.server.link)
    assert (response.headers["location"], "HttpOnly" in response.headers["set-cookie"]) == ("/", True)
    assert stranger.get("/").status_code == 200
    dashboard.post("/leave")
    assert stranger.get("/").status_code == 401


def test_only_an_operators_token_works_and_only_until_it_is_revoked(dashboard, stranger):
    tokens = dashboard.org.tokens
    reader, boss = tokens.create("reader", "remember"), tokens.create("boss", "operator")
    assert stranger.get("/", headers={"Authorization": f"Bearer {reader}"}).status_code == 403
    assert stranger.post("/enter", data={"token": reader}).status_code == 403
    assert stranger.post("/pause", headers={"Authorization": f"Bearer {boss}"}).status_code == 303
    stranger.post("/enter", data={"token": boss})
    assert stranger.get("/").status_code == 200
    tokens.revoke("boss")
    assert stranger.get("/").status_code == 401


def test_a_restart_ends_the_link_and_keeps_the_cookie(dashboard, stranger):
    with served(dashboard.org) as later:
        assert dashboard.get(f"{later.server.url}/").status_code == 200
        assert stranger.get(dashboard.server.link.replace(dashboard.server.url, later.server.url)).status_code == 401


@pytest.mark.parametrize("header", [{"Host": "elsewhere.invalid"}, {"Origin": "http://elsewhere.invalid"}])
def test_another_site_is_refused_even_with_the_cookie(dashboard, header):
    assert dashboard.get("/", headers=header).status_code == 403


def test_a_secret_in_a_file_is_shown_by_its_name(home, dashboard):
    dashboard.org.secrets.set("DOOR", "open<&>sesame")
    home.write("workspace/docs/note.md", "The word is open<&>sesame")
    home.write("agents/cto/MEMORY.md", "- The word is open<&>sesame\n")
    for page in ("/docs/workspace/docs/note.md", "/memory/cto", "/memory/cto/edit", "/search?q=word"):
        text = dashboard.get(page).text
        assert ("secret:DOOR" in text, "sesame" in text) == (True, False), page


def test_a_link_out_of_the_shared_folders_is_not_followed(home, dashboard):
    home.write("workspace/docs/a.md", "A").with_name("b.md").symlink_to(home.root / "quorum.toml")
    assert [dashboard.get(f"/docs/workspace/docs/{name}.md").status_code for name in "ab"] == [200, 404]


def test_a_members_second_token_is_not_made_here(dashboard):
    assert "qrm_" in dashboard.post("/tokens", member="laptop", scope="read").text
    assert dashboard.post("/tokens", member="laptop", scope="read").status_code == 403


def test_markdown_has_no_raw_html_no_image_and_no_script_link():
    html = markdown("**b** <i onclick=x>i</i> ![a](/a.png) [![b](/b.png)](/c) [j](javascript:x)\n\n|a|\n|-:|\n|1|")
    assert "<strong>b</strong> &lt;i onclick=x&gt;" in html
    assert not [part for part in ("<img", 'href="javascript', "style=") if part in html]


@pytest.mark.parametrize("value", ["secret", "status", "timezone"])
def test_a_secret_that_is_a_common_word_stops_no_page(dashboard, value):
    dashboard.org.secrets.set("DB", value)
    assert {dashboard.get(page).status_code for page in every_page(dashboard.org)} == {200}


def test_a_secret_is_hidden_in_a_key_and_in_a_title_that_is_cut(home, dashboard):
    dashboard.org._runtime.store.event("test.noted", "operator", "Noted", sesame_opens_the_door=1)
    event = dashboard.org.trail.head()
    dashboard.org.secrets.set("DOOR", "sesame_opens_the_door")
    home.write("workspace/docs/note.md", f"# {'x' * 185} sesame_opens_the_door")
    for page in (f"/audit/{event}", "/docs", "/docs/workspace/docs/note.md"):
        text = dashboard.get(page).text
        assert ("secret:DOOR" in text, "sesame" in text) == (True, False), page


def test_a_file_is_not_read_while_a_command_could_swap_it_for_a_link(home, dashboard):
    folder = home.write("workspace/projects/app/a.md", "A").parent
    assert dashboard.get("/docs/workspace/projects/app/a.md").status_code == 200
    dashboard.org._runtime.services.sandbox.busy[folder] += 1
    response = dashboard.get("/docs/workspace/projects/app/a.md")
    assert (response.status_code, "A command is running" in response.text) == (422, True)


def test_an_agents_private_context_is_in_no_step_worklog_or_diff(home):
    task, items = home.task(), [{"statement": "My private word is quince."}]
    home.write("agents/cto/agent.yaml", "role: Engineer\ntools: {remember_context: allow, retrieve_context: allow}")
    steps = calls("remember_context", items=items), calls("retrieve_context", query="quince")
    home.run(obliging(*steps, calls("remember_context", items="quince"), calls("remember_contex", items=items)))
    with home.open() as org, served(org) as dashboard:
        events = org.trail.page("tool", "task")
        assert [e["data"]["failed"] for e in reversed(events) if "failed" in e["data"]] == [False, False, True, True]
        for page in ("/", "/agents/cto", f"/tasks/{task}", *(f"/audit/{event['id']}" for event in events)):
            response = dashboard.get(page)
            assert (response.status_code, "quince" in response.text) == (200, False), page
