"""Skipping the work on repeated messages changes nothing that is sent or measured."""

import json

from hypothesis import given, settings
from hypothesis import strategies as st

from quorum.models.endpoint.messages import Messages
from quorum.models.endpoint.seen_messages import SeenMessages
from quorum.store.secrets import SecretStore

TEXTS = st.sampled_from(["a", "é", '"messages":[', "hunter2222"])
MARKS = st.sampled_from([{}, {"cache_control": {"type": "ephemeral", "ttl": "1h"}}])
MESSAGES = st.builds(
    lambda text, mark: {"role": "user", "content": [{"type": "text", "text": text} | mark]}, TEXTS, MARKS
)
# How many messages of the last request are kept, those that follow, and whether a decoy comes first.
STEPS = st.tuples(st.integers(0, 12), st.lists(MESSAGES, max_size=5), st.booleans())


def test_a_run_of_requests_is_read_as_each_would_be_alone(tmp_path):
    secrets = SecretStore(tmp_path / "secrets")
    secrets.set("LOGIN", "hunter2222")

    @settings(deadline=None, derandomize=True, database=None, max_examples=200)
    @given(st.lists(STEPS, min_size=2, max_size=6))
    def check(steps):
        seen = SeenMessages(Messages(), secrets)
        messages = []
        for kept, added, decoy in steps:
            body = {"metadata": {"messages": messages} if decoy else {}, "messages": messages[:kept] + added}
            messages = body["messages"]
            content = json.dumps(body, ensure_ascii=False, separators=(",", ":")).encode()
            parsed = seen.parse(content, json.loads)
            assert parsed == body
            alone = SeenMessages(Messages(), secrets).check(json.loads(content)["messages"], secrets.scrubber())
            assert seen.check(parsed["messages"], secrets.scrubber()) == alone

    check()
