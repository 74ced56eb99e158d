"""Past jobs from a real slurmdbd, by commands, over SSH and through slurmrestd."""

import shutil
import sys
from collections import Counter
from datetime import timedelta
from pathlib import Path
from types import SimpleNamespace

import pytest

from clustertop import collect
from clustertop.model.keys import class_amount
from clustertop.model.run import run_of
from clustertop.model.units import MIB, now
from clustertop.transport.retry import RetryPolicy
from tests.support.accounting import accounting_at, periods_at, runs_at
from tests.support.programs import wait_for
from tests.support.recording import saved_read
from tests.support.slurm_accounting import accounting_cluster, manage
from tests.support.sshd import sshd

SETTINGS = (
    *("AccountingStorageEnforce=limits,qos", "PreemptType=preempt/qos", "PreemptMode=REQUEUE"),
    *("JobAcctGatherType=jobacct_gather/linux", "JobAcctGatherFrequency=1"),
)
ODD_NAME = "a|b\n77|forged"
RUNAWAY, FORGOTTEN = "999999", "999998"
interfaces = pytest.mark.parametrize("interface", ["commands", "ssh", "rest"])


def sacct(slurm, columns):
    return [line.split("|") for line in slurm.run("sacct", "-a", "-D", "-X", "-n", "-P", "-o", columns).splitlines()]


def run_some_jobs(slurm):
    """Returns the jobs' ids by what happens to them, and their runs as snapshots showed them meanwhile."""
    jobs, watched, slurm.reads = SimpleNamespace(), [], []

    def watch():
        (report,) = collect(f"hpc={slurm.address}")
        watched.extend(map(run_of, report.snapshot.jobs))
        slurm.reads.append(report.snapshot)

    def shell(script, *options):
        return slurm.run("sbatch", "--parsable", "-o", "/dev/null", *options, "--wrap", script).strip()

    on_gpu01 = "-p", "gpu", "-w", "gpu01"
    jobs.preempted = slurm.submit(*on_gpu01, "--gres=gpu:a100:4", "--qos=low", "--requeue", "-J", ODD_NAME, user="bin")
    jobs.suspended = slurm.submit("-p", "gpu", "--gres=gpu:v100:2")
    jobs.array = slurm.submit("-p", "gpu", "--gres=gpu:t4:1", "--array=1-4")
    jobs.hetjob = slurm.submit("-n1", ":", "-n2")
    jobs.resized = slurm.submit("-N2", "-n2")
    jobs.measured = shell(f"srun {sys.executable} -c 'import time; x = b\"x\" * 2**26; time.sleep(3)'; exit 3")
    jobs.lost, jobs.forgotten = shell("true"), shell("true")
    for job in jobs.preempted, jobs.suspended, jobs.resized, f"{jobs.array}_2", f"{jobs.hetjob}+1":
        slurm.wait_for_state(job, "RUNNING")
    watch()
    slurm.run("scontrol", "suspend", jobs.suspended)
    wait_for("a job to fail", lambda: jobs.measured not in slurm.states())
    slurm.run("scontrol", "resume", jobs.suspended)
    # scontrol leaves scripts for the job in its working folder.
    slurm.run("env", "-C", slurm.folder, "scontrol", "update", f"JobId={jobs.resized}", "NumNodes=1")
    urgent = shell("sleep 1", *on_gpu01, "--gres=gpu:2", "--qos=high")
    wait_for("the urgent job to end", lambda: urgent not in slurm.states())
    slurm.run("scontrol", "update", f"JobId={jobs.preempted}", "StartTime=now")
    slurm.wait_for_state(jobs.preempted, "RUNNING")
    watch()
    slurm.cancel_all()

    def has_heard_all():
        """The controller tells of starts in batches, so slurmdbd may learn what a job held only after its end."""
        rows = sacct(slurm, "JobID,End,AllocTRES")
        started = slurm.run("squeue", "-a", "-h", "-t", "all", "-o", "%i|%N").split()
        wanted = Counter(line.partition("|")[0] for line in started if not line.endswith("|"))
        wanted |= Counter({jobs.preempted: 2, urgent: 1})
        return all(end != "Unknown" for _, end, _ in rows) and wanted <= Counter(job for job, _, held in rows if held)

    wait_for("slurmdbd to hear of it", has_heard_all)
    return jobs, watched


def hide_from_the_controller(slurm):
    """Gives two records numbers that the controller has never had, and takes the end from one of them."""
    earlier = ", ".join(f"time_{name} = time_{name} - 2 * 86400" for name in ("submit", "eligible", "start"))
    changes = (
        f"UPDATE testbed_job_table SET id_job = {FORGOTTEN} WHERE id_job = {slurm.jobs.forgotten}; "
        f"UPDATE testbed_job_table SET id_job = {RUNAWAY}, state = 1, time_end = 0, {earlier} "
        f"WHERE id_job = {slurm.jobs.lost}"
    )
    slurm.run("mariadb", "--no-defaults", f"--socket={slurm.folder}/database.sock", "accounting", "-e", changes)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with (
        accounting_cluster(*SETTINGS, private_data="jobs") as slurm,
        slurm.rest(with_database=True) as (host, _),
        sshd(tmp_path_factory.mktemp("sshd")) as server,
    ):
        manage(slurm, "add qos low", "add qos high Preempt=low Priority=10", "add account vision")
        manage(slurm, "add user bin account=vision QOS=low", "modify user root set QOS+=high")
        server.set_path(Path(shutil.which("sacct")).parent, SLURM_CONF=slurm.conf, TZ="Asia/Kolkata")
        for user in "root", "bin":
            (slurm.folder / f"{user}.token").write_text(slurm.token(user))
        slurm.addresses = {
            "commands": slurm.address,
            "ssh": server.address("slurm+ssh"),
            "rest": f"slurm+http://{host}?token_file={slurm.folder}/root.token",
            "rest as bin": f"slurm+http://{host}?token_file={slurm.folder}/bin.token",
        }
        slurm.jobs, slurm.watched = run_some_jobs(slurm)
        hide_from_the_controller(slurm)
        slurm.want = Counter()
        for account, elapsed, tres in sacct(slurm, "Account,ElapsedRaw,AllocTRES"):
            amounts = dict(entry.split("=") for entry in tres.split(",") if entry)
            slurm.want[account] += int(elapsed) * int(amounts.get("gres/gpu", 0))
        ended_at = now()
        wait_for("the next second", lambda: now() - ended_at > timedelta(seconds=1))
        slurm.periods = {
            name: periods_at(address, ended_at - timedelta(days=2.5)) for name, address in slurm.addresses.items()
        }
        yield slurm


def runs(site, interface, job):
    return [run for run in site.periods[interface][-1].runs if job in (run.id, run.group)]


@interfaces
def test_gpu_seconds_equal_sacct(site, interface):
    got = Counter()
    for period in site.periods[interface]:
        for run in period.runs:
            got[run.account] += class_amount(run.held, "gpu") * run.held_seconds(period.since, period.until)
    assert site.want["vision"] > 0
    assert got == pytest.approx(site.want)


def test_a_history_of_reads_and_a_backfill_has_the_gpu_seconds_of_sacct(site, cli, tmp_path):
    store = "--history", tmp_path / "history.db"
    cli("record", "--once", *store, *(f"--from={saved_read(tmp_path, read, 'hpc')}" for read in site.reads))
    cli("record", "--once", *store, "--backfill", "1h", "--from", f"hpc={site.address}")
    rows = cli.rows("report", *store, "--since", "1h", "--by", "account")
    assert {row["cluster"] for row in rows} == {"hpc"}
    assert {row["name"]: class_amount(row["allocated_seconds"], "gpu") for row in rows} == pytest.approx(site.want)
    assert "gpu/t4" in {row["name"] for row in cli.rows("report", *store, "--since", "1h", "--by", "model")}


@interfaces
def test_the_sizes_of_a_resized_job_follow_one_another(site, interface):
    first, second = runs(site, interface, site.jobs.resized)
    assert [first.node_count, second.node_count] == [2, 1]
    assert second.started_at == first.ended_at
    assert {run.key for run in site.watched if run.id == site.jobs.resized} == {first.key, second.key}


def reported(cli, *source):
    rows = cli.rows("report", "--since", "1h", "--by", "account", *source)
    return {row["name"]: row for row in rows}


@pytest.mark.parametrize("interface", ["commands", "rest"])
def test_the_report_needs_no_store(site, cli, interface):
    rows = reported(cli, "--from", site.addresses[interface])
    assert {name: class_amount(row["allocated_seconds"], "gpu") for name, row in rows.items()} == site.want


@interfaces
def test_a_preempted_job_has_a_run_for_each_start(site, interface):
    first, second = runs(site, interface, site.jobs.preempted)
    assert [first.outcome, second.outcome] == ["preempted", "cancelled"]
    assert class_amount(first.held, "gpu") == first.held["gpu/a100"] == 4
    assert first.name == ODD_NAME


@interfaces
def test_a_watched_job_and_its_record_have_one_key(site, interface):
    recorded = {run.key: run for run in site.periods[interface][-1].runs}
    assert len({run.key for run in site.watched if run.id == site.jobs.preempted}) == 2
    assert {f"{site.jobs.array}_2", f"{site.jobs.array}_[]", f"{site.jobs.hetjob}+1"} <= {
        run.key.id for run in site.watched
    }
    for run in site.watched:
        if run.id not in (site.jobs.lost, site.jobs.forgotten):
            assert recorded[run.key].started_at == run.started_at or run.started_at is None


@interfaces
def test_use_comes_from_the_steps(site, interface):
    (run,) = runs(site, interface, site.jobs.measured)
    assert run.outcome == "failed"
    assert 64 * MIB < run.peak_memory_bytes < 256 * MIB
    assert run.cpu_seconds > 0


@interfaces
def test_a_suspension_is_recorded(site, interface):
    (run,) = runs(site, interface, site.jobs.suspended)
    assert run.suspended_seconds > 0


@interfaces
def test_a_job_that_the_controller_does_not_know_is_a_runaway(site, interface):
    (run,) = runs(site, interface, RUNAWAY)
    assert run.outcome == "unknown"
    assert RUNAWAY in site.periods[interface][-1].warnings[0].message


@interfaces
def test_the_days_follow_one_another(site, interface):
    first, second, third = site.periods[interface]
    assert first.until == second.since == first.since + timedelta(days=1)
    assert second.until == third.since
    assert third.shows_all_users is True


@interfaces
def test_one_job_is_looked_up(site, interface):
    with accounting_at(site.addresses[interface]) as accounting:
        assert [run.outcome for run in accounting.runs_of(site.jobs.preempted)] == ["preempted", "cancelled"]
        assert [run.id for run in accounting.runs_of(f"{site.jobs.array}_2")] == [f"{site.jobs.array}_2"]
        assert sum(run.count for run in accounting.runs_of(site.jobs.array)) == 4
        assert len(accounting.runs_of(site.jobs.hetjob)) == 2
        assert accounting.runs_of("4242") == []


def test_private_data_is_never_taken_for_the_whole_cluster(site, monkeypatch, tmp_path):
    period = site.periods["rest as bin"][-1]
    assert {run.user for run in period.runs} == {"bin"}
    assert period.shows_all_users is None
    monkeypatch.setenv("SLURM_JWT", site.token("bin"))
    (period,) = periods_at(site.address)
    assert {run.user for run in period.runs} == {"bin"}
    assert period.shows_all_users is False


@pytest.mark.parametrize("interface", ["commands", "rest"])
def test_wait_asks_the_accounting_about_a_job_that_the_controller_has_forgotten(site, cli, interface):
    answer = cli.json("wait", FORGOTTEN, "--max-wait", "0", "--from", site.addresses[interface])
    assert answer["standing"] == "completed"


def test_wait_follows_a_job_on_the_real_controller(site, cli, monkeypatch):
    monkeypatch.setattr("clustertop.answers.wait.LOOKING_AGAIN", RetryPolicy(first=0.2, longest=0.2))
    monkeypatch.setattr("clustertop.answers.wait._SHARE_OF_TIME", 0)
    source = "--max-wait", "2m", "--from", site.address
    array = site.run(
        "sbatch", "--parsable", "-H", "-o", "/dev/null", "--array=0-1", "--wrap", "exit $SLURM_ARRAY_TASK_ID"
    )
    array = array.strip()
    doomed = site.submit(f"--dependency=afterok:{array}")
    cli("wait", array, "--for", "started", "--max-wait", "0.3s", "--from", site.address, status=3)
    site.run("scontrol", "release", array)
    cli("wait", f"{array}_0", *source)
    assert cli.json("wait", array, *source, status=1)["outcomes"] == {"completed": 1, "failed": 1}
    assert cli.json("wait", doomed, "--for", "started", *source, status=1)["standing"] == "never"
    site.cancel(doomed)
    assert "was cancelled" in cli("wait", doomed, "--for", "started", *source, status=1).stdout


def test_saved_text_gives_the_same_runs(site, tmp_path):
    (path := tmp_path / "sacct.txt").write_text(site.run("sacct", "-a", "-D", "-P", "--noconvert", "-o", "ALL"))
    saved = {run.key: run for run in runs_at(path)}
    for run in runs(site, "commands", site.jobs.preempted) + runs(site, "commands", site.jobs.measured):
        assert saved[run.key].held == run.held
        assert saved[run.key].ended_at == run.ended_at
        assert saved[run.key].peak_memory_bytes == run.peak_memory_bytes


@pytest.mark.parametrize("interface", ["commands", "rest"])
def test_the_controller_tells_how_a_job_ended(site, cli, interface):
    snapshot = cli.json("snapshot", "--all", "--from", site.addresses[interface])["reports"][0]["snapshot"]
    (job,) = (job for job in snapshot["jobs"] if job["id"] == site.jobs.measured)
    assert job["ending"] == "failed"
    assert job["exit_code"] == 3
