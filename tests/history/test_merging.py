"""One row for each run, from reads and from accounting in any order."""

from itertools import permutations

import pytest

from clustertop.history.runs import StoredRun, as_run
from clustertop.history.schema import runs
from clustertop.history.shared import load_mappings
from clustertop.history.writer import Writer
from clustertop.model import Gap
from clustertop.model.job import Accounting, Chunk
from clustertop.model.run import Run, RunPeriod
from tests.support.recording import at, job, minute_of, reading, record, snapshot, stored_runs

PARTIAL = {"warnings": (Gap.JOBS_INCOMPLETE.notice("some jobs are hidden"),)}


def times(writer):
    return [(minute_of(run.started_at), minute_of(run.ended_at)) for run in stored_runs(writer.store)]


def whole_runs(writer):
    with writer.store.transaction() as connection:
        mappings = load_mappings(connection, 1)
    return [as_run(row, mappings) for row in stored_runs(writer.store)]


def run(started=0, ended=None, **fields):
    usual = {"id": "1", "user": "ana", "submitted_at": at(-10), "held": {"gpu/l4": 2}, "outcome": "running"}
    end = {} if ended is None else {"ended_at": at(ended), "outcome": "completed"}
    return Run(started_at=at(started), **{**usual, **end, **fields})


def account(writer, minute, *told):
    period = RunPeriod(since=at(-60), until=at(minute), observed_at=at(minute), origin="sacct", runs=told)
    return writer.write_accounting(writer.cluster_id(reading(snapshot(minute))), period)


def test_the_record_has_the_columns_of_the_table():
    assert list(StoredRun.__struct_fields__) == runs.c.keys()


def test_a_run_has_its_own_start_and_ends_with_the_read_that_lacks_it(writer):
    record(writer, snapshot(0, job(started=None, expected_start_at=at(9))), snapshot(10, job(started=7)), snapshot(20))
    assert times(writer) == [(7, 20)]
    (stored,) = stored_runs(writer.store)
    assert stored.end_is_estimate
    assert minute_of(stored.expected_start_at) == 9


def test_a_run_that_vanishes_in_a_gap_ends_where_it_was_last_seen(writer):
    record(writer, snapshot(5, job()), snapshot(10, job()), snapshot(300))
    assert times(writer) == [(0, 10)]


@pytest.mark.parametrize("partial", [PARTIAL, {"jobs": None}])
def test_a_partial_read_ends_no_run(writer, partial):
    record(writer, snapshot(0, job()), snapshot(10, **partial), snapshot(20, **partial))
    assert times(writer) == [(0, None)]
    record(writer, snapshot(30, job()), snapshot(40))
    assert times(writer) == [(0, 40)]


def test_a_run_that_ended_during_partial_reads_counts_for_as_long_as_it_was_seen(writer):
    record(writer, snapshot(0, job()), snapshot(10, **PARTIAL), snapshot(20, **PARTIAL))
    record(Writer(writer.store), snapshot(30))
    assert times(writer) == [(0, 10)]


def test_a_finished_job_gives_its_own_end_and_keeps_what_it_held(writer):
    finished = job(state="finished", ended_at=at(4), ending="failed", allocations=())
    record(writer, snapshot(1, job()), snapshot(10, finished), snapshot(20))
    (whole,) = whole_runs(writer)
    assert whole.ended_at == at(4)
    assert whole.outcome == "failed"
    assert whole.held == {"gpu/l4": 2}


def test_a_job_that_was_only_seen_finished_counts_with_what_it_asked_for(writer):
    record(writer, snapshot(0), snapshot(10, job(started=2, state="finished", ended_at=at(4), allocations=())))
    assert whole_runs(writer)[0].held == {"gpu/l4": 2}
    account(writer, 12, run(2, 4, held={"gpu/l4": 8}))
    assert whole_runs(writer)[0].held == {"gpu/l4": 8}


def test_a_job_without_times_gets_those_of_the_reads(writer):
    untimed = job(started_at=None, submitted_at=None)
    record(writer, snapshot(0), snapshot(5, untimed), snapshot(10, untimed), snapshot(15))
    assert times(writer) == [(5, 15)]


def test_a_waiting_job_that_vanishes_is_no_run(writer):
    record(writer, snapshot(0, job(started=None), job("8_[1-5]", started=None, count=5)), snapshot(10))
    assert times(writer) == []


def test_pods_of_one_name_and_second_are_told_apart_by_their_uids(writer):
    record(writer, snapshot(1, job(uid="a")), snapshot(5, job(started=3, uid="b")))
    assert times(writer) == [(0, 5), (3, None)]


@pytest.mark.parametrize(("resubmitted", "first_end"), [(at(4), 4), (at(-10), 5)])
def test_each_run_of_a_requeued_job_counts(writer, resubmitted, first_end):
    waiting, again = (job(started=started, submitted_at=resubmitted) for started in (None, 8))
    record(writer, snapshot(1, job()), snapshot(5, waiting), snapshot(10, again))
    assert times(writer) == [(0, first_end), (8, None)]
    account(writer, 12, run(0, 3, outcome="preempted"))
    assert times(writer) == [(0, 3), (8, None)]


def test_suspended_time_is_kept_apart(writer):
    states = {0: "running", 5: "suspended", 10: "suspended", 12: "running"}
    record(writer, *(snapshot(minute, job(state=state)) for minute, state in states.items()), snapshot(20))
    assert whole_runs(writer)[0].suspended_seconds == 7 * 60


@pytest.mark.parametrize("order", list(permutations(range(3))), ids=str)
def test_the_accountings_end_wins_in_any_order(writer, order):
    steps = [
        lambda: record(writer, snapshot(5, job(labels={"team": "nlp"})), snapshot(15)),
        lambda: account(writer, 20, run(0, 12, cpu_seconds=3.5)),
        lambda: account(writer, 8, run(0)),
    ]
    for position in order:
        steps[position]()
    assert times(writer) == [(0, 12)]
    assert whole_runs(writer)[0].labels == {"team": "nlp"}
    assert whole_runs(writer)[0].cpu_seconds == 3.5


def test_the_same_accounting_again_changes_nothing(writer):
    told = run(0, 12), run(3, id="2"), run(4, 5, id="3", name="nul\0name")
    assert [account(writer, 20, *told) for _ in range(2)] == [3, 0]


def test_an_accounted_run_that_the_next_read_lacks_does_not_run_for_ever(writer):
    record(writer, snapshot(0), snapshot(1))
    account(writer, 8, run(6))
    record(writer, snapshot(7))
    assert times(writer) == [(6, None)]
    record(writer, snapshot(10))
    assert times(writer) == [(6, 8)]


def test_a_runaway_job_holds_nothing(writer):
    account(writer, 20, run(0, outcome="unknown"))
    assert times(writer) == [(0, 0)]


def test_a_run_whose_submit_time_is_told_only_while_it_waits_counts_once(writer):
    record(writer, snapshot(0, job(started=None)), snapshot(5, job(started=2, submitted_at=None)), snapshot(10))
    assert whole_runs(writer)[0].eligible_at == at(-10)
    account(writer, 20, run(2, 7))
    assert times(writer) == [(2, 7)]
    assert whole_runs(writer)[0].submitted_at == at(-10)


@pytest.mark.parametrize("told", [{"gpu": 2}, {"gpu": None}, {}], ids=["no model", "not counted", "left out"])
@pytest.mark.parametrize("ended", [None, 7])
def test_an_accounting_that_knows_less_of_cards_does_not_undo_what_a_read_saw(writer, told, ended):
    record(writer, snapshot(5, job()))
    changed = [account(writer, 8, run(0, ended, held={"cpu": 4000, **told})) for _ in range(2)]
    assert whole_runs(writer)[0].held == {"cpu": 4000, "gpu/l4": 2}
    assert changed == [1, 0]


def test_a_poorer_accounting_does_not_undo_a_richer_one(writer):
    account(writer, 8, run(0, 7, held={"cpu": 4000, "memory": 9, "gpu/l4": 2}))
    account(writer, 9, run(0, 7, held={"cpu": 4000, "memory": None, "gpu": None}))
    assert whole_runs(writer)[0].held == {"cpu": 4000, "memory": 9, "gpu/l4": 2}


def test_a_job_that_is_giving_its_nodes_back_counts_with_all_that_it_held(writer):
    record(writer, snapshot(5, job(gpus=8)), snapshot(6, job(is_ending=True), job("2", is_ending=True)))
    account(writer, 8, run(0, 7, id="2", held={"gpu/l4": 8}))
    assert [whole.held for whole in whole_runs(writer)] == [{"gpu/l4": 8}] * 2


def test_each_size_of_a_resized_job_counts_for_its_own_time(writer):
    resized = job(gpus=2, accounting=Accounting(resized_at=at(7)))
    record(writer, snapshot(5, job(gpus=8)), snapshot(10, resized))
    assert times(writer) == [(0, 7), (7, None)]
    account(writer, 12, run(0, 7, held={"gpu/l4": 8}), run(7, submitted_at=at(7)))
    record(writer, snapshot(15, resized))
    assert times(writer) == [(0, 7), (7, None)]
    assert [whole.held["gpu/l4"] for whole in whole_runs(writer)] == [8, 2]


def test_a_job_that_asks_for_absurd_amounts_does_not_stop_the_recording(writer):
    absurd = job("2", started=None, gpus=2**70, chunks=(Chunk(2**40, {}),), time_limit_seconds=2**70)
    record(writer, snapshot(5, job(), absurd))
    assert times(writer) == [(0, None), (None, None)]
