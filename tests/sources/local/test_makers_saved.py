"""The saved output of AMD's, Ascend's, Cambricon's and Gaudi's tools."""

import json

import pytest

from clustertop import collect
from clustertop.analysis.idle import survey
from clustertop.analysis.status import Measured
from clustertop.model.measurement import Measurement
from clustertop.render.metrics.fleet import cluster_lines
from tests.support import nvidia
from tests.support.machines import figures, read, warned
from tests.support.makers import Chip, amd_smi, cnmon, hl_smi, npu_smi, rocm_smi

BUSY = Chip(20000, 90, (41, "python"))


def amd(*chips, **options):
    return "".join(amd_smi(*chips, **options).values())


@pytest.fixture
def box(tmp_path):
    def save(text):
        (tmp_path / "box.txt").write_text(text)
        return tmp_path / "box.txt"

    return save


def states(path):
    return " ".join(device.state for device in read(path).nodes[0].devices)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (npu_smi(Chip(3400), Chip(20000), Chip(3400, 50), BUSY), "free unknown unknown allocated"),
        (npu_smi(Chip(3400), Chip(5000), name="910B4", total=32768), "free unknown"),
        (npu_smi(Chip(2700), Chip(5000), name="310", total=7759, has_hbm=False), "free unknown"),
        (npu_smi(Chip(1400), Chip(5000), name="310P3", total=21527, has_hbm=False), "free unknown"),
        (npu_smi(Chip(3000), BUSY, name="Ascend910", per_card=2, first_card=3), "free allocated"),
        (npu_smi(Chip(3000), has_processes=False), "unknown"),
        (npu_smi(Chip("NA"), Chip(health="Warning"), Chip(health="UNKNOWN")), "unknown unknown unknown"),
        (npu_smi(Chip(health="Alarm"), Chip(process=(4, "a"), health="Alarm")), "unavailable allocated"),
        (npu_smi(Chip(), Chip(process=("?", "a"))), "unknown unknown"),
        (cnmon(Chip(), Chip(9000), BUSY), "free unknown allocated"),
        (cnmon(Chip()).replace("Default", "Prohibited"), "unavailable"),
        (cnmon(Chip()).replace("N/A   ", "MIM   "), "unknown"),
        (hl_smi(Chip(768, errors=3), Chip(90000), BUSY), "free unknown allocated"),
        (hl_smi(Chip(512, 15), Chip(512, 60), name="HL-205"), "free unknown"),
        (hl_smi(Chip(768, 15)), "unknown"),
        (amd(Chip(283), Chip(90000), BUSY), "free unknown allocated"),
        (amd(Chip(283), Chip("N/A"), rocm=6), "free unknown"),
        (amd(Chip(0, process=(41, "python")), BUSY), "free allocated"),
        (amd(Chip(0, process=(42, "python")), BUSY), "allocated allocated"),
        (amd(Chip()).replace("No running processes detected", "N/A"), "unknown"),
        (amd_smi(Chip())["static"] + amd_smi(Chip())["metric"], "unknown"),
        (f"WARNING: User is missing the following required groups: render\n{amd(Chip())}", "free"),
        (rocm_smi(Chip()), "unknown"),
        (f"$ rocm-smi --showpids --json\n{rocm_smi(Chip())}", "free"),
        (rocm_smi(BUSY), "allocated"),
        (json.dumps(dict(reversed(json.loads(rocm_smi(BUSY)).items()))), "allocated"),
        (npu_smi(Chip(health="\x1b[32mOK\x1b[0m")).replace(" ", "\N{NO-BREAK SPACE}"), "free"),
        (rocm_smi(BUSY, Chip()), "unknown unknown"),
        (rocm_smi(Chip(process=(41, "agent")), Chip()).replace("agent, 1", "agent, 0"), "free free"),
        (nvidia.log(nvidia.Card()) + npu_smi(BUSY) + cnmon(Chip()), "free allocated free"),
    ],
    ids=lambda value: value if len(value) < 40 else "",
)
def test_states(box, text, expected):
    assert states(box(text)) == expected


@pytest.mark.parametrize("write", [npu_smi, cnmon, hl_smi, amd])
def test_no_cut_frees_a_device_with_a_quiet_process(box, write):
    text = write(Chip(1, process=(41, "python")), Chip(1, process=(42, "python")))
    for length in range(200, len(text), 41):
        (report,) = collect(box(text[:length]))
        assert not report.snapshot or "free" not in [device.state for device in report.snapshot.nodes[0].devices]


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        (amd_smi(Chip())["process"], "`amd-smi static --json`"),
        (amd_smi(Chip())["static"][:-30], "cut-off JSON"),
        ("====== ROCm System Management Interface ======\n", "--showpids --json"),
        (npu_smi(Chip()).replace("AICore(%)", "Cube(%)"), "layout"),
    ],
    ids=["too little", "cut", "text", "new layout"],
)
def test_refusals(box, text, advice):
    (report,) = collect(box(text))
    assert advice in report.error


def test_amds_files_are_joined_by_their_names(tmp_path):
    for host, chip in ("gpu1", Chip()), ("gpu2", BUSY):
        for section, text in amd_smi(chip).items():
            (tmp_path / f"{host}-{section}.json").write_text(text)
    (tmp_path / "npu1.txt").write_text(npu_smi(Chip()))
    found = {node.name: [device.state for device in node.devices] for node in read(tmp_path).nodes}
    assert found == {"gpu1": ["free"], "gpu2": ["allocated"], "npu1": ["free"]}


def test_of_several_reports_the_last_counts_and_a_gap_is_told(box):
    snapshot = read(box(cnmon(Chip()) + cnmon(BUSY)))
    assert figures(snapshot.totals) == {"mlu/mlu370-s4": (1, 1, 0, 0)}
    assert not snapshot.has_all_nodes


def test_a_process_on_untold_gpus_is_a_job(box):
    (job,) = read(box(rocm_smi(BUSY, Chip()))).jobs
    assert job.requested["gpu"] == 1


def test_devices_reach_the_metrics(box):
    (report,) = collect(box(cnmon(Chip(), Chip(), BUSY)))
    assert 'class="mlu",model="mlu370-s4",state="free"} 2' in str(cluster_lines(report, per_user=False))


def test_memory_errors_are_told(box):
    assert "memory errors on card 1" in warned(read(box(amd(Chip(), Chip(errors=2)))))


@pytest.mark.parametrize(
    ("text", "request_", "verdict"),
    [
        (npu_smi(Chip()), "--npu 910b3:1", "yes"),
        (npu_smi(Chip()), "--npu ascend910b3:1", "yes"),
        (npu_smi(Chip()), "--npu 910b4:1", "no"),
        (npu_smi(Chip()), "--gpu 1", "no"),
        (hl_smi(Chip()), "--npu gaudi:1", "yes"),
        (hl_smi(Chip()), "--npu gaudi3:1", "no"),
        (amd(Chip()), "--gpu mi300x:1 --gpu-mem 192G", "yes"),
        (
            "$ rocm-smi --showpids --json\n" + rocm_smi(Chip(), Chip(), addresses=["0000:11:00.0", "0000:11:00.1"]),
            "--gpu 1 --gpu-mem 64G",
            "unknown",
        ),
    ],
    ids=lambda value: value if len(value) < 40 else "",
)
def test_fit(box, cli, text, request_, verdict):
    answer = cli("fit", *request_.split(), "--from", box(text), "-o", "json", status=None)
    assert json.loads(answer.stdout)["verdict"] == verdict


def test_a_resting_gaudi_is_not_busy(box):
    snapshot = read(box(hl_smi(Chip(512, 15), name="HL-205")))
    assert survey(snapshot, Measured(seconds=0), below=5).findings == []


def idle_jobs(snapshot, resource_class, index):
    card = Measurement(resource_class=resource_class, hosts=("box",), index=index, now=0, peak=0)
    return [
        job.id
        for finding in survey(snapshot, Measured(seconds=0, cards=[card]), below=5).findings
        for job in finding.jobs
    ]


def test_an_exporters_index_meets_the_chip(box):
    snapshot = read(box(npu_smi(Chip(), Chip(), Chip(), BUSY, per_card=2, first_card=5)))
    assert [idle_jobs(snapshot, "npu", index) for index in range(4)] == [[], [], [], ["41"]]


def test_an_index_that_two_makers_have_blames_nobody(box):
    snapshot = read(box(nvidia.log(nvidia.Card(nvidia.process(7))) + amd(Chip())))
    assert idle_jobs(snapshot, "gpu", 0) == []


def test_saved_placements_tell_rocm_smis_gpus_apart(box):
    assert states(box(rocm_smi(BUSY, Chip()) + "PID 41 is using 1 DRM device(s):\n0 \n=====\n")) == "allocated free"
    assert states(box(rocm_smi(Chip()) + "No KFD PIDs currently running\n")) == "free"
