import pytest

from tests.projects.scenes import with_app


@pytest.fixture
def app(home):
    return with_app(home)
