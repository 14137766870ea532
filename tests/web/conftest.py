import httpx2
import pytest

from quorum.web import Server


class Site:
    """An org that is served on a free loopback port."""

    def __init__(self, org, url, client):
        self.org, self.url, self.client = org, url, client

    def bearer(self, member, scope="remember"):
        return {"Authorization": f"Bearer {self.org.tokens.create(member, scope)}"}

    def post(self, path, headers, **body):
        return self.client.post(f"/api/v1/{path}", headers=headers, json=body)

    def get(self, path, headers):
        return self.client.get(f"/api/v1/{path}", headers=headers)


@pytest.fixture
def site(home):
    with (
        home.open() as org,
        Server(org, port=0) as server,
        httpx2.Client(base_url=server.url, timeout=60, trust_env=False) as client,
    ):
        yield Site(org, server.url, client)
