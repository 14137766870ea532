import pytest


@pytest.fixture
def org(home):
    with home.open() as opened:
        yield opened
