"""An org inside the user's own event loop."""

import asyncio
import signal
import threading

import pytest

from quorum import Org, QuorumError
from quorum.scheduler import scheduler
from quorum.store.git.history import History
from quorum.testing import Scripted, says
from tests.orgs import obliging


async def started(org):
    """A run that goes on until it is stopped, once it has nothing to do."""
    idle = asyncio.Event()
    run = asyncio.create_task(org.run_async(on_event=lambda event: event.type == "org.idle" and idle.set()))
    await asyncio.wait_for(idle.wait(), 60)
    return run


def test_it_runs_on_the_callers_loop_beside_the_callers_own_work(home):
    task, seen = home.task(), []

    async def main():
        asked, answer = asyncio.Event(), asyncio.get_running_loop().create_future()
        handler = signal.getsignal(signal.SIGTERM)

        async def reply(request):
            asked.set()
            seen.append(signal.getsignal(signal.SIGTERM) == handler)
            return says(await answer)

        with home.open(obliging(reply)) as org:
            run = asyncio.create_task(org.run_async(until_idle=True))
            await asked.wait()
            answer.set_result("From the caller.")
            await run
        assert asyncio.all_tasks() == {asyncio.current_task()}

    asyncio.run(main())
    assert (home.show(task)["result"], seen) == ("From the caller.", [True])
    assert home.git("status", "--porcelain") == ""


def test_cancelling_it_stops_in_order_and_the_next_run_carries_on(home, monkeypatch):
    monkeypatch.setattr(scheduler, "GRACE", 0)
    home.configure('[model]\nprovider = "mine"')
    task, closed = home.task(), []

    class Closing(Scripted):
        async def close(self):
            closed.append(asyncio.get_running_loop())

    async def main():
        asked = asyncio.Event()
        model = Closing(lambda request: asked.set() or asyncio.Event().wait(), says("Done."))
        with Org.open(home.root, providers={"mine": lambda settings: model}) as org:
            run = asyncio.create_task(org.run_async())
            await asked.wait()
            run.cancel()
            with pytest.raises(asyncio.CancelledError):
                await run
            assert (org.status()["running"], closed) == (None, [asyncio.get_running_loop()])
            assert len(org.audit.list(type="org.stopped")) == 1
            await org.run_async(until_idle=True)

    asyncio.run(main())
    assert home.show(task)["status"] == "done"


def test_calls_that_wait_for_a_model_go_through_a_thread_and_never_hang_the_loop(home):
    async def main():
        with Org.open(home.root, model=obliging()) as org:
            with pytest.raises(QuorumError, match="run_async"):
                org.run(until_idle=True)
            run = await started(org)
            for blocking in (org.agent("cto").chat, org.meet, lambda text: org.tell("cto", text)):
                with pytest.raises(QuorumError, match="to_thread"):
                    blocking("Hello.")
            assert (org.tasks.list(), org.meetings.list()) == ([], [])
            assert (await asyncio.to_thread(org.agent("cto").chat, "Hello."))["reply"] == "Done."
            assert (await asyncio.to_thread(org.tell, "cto", "Hello."))["status"] == "done"
            org.stop()
            await run

    asyncio.run(main())


def test_a_second_run_is_refused_and_the_first_can_still_be_stopped(home):
    async def main():
        with Org.open(home.root, model=obliging()) as org:
            run = await started(org)
            with pytest.raises(QuorumError, match="already running"):
                await org.run_async()
            with pytest.raises(QuorumError, match="already running"):
                await asyncio.to_thread(org.run)
            assert org.status()["running"]
            org.stop()
            await asyncio.wait_for(run, 60)

    asyncio.run(main())


def test_two_orgs_share_one_loop(tmp_path):
    async def main():
        with (
            Org.open(Org.init(tmp_path / "a").root, model=obliging()) as one,
            Org.open(Org.init(tmp_path / "b").root, model=obliging()) as other,
        ):
            await asyncio.gather(one.run_async(until_idle=True), other.run_async(until_idle=True))
            return [goal["status"] for org in (one, other) for goal in org.goals.list()]

    assert asyncio.run(main()) == ["done", "done"]


def test_the_lock_is_held_until_history_has_closed_however_often_the_run_is_cancelled(home, monkeypatch):
    closing, may_close, close = threading.Event(), threading.Event(), History.close
    monkeypatch.setattr(History, "close", lambda self: (closing.set(), may_close.wait(60), close(self)))

    async def main():
        with Org.open(home.root, model=obliging()) as org:
            run = await started(org)
            run.cancel()
            await asyncio.to_thread(closing.wait, 60)
            for _ in range(20):
                run.cancel()
                await asyncio.sleep(0)
            held = org.status()["running"]
            may_close.set()
            await asyncio.wait([run])
            assert (bool(held), run.cancelled(), org.status()["running"]) == (True, True, None)

    asyncio.run(main())


def test_an_async_observer_is_refused_because_nothing_would_await_it(home):
    async def observe(event): ...

    with home.open() as org, pytest.raises(QuorumError, match="plain function"):
        asyncio.run(org.run_async(on_event=observe))
