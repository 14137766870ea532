"""Looking a branch up in the log costs the same however many came before it."""

from quorum.projects.branch_records import WaitingBranch
from quorum.work.pull_request_log import read_log


def test_other_branches_events_are_not_read(home):
    branch = WaitingBranch("task", "cto", "app", "quorum/mine", "a" * 40)
    with home.open() as org:
        store = org._runtime.store

        def steps_with(more):
            with store.change("cto"):
                for number in range(more):
                    store.event("branch.closed", "cto", "Merged", project="app", branch=f"quorum/{number}")
            steps = []
            store.events.query(lambda db: db.set_progress_handler(lambda: steps.append(1), 1))
            read_log(store, branch, "acme/app")
            org._runtime.services.branches.was_merged(branch)
            store.events.query(lambda db: db.set_progress_handler(None, 1))
            return len(steps)

        few = steps_with(1)
        assert steps_with(300) < few + 100
