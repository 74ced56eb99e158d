"""The finished jobs that a server still lists, as runs."""

from datetime import timedelta

import pytest

from clustertop.model import SourceError
from clustertop.model.run import key_of
from clustertop.model.units import now
from tests.support.accounting import accounting_at, periods_at, runs_at
from tests.support.ledgers import by_id, read_one
from tests.support.pbs_samples import folder_of, install_commands, saved
from tests.support.pbs_server import JOBS, SERVER, FakeServer
from tests.support.sshd import sshd


def finished(minutes_ago, **changes):
    end = int(now().timestamp()) - minutes_ago * 60
    attributes = {
        "Job_Owner": "ada@head",
        "job_state": "F",
        "queue": "workq",
        "ctime": str(end - 4000),
        "etime": str(end - 3900),
        "stime": str(end - 3600),
        "obittime": str(end),
        "exec_vnode": "(gpu01:ncpus=2:ngpus=1)+(gpu02:ncpus=2:ngpus=1)",
        "resources_used.walltime": "01:00:00",
        "resources_used.cput": "03:00:00",
        "resources_used.mem": "2048kb",
        "run_count": "1",
        "Exit_status": "0",
    }
    return [(key, value) for key, value in (attributes | changes).items() if value is not None]


@pytest.fixture
def history(serve):
    def start(*jobs, **settings):
        server = FakeServer.recorded("openpbs")
        server.objects[JOBS] = [(f"{number}.head", job) for number, job in enumerate(jobs, 1)]
        server.change(SERVER, "head", settings)
        return serve(server).address

    return start


def test_a_finished_job_has_what_it_held_and_used(history):
    (run,) = runs_at(history(finished(5)))
    assert run.outcome == "completed"
    assert run.held == {"cpu": 4000, "gpu/a100": 1, "gpu": 1}
    assert run.node_count == 2
    assert run.cpu_seconds == 3 * 3600
    assert run.peak_memory_bytes == 2**21
    assert run.started_at - run.eligible_at == timedelta(seconds=300)


@pytest.mark.parametrize(
    ("status", "outcome", "exit_code"),
    [("2", "failed", 2), ("271", "cancelled", 143), ("-29", "timeout", None), ("-27", "out_of_memory", None)],
)
def test_the_exit_status_tells_the_outcome(history, status, outcome, exit_code):
    (run,) = runs_at(history(finished(5, Exit_status=status)))
    assert run.outcome == outcome
    assert run.exit_code == exit_code


def test_a_job_that_was_deleted_in_the_queue_held_nothing(history):
    (run,) = runs_at(history(finished(5, Exit_status=None, stime=None, exec_vnode=None, run_count=None)))
    assert run.outcome == "cancelled"
    assert run.held == {}


def test_time_that_the_server_did_not_charge_is_not_held(history):
    (run,) = runs_at(history(finished(5, **{"resources_used.walltime": "00:10:00"})))
    assert run.held_seconds(run.submitted_at, now()) == pytest.approx(600)


def test_a_job_that_runs_again_has_a_new_key_from_the_moment_that_it_waits(history):
    states = [{"job_state": "R"}, {"job_state": "Q"}, {"job_state": "R", "run_count": "2"}]
    address = history(*(finished(5, **state) for state in states), finished(5, run_count="2"))
    jobs = by_id(read_one(address).snapshot)
    assert [key_of(jobs[f"{number}.head"]).run for number in (1, 2, 3)] == [0, 1, 1]
    (period,) = periods_at(address)
    assert [run.key.run for run in period.runs] == [0, 1, 1, 1]
    assert "forgotten the earlier runs" in period.warnings[0].message


def test_the_period_goes_back_only_as_far_as_the_server_keeps_jobs(history):
    (period,) = periods_at(history(finished(100), job_history_duration="02:00:00"), now() - timedelta(days=30))
    assert period.until - period.since == timedelta(hours=2)


def test_a_young_history_does_not_cover_the_time_before_it(history):
    (period,) = periods_at(history(finished(100)), now() - timedelta(days=30))
    assert period.since == period.runs[0].submitted_at


def test_a_server_without_history_says_so(history):
    with pytest.raises(SourceError, match="set job_history_enable"):
        periods_at(history(job_history_enable=None))


def test_hidden_jobs_are_told(history):
    assert periods_at(history(finished(5), query_other_jobs="False"))[0].shows_all_users is False


def test_torques_completed_jobs_by_its_protocol(serve):
    with accounting_at(serve(FakeServer.recorded("torque")).address) as accounting:
        (run,) = accounting.runs_of("1")
    assert run.outcome == "failed"
    assert run.exit_code == 3


def test_torques_completed_jobs_over_ssh(pbs_home, tmp_path):
    install_commands(pbs_home / "bin", "torque")
    with sshd(tmp_path) as server:
        server.set_path(pbs_home / "bin")
        outcomes = {run.id: run.outcome for run in runs_at(server.address("pbs+ssh"))}
    assert [outcomes[job] for job in ("0.head", "1.head", "7.head")] == ["completed", "failed", "cancelled"]


def test_saved_history(tmp_path):
    with accounting_at(saved("openpbs", "qstat-fx-finished.json")) as accounting:
        assert accounting.is_saved
        assert all(run.has_ended for period in accounting.periods() for run in period.runs)
        assert next(accounting.periods()).runs


def test_saved_nodes_have_no_accounting(tmp_path):
    with pytest.raises(ValueError, match="not enough values"):
        runs_at(folder_of(tmp_path, "openpbs", "pbsnodes-av.txt"))
