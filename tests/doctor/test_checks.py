import pytest


def findings(home, level):
    with home.open() as org:
        return [row["text"] for row in org.doctor() if row["level"] == level]


def test_a_sound_org_has_nothing_to_mend(home):
    home.configure('[triggers.tick]\nevery = "1h"\ntask = "Go."')
    home.task()
    home.run()
    assert findings(home, "problem") == findings(home, "warning") == []
    assert "1 trigger can fire." in findings(home, "ok")


@pytest.mark.parametrize(
    ("trigger", "level", "words"),
    [
        ('every = "1h"\ntask = "Go."\nagent = "ctoo"', "problem", "did you mean 'cto'"),
        ('every = "1h"\nmeeting = "Go?"\npanel = "board"', "problem", "No panel is called 'board'"),
        ('watch = "workspace/tasks"\ntask = "Go."', "problem", "Watch another folder"),
        ('watch = "inbox/*.csv"\ntask = "Go."', "warning", "does not exist yet"),
        ('at = 2020-01-01\ntask = "Go."', "warning", "already past"),
    ],
)
def test_a_trigger_that_cannot_do_its_job_is_named(home, trigger, level, words):
    home.configure(f"[triggers.odd]\n{trigger}")
    (text,) = findings(home, level)
    assert text.startswith("Trigger odd ")
    assert words in text


def test_broken_settings_are_one_problem_and_the_other_checks_still_run(home):
    home.configure('[triggers.odd]\ncron = "0 25 * * *"\ntask = "Go."')
    result = home.cli("doctor")
    assert result.exit_code == 1
    assert result.stdout.count("quorum.toml:8: triggers.odd.cron") == 1
    assert "The audit log is whole" in result.stdout


def test_a_missing_key_a_damaged_agent_and_an_edited_log_each_get_a_line(home):
    home.configure('[model]\nprovider = "anthropic"')
    home.task("Count the loaves.")
    home.run()
    home.write("agents/cfo/agent.yaml", "rol: Treasurer\n")
    (log,) = (home.root / "workspace/audit").glob("*.jsonl")
    log.write_text(log.read_text().replace("loaves", "knives", 1))
    result = home.cli("doctor")
    problems = {line.split()[1]: line for line in result.stdout.splitlines() if line.startswith("problem")}
    assert (result.exit_code, set(problems)) == (1, {"settings", "model", "audit"})
    assert "did you mean 'role'" in problems["settings"]
    assert "ANTHROPIC_API_KEY" in problems["model"]
