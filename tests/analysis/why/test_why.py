import pytest

from clustertop.answers.questions import why
from clustertop.answers.why import why_lines
from clustertop.model import Chunk, Job, Notice, Restriction, Toleration
from clustertop.render.text import Look
from tests.support.fit_clusters import HOUR, NOW, cluster, down, node, running, waiting


def told(job, *nodes, scheduler="slurm", others=()):
    (found,) = why([cluster(*nodes, scheduler=scheduler, jobs=(*others, job))], job.id).jobs
    return found


def test_the_whole_answer():
    nodes = [node(f"c{n}") for n in range(9)] + [node(f"d{n}", {"gpu": 4}, state="draining") for n in range(2)]
    nodes.append(node("g", {"gpu": 4}, {"memory": 250}))
    reason = Notice("Priority", "Priority")
    same = {"queues": ("q",), "submitted_at": NOW - HOUR}
    jobs = (
        running("1", "g", {"memory": 250}, 2),
        waiting("2", priority=9, count=3, **same),
        waiting("3", priority=5, **same),
        waiting("4", {"gpu": 2, "memory": 64}, priority=5, reason=reason, expected_start_at=NOW + 3 * HOUR, **same),
        waiting("5", priority=1, **same),
        waiting("6", priority=9, queues=("other",)),
        waiting("7", priority=9, state="held", **same),
    )
    assert why_lines(why([cluster(*nodes, scheduler="slurm", jobs=jobs)], "4"), Look()) == [
        "4 is pending in q on lab, submitted 1h ago.",
        "Jobs with a higher priority are ahead of it. [Priority]",
        "",
        "Asks for:    2 GPUs and 64 GiB",
        "Nodes:       9 are short of GPUs even when empty, 2 are drained, 1 is short of",
        "             free memory",
        "Held by:     1: 250 GiB on g, until 2026-01-05 12:00 UTC (in 2h)",
        "In line:     number 5, going by priority and age",
        "Ahead:       4 jobs (2, 3, ...)",
        "Start:       2026-01-05 13:00 UTC (in 3h), says the scheduler",
        "Planned:     2026-01-05 12:00 UTC (in 2h), going by the queue and time limits",
    ]


@pytest.mark.parametrize(
    ("code", "words", "never"),
    [
        ("QOSMaxCpuPerJobLimit", "over the limit on CPUs per job that its QOS sets", True),
        ("AssocMaxWallDurationPerJobLimit", "over the limit on time per job that its account sets", True),
        ("QOSMinGRES", "less than the minimum of GPUs", True),
        ("QOSMaxJobsPerUserLimit", "would pass the limit on running jobs per user", False),
        ("AssocGrpGRES", "would pass the limit on GPUs or other generic resources that its account sets", False),
        ("AssocGrpCPUMinutesLimit", "CPUs over time", False),
        ("MaxNodePerAccount", "nodes per account", False),
        ("SomethingNew", "The scheduler says: SomethingNew.", False),
    ],
)
def test_slurm_s_limits(code, words, never):
    found = told(waiting("1", state="held", reason=Notice(code, code)), node("n"))
    assert words in found.explanation
    assert bool(found.never) == never
    assert found.reason.code == code


@pytest.mark.parametrize(
    ("comment", "words"),
    [
        ("Not Running: Insufficient amount of resource: ngpus (R: 2 A: 0 T: 4)", "Too little ngpus is free."),
        ("Not Running: Insufficient amount of queue resource: ncpus", "Its queue has too little ncpus left."),
        ("Not Running: Not enough of the right type of nodes are available", "Too few suitable nodes are free."),
        ("Not Running: Job would conflict with reservation or top job", "Other jobs go first"),
        ("Not Running: User has reached queue gpu running job limit.", "a limit set for its user"),
        ("Not Running: Server job limit has been reached.", "a limit of its queue or of the server"),
        ("Not Running: Job would cross dedicated time boundary", "time that is set aside"),
        ("Not Running: Queue not started.", "queue is stopped"),
        ("Not Running: Something new", "The scheduler says: Not Running: Something new."),
        ("Can Never Run: Insufficient amount of resource: mem (R: 4tb)", "does not have as much mem"),
    ],
)
def test_pbs_comments(comment, words):
    found = told(waiting("1.head", reason=Notice(comment.partition(":")[0], comment)), node("n"), scheduler="openpbs")
    assert words in found.explanation
    assert bool(found.never) == comment.startswith("Can Never")


def test_never_needs_proof():
    small = node("n", {"gpu": 4})
    assert told(waiting("1", {"gpu": 8}), small).never.endswith("(the nearest, n: only 4 GPUs in all)")
    assert told(waiting("1", {"gpu": 4}, nodes=2), small).never.endswith("room for only 1 node of the 2")
    # Slurm took the job, so it can spread these CPUs in some way.
    spread = told(waiting("1", {"cpu": 64}), small, node("m"))
    assert spread.never is None
    assert spread.obstacles is None
    assert told(waiting("1", {"cpu": 64}), small, scheduler="torque").never
    shared = waiting("1", chunks=(Chunk(32, {"cpu": 1000}, may_share=True),))
    assert told(shared, small, scheduler="openpbs").never is None
    for unread in {"gpu": None}, {"other/resourceclaims": 1}:
        found = told(waiting("a/b", chunks=(Chunk(1, unread),)), small, scheduler="kubernetes")
        assert found.never is None
        assert found.obstacles is None


def test_a_job_in_a_reservation_stays_inside_it():
    reserved = node("r", held={"cpu": 32}, state="restricted", restrictions=(Restriction(kind="reservation", key="x"),))
    found = told(waiting("1", tolerations=(Toleration(key="x"),)), reserved, node("open"))
    assert [count.message for count in found.obstacles] == ["1 is short of free CPUs", "1 is outside its reservation"]


def test_jobs_that_do_not_wait():
    assert told(running("1", "n", {"cpu": 1}, 1)).explanation == "It is not waiting: it runs on n."
    assert "suspended" in told(Job(id="1", state="suspended")).explanation
    assert "has ended" in told(Job(id="1", state="finished")).explanation


@pytest.mark.parametrize(
    ("wanted", "ids"),
    [
        ("12", ["12", "12.head"]),
        ("1", []),
        ("train-0", ["a/train-0", "b/train-0"]),
        ("a/train-0", ["a/train-0"]),
        ("train", ["a/train-0"]),
        ("5", ["5_[3-9]"]),
        ("5_1", ["5_1"]),
        ("5_4", ["5_[3-9]"]),
        ("6[4]", ["6[].head"]),
        ("6[4].head", ["6[].head"]),
        ("sweep", ["120"]),
    ],
)
def test_finding_a_job(wanted, ids):
    first = waiting("12"), waiting("120", name="sweep"), running("5_1", "n", {}, 1), waiting("5_[3-9]")
    second = waiting("12.head"), waiting("6[].head"), waiting("a/train-0", group="a/train"), waiting("b/train-0")
    answer = why([cluster(jobs=first), cluster(name="two", jobs=second)], wanted)
    assert [job.id for job in answer.jobs] == ids


def test_a_job_may_be_where_we_cannot_look():
    answer = why([cluster(), down(), cluster(name="blind", jobs=None)], "1")
    assert [searched.matches for searched in answer.clusters] == [0, None, None]
    assert "the jobs of dead, blind could not all be read" in " ".join(why_lines(answer, Look(wide=True)))
