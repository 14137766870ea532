import pytest

from tests.memory.desk import Desk


@pytest.fixture
def desk(home):
    desk = Desk(home)
    yield desk
    desk.org.close()
