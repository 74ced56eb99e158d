import pytest

from clustertop.history.store import Store
from clustertop.history.writer import Writer
from tests.support.postgresql import location, postgresql

__all__ = ["location", "postgresql"]


@pytest.fixture
def store(location):
    with Store(location, writes=True) as opened:
        yield opened


@pytest.fixture
def writer(store):
    return Writer(store)
