"""Live reads of a stand-in nvidia-smi, on this machine and through a real sshd."""

import getpass
import gzip
import os
import subprocess
from datetime import UTC, datetime

import psutil
import pytest

from clustertop import collect
from tests.support.machines import figures, read, warned
from tests.support.nvidia import Card, Slice, install, process
from tests.support.programs import running, write_program

A100 = "gpu/a100-sxm4-80gb"
NO_SUCH_PID = 4_200_000


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr("clustertop.sources.local.client.accelerators.MAX_SECONDS", 3)


def pretend_installed(tmp_path, count):
    for index in range(count):
        (tmp_path / f"driver/0000:0{index}:00.0").mkdir(parents=True)


def test_a_card_with_a_compute_process_is_allocated(address, tools):
    trainer = process(NO_SUCH_PID, "/opt/env/bin/python")
    install(tools, Card(trainer), Card(trainer), Card(process(7, "Xorg", "G")), Card(product="Tesla T4"))
    snapshot = read(address)
    assert figures(snapshot.totals) == {A100: (3, 2, 0, 1), "gpu/t4": (1, 0, 0, 1)}
    (job,) = snapshot.jobs
    assert job.id == str(NO_SUCH_PID)
    assert job.name == "python"
    assert job.user is None
    assert job.requested == job.allocations[0].resources == {"cpu": None, "memory": None, A100: 2}
    assert [device.job_ids for device in snapshot.nodes[0].devices] == [(job.id,), (job.id,), (), ()]
    assert not snapshot.warnings
    assert sorted((tools / "calls").read_text().splitlines()) == ["-L", "-q -x"]


def test_owners_are_found_unless_the_id_is_another_programs(address, tools, tmp_path):
    with running(["sleep", "600"], tmp_path / "log") as ours:
        install(tools, Card(process(ours.pid, "/usr/bin/sleep")), Card(process(os.getppid(), "trainer")))
        snapshot = read(address)
        started_at = datetime.fromtimestamp(psutil.Process(ours.pid).create_time(), UTC)
    mine, foreign = snapshot.jobs
    assert mine.user == snapshot.viewer.user == getpass.getuser()
    assert abs((mine.started_at - started_at).total_seconds()) <= 2
    assert foreign.user is None
    assert foreign.started_at is None
    assert snapshot.viewer.groups[0] == subprocess.check_output(["id", "-gn"], text=True).strip()


@pytest.mark.parametrize("skips_lost", [False, True])
def test_a_lost_card_does_not_hide_the_rest(address, tools, skips_lost):
    install(tools, Card(), Card(trouble="lost"), Card(process(9)), skips_lost=skips_lost)
    snapshot = read(address)
    assert figures(snapshot.totals) == {"gpu": (1, 0, 1, 0), A100: (2, 1, 0, 1)}
    states = [(device.index, device.state) for device in snapshot.nodes[0].devices]
    assert states == [(0, "free"), (1, "unavailable"), (2, "allocated")]
    assert "card 1 is out of order (Unknown Error)" in warned(snapshot)


def test_cards_that_fail_because_another_is_lost_are_unknown(address, tools):
    install(tools, Card(), Card(trouble="lost"), blames_others=True)
    assert figures(read(address).totals) == {"gpu": (1, 0, 1, 0), A100: (1, None, None, None)}


def test_a_hanging_card_does_not_hide_the_rest(address, tools, impatient):
    install(tools, Card(process(9)), Card(trouble="hangs"), Card())
    snapshot = read(address)
    assert figures(snapshot.totals) == {A100: (3, 1, 1, 1)}
    assert "card 1 is out of order (it does not answer)" in warned(snapshot)


def test_a_hanging_driver_leaves_the_other_figures(address, tools, tmp_path, monkeypatch):
    monkeypatch.setattr("clustertop.sources.local.client.accelerators.MAX_SECONDS", 1)
    pretend_installed(tmp_path, 2)
    # What it starts outlives SIGKILL and holds the pipe, as a process that is stuck in the driver does.
    write_program(tools / "nvidia-smi", "setsid sleep 8 &\nexec sleep 600")
    snapshot = read(address)
    assert figures(snapshot.totals) == {"gpu": (None, None, None, None)}
    assert snapshot.totals["memory"].free > 0
    assert snapshot.partial
    assert "nvidia-smi does not answer" in warned(snapshot)


def test_a_broken_driver_is_unknown_and_not_empty(address, tools):
    write_program(tools / "nvidia-smi", "echo 'Failed to initialize NVML: Driver/library version mismatch'; exit 18")
    snapshot = read(address)
    assert figures(snapshot.totals) == {"gpu": (None, None, None, None)}
    assert snapshot.nodes[0].devices is None
    assert not snapshot.has_all_jobs
    assert "version mismatch" in warned(snapshot)


def test_cut_off_xml_is_not_quoted(tools):
    write_program(tools / "nvidia-smi", "echo '<nvidia_smi_log><gpu><process_name>train --key hunter2'")
    assert warned(read("local:")).endswith("nvidia-smi failed (its XML is broken); check the driver")


def test_endless_output_costs_only_the_cards(tools, monkeypatch):
    monkeypatch.setattr("clustertop.sources.local.client.machine.MAX_OUTPUT_BYTES", 500_000)
    write_program(tools / "nvidia-smi", "yes | head -n 300000")
    snapshot = read("local:")
    assert figures(snapshot.totals) == {"gpu": (None, None, None, None)}
    assert snapshot.totals["cpu"].total


def test_a_machine_without_cards_has_none(address, tools):
    for _ in "without the tool", "with it":
        snapshot = read(address)
        assert figures(snapshot.totals) == {}
        assert snapshot.nodes[0].devices == ()
        assert snapshot.warnings == ()
        write_program(tools / "nvidia-smi", "echo 'No devices were found'; exit 6")


def test_cards_that_nothing_describes_are_unknown(address, tmp_path):
    pretend_installed(tmp_path, 1)
    snapshot = read(address)
    assert figures(snapshot.totals) == {"gpu": (None, None, None, None)}
    assert "nvidia-smi" in warned(snapshot)


def test_mig_slices_are_named_by_the_listing(address, tools):
    slices = [Slice("3g.40gb", (2, 0), 40192), Slice("1g.10gb+me", (9, 0)), Slice("1g.10gb", (10, 0))]
    install(tools, Card(process(9, instance=(2, 0)), busy="N/A", slices=slices), Card())
    snapshot = read(address)
    assert figures(snapshot.totals) == {
        A100: (1, 0, 0, 1),
        "gpu-mig/3g.40gb": (1, 1, 0, 0),
        "gpu-mig/1g.10gb+me": (1, 0, 0, 1),
        "gpu-mig/1g.10gb": (1, 0, 0, 1),
    }
    assert snapshot.jobs[0].requested["gpu-mig/3g.40gb"] == 1
    assert [device.uuid for device in snapshot.nodes[0].devices] == ["MIG-0", "MIG-1", "MIG-2", "GPU-a1"]


def test_a_capture_reads_back_without_command_lines(address, tools, tmp_path, cli):
    install(tools, Card(process(9, "python train.py --key hunter2")), Card(trouble="lost"))
    cli("capture", "--from", address, "-o", tmp_path / "saved.tgz")
    assert b"hunter2" not in gzip.decompress((tmp_path / "saved.tgz").read_bytes())
    live, (saved,) = read(address), collect(tmp_path / "saved.tgz")
    assert saved.snapshot.jobs == live.jobs
    assert saved.snapshot.warnings == live.warnings
    assert saved.snapshot.viewer == live.viewer
    assert saved.snapshot.nodes[0].devices == live.nodes[0].devices
    assert saved.snapshot.totals["memory"].total == live.totals["memory"].total


@pytest.mark.parametrize(("namespace", "state"), [(4026531836, "free"), (4026532999, "unknown")])
def test_a_quiet_card_without_memory_figures_is_free_only_outside_a_container(tools, namespace, state):
    install(tools, Card(product="NVIDIA GB10", total="N/A", used="N/A"))
    write_program(tools / "readlink", f"echo 'pid:[{namespace}]'")
    assert read("local:").nodes[0].devices[0].state == state
