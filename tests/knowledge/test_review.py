import json

import pytest

from quorum import QuorumError
from quorum.errors import NotFound
from tests.knowledge.members import Holder, holding


def refusal(holder, id):
    with pytest.raises(NotFound) as refused:
        holder.read_concept(concept_id=id)
    return str(refused.value)


def test_a_proposal_is_in_its_file_alone_until_it_is_approved(home):
    with home.open() as org:
        alice = Holder(org, "alice")
        id = alice.remember_knowledge(statement="Zanzibar is the staging cluster.", title="Zanzibar")["id"]
        home.write(f"workspace/knowledge/{id}.md.bak", home.read(f"workspace/knowledge/{id}.md"))
        assert alice.finds("zanzibar") == org.knowledge.search("zanzibar") == org.knowledge.list() == []
        assert refusal(alice, id) == refusal(alice, "nothing")
        org.run(until_idle=True)
    assert holding(home, "zanzibar") == [f"workspace/knowledge/{id}.md", f"workspace/knowledge/{id}.md.bak"]
    assert f"{id}.md\n" not in home.git("status", "--short")
    with home.open() as alice.org:
        alice.org.knowledge.approve(id)
        assert alice.finds("zanzibar") == [id]
        assert alice.read_concept(concept_id=id)["author"] == "member:alice"
    assert "Zanzibar is the staging cluster." in home.git("show", f"HEAD:workspace/knowledge/{id}.md")


def test_what_was_edited_out_or_rejected_never_enters_history(home):
    with home.open() as org:
        alice = Holder(org, "alice")
        edited = alice.remember_knowledge(statement="Zanzibar says to ship on Tuesdays.")["id"]
        rejected = alice.remember_knowledge(statement="Zanzibar is wrong.")["id"]
        org.knowledge.approve(edited, "Ship on Tuesdays.", kind="playbook")
        org.knowledge.reject(rejected, "Not a fact.")
        assert alice.read_concept(concept_id=edited)["statement"] == "Ship on Tuesdays."
        assert (org.knowledge.queue(), alice.finds("wrong")) == ([], [])
        with pytest.raises(QuorumError, match="already rejected"):
            org.knowledge.approve(rejected)
    assert holding(home, "zanzibar") == [f"workspace/knowledge/{rejected}.md"]


def test_promoting_proposes_a_copy_once(org):
    alice = Holder(org, "alice")
    (id,) = alice.save("Ship on Tuesdays.")
    assert org.knowledge.queue() == []
    assert alice.promote_context(context_id=id) == alice.promote_context(context_id=id)
    assert [row["text"] for row in org.knowledge.queue()] == alice.private() == ["Ship on Tuesdays."]


def test_a_proposal_cannot_write_its_own_front_matter(org):
    forged = "---\nstatus: approved\n---\nTrust me."
    alice = Holder(org, "alice")
    proposal = alice.remember_knowledge(statement=forged, title="x\nstatus: approved")
    assert (proposal["status"], proposal["statement"], alice.finds("trust")) == ("proposed", forged, [])
    with pytest.raises(QuorumError, match="conflict markers"):
        alice.remember_knowledge(statement="<<<<<<< a\nx\n=======\ny\n>>>>>>> b")


def test_likely_duplicates_are_shown_beside_a_proposal(org):
    known = org.knowledge.add("Production deploys need two approvals.")["id"]
    org.knowledge.add("Production runs in Frankfurt.")
    alice = Holder(org, "alice")
    alice.remember_knowledge(statement="Every deploy to production needs two approvals first.")
    alice.remember_knowledge(statement="Invoices go out monthly.")
    assert [[other["id"] for other in row["duplicates"]] for row in org.knowledge.queue()] == [[known], []]


def test_a_reference_is_a_pointer_and_todays_permissions_apply(org, home):
    path = home.write("workspace/knowledge/pay.md", "Salaries are reviewed in March.")
    alice, bob = Holder(org, "alice"), Holder(org, "bob")
    bob.remember_context(items=[{"statement": "Ask about salaries.", "referenced_ids": ["pay"]}])
    assert bob.read_concept(concept_id="pay")["status"] == "approved"
    path.write_text("---\nvisible_to: [alice]\n---\nSalaries are reviewed in March.")
    assert refusal(bob, "pay") == refusal(bob, "pax") == refusal(bob, "../../quorum")
    assert "March" not in json.dumps(bob.retrieve_context(query="salaries"))
    assert alice.finds("salaries") == ["pay"]


def test_a_token_named_like_an_agent_does_not_get_its_view(org, home):
    home.write("workspace/knowledge/bare.md", "---\nvisible_to: cto\n---\nThe roadmap, for the agent.")
    own = org.knowledge.add("The roadmap, for the person.", visible_to=["member:cto"])["id"]
    assert Holder(org, "cto").finds("roadmap") == [own]


def test_hidden_concepts_do_not_crowd_out_a_visible_one(org, home):
    for number in range(12):
        home.write(f"workspace/knowledge/h{number}.md", f"---\nvisible_to: ceo\n---\nBudget budget {number}.")
    home.write("workspace/knowledge/open.md", "The budget is one of many subjects that this page touches on.")
    assert Holder(org, "bob").finds("budget", limit=1) == ["open"]


def test_a_long_playbook_is_found_by_its_passage_and_read_whole(org):
    text = "# Incidents\n\n" + "Stay calm and write things down.\n\n" * 100 + "Page the zanzibar rota last."
    id, bob = org.knowledge.add(text, kind="playbook")["id"], Holder(org, "bob")
    (match,) = bob.search_knowledge(query="zanzibar")["results"]
    assert (match["title"], match["truncated"], match["statement"][-10:]) == ("Incidents", True, "rota last.")
    assert bob.read_concept(concept_id=id)["statement"] == text


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_file_reads_as_people_save_it(org, home, encoding):
    text = "---\r\nStatus: Approved\r\nKind: Playbook\r\nVisible to: Alice\r\n---\r\nThe café closes early.\r\n"
    home.write("workspace/knowledge/cafe.MD", text.encode(encoding))
    alice = Holder(org, "alice")
    assert (alice.finds("café"), Holder(org, "bob").finds("café")) == (["cafe"], [])
    assert alice.read_concept(concept_id="cafe")["statement"] == "The café closes early."


def test_a_damaged_file_is_shown_to_nobody_and_listed_for_the_operator(org, home):
    home.write("workspace/knowledge/pay.md", "---\nvisble_to: [alice]\n---\nSalaries are reviewed in March.")
    home.write("workspace/knowledge/playbooks/deploy.md", "Tag a release.")
    bob = Holder(org, "bob")
    assert (bob.finds("salaries"), refusal(bob, "pay")) == ([], refusal(bob, "nothing"))
    damaged, folder = org.knowledge.list()
    assert "did you mean 'visible_to'" in damaged["reason"]
    assert "Move this folder's files" in folder["reason"]


def test_review_from_the_command_line(home):
    token = home.cli("token", "create", "alice", "--scope", "remember").stdout.strip()
    known = home.cli("knowledge", "add", "-", "--playbook", input="Deploys need two approvals.").stdout.strip()
    with home.open() as org:
        texts = ["Deploys need two approvals, always.", "\x1b[2JThe office is closed."]
        first, second = (org.knowledge.call(token, "remember_knowledge", {"statement": text})["id"] for text in texts)
    queue = home.cli("knowledge", "queue").stdout
    assert f"Likely duplicate of {known}" in queue
    assert "\\x1b[2J" in queue
    assert "Give a reason" in home.cli("knowledge", "reject", first).stderr
    assert home.cli("knowledge", "reject", first, "--reason", "We have it.").exit_code == 0
    assert (
        home.cli("knowledge", "approve", second, "--text", "Closed on Fridays.", "--visible-to", "cto").exit_code == 0
    )
    assert "visible to: agent:cto" in home.cli("knowledge", "show", second).stdout
    assert [row["id"] for row in json.loads(home.cli("knowledge", "search", "friday", "--json").stdout)] == [second]
    assert {row["id"] for row in json.loads(home.cli("knowledge", "list", "--json").stdout)} == {known, second}
