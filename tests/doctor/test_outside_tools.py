from quorum import Org
from quorum.doctor import outside_tools


def findings(root):
    with Org.open(root) as org:
        return " ".join(text for _, text in outside_tools.jobs(org._runtime))


def test_the_product_team_is_told_that_its_logs_are_not_there(tmp_path):
    Org.init(tmp_path / "team", "product-team").close()
    assert "no file at ../logs/*.log*" in findings(tmp_path / "team")
    (tmp_path / "logs").mkdir()
    (tmp_path / "logs/app.log").write_text("Started\n")
    assert findings(tmp_path / "team") == ""


def test_a_job_tool_that_cannot_work_is_named(home):
    home.write("agents/cto/agent.yaml", "role: Seller\ntools: [charge, pull_errors]\n")
    assert "cto has no logs to read" in findings(home.root)
    home.configure('[sources.shop]\nsentry = "acme"')
    assert all(f"quorum secret set {name}" in findings(home.root) for name in ("SENTRY_TOKEN", "STRIPE_KEY"))
