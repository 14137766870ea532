def test_the_operator_decides_and_replaces_a_decision(site):
    boss = site.bearer("boss", "operator")
    first = site.post("decisions", boss, text="$75").json()["id"]
    assert site.post("decisions", boss, text="$69", replaces=first).json()["replaces"] == first
    assert site.post("decisions", boss, text="$60", replaces=first).status_code == 409
    assert site.post("decisions", boss, text="$60", replaces="nothing").status_code == 404
    assert site.post("decisions", boss, text=" ").status_code == 422


def test_the_operator_amends_a_goal(site):
    boss = site.bearer("boss", "operator")
    id = site.post("goals", boss, text="Set a price.").json()["id"]
    amended = site.post(f"goals/{id}/amend", boss, text="Keep it under $70.").json()
    assert [word["text"] for word in amended["operator_said"]] == ["Keep it under $70."]
    assert site.post("goals/nothing/amend", boss, text="More.").status_code == 404
