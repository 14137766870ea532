"""A program written against a release keeps working. Never remove a line from a release's list."""

import re
from pathlib import Path

import pytest

from tests.release.surface import public_names

RELEASES = sorted(Path(__file__).parent.glob("*.txt"))


@pytest.fixture
def names(tmp_path):
    return set(public_names(tmp_path))


def breaks(released, names):
    """What has gone, and what a caller would now have to give. A required argument may become optional."""
    gone = [name for name in released - names if not name.startswith("required ")]
    called = {re.sub(r"^\w+ ([^(]*).*", r"\1", name) for name in released}
    demanded = [name for name in names - released if name.startswith("required ")]
    return sorted(gone + [name for name in demanded if name.removeprefix("required ").partition("(")[0] in called])


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.stem)
def test_every_released_name_is_still_there(release, names):
    assert breaks(set(release.read_text().splitlines()), names) == []


def test_a_lost_name_and_a_new_demand_are_breaks_and_an_addition_is_not():
    released = {"attribute org.run", "command quorum cost", "required org.tell(text)"}
    assert breaks(released, {"attribute org.run", "command quorum cost", "required org.undo(task)"}) == []
    assert breaks(released, {"attribute org.run", "required org.run(speed)"}) == [
        "command quorum cost",
        "required org.run(speed)",
    ]
