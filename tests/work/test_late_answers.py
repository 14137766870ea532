from quorum.scheduler.watcher import Watcher
from quorum.testing import calls, prompt_of, says
from tests.orgs import obliging


def test_an_answer_from_another_process_during_the_last_step_is_read_though_the_watcher_lags(home, monkeypatch):
    monkeypatch.setattr(Watcher, "on_any_event", lambda self, event: None)

    def answered_meanwhile(request):
        with home.open() as other:
            other.requests.answer(other.requests.list()[0]["id"], "The blue one, please.")
        return says("Waiting.")

    task = home.task()
    model = home.run(obliging(calls("request", kind="question", text="Which?"), answered_meanwhile, says("Blue.")))
    assert home.show(task)["result"] == "Blue."
    assert "The blue one" in prompt_of(model.requests[-1])
