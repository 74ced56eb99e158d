"""What the job table keeps when it has only 80 columns."""

from clustertop.answers.jobs import JOBS
from clustertop.model import Job
from clustertop.render.text import Look
from tests.support import serve
from tests.support.fit_clusters import cluster

TERMINAL = Look(width=80, terminal=True)


def lines_of(reports):
    context = JOBS.context(reports)
    return JOBS.lines(context, JOBS.rows(context), TERMINAL)


def test_a_mixed_fleet_keeps_whose_each_job_is_and_where_it_runs():
    lines = lines_of(serve.read("demo:?at=2026-01-05T10:00:00Z"))
    assert lines[0].split() == ["CLUSTER", "ID", "USER", "STATE", "ACCELERATORS", "NODES"]
    assert max(map(len, lines)) <= 80


def test_the_tasks_of_one_marathon_app_can_be_told_apart():
    framework = "20160105-100000-16842879-5050-1234-0000"
    tasks = [f"web.{start}-ce2a-11e5-a7a0-0242ac110004" for start in ("475b6e9a", "1923ceec")]
    jobs = tuple(Job(id=f"{framework}/{task}", name="web", state="running") for task in tasks)
    assert {line.split()[0] for line in lines_of([cluster(jobs=jobs)])[1:]} == {"web...475b6e9a", "web...1923ceec"}


def test_the_containers_of_one_pod_can_be_told_apart():
    pod = "db10f9b1-5b82-4187-aa47-4fbcefc7cdca-0000/web.instance-da6ef080-b81f-11e7-a9ac-52ad791ffaa8"
    jobs = tuple(Job(id=f"{pod}.container-{number}", name="web", state="running") for number in (1, 2))
    assert len({line.split()[0] for line in lines_of([cluster(jobs=jobs)])[1:]}) == 2
