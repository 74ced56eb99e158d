import shutil

import pytest

from tests.sources.gridengine.samples import DATA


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


@pytest.fixture
def saved(tmp_path):
    return Saved(tmp_path)
