import json

import pytest

from quorum import QuorumError
from quorum.knowledge.members import Forbidden, Unauthenticated
from tests.knowledge.members import Holder, holding


def test_create_prints_only_the_token_which_is_kept_nowhere(home):
    (token,) = home.cli("token", "create", "Alice", "--scope", "read").stdout.split()
    (row,) = json.loads(home.cli("token", "list", "--json").stdout)
    assert (row["member"], row["scope"]) == ("alice", "read")
    assert holding(home, token) == []


def test_a_revocation_by_another_process_holds_at_once_and_keeps_the_context(org, home):
    alice = Holder(org, "alice")
    alice.save("Still here.")
    assert home.cli("token", "revoke", org.tokens.list()[0]["id"]).exit_code == 0
    with pytest.raises(Unauthenticated):
        alice.private()
    assert Holder(org, "alice").private() == ["Still here."]


def test_a_members_name_stays_taken_after_revocation(org):
    org.tokens.create("alice", "read")
    org.tokens.revoke("alice")
    with pytest.raises(Forbidden, match="already a member"):
        org.tokens.create(" ALICE", "read", new_member=True)


@pytest.mark.parametrize("tool", ["remember_context", "promote_context", "forget_context", "remember_knowledge"])
def test_a_read_token_changes_nothing(org, tool):
    with pytest.raises(Forbidden, match="scope 'remember'"):
        Holder(org, "alice", "read").call(tool)


@pytest.mark.parametrize("name", ["", "../cto", "agent:cto", "a" * 65])
def test_a_name_that_could_pass_for_a_path_or_a_namespace_is_refused(org, name):
    with pytest.raises(QuorumError, match="A member's name"):
        org.tokens.create(name, "read")


def test_a_token_pasted_into_a_document_is_not_committed(home):
    with home.open() as org:
        token = org.tokens.create("alice", "read")
    home.write("workspace/docs/setup.md", f"Use {token}")
    home.run()
    assert holding(home, token) == ["workspace/docs/setup.md"]


def test_a_members_name_stays_taken_when_the_list_of_tokens_is_lost(org, home):
    Holder(org, "alice").save("Mine alone.")
    (home.root / ".quorum/tokens.json").unlink()
    with pytest.raises(Forbidden, match="already a member"):
        org.tokens.create("alice", "read", new_member=True)
    assert Holder(org, "alice").private() == ["Mine alone."]
