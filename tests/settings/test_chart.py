from quorum import errors
from quorum.testing import prompt_of


def test_in_a_large_org_an_agent_is_told_of_its_nearest_colleagues_and_no_name_is_spell_checked(home, monkeypatch):
    for number in range(60):
        home.write(f"agents/a{number:02}/agent.yaml", "role: Clerk\n")
    for id, boss in {"zoe": "CTO", "zed": "cto", "zak": "zoe"}.items():
        home.write(f"agents/{id}/agent.yaml", f"role: Engineer\nreports_to: {boss}\n")
    monkeypatch.setattr(errors, "get_close_matches", None)
    home.task(agent="zoe")
    prompt = prompt_of(home.run().requests[0])
    places = [prompt.rindex(id) for id in ("cto", "zak", "zed", "a00", "a21")]
    assert places == sorted(places)
    assert "a22" not in prompt
