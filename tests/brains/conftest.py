import pytest

from tests.brains.kit import SMALL, Shop


@pytest.fixture
def coder():
    return SMALL


@pytest.fixture
def shop(home, coder):
    with Shop(home, coder) as shop:
        yield shop
