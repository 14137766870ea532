import json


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


def test_the_operator_revises_a_task_and_reads_and_dismisses_its_branch(site, home):
    boss = site.bearer("boss", "operator")
    home.write("workspace/tasks/fix.md", "---\nagent: cto\nstatus: done\n---\nFix the cart.\n")
    branch = {"task": "fix", "agent": "cto", "project": "app", "name": "quorum/fix", "commit": "a" * 40}
    home.write(".quorum/branches/fix.json", json.dumps(branch))
    home.write(".quorum/branches/fix.diff", "+fixed")
    assert site.post("tasks/fix/revise", site.bearer("ann", "read"), text="More.").status_code == 403
    assert site.post("tasks/fix/revise", boss, text="Add a test.", merge_base=True).json()["status"] == "todo"
    assert "is not finished" in site.post("tasks/fix/revise", boss, text="More.").text
    assert site.get("branches/fix", boss).json()["diff"] == "+fixed"
    assert site.post("branches/fix/dismiss", boss, note="Too late.").json()["ended"] == "dismissed"
    assert site.get("branches/fix", boss).status_code == 404
