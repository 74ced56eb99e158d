"""Whatever keeps reading slurmrestd asks for the jobs only if they may have changed."""

import json
from contextlib import closing, contextmanager

import pytest

from clustertop.model.limit import WantedLimits
from clustertop.sources.base import Attempt, Following
from clustertop.sources.slurm.client import kept_jobs, rest
from clustertop.transport.deadline import Deadline
from tests.support.following import entries_of
from tests.support.http import Reply, http_server
from tests.support.programs import ROOT, wait_for
from tests.support.slurm import slurm_cluster

FOLLOWING = Following(interval=1, next_round_in=1, is_round=True, wants_changes=False, wake=lambda: None)
RECORDED = ROOT / "tests/data/slurm/24.11"


def jobs_of(source, following=FOLLOWING):
    return source.read(Attempt(Deadline(60), following=following, limits=WantedLimits("nobody"))).jobs


@pytest.fixture(scope="module")
def slurm():
    with slurm_cluster() as slurm, slurm.rest() as (host, _):
        (token := slurm.folder / "token").write_text(slurm.token())
        slurm.rest_address = f"slurm+http://{host}?token_file={token}"
        yield slurm


@pytest.fixture
def source(slurm, monkeypatch):
    """`source.lists` counts the job lists that it has decoded."""
    monkeypatch.setattr(kept_jobs, "MARGIN_SECONDS", 0)
    read_jobs = rest.Reply.read_jobs
    with closing(entries_of(slurm.rest_address)[0].source) as source:
        source.lists = 0

        def counted(reply, unreadable):
            source.lists += 1
            return read_jobs(reply, unreadable)

        monkeypatch.setattr(rest.Reply, "read_jobs", counted)
        yield source
    slurm.cancel_all()


def until_confirmed(source):
    def is_confirmed():
        before = source.lists
        jobs_of(source)
        return source.lists == before

    wait_for("a read that lists no jobs", is_confirmed)


def test_a_quiet_slurm_sends_no_jobs_and_every_change_shows_at_once(slurm, source):
    running, held = slurm.submit(), slurm.submit("--hold")
    slurm.wait_for_state(running, "RUNNING")
    for change in f"JobId={running} TimeLimit=7", f"JobId={held} JobName=renamed":
        until_confirmed(source)
        before = jobs_of(source)
        slurm.run("scontrol", "update", *change.split())
        after = jobs_of(source)
        assert after != before
        assert after == jobs_of(source, following=None)


def test_a_change_in_the_second_of_the_last_list_is_not_missed(slurm, source):
    held = slurm.submit("--hold")
    for number in range(12):
        slurm.run("scontrol", "update", f"JobId={held}", f"JobName=name{number}")
        assert {job.name for job in jobs_of(source) if job.job_id == int(held)} == {f"name{number}"}


@contextmanager
def recorded_slurmrestd(version="v0.0.42", states=("RUNNING",), unchanged=None):
    """Answers as 24.11 does. It yields the source, each request's `update_time`, and the documents that it serves."""
    lists = {name: json.loads((RECORDED / f"rest-{name}.json").read_text()) for name in ("nodes", "jobs", "partitions")}
    lists["jobs"]["jobs"] = [job for job in lists["jobs"]["jobs"] if set(job["job_state"]) <= set(states)]
    warning = {"description": "No job changes since update_time[1]=1970-01-01T00:00:01"}
    times = []

    def answer(request):
        *_, asked_version, name = request.path.split("/")
        if asked_version != version:
            return Reply(status=404)
        if name == "jobs":
            times.append(request.query.get("update_time"))
        return Reply(unchanged or {"jobs": [], "warnings": [warning]}) if request.query else Reply(lists[name])

    with http_server(answer) as host, closing(entries_of(f"slurm+http://{host}")[0].source) as source:
        yield source, times, lists


def test_an_empty_list_with_the_warning_confirms_the_last_one():
    with recorded_slurmrestd() as (source, times, lists):
        assert jobs_of(source) == jobs_of(source) != []
    assert times == [None, str(lists["jobs"]["last_update"]["number"] - kept_jobs.MARGIN_SECONDS)]


def test_an_empty_list_without_the_warning_is_neither_believed_nor_taken_for_no_change():
    with recorded_slurmrestd(unchanged={"jobs": []}) as (source, _, lists):
        jobs_of(source)
        del lists["jobs"]["jobs"][1:]
        assert len(jobs_of(source)) == 1


@pytest.mark.parametrize("cause", ["waiting jobs", "unsafe version", "allocation", "age", "one-off"])
def test_the_jobs_are_listed_where_the_stamp_proves_too_little(cause, monkeypatch):
    options = {"waiting jobs": {"states": ("RUNNING", "PENDING")}, "unsafe version": {"version": "v0.0.39"}}
    with recorded_slurmrestd(**options.get(cause, {})) as (source, times, lists):
        following = None if cause == "one-off" else FOLLOWING
        jobs_of(source, following)
        if cause == "allocation":
            lists["nodes"]["nodes"][0]["alloc_cpus"] += 1
        if cause == "age":
            monkeypatch.setattr(kept_jobs, "LONGEST_KEEP", 0)
        jobs_of(source, following)
    assert times == [None, None]
