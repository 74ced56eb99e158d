import shutil

import pytest

from tests.sources.gridengine.samples import DATA
from tests.support.gridengine import gridengine_cluster


class Saved:
    """A copy of the saved output, to change and read."""

    def __init__(self, folder):
        self.folder = shutil.copytree(DATA, folder / "site")
        self.config = folder / "config.toml"
        self.config.write_text('[resources]\ngpu_card = "gpu"\n')
        self.flags = "--from", self.folder, "--config", self.config

    def change(self, name, before, after):
        text = (self.folder / name).read_text()
        assert before in text
        (self.folder / name).write_text(text.replace(before, after))

    def remove(self, pattern):
        for path in self.folder.glob(pattern):
            path.unlink()


@pytest.fixture(scope="package")
def _real_cluster():
    with gridengine_cluster() as cluster:
        yield cluster


@pytest.fixture
def cluster(_real_cluster, monkeypatch):
    """A real Grid Engine without jobs."""
    monkeypatch.setenv("PATH", _real_cluster.env["PATH"])
    monkeypatch.setenv("SGE_ROOT", str(_real_cluster.folder / "sge"))
    yield _real_cluster
    _real_cluster.delete(*_real_cluster.states())
    _real_cluster.run("qmod", "-e", "*")


@pytest.fixture
def saved(tmp_path):
    return Saved(tmp_path)
