"""A server that has only part of GitHub's API, or a token that may use only part of it."""

import re

import pytest

from quorum.github.records import CheckRun, PullRequest
from tests.github.scenes import poll, propose
from tests.standins.github_api import Reply
from tests.tools.test_shell import sandboxed


def lacks(github, pattern, status=404):
    github.after = lambda call: Reply({"message": "Not Found"}, status) if re.search(pattern, call.path) else None


@sandboxed
@pytest.mark.parametrize("status", [404, 501])
def test_pull_requests_and_their_conversation_are_enough(home, github, status):
    lacks(github, r"compare|reviews|pulls/\d+/comments|check-runs|status", status)
    propose(home, "Leave a note.")
    assert [pull.title for pull in github.pulls] == ["Leave a note."]
    github.comment("Sign it.")
    assert "Sign it." in poll(home)
    (failed,) = home.events("github.failed")
    assert "reviews, inline comments, checks and commit statuses" in failed["data"]["text"]


@sandboxed
def test_where_access_cannot_be_asked_only_the_owner_counts_and_a_member_is_not_dropped(home, github):
    propose(home)
    lacks(github, "permission")
    github.comment("Sign it.", by=github.operator)["author_association"] = "OWNER"
    github.comment("Date it.")
    github.comment("Add a zeppelin.", by="stranger")["author_association"] = "NONE"
    told = poll(home)
    assert ["Sign it." in told, "Date it." in told, "zeppelin" in told] == [True, False, False]
    assert "who has write access" in home.cli("status").output
    lacks(github, "nothing")
    assert "Date it." in poll(home)


@sandboxed
def test_a_comment_whose_author_cannot_be_checked_holds_up_no_failed_check(home, github):
    propose(home)
    github.forbidden = ["permission"]
    github.comment("Add a zeppelin.", by="stranger")
    github.check("lint")
    told = poll(home)
    assert "| lint" in told
    assert "zeppelin" not in told


def test_a_reply_needs_only_the_fields_that_matter():
    tips = {"head": {"ref": "quorum/x", "sha": "a" * 40}, "base": {"ref": "main"}}
    pull = PullRequest.model_validate({"number": 1, "html_url": "http://x/1", "state": "closed", "merged": True} | tips)
    assert pull.is_merged
    run = CheckRun.model_validate({"id": 1, "name": "lint", "status": "completed", "output": None})
    assert run.output.summary == ""
