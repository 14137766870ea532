import sys
from datetime import timedelta

import pytest

from quorum.github import connection

TOKEN = 'token = "secret:GITHUB_TOKEN"'
WORKING = f'github = "acme/app"\n{TOKEN}'


def declare(home, keys, repo="git@github.example:acme/app.git"):
    api_url = "" if "api_url" in keys else 'api_url = "http://127.0.0.1:9"'
    home.configure(f'[projects.app]\nrepo = "{repo}"\n{api_url}\n{keys}')


def findings(home):
    with home.open() as org:
        return [(row["level"], row["text"]) for row in org.doctor() if row["id"] == "github"]


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        (f'github = "https://github.com/acme/app"\n{TOKEN}', 'github = "acme/app"'),
        (f'github = "https://me:hunter2hunter2@github.com/acme/app.js.git"\n{TOKEN}', 'github = "acme/app.js"'),
        (f'github = "git@github.com:acme/app.git"\n{TOKEN}', 'github = "acme/app"'),
        (f'github = "github.com/acme/app/pulls?q=1"\n{TOKEN}', 'github = "acme/app"'),
        (f'github = "app"\n{TOKEN}', 'github = "owner/name"'),
        (f'github = "acme/.."\n{TOKEN}', 'github = "owner/name"'),
        ('github = "acme/app"', "`github` needs a token"),
        ('github = "acme/app"\ntoken = "hunter2hunter2"', "quorum secret set GITHUB_TOKEN"),
        (f'{WORKING}\napi_url = "https://github.com/acme/app"', "leave `api_url` out"),
        (f'{WORKING}\napi_url = "http://git.example.com/api/v3"', "https address"),
        (f'{WORKING}\napi_url = "http://localhost.example.com"', "https address"),
        (f'{WORKING}\napi_url = "https://me:hunter2hunter2@git.example.com"', "no password"),
        (f'{WORKING}\npoll_every = "1s"', "from 10s to 1d"),
        (f'{WORKING}\npoll_every = "often"', "not a length of time"),
    ],
)
def test_a_wrong_setting_is_named_with_its_remedy_and_no_token(home, keys, said):
    declare(home, keys)
    output = home.cli("doctor").output
    assert said in output
    assert "hunter2" not in output


@pytest.mark.parametrize("written", ["90", '"90s"', '"1.5 minutes"'])
def test_the_interval_is_a_span_or_seconds(home, written):
    declare(home, f"{WORKING}\npoll_every = {written}")
    with home.open() as org:
        assert org._runtime.config.settings.projects["app"].poll_every == timedelta(seconds=90)


def test_doctor_checks_the_token_and_that_branches_reach_the_repository(home):
    assert findings(home) == []
    declare(home, WORKING)
    ((level, text),) = findings(home)
    assert level == "problem"
    assert "quorum secret set GITHUB_TOKEN" in text
    home.cli("secret", "set", "GITHUB_TOKEN", input="Bearer dummy-token")
    assert "stray character" in findings(home)[0][1]
    home.cli("secret", "set", "GITHUB_TOKEN", input="dummy-token")
    assert findings(home) == [("ok", "Project app is set to open pull requests in acme/app, through 127.0.0.1:9.")]
    declare(home, WORKING, repo="https://github.example/me/app.git")
    assert "pushes to me/app" in findings(home)[0][1]
    declare(home, WORKING, repo="../app")
    assert "pushes to a folder" in findings(home)[0][1]
    declare(home, TOKEN)
    assert "opens no pull requests" in findings(home)[0][1]


def test_doctor_says_how_to_install_the_extra(home, monkeypatch):
    declare(home, WORKING)
    connection.load_library.cache_clear()
    monkeypatch.setitem(sys.modules, "githubkit", None)
    ((level, text),) = findings(home)
    assert level == "problem"
    assert "quorum-org[github]" in text


def test_doctor_names_certificates_that_cannot_be_read(home, monkeypatch, tmp_path):
    declare(home, WORKING)
    connection.load_library.cache_clear()
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "missing.pem"))
    ((level, text),) = findings(home)
    assert level == "problem"
    assert "SSL_CERT_FILE" in text
