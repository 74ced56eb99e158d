"""Reads a real Grid Engine: here, over SSH, into a capture, and its accounting."""

import tarfile

import pytest

from clustertop import Request, fit
from clustertop.analysis.viewer import seen_by
from clustertop.model.units import GIB, now
from clustertop.sources.accounting import Inquiry
from clustertop.sources.gridengine.accounting import Accounting
from clustertop.sources.gridengine.discovery import discover
from clustertop.sources.gridengine.saved import SAVED_OUTPUT
from clustertop.transport.document import Document
from clustertop.transport.runner import LocalRunner
from tests.support.gridengine import gridengine_cluster
from tests.support.ledgers import by_id, by_name, figures, read_one
from tests.support.programs import wait_for, write_program
from tests.support.sshd import sshd

SECRET = "hunter2"


@pytest.fixture(scope="module")
def _site():
    with gridengine_cluster() as cluster:
        submit = cluster.submit
        (cluster.folder / "sge/default/common/sge_request").write_text(f"# defaults\n-l h_rt=9:00:00 -v KEY={SECRET}\n")
        jobs = {
            "failed": submit("-l", "gpu=1,gpu_type=v100", "-pe", "smp", 2, user="bob", script="exit 3\n"),
            "spread": submit("-q", "gpu.q", "-pe", "mpi", 10, "-l", "gpu_card=1,matlab=1", "-P", "vision"),
            "train": submit("-q", "gpu.q@gpu01", "-pe", "smp", 3, "-l", "gpu=0.333333", user="carol"),
            "array": submit("-t", "1-9:2", "-tc", 2, "-q", "all.q@cpu02", user="carol"),
            "later": submit("-a", "206801010000"),
            "over": submit("-l", "gpu=3", user="bob"),
            "broken": submit("-o", "/no/such/folder/out"),
            "whole": submit("-l", "exclusive=true", "-q", "all.q@cpu01", user="dave"),
        }
        cluster.wait_for_state(jobs["broken"], "Eqw")
        for name in "spread", "train", "array", "whole":
            cluster.wait_for_state(jobs[name], "r")
        wait_for("the accounting", lambda: cluster.attempt("qacct", "-j", jobs["failed"]).returncode == 0)
        wait_for("the job to go", lambda: jobs["failed"] not in cluster.states())
        wait_for("the reasons", lambda: "array tasks" in cluster.run("qstat", "-j"))
        cluster.run("qmod", "-sj", jobs["train"])
        cluster.wait_for_state(jobs["train"], "s")
        yield cluster, jobs


@pytest.fixture
def cluster(_site, monkeypatch):
    monkeypatch.setenv("PATH", _site[0].env["PATH"])
    monkeypatch.setenv("SGE_ROOT", str(_site[0].folder / "sge"))
    return _site[0]


@pytest.fixture
def jobs(_site):
    return _site[1]


def test_an_ordinary_user_reads_it_all(cluster, jobs, monkeypatch):
    monkeypatch.setenv("GRIDENGINE_USER", "dave")
    snapshot = read_one("gridengine:").snapshot
    found, nodes = by_id(snapshot), by_name(snapshot)
    assert snapshot.warnings == ()
    assert found[jobs["train"]].state == "suspended"
    assert figures(nodes["gpu01"].resources["gpu/a100"]) == (4, 1, 0, 3)
    assert figures(nodes["cpu01"].resources["cpu"]) == (12_000, 1000, 11_000, 0)
    assert found[jobs["spread"]].account == "vision"
    assert [part.node for part in found[jobs["spread"]].allocations if "other/gpu_card" in part.resources] == ["gpu03"]
    assert found[f"{jobs['array']}_[5-9:2]"].waits_for == "array_throttle"
    assert found[jobs["later"]].waits_for == "start_time"
    assert found[jobs["over"]].waits_for == "limit"
    assert found[jobs["broken"]].reason.code == "error"
    used = {(limit.owner, limit.resource): limit.used for limit in snapshot.limits}
    assert used["slots/1", "cpu"] == 10_000
    assert used["global", "other/matlab"] == 1


def test_the_defaults_of_the_site_are_judged(cluster):
    report = seen_by(read_one("gridengine:"), "bob", ("physics",))
    assert fit([report], Request(resources={"cpu": 1000}, queues=("short.q",))).verdict == "no"
    assert fit([report], Request(resources={"cpu": 1000}, queues=("short.q",), time_limit_seconds=60)).verdict == "yes"


def test_a_users_own_defaults_win_and_hold_for_nobody_else(cluster, tmp_path, monkeypatch):
    (tmp_path / ".sge_request").write_text(f"-l h_rt=600 -v KEY={SECRET}\n")
    monkeypatch.setenv("HOME", str(tmp_path))
    report, request = read_one("gridengine:"), Request(resources={"cpu": 1000}, queues=("short.q",))
    assert fit([report], request).verdict == "yes"
    assert fit([seen_by(report, "bob", ("physics",))], request).verdict == "no"
    assert SECRET not in repr(report)


def test_an_advance_reservation_makes_a_job_that_would_meet_it_unknown(cluster):
    cluster.run("qrsub", "-a", "203701010000", "-d", "1:0:0", "-q", "all.q@gpu01")
    report = seen_by(read_one("gridengine:"), "bob", ("physics",))
    cluster.run("qrdel", "-u", "root")
    assert fit([report], Request(resources={"gpu/a100": 1}, time_limit_seconds=60)).verdict == "yes"
    assert fit([report], Request(resources={"gpu/a100": 1}, time_limit_seconds=2**31)).verdict == "unknown"


def test_it_is_found_and_read_although_the_first_qstat_is_another_schedulers(cluster, tmp_path, monkeypatch):
    write_program(tmp_path / "qstat", "echo 'Job id  Name  User'")
    monkeypatch.setenv("PATH", f"{tmp_path}:{cluster.env['PATH']}")
    assert [found.address for found in discover()] == ["gridengine:"]
    assert read_one("gridengine:").status == "ok"


def test_a_qstat_alone_is_no_grid_engine(cluster, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(write_program(tmp_path / "qstat", "true").parent))
    assert discover() == []
    assert read_one("gridengine:").error_code == "not_found"


def test_a_master_that_is_gone_is_down(cluster, tmp_path, monkeypatch):
    text = (cluster.bin / "qhost").read_text().replace("exec nsenter", "SGE_QMASTER_PORT=6000 exec nsenter")
    write_program(tmp_path / "qhost", text)
    monkeypatch.setenv("PATH", f"{tmp_path}:{cluster.env['PATH']}")
    assert read_one("gridengine:").error_code == "unreachable"


def test_over_ssh(cluster, tmp_path):
    with sshd(tmp_path) as server:
        server.set_path(cluster.bin, SGE_ROOT=cluster.folder / "sge")
        remote = read_one(server.address("gridengine+ssh")).snapshot
        assert server.logins == 1
        assert read_one(server.address("pbs+ssh")).status == "down"
    local = read_one("gridengine:").snapshot
    assert remote.limits == local.limits
    assert by_id(remote).keys() == by_id(local).keys()


def test_an_anonymized_capture_keeps_the_rules_and_no_name(cluster, cli, tmp_path):
    cli("capture", "--from", "gridengine:", "--anonymize", "-o", path := tmp_path / "site.tgz")
    with tarfile.open(path) as archive:
        text = "".join(archive.extractfile(member).read().decode() for member in archive if member.isfile())
    assert '"complex"' in text
    assert [
        word for word in (SECRET, "alice", "vision", "gpu01", "gpu_users", "matlab", "cpuhosts") if word in text
    ] == []
    assert len(read_one(path).snapshot.limits) == len(read_one("gridengine:").snapshot.limits)


def test_saved_accounting_gives_the_same_runs(cluster, tmp_path):
    for name, command in {
        "past": ["qacct", "-j"],
        "hosts": ["qhost", "-F", "-xml"],
        "sc": ["qconf", "-sc", "-sp", "smp"],
    }.items():
        (tmp_path / name).write_text(cluster.run(*command))
    documents = [Document.of(path.name, path.read_bytes(), now()) for path in tmp_path.iterdir()]
    (saved,) = SAVED_OUTPUT.accounting(documents).periods(None, None, Inquiry(timeout=60))
    (live,) = Accounting(LocalRunner()).periods(None, None, Inquiry(timeout=60))
    assert {run.key: run.held for run in saved.runs} == {run.key: run.held for run in live.runs} != {}


def test_accounting(cluster, jobs):
    (period,) = Accounting(LocalRunner()).periods(None, None, Inquiry(timeout=60))
    (run,) = [run for run in period.runs if run.id == jobs["failed"]]
    assert run.outcome == "failed"
    assert run.exit_code == 3
    assert run.held == {"cpu": 2000, "gpu/v100": 2, "memory": 2 * GIB}
    assert Accounting(LocalRunner()).runs_of(jobs["failed"], Inquiry(timeout=60)) == [run]
    assert Accounting(LocalRunner()).runs_of("999", Inquiry(timeout=60)) == []
