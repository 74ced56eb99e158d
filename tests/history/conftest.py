import os
import shutil
from pathlib import Path

import pytest

from clustertop.history.location import locate
from clustertop.history.store import Store
from clustertop.history.writer import Writer
from tests.support.postgresql import location, postgresql

__all__ = ["location", "postgresql"]


def pytest_collection_modifyitems(config, items):
    """Every test runs on PostgreSQL, but with only the first of its cases unless CLUSTERTOP_TEST_FULL is set."""
    if os.environ.get("CLUSTERTOP_TEST_FULL"):
        return
    first_cases, others = {}, set()
    for item in items:
        is_ours = item.path.parent == Path(__file__).parent and hasattr(item, "callspec")
        is_on_postgresql = is_ours and item.callspec.params.get("location") == "postgresql"
        if is_on_postgresql and first_cases.setdefault(item.function, item) is not item:
            others.add(item)
    config.hook.pytest_deselected(items=list(others))
    items[:] = [item for item in items if item not in others]


@pytest.fixture(scope="session")
def empty_file(tmp_path_factory):
    """Copying a store takes far less time than its migration."""
    path = tmp_path_factory.mktemp("empty") / "history.db"
    Store(locate(path), writes=True).close()
    return path


@pytest.fixture
def store(location, empty_file):
    if location.path and not location.path.exists():
        shutil.copy(empty_file, location.path)
    with Store(location, writes=True) as opened:
        yield opened


@pytest.fixture
def writer(store):
    return Writer(store)
