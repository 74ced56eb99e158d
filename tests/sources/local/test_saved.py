"""Saved `nvidia-smi -q -x`, which also shows how each field is read."""

import gzip
from datetime import UTC, datetime

import pytest

from clustertop import collect
from clustertop.model.units import MIB
from tests.support.machines import figures, read, warned
from tests.support.nvidia import LOST, Card, Slice, log, process, tags

A100 = "gpu/a100-sxm4-80gb"
WINDOWS = tags(driver_model=tags(current_dm="WDDM"))
WINDOW = process(1, "Insufficient Permissions", "C+G", used="N/A")
MPS_SERVER = process(1, "nvidia-cuda-mps-server", used="28 MiB")


def fabric(state, status):
    return tags(fabric=tags(state=state, status=status))


@pytest.fixture
def saved(tmp_path):
    def save(content):
        (tmp_path / "box.xml").write_bytes(content.encode() if isinstance(content, str) else content)
        return read(tmp_path / "box.xml")

    return save


def test_a_file_is_a_machine(saved):
    snapshot = saved(log(Card(process(41), used="30000 MiB", busy="97 %"), Card()))
    (node,) = snapshot.nodes
    assert node.name == "box"
    assert node.labels == {"nvidia-driver": "550.90.07"}
    assert list(node.resources) == [A100]
    busy = node.devices[0]
    assert busy.memory == 81920 * MIB
    assert busy.memory_used == 30000 * MIB
    assert busy.utilization == 97
    assert snapshot.observed_at == datetime(2026, 1, 5, 10).astimezone(UTC)
    assert snapshot.viewer is None


@pytest.mark.parametrize(
    ("card", "state"),
    [
        (Card(process(1, kind="C+G")), "allocated"),
        (Card(process(1, kind="M+C")), "allocated"),
        (Card(process("N/A")), "allocated"),
        (Card(process(1, kind="O")), "allocated"),
        (Card(process(1, kind="G", used="8900 MiB"), used="9000 MiB", busy="40 %"), "free"),
        (Card(process(1, "Xorg", "G", used="4 MiB"), used="70000 MiB"), "unknown"),
        (Card(process(1, "Xwayland", "G", used="N/A"), used="70000 MiB"), "unknown"),
        (Card(used="9000 MiB"), "unknown"),
        (Card(busy="80 %"), "unknown"),
        (Card("N/A"), "unknown"),
        (Card("Insufficient Permissions"), "unknown"),
        (Card(more=tags(fan_speed="Unknown Error")), "free"),
        (Card(more=tags(gpu_recovery_action="None")), "free"),
        (Card(more=tags(gpu_recovery_action="Reset")), "unavailable"),
        (Card(more=tags(gpu_recovery_action="Drain and Reset")), "unavailable"),
        (Card(more=tags(gpu_recovery_action="Reboot")), "unavailable"),
        (Card(more=tags(gpu_reset_status=tags(reset_required="Yes"))), "unavailable"),
        (Card(more=tags(gpu_reset_status=tags(drain_and_reset_recommended="Yes"))), "unavailable"),
        (Card(more=tags(gpu_reset_status=tags(reset_required="Requested functionality has been deprecated"))), "free"),
        (Card(more=tags(compute_mode="Prohibited")), "unavailable"),
        (Card(busy="GPU requires reset"), "unavailable"),
        (Card("GPU is lost", product="Unknown Error", total="GPU is lost"), "unavailable"),
        (Card(slices=[]), "unavailable"),
        (Card(more=tags(gpu_recovery_action="Recover IMEX Domain")), "unknown"),
        (Card(more=tags(gpu_recovery_action="N/A")), "free"),
        (Card(more=tags(compute_mode="Exclusive_Process")), "free"),
        (Card(more=tags(compute_mode="Reserved")), "unknown"),
        (Card(more=fabric("In Progress", "N/A")), "unavailable"),
        (Card(more=fabric("Not Started", "N/A")), "unavailable"),
        (Card(more=fabric("Completed", "Success")), "free"),
        (Card(more=fabric("Completed", "Insufficient Resources")), "unknown"),
        (Card(more=fabric("Resting", "N/A")), "unknown"),
        (Card(more=fabric("N/A", "N/A")), "free"),
        (Card(more=tags(vgpu_software_licensed_product=tags(license_status="Unlicensed (Restricted)"))), "unknown"),
        (Card(more=tags(vgpu_software_licensed_product=tags(license_status="Licensed (Expiry: N/A)"))), "free"),
        (Card(WINDOW, more=WINDOWS), "free"),
        (Card(WINDOW, more=WINDOWS, busy="98 %"), "unknown"),
        (Card(WINDOW, more=WINDOWS, used="70000 MiB"), "unknown"),
        (Card(WINDOW + process(2, "python.exe", used="N/A"), more=WINDOWS), "allocated"),
        (Card(MPS_SERVER, more=tags(compute_mode="Default")), "free"),
        (Card(MPS_SERVER, more=tags(compute_mode="Default"), busy="90 %"), "allocated"),
        (Card(MPS_SERVER, more=tags(compute_mode="Exclusive_Process")), "allocated"),
        (Card(product="NVIDIA GB10", total="N/A", used="N/A"), "unknown"),
        (Card(process(1, "Xorg", "G"), product="NVIDIA GB10", total="N/A", used="N/A"), "free"),
    ],
)
def test_the_state_of_a_card(saved, card, state):
    snapshot = saved(log(card, Card(product="Tesla T4")))
    assert [device.state for device in snapshot.nodes[0].devices] == [state, "free"]
    assert snapshot.partial == (state == "unknown")


@pytest.mark.parametrize("absent", ["N/A", "[N/A]", "Insufficient Permissions", "Not Supported", ""])
def test_what_is_not_a_number_is_unknown(saved, absent):
    (device,) = saved(log(Card(product=absent, total=absent, used=absent, busy=absent))).nodes[0].devices
    assert device.key == "gpu"
    assert device.memory is None
    assert device.memory_used is None
    assert device.utilization is None


@pytest.mark.parametrize(
    ("given", "shown"),
    [
        ("/usr/bin/python3 train.py --token /x/secret", "python3"),
        (r"C:\Program Files\Some App\render.exe --key k", "render.exe"),
        ("ray::<lambda> & co\x07", "ray::<lambda>"),
        ("ray::&lt;lambda&gt;", "ray::<lambda>"),
        ("[Not Found]", None),
    ],
)
def test_a_process_keeps_only_its_programs_name(saved, given, shown):
    assert [job.name for job in saved(log(Card(process(5, given)))).jobs] == [shown]


@pytest.mark.parametrize(
    ("architecture", "total", "piece"),
    [
        ("Ampere", 40960, Slice("1g.5gb", (7, 0), 4864)),
        ("Ampere", 81920, Slice("1g.20gb", (3, 0), 19968)),
        ("Ampere", 81920, Slice("7g.80gb", (0, 0), 81052, multiprocessors=98)),
        ("Ampere", 24576, Slice("2g.12gb", (1, 0), 11968, multiprocessors=28)),
        ("Hopper", 81559, Slice("3g.40gb", (2, 0), 40448, multiprocessors=60, copy_engines=3)),
        ("Hopper", 143771, Slice("3g.71gb", (2, 0), 71424, multiprocessors=60, copy_engines=3)),
        ("Unheard-of", 81920, Slice("", (2, 0))),
    ],
)
def test_a_slices_profile_is_rebuilt_from_its_size(saved, architecture, total, piece):
    snapshot = saved(log(Card(architecture=architecture, total=f"{total} MiB", slices=[piece])))
    assert list(snapshot.totals) == [f"gpu-mig/{piece.profile}".rstrip("/")]


def test_a_slice_that_shares_a_busy_ones_memory_is_free(saved):
    slices = [Slice("", (2, number), 40192, used=30000) for number in (0, 1)]
    card = Card(process(5, instance=(2, 0), used="29900 MiB"), slices=slices)
    assert figures(saved(log(card)).totals) == {"gpu-mig": (2, 1, 0, 1)}


def test_a_process_in_an_untold_slice_makes_the_slices_unknown(saved):
    snapshot = saved(log(Card(process(5), slices=[Slice("", (7, 0)), Slice("", (8, 0))])))
    assert figures(snapshot.totals) == {"gpu-mig/1g.10gb": (2, None, None, None)}
    assert [job.requested for job in snapshot.jobs] == [{"cpu": None, "memory": None, "gpu-mig": 1}]


@pytest.mark.parametrize("spelling", ["GPU ", "GPU", "gpu ", "GPU1: "])
def test_a_lost_cards_line_counts(saved, spelling):
    snapshot = saved(LOST.format(spelling) + "\n" + log(Card()))
    assert figures(snapshot.totals) == {"gpu": (1, 0, 1, 0), A100: (1, 0, 0, 1)}


def test_cards_left_out_of_the_file_are_mentioned(saved):
    snapshot = saved(log(Card(), Card(), only=[1]))
    assert snapshot.nodes[0].devices[0].index is None
    assert "counts 2 cards but describes 1" in warned(snapshot)


def test_a_loops_output_gives_its_last_whole_log(saved):
    assert len(saved(log(Card()) + log(Card(process(5))) + log(Card())[:-40]).jobs) == 1


def test_a_card_repeated_in_one_log_counts_once(saved):
    repeated = log(Card()).replace("</nvidia_smi_log>", Card(process(5)).xml(0) + "</nvidia_smi_log>")
    assert figures(saved(repeated).totals) == {A100: (1, 1, 0, 0)}


def test_a_card_lost_during_a_loop_makes_no_second_machine(saved):
    snapshot = saved(log(Card(), Card()) + LOST.format("GPU") + "\n" + log(Card(process(5))))
    assert [node.name for node in snapshot.nodes] == ["box"]
    assert figures(snapshot.totals) == {"gpu": (1, 0, 1, 0), A100: (1, 1, 0, 0)}


def test_a_machine_saved_twice_counts_once(tmp_path):
    (tmp_path / "after.xml").write_text(log(Card(process(5))).replace("10:00:00", "11:00:00"))
    (tmp_path / "before.xml").write_text(log(Card()))
    snapshot = read(tmp_path)
    assert figures(snapshot.totals) == {A100: (1, 1, 0, 0)}
    assert "skipped before.xml" in warned(snapshot)


def test_programs_with_a_window_are_no_jobs(saved):
    snapshot = saved(log(Card(WINDOW + process(2, "python.exe", used="N/A"), more=WINDOWS)))
    assert [job.name for job in snapshot.jobs] == ["python.exe"]


@pytest.mark.parametrize(
    ("card", "cause"),
    [
        (Card(more=fabric("In Progress", "N/A")), "check Fabric Manager"),
        (Card(more=fabric("Completed", "Timeout")), "failed to join"),
        (Card(WINDOW, more=WINDOWS, busy="98 %"), "Windows does not tell"),
    ],
)
def test_a_card_that_is_not_free_has_one_warning_with_the_cause(saved, card, cause):
    (warning,) = saved(log(card)).warnings
    assert cause in warning.message


def test_a_card_that_shares_the_machines_memory_has_no_size(saved):
    snapshot = saved(log(Card(process(5), product="NVIDIA GB10", total="N/A", used="N/A")))
    assert figures(snapshot.totals) == {"gpu/gb10": (1, 1, 0, 0)}
    assert snapshot.nodes[0].resource_info["gpu/gb10"].device_memory is None


def test_several_machines_in_one_file_all_count(saved):
    snapshot = saved(log(Card(process(5))) + log(Card(process(5)), machine="b"))
    assert [job.id for job in snapshot.jobs] == ["box-1/5", "box-2/5"]


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: gzip.compress(text.encode()),
        lambda text: f"$ nvidia-smi -q -x\n{text}WARNING: infoROM is corrupted at gpu 0000:00:00.0\n",
    ],
)
def test_files_as_people_save_them(saved, save):
    text = log(Card(process(5)), Card())
    assert saved(save(text)) == saved(text)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (log(Card())[:-40], "is not whole output"),
        (log(Card()).replace("</uuid>", ""), "is broken XML"),
        ('<!DOCTYPE x [<!ENTITY big "text">]><nvidia_smi_log>&big;</nvidia_smi_log>', "is broken XML"),
    ],
)
def test_a_damaged_file_is_down_alone_and_a_gap_in_a_folder(tmp_path, text, cause):
    (tmp_path / "bad.xml").write_text(text)
    (tmp_path / "good.xml").write_text(log(Card()))
    alone, folder = collect(tmp_path / "bad.xml", tmp_path)
    assert alone.status == "down"
    assert folder.status == "partial"
    assert f"bad.xml {cause}" in alone.error
    assert [node.name for node in folder.snapshot.nodes] == ["good"]
    assert "bad.xml" in warned(folder.snapshot)


def test_a_plain_machine_is_known_to_have_no_limits(cli, tmp_path):
    (tmp_path / "box.xml").write_text(log(Card()))
    assert cli("fit", "--gpu", "1", "--from", tmp_path / "box.xml").stdout.startswith("Yes: there is room")
    assert "No limit applies to you." in cli("limits", "--from", tmp_path / "box.xml").stderr
