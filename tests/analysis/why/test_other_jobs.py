"""What `why` says of other jobs: those that hold what a job needs, and those that it depends on."""

from pathlib import Path

import pytest
from msgspec.structs import replace

import clustertop
from clustertop.model import Job
from clustertop.model.job import Queueing
from clustertop.sources.slurm.convert.dependencies import dependencies_in
from tests.support import serve
from tests.support.fit_clusters import HOUR, NOW, cluster, node, running, waiting
from tests.support.markers import MARKER
from tests.support.slurm import slurm_cluster

DATA = Path(__file__).parents[2] / "data"
SLURM, CAMPUS = ("--from", DATA / "slurm/24.11"), ("--from", DATA / "slurm/campus")
A100, T4 = "gpu/a100", "gpu/t4"


def _why(report, job="9"):
    return clustertop.why([report], job).jobs[0]


def _busy_lab(*more_nodes, **fields):
    return cluster(
        node("a", {A100: 4}, {A100: 4, "cpu": 1}),
        node("other-model", {T4: 4}, {T4: 4}),
        node("drained", {A100: 4}, {A100: 4}, state="draining"),
        node("too-small", {A100: 1}, {A100: 1}),
        *more_nodes,
        jobs=(
            replace(running("1", "a", {A100: 3}, None), **fields),
            running("2", "a", {A100: 1}, 2),
            running("3", "a", {"cpu": 1}, 1),
            running("4", "other-model", {T4: 4}, 1),
            running("5", "drained", {A100: 4}, 1),
            running("6", "too-small", {A100: 1}, 1),
            waiting("9", {A100: 2}),
        ),
    )


def test_only_those_who_hold_what_it_lacks_on_a_node_that_would_do_are_named():
    holders = _why(_busy_lab()).holders
    assert [(holder.id, holder.amounts, holder.until) for holder in holders] == [
        ("2", {A100: 1}, NOW + 2 * HOUR),
        ("1", {A100: 3}, None),
    ]


def test_nobody_is_named_where_there_is_room():
    assert _why(_busy_lab(node("free", {A100: 4}))).holders == ()


def test_the_holders_of_a_limit_are_the_owner_s_jobs(cli):
    (job,) = cli.json(*CAMPUS, "why", "89")["jobs"]
    of_limit = [holder for holder in job["holders"] if holder["limit"] == "MaxTRESPerUser"]
    assert {holder["user"] for holder in of_limit} == {"amara"}
    assert sum(holder["amounts"]["gpu"] for holder in of_limit) == 3


def _needing(job_id, expression, **fields):
    queueing = Queueing(depends_on=dependencies_in(expression), needs_one_dependency="?" in expression)
    return waiting(job_id, state="held", waits_for="dependency", queueing=queueing, **fields)


OTHERS = (
    running("1", "a", {"cpu": 1}, 2),
    Job(id="2", state="finished", ending="failed"),
    Job(id="3", state="finished", ending="completed"),
    Job(id="4", state="finished", ending="preempted"),
    _needing("5", "afterok:2"),
    _needing("6", "afterok:9"),
    Job(id="7_1", group="7", state="finished", ending="timeout"),
    waiting("7_[2-9]", group="7"),
)


@pytest.mark.parametrize(
    ("expression", "is_never"),
    [
        ("afterok:1(unfulfilled)", False),
        ("afterok:2", True),
        ("afterany:2", False),
        ("afternotok:3", True),
        ("afterok:4", False),
        ("afterok:1:2", True),
        ("afterok:1?afterok:2", False),
        ("afterok:2?afternotok:3", True),
        ("afterok:5", True),
        ("afterany:5", False),
        ("afterok:6", False),
        ("afterok:7_*", True),
        ("afterok:7_4", False),
        ("afterok:99(unfulfilled)", False),
        ("afterok:99(failed)", True),
        ("singleton(unfulfilled)", False),
    ],
)
def test_whether_a_dependency_can_never_be_met(expression, is_never):
    assert bool(_why(cluster(node("a"), jobs=(*OTHERS, _needing("9", expression)))).never) == is_never


def test_a_singleton_waits_for_its_user_s_earlier_namesakes():
    alike = {"name": "train", "user": "ann"}
    jobs = replace(OTHERS[0], **alike), _needing("9", "singleton", **alike), _needing("10", "singleton", **alike)
    assert [other.id for other in _why(cluster(node("a"), jobs=jobs)).dependencies] == ["1"]


def test_pbs_dependencies_have_their_state(cli):
    (job,) = cli.json("--from", DATA / "pbs/openpbs/cli", "why", "14")["jobs"]
    assert [(other["id"], other["state"]) for other in job["dependencies"]] == [
        ("2.head", "running"),
        ("3.head", "running"),
    ]


def test_hidden_names_keep_the_other_jobs_but_not_their_users():
    report = _busy_lab(user=MARKER, name=MARKER)
    jobs = *report.snapshot.jobs, _needing("8", "afterok:1")
    with serve.site(replace(report, snapshot=replace(report.snapshot, jobs=jobs)), hidden_names=True) as site:
        blocked, dependent = (site.json("/api/v1/why", job=job)["jobs"][0] for job in "98")
        by_user = site.json("/api/v1/why", user="ann")
    assert [holder["id"] for holder in blocked["holders"]] == ["2", "1"]
    assert [(other["id"], other["state"]) for other in dependent["dependencies"]] == [("1", "running")]
    assert MARKER not in str([blocked, dependent])
    assert by_user["clusters"][0]["matches"] is None


def test_why_explains_all_the_waiting_jobs_of_a_user(cli):
    assert [job["id"] for job in cli.json(*SLURM, "why", "--user", "bob")["jobs"]] == ["16", "21", "17"]


@pytest.mark.parametrize(("words", "status"), [(["--user", "nobody"], 1), (["--mine"], 3), ([], 2)])
def test_no_jobs_of_a_user_is_a_no_only_if_the_user_is_known(cli, words, status):
    cli(*SLURM, "why", *words, status=status)


def test_holders_and_dependencies_on_the_real_scheduler(cli):
    with slurm_cluster() as slurm:
        holder = slurm.submit("-p", "gpu", "--gres=gpu:v100:2", "--mem=1G", "--time=60")
        slurm.wait_for_state(holder, "RUNNING")
        blocked = slurm.submit("-p", "gpu", "--gres=gpu:v100:1", "--mem=1G")
        doomed = slurm.submit("--hold")
        second = slurm.submit(f"--dependency=afterok:{doomed}")
        third = slurm.submit(f"--dependency=afterok:{second},afterany:{holder}")
        slurm.cancel(doomed)
        told = {job["id"]: job for job in cli.json("why", "--mine", "--from", slurm.address)["jobs"]}
    assert [(held["id"], held["nodes"]) for held in told[blocked]["holders"]] == [(holder, ["gpu02"])]
    assert [(other["id"], other["ending"]) for other in told[second]["dependencies"]] == [(doomed, "cancelled")]
    assert {other["id"]: other["can_be_met"] for other in told[third]["dependencies"]} == {second: False, holder: True}
    assert told[third]["never"]
