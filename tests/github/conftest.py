import pytest

from tests.repositories import Repository
from tests.standins.github_api import GitHubStandIn


@pytest.fixture
def github(home):
    with GitHubStandIn(Repository(home.root.parent / "app").folder, home.clock) as github:
        github.set_up(home, 'test = "sh check.sh"')
        home.write("agents/cto/agent.yaml", "role: Engineer\nprojects: [app]\ntools: [shell]\nreports_to: ceo")
        yield github
