"""A meeting waits for a save of a speaker's memory."""

import sys

import pytest

from tests.habits.people import running
from tests.orgs import obliging
from tests.work.scenes import add_goal

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells who has a file open")


def test_a_speaker_whose_memory_is_being_saved_keeps_its_turn(home):
    path = home.write("agents/cto/MEMORY.md", "# Memory\n\n## Notes\n")
    home.write("agents/cto/agent.yaml", "role: Chief engineer\nreports_to: ceo\nexpertise: [shop]\n")
    add_goal(home, debate=True)
    model = obliging()
    with path.open("a") as file:
        file.write("- Half a")
        file.flush()
        with running(home, model) as run:
            run.until("meeting.spoke")
            file.write(" note.\n")
            file.close()
            run.until("meeting.closed")
    assert home.events("meeting.missed") == []
    assert "cto" in {request.agent for request in model.asked("speech")}
