import pytest

from tests.meetings.panels import PANELS


@pytest.fixture
def home(home):
    home.write("agents/security/agent.yaml", "role: Security engineer\nexpertise: [encryption, audits]\n")
    home.configure(PANELS)
    return home
