"""Live reads of stand-ins for the other makers' tools, on this machine and through a real sshd."""

import getpass
import gzip
import json
import os
import re
import subprocess

import pytest

from clustertop import collect
from tests.support import nvidia
from tests.support.ledgers import read_one
from tests.support.machines import figures, read, warned
from tests.support.makers import Chip, cnmon, install, npu_smi, stand_in
from tests.support.programs import running, write_program

A100, ASCEND, MI300X = "gpu/a100-sxm4-80gb", "npu/ascend910b3", "gpu/mi300x"
KEYS = {
    "amd-smi": MI300X,
    "rocm-smi": "gpu/mi210",
    "npu-smi": ASCEND,
    "cnmon": "mlu/mlu370-s4",
    "hl-smi": "npu/gaudi2-hl-225",
}
UNKNOWN = None, None, None, None
BUSY = Chip(20000, 90, (4_200_000, "python"))


def plug_in(tmp_path, vendor, kind, memory=None):
    (device := tmp_path / "bus/0000:01:00.0").mkdir(parents=True)
    for name, value in {"vendor": vendor, "class": kind, "mem_info_vram_total": memory}.items():
        if value:
            (device / name).write_text(f"{value}\n")


@pytest.mark.parametrize("tool", KEYS)
def test_devices_with_their_process_and_its_owner(address, tools, tmp_path, tool):
    with running(["sleep", "600"], tmp_path / "log") as ours:
        install(tools, tool, Chip(), Chip(20000, 90, (ours.pid, "sleep")), Chip())
        snapshot = read(address)
    assert figures(snapshot.totals) == {KEYS[tool]: (3, 1, 0, 2)}
    assert [device.utilization for device in snapshot.nodes[0].devices] == [0, 90, 0]
    assert snapshot.nodes[0].devices[1].memory_used == 20000 * 2**20
    assert [(job.id, job.name, job.user) for job in snapshot.jobs] == [(str(ours.pid), "sleep", getpass.getuser())]
    assert not snapshot.warnings


@pytest.mark.parametrize(
    ("tool", "flag", "setting"),
    [
        ("amd-smi", "--gpu", "ROCR_VISIBLE_DEVICES=0,1"),
        ("rocm-smi", "--gpu", "ROCR_VISIBLE_DEVICES=GPU-0abcdef012345671,GPU-0abcdef012345672"),
        ("npu-smi", "--npu", "ASCEND_RT_VISIBLE_DEVICES=1,2"),
        ("cnmon", "--mlu", "MLU_VISIBLE_DEVICES=1,2"),
        ("hl-smi", "--npu", "HABANA_VISIBLE_MODULES=5,6"),
    ],
)
def test_fit_names_the_free_devices_as_their_runtime_does(tools, cli, tool, flag, setting):
    install(tools, tool, BUSY, Chip(), Chip(), **({"first_card": 4} if tool == "npu-smi" else {}))
    (place,) = json.loads(cli("fit", flag, "2", "--from", "local:", "-o", "json").stdout)["places"]
    assert place["lines"] == [f"env {setting} bash job.sh"]


def test_fit_names_nvidias_cards_by_uuid(tools, cli):
    nvidia.install(tools, nvidia.Card(nvidia.process(9)), nvidia.Card(), nvidia.Card())
    assert "env CUDA_VISIBLE_DEVICES=GPU-a1 bash job.sh" in cli("fit", "--gpu", "1", "--from", "local:").stdout


def test_the_line_for_copies_starts_each_on_devices_of_its_own(tools, cli, tmp_path):
    install(tools, "npu-smi", Chip(), BUSY, Chip(), Chip(), Chip())
    (place,) = cli.json("fit", "--npu", 2, "--copies", 2, "--from", "local:")["places"]
    (tmp_path / "job.sh").write_text("echo $ASCEND_RT_VISIBLE_DEVICES")
    done = subprocess.run(
        ["/bin/sh", "-c", *place["lines"]], cwd=tmp_path, env={"PATH": os.defpath}, capture_output=True, timeout=60
    )
    assert sorted(done.stdout.split()) == [b"0,2", b"3,4"]
    assert place["submit"]["times"] == 1


def test_each_machine_of_a_sweep_has_a_line_of_its_own(cli, tmp_path):
    (folder := tmp_path / "machines").mkdir()
    (folder / "first.txt").write_text(npu_smi(BUSY, Chip()))
    (folder / "second.txt").write_text(npu_smi(Chip(), BUSY))
    places = cli.json("fit", "--npu", 1, "--copies", 2, "--from", folder)["places"]
    assert {place["nodes"][0]: place["submit"]["argv"][1] for place in places} == {
        "first": "ASCEND_RT_VISIBLE_DEVICES=1",
        "second": "ASCEND_RT_VISIBLE_DEVICES=0",
    }


def test_cambricon_cards_that_are_not_numbered_from_0_get_no_line(tools):
    stand_in(tools / "cnmon", {"''": cnmon(Chip(), Chip()).replace("| 1     /", "| 5     /")})
    assert [device.selector for device in read("local:").nodes[0].devices] == [None, None]


def test_a_table_that_lost_the_rule_under_its_heading_is_refused(tmp_path):
    (path := tmp_path / "box.txt").write_text(re.sub(r"(?m)^[+|]=.*\n", "", npu_smi(BUSY, Chip()), count=1))
    assert "cannot be read" in read_one(path).error


@pytest.mark.parametrize("tool", ["amd-smi", "rocm-smi", "hl-smi"])
def test_a_small_hidden_process_on_a_large_device_is_noticed(tools, tool):
    install(tools, tool, Chip(5000), Chip(768))
    assert [device.state for device in read("local:").nodes[0].devices] == ["unknown", "free"]


def test_ascends_own_logical_ids_count(tools):
    mapping = "\tNPU ID   Chip ID   Chip Logic ID   Chip Name\n\t0   0   -   Mcu\n\t1   0   0   Ascend 910B3\n"
    stand_in(tools / "npu-smi", {"info": npu_smi(Chip(health="Critical"), Chip()), "'info -m'": mapping})
    assert [device.selector for device in read("local:").nodes[0].devices] == [None, "0"]


@pytest.mark.parametrize("tool", KEYS)
@pytest.mark.parametrize("script", ["exit 1", "echo 'MARKER {\"gpu\"'"])
def test_a_tool_that_fails_leaves_its_class_unknown(tools, tool, script):
    write_program(tools / tool, script)
    snapshot = read("local:")
    assert figures(snapshot.totals) == {KEYS[tool].partition("/")[0]: UNKNOWN}
    assert f"{tool} failed" in warned(snapshot)
    assert "MARKER" not in warned(snapshot)


def test_a_maker_that_hangs_or_floods_spares_the_others(address, tools, monkeypatch):
    monkeypatch.setattr("clustertop.sources.local.client.accelerators.MAX_SECONDS", 3)
    monkeypatch.setattr("clustertop.sources.local.client.accelerators.MAX_ANSWER_BYTES", 200_000)
    write_program(tools / "nvidia-smi", "exec sleep 600")
    write_program(tools / "cnmon", "exec yes")
    install(tools, "npu-smi", *[Chip()] * 300)  # more than a pipe holds
    snapshot = read(address)
    assert figures(snapshot.totals) == {"gpu": UNKNOWN, "mlu": UNKNOWN, ASCEND: (300, 0, 0, 300)}
    assert "the NVIDIA GPUs are unknown: nvidia-smi does not answer" in warned(snapshot)
    assert "the Cambricon MLUs are unknown: cnmon prints too much" in warned(snapshot)


def test_one_makers_free_card_still_fits_beside_anothers_failure(tools, cli):
    nvidia.install(tools, nvidia.Card())
    write_program(tools / "amd-smi", "exit 1")
    answers = (cli("fit", "--gpu", count, "--from", "local:", "-o", "json", status=None) for count in "12")
    assert [json.loads(answer.stdout)["verdict"] for answer in answers] == ["yes", "unknown"]


def test_rocm_smi_stands_in_for_a_broken_amd_smi(tools):
    write_program(tools / "amd-smi", "exit 1")
    install(tools, "rocm-smi", Chip())
    assert figures(read("local:").totals) == {"gpu/mi210": (1, 0, 0, 1)}


@pytest.mark.parametrize(
    ("device", "expected"),
    [
        (("0x1002", "0x038000"), {"gpu": UNKNOWN}),
        (("0x1002", "0x030000", 16 * 2**30), {"gpu": UNKNOWN}),
        (("0x1002", "0x030000", 2**29), {}),
        (("0x1002", "0x040300"), {}),
        (("0x19e5", "0x120000"), {"npu": UNKNOWN}),
        (("0x19e5", "0x020000"), {}),
        (("0xcabc", "0x120000"), {"mlu": UNKNOWN}),
        (("0x1da3", "0x120000"), {"npu": UNKNOWN}),
    ],
)
def test_devices_on_the_bus_without_their_tool_are_unknown(tools, tmp_path, device, expected):
    plug_in(tmp_path, *device)
    assert figures(read("local:").totals) == expected


def test_a_silent_amd_smi_means_none_only_without_devices_on_the_bus(tools, tmp_path):
    write_program(tools / "amd-smi", "exit 0")
    assert figures(read("local:").totals) == {}
    plug_in(tmp_path, "0x1002", "0x120000")
    assert figures(read("local:").totals) == {"gpu": UNKNOWN}


def test_amds_uuids_without_a_serial_do_not_make_two_hosts_one(server, tools):
    write_program(tools / "readlink", 'echo "$SSH_CLIENT"')
    install(tools, "amd-smi", Chip())
    assert figures(read(server.address("local+ssh", "g1,g2")).totals) == {MI300X: (2, 0, 0, 2)}


def test_doctor_names_the_tool_to_mend(tools, cli):
    write_program(tools / "npu-smi", "echo 'dcmi module initialize failed. ret is -8005'; exit 187")
    assert "get `npu-smi info` to work" in " ".join(cli("doctor", "--from", "local:").stdout.split())


def test_a_capture_keeps_the_figures_and_can_hide_every_name(tools, tmp_path, cli):
    install(tools, "rocm-smi", Chip(), Chip(20000, 90, (4_200_000, "zebra")))
    stand_in(tools / "rocm-smi", {"*--json": (tools / "rocm-smi.0").read_text()})
    install(tools, "npu-smi", Chip(), name="910B2C")
    install(tools, "hl-smi", Chip(20000, 90, (4_200_001, "zebra --key hunter2")))
    write_program(tools / "cnmon", "exit 1")
    cli("capture", "--from", "local:", "-o", tmp_path / "plain.tgz")
    cli("capture", "--from", "local:", "--anonymize", "-o", tmp_path / "hidden.tgz")
    live, (plain,), (hidden,) = read("local:"), collect(tmp_path / "plain.tgz"), collect(tmp_path / "hidden.tgz")
    assert plain.snapshot.nodes[0].devices == live.nodes[0].devices
    assert plain.snapshot.warnings == live.warnings
    assert figures(hidden.snapshot.totals) == figures(live.totals)
    assert b"hunter2" not in gzip.decompress((tmp_path / "plain.tgz").read_bytes())
    assert b"zebra" not in gzip.decompress((tmp_path / "hidden.tgz").read_bytes())
    assert b"abcdef" not in gzip.decompress((tmp_path / "hidden.tgz").read_bytes())
