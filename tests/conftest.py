import os
import signal
import time
from pathlib import Path

import pytest
from hypothesis import settings

from tests.support.cli import Cli

pytest_plugins = ["tests.support.future", "tests.support.mesos_fixtures", "tests.support.pbs_fixtures"]

settings.register_profile("seeded", derandomize=True, max_examples=100, deadline=None, database=None)
settings.load_profile("seeded")

# A run in the background or under nohup ignores these, and the programs that tests interrupt would inherit that.
for number in signal.SIGINT, signal.SIGHUP:
    if signal.getsignal(number) == signal.SIG_IGN:
        signal.signal(number, lambda *_: None)

# Times are shown in the local zone.
os.environ["TZ"] = "UTC"
time.tzset()

# The developer's own clusters, proxies and terminal must never reach a test.
_OUTSIDE = ("CLUSTERTOP_", "KUBE", "PBS_", "SLURM_", "MESOS_", "XDG_", "SSH_", "NO_COLOR", "COLUMNS", "LINES")
_KEPT = ("CLUSTERTOP_TEST_",)


@pytest.fixture(autouse=True)
def isolated(monkeypatch, tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    for name in list(os.environ):
        if (name.startswith(_OUTSIDE) and not name.startswith(_KEPT)) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setattr("clustertop.config.file.SYSTEM_PATH", Path(home / "absent.toml"))


@pytest.fixture
def cli():
    return Cli()


_SLOW_FILES = "test_real", "test_broker", "test_poison", "test_page", "test_manual", "test_kills", "test_memory"


def pytest_collection_modifyitems(items):
    """Files that wait for real servers come first, so that no worker is left alone with one at the end."""
    items.sort(key=lambda item: not item.path.name.startswith(_SLOW_FILES))


def pytest_sessionfinish(session):
    """CI installs every real server, so there a skip means that something went untested."""
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if os.environ.get("CLUSTERTOP_TEST_NO_SKIPS") and reporter.stats.get("skipped"):
        reporter.write_line("\nFailing, because tests were skipped.", red=True)
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


@pytest.fixture(scope="session")
def _control_plane(tmp_path_factory):
    from tests.support.control_plane import control_plane

    with control_plane(tmp_path_factory.mktemp("kubernetes")) as plane:
        yield plane


@pytest.fixture
def kube(_control_plane):
    """The real control plane, without nodes or pods."""
    _control_plane.clear()
    return _control_plane
