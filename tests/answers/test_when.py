"""`when`: it agrees with `fit` and `why`, ranks the places, and forecasts only where the past can tell."""

from functools import cache

import pytest
from msgspec.structs import replace

import clustertop
from clustertop.analysis.fit.parse import parse_request
from clustertop.analysis.when.wording import about, limit_text
from clustertop.answers.questions import why
from clustertop.answers.when import WHEN, answer_when
from clustertop.model import Ledger, Queue
from clustertop.model.past import ClusterPast
from clustertop.model.period import Period
from clustertop.model.reservation import Reservation
from clustertop.render.text import Look
from tests.support.fit_clusters import HOUR, NOW, cluster, down, node, running, waiting
from tests.support.recording import reading
from tests.support.simulated_site import BEGINNING, busiest_moment, known_at, simulated_runs, snapshot_at


def when(*reports, past=(), **typed):
    return answer_when(reports, parse_request(typed), past)


def text_of(answer):
    return " ".join(" ".join(WHEN.layout(answer, Look(width=100))).split())


def full_cluster(name, hours_left, *jobs):
    held = {"gpu/a100": 4}
    return cluster(node("g1", held, held), name=name, jobs=(running("1", "g1", held, hours_left), *jobs))


@cache
def site():
    return simulated_runs(600, seed=2, load=0.97)


@cache
def busy_moment():
    return busiest_moment(site())


def busy_site(runs=None, **fields):
    moment = busy_moment()
    period = Period(BEGINNING, moment)
    runs = known_at(site(), moment) if runs is None else runs
    past = ClusterPast(cluster="lab", period=period, covered=[period], observed_at=moment, runs=runs)
    return reading(snapshot_at(site(), moment, **fields)).report, past


@cache
def demo():
    return clustertop.collect("demo:?at=2026-01-05T10:00:00Z")


@pytest.mark.parametrize("gpu", ["1", "4", "8", "a100:2", "v100,h100:4", "64"])
@pytest.mark.parametrize("nodes", ["1", "3"])
def test_it_agrees_with_fit_on_every_cluster(gpu, nodes):
    request = parse_request({"gpu": gpu, "nodes": nodes, "time": "2h"})
    rows = answer_when(demo(), request, ()).rows
    for fit in clustertop.fit(demo(), request).clusters:
        outlooks = {row.outlook for row in rows if row.cluster == fit.cluster}
        assert ("now" in outlooks) == (fit.verdict == "yes")
        assert (outlooks == {"never"}) == (fit.could_ever_fit is False)
        assert fit.verdict != "no" or "unknown" not in outlooks
        assert fit.verdict != "unknown" or "unknown" in outlooks


def test_the_lines_for_later_are_not_cut_down_to_what_is_free_now_nor_tied_to_one_node():
    rows = when(*demo(), gpu="v100:4", time="8h").rows
    assert rows[0].outlook == "later"
    assert rows[0].submit.options["mem"].endswith("G")
    rows = when(*demo(), gpu="8", nodes="2").rows
    assert rows[0].outlook == "later"
    assert sum("h100-" in line for line in rows[0].lines) > 1


def test_hopeless_jobs_get_no_time_and_held_ones_only_that_of_why():
    seen = set()
    for report in demo():
        for job in {(job.state, job.waits_for): job for job in report.snapshot.jobs}.values():
            row = answer_when([report], job.id, ()).rows[0]
            (told,) = why([report], job.id).jobs
            assert (row.outlook == "never") == bool(told.never)
            assert row.outlook in ("now", "later", "held") or row.planned_start_at is None
            assert row.outlook != "held" or row.planned_start_at == told.planned_start_at
            assert job.state != "held" or row.outlook in ("held", "never")
            seen.add(row.outlook)
    assert {"held", "later", "started"} <= seen


def test_a_job_that_waits_for_its_start_time_is_told_that_time():
    tonight = waiting("2", state="held", waits_for="start_time", expected_start_at=NOW + 8 * HOUR)
    assert "2026-01-05 18:00 UTC (in 8h)" in text_of(answer_when([full_cluster("lab", 1, tonight)], "2", ()))


def test_without_a_history_the_plan_ranks_the_clusters():
    free = cluster(node("g1", {"gpu/a100": 4}), name="free")
    reports = down(), cluster(node("c1"), name="cpus"), full_cluster("slow", 9), full_cluster("quick", 2), free
    answer = when(*reports, gpu="2", time="1h")
    assert [(row.cluster, row.outlook, row.planned_start_at) for row in answer.rows] == [
        ("free", "now", NOW),
        ("quick", "later", NOW + 2 * HOUR),
        ("slow", "later", NOW + 9 * HOUR),
        ("dead", "unknown", None),
        ("cpus", "never", None),
    ]
    assert {row.likely_wait_seconds for row in answer.rows} == {None}
    assert "quick: in 2 hours, going by time limits." in text_of(answer)
    assert "No forecast for quick, slow: there is no history" in text_of(answer)


def test_behind_jobs_without_limits_it_gives_the_place_in_line():
    answer = when(full_cluster("lab", None, waiting("2", {"gpu/a100": 4})), gpu="4")
    assert answer.rows[0].planned_start_at is None
    assert answer.rows[0].message.startswith("number 2 in line")
    assert WHEN.verdict(answer) == "unknown"


def test_a_stale_cluster_gets_no_time():
    stale = replace(full_cluster("lab", 2, waiting("2", {"gpu/a100": 4})), status="stale")
    for answer in when(stale, gpu="1"), answer_when([stale], "2", ()):
        assert [(row.outlook, row.planned_start_at) for row in answer.rows] == [("unknown", None)]


def test_a_job_that_may_be_on_a_dead_cluster_is_not_called_missing():
    assert WHEN.verdict(answer_when([full_cluster("lab", 2)], "77", ())) == "no"
    assert WHEN.verdict(answer_when([full_cluster("lab", 2), down()], "77", ())) == "unknown"


def test_a_new_job_gets_a_forecast_the_plan_and_its_lines():
    report, past = busy_site()
    answer = when(report, past=[past], gpu="a100:8", time="8h")
    (row,) = answer.rows
    assert 600 < row.likely_wait_seconds < row.bound_wait_seconds
    assert row.replayed_start_at < row.planned_start_at
    assert row.lines[0].startswith("sbatch ")
    assert f"9 in 10 within {about(row.bound_wait_seconds)}; from {row.basis_jobs} similar jobs" in text_of(answer)


def test_the_wait_of_a_job_in_line_counts_from_when_it_was_eligible():
    report, past = busy_site()
    job = next(job for job in report.snapshot.jobs if job.state == "pending")
    (row,) = answer_when([report], job.id, [past]).rows
    assert row.waited_seconds == (busy_moment() - job.submitted_at).total_seconds()
    assert row.likely_wait_seconds > row.waited_seconds
    assert row.message.startswith(f"probably in {about(row.likely_wait_seconds - row.waited_seconds)},")


def test_a_short_history_is_said_to_be_too_short():
    report, past = busy_site(runs=site()[:5])
    answer = when(report, past=[past], gpu="8", time="8h")
    assert answer.rows[0].likely_wait_seconds is None
    assert "the history has too few jobs" in text_of(answer)


def test_the_forecast_does_not_reach_into_a_maintenance():
    start = busy_moment() + HOUR
    maintenance = Reservation(name="work", starts_at=start, ends_at=start + 120 * HOUR, nodes=("g1",))
    report, past = busy_site(reservations=(maintenance,))
    assert when(report, past=[past], gpu="8", time="8h").rows[0].likely_wait_seconds >= 121 * 3600


def test_a_job_that_waits_for_a_repair_gets_no_forecast():
    report, past = busy_site()
    (usual,) = report.snapshot.nodes
    resources = {
        key: Ledger.of(total=was.total, allocatable=was.total, allocated=0, usable=False)
        for key, was in usual.resources.items()
    }
    report, _ = busy_site(nodes=(replace(usual, state="down", resources=resources),), jobs=())
    (row,) = when(report, past=[past], gpu="1", time="1h").rows
    assert (row.outlook, row.planned_start_at, row.likely_wait_seconds) == ("later", None, None)


def test_it_says_which_shorter_limit_would_help():
    start = NOW + 4 * HOUR
    held, queues = {"gpu/a100": 4}, (Queue(name="main", state="open", default=True),)
    report = cluster(
        node("g1", held, held, queues=("main",)),
        scheduler="slurm",
        queues=queues,
        jobs=(running("1", "g1", held, 1),),
        reservations=(Reservation(name="work", starts_at=start, ends_at=start + 48 * HOUR, nodes=("g1",)),),
    )
    (shortcut,) = when(report, gpu="1", time="8h").shortcuts
    assert shortcut.message == "with a 2-hour limit, in 60 minutes, going by time limits"
    assert "02:00:00" in shortcut.wait.lines[0]


def test_an_answer_has_no_truth_value():
    with pytest.raises(TypeError):
        bool(when(full_cluster("lab", 2), gpu="1"))


@pytest.mark.parametrize(
    ("seconds", "words"),
    [(0, "1 second"), (58, "1 minute"), (2290, "40 minutes"), (10_000, "3 hours"), (400_000, "5 days")],
)
def test_times_are_as_rough_as_a_forecast(seconds, words):
    assert about(seconds) == words


def test_limits_are_worded_in_their_largest_unit():
    assert list(map(limit_text, (1800, 8 * 3600, 86_400))) == ["a 30-minute limit", "an 8-hour limit", "a 1-day limit"]


def test_every_place_has_its_lines():
    answer = when(*demo(), gpu="4", time="4h")
    waiting_rows = tuple(row for row in answer.rows if row.outlook == "later")
    text = text_of(replace(answer, rows=waiting_rows))
    assert len({row.cluster for row in waiting_rows}) < len(waiting_rows)
    assert [row.queue for row in waiting_rows if not row.lines or " ".join(row.lines[0].split()) not in text] == []


def test_one_way_to_start_now_is_shown():
    answer = when(*demo(), gpu="8", nodes="2", time="4h")
    assert len(answer.alternatives) > 1
    assert text_of(answer).count("It starts now") == 1


def test_the_librarys_fit_has_the_forecast():
    request = parse_request({"gpu": "v100:4", "time": "4h"})
    answer = clustertop.fit("demo:?at=2026-01-05T08:00:00Z", request)
    assert [found.cluster for found in answer.clusters if found.forecast] == ["demo-hpc"]


def test_the_two_lines_of_a_plan_round_its_wait_alike():
    text = text_of(when(full_cluster("lab", 13.75), gpu="4"))
    assert "in 14 hours" in text
    assert "(in 14h)" in text
