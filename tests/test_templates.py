import pytest

from quorum import Org
from quorum.testing import Clock
from tests.orgs import obliging


@pytest.mark.parametrize("name", ["architecture-review", "product-council"])
def test_a_panel_template_waits_for_a_question_and_then_seats_every_member(tmp_path, name):
    Org.init(tmp_path, name).close()
    model = obliging()
    with Org.open(tmp_path, model=model, clock=Clock()) as org:
        org.run(until_idle=True)
        assert model.requests == []

        meeting = org.meet("Which colour?", panel=name)
        agents = org.agents.list()
        assert sorted(meeting["speakers"]) == [agent["id"] for agent in agents]
        assert meeting["decision"] == "Blue"
    assert len({agent["stance"] for agent in agents}) == len(agents) >= 4
    assert all((tmp_path / "agents" / agent["id"] / "panels" / f"{name}.md").exists() for agent in agents)
