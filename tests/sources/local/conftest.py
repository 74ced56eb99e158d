import os
import shutil

import pytest

from tests.support.sshd import sshd


@pytest.fixture(scope="package")
def _server(tmp_path_factory):
    with sshd(tmp_path_factory.mktemp("sshd")) as server:
        yield server


@pytest.fixture
def tools(tmp_path, monkeypatch):
    """A folder at the front of PATH for stand-ins. The machine's own cards, if it has any, are hidden."""
    folder = tmp_path / "tools"
    folder.mkdir()
    if shutil.which("nvidia-smi"):
        (folder / "nvidia-smi").write_text("#!/bin/sh\necho 'No devices were found'; exit 6\n")
        (folder / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setattr("clustertop.sources.local.client.nvidia.DRIVER_CARDS", str(tmp_path / "driver"))
    monkeypatch.setattr("clustertop.sources.local.client.accelerators.PCI_DEVICES", str(tmp_path / "bus"))
    monkeypatch.setattr("clustertop.sources.local.client.gauges.SAMPLE_SECONDS", 0.02)
    return folder


@pytest.fixture
def server(_server, tools):
    _server.reset()
    _server.set_path(tools)
    return _server


@pytest.fixture(params=["here", "over ssh"])
def address(request, tools):
    """The address of this machine, read directly or over ssh, in a form to which `&option=value` can be added."""
    return "local:?" if request.param == "here" else request.getfixturevalue("server").address("local+ssh")
