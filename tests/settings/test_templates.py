from pathlib import Path

import pytest

from quorum import Org
from quorum.errors import QuorumError

ROOT = Path(__file__).resolve().parents[2]
STARTER = ROOT / "quorum/templates/starter"


def test_the_template_and_the_starter_org_are_one_source():
    names = {path.relative_to(STARTER) for path in STARTER.rglob("*") if not path.is_dir()}
    assert all((STARTER / name).resolve(strict=True) == ROOT / name for name in names)
    at_root = [ROOT / "quorum.toml", *ROOT.glob("agents/*/agent.yaml"), *ROOT.glob("skills/*/SKILL.md")]
    assert {path.relative_to(ROOT) for path in at_root} <= names


def test_init_makes_real_files_and_touches_none_that_are_there(tmp_path):
    (tmp_path / "workspace").mkdir()
    (tmp_path / "workspace/README.md").write_text("mine")
    with Org.init(tmp_path) as org:
        assert len(org.agents.list()) == 3
    assert not any(path.is_symlink() for path in tmp_path.rglob("*"))
    assert (tmp_path / "workspace/README.md").read_text() == "mine"
    with pytest.raises(QuorumError, match="already an org"):
        Org.init(tmp_path)


def test_an_unknown_template_makes_nothing(tmp_path):
    with pytest.raises(QuorumError, match="did you mean 'starter'"):
        Org.init(tmp_path / "org", "../starter")
    assert not (tmp_path / "org").exists()
