"""Every recorded snapshot comes back, and a gap is never taken for knowledge."""

import dataclasses
import json
import os
import random
import zlib
from datetime import timedelta
from itertools import zip_longest

import pytest
from msgspec.structs import replace
from sqlalchemy import func, select

import clustertop
from clustertop.analysis.past.levels import RunningLevels, levels_of
from clustertop.history import coverage, schema
from clustertop.history.clusters import find_cluster, stored_clusters
from clustertop.history.importing import due_since
from clustertop.history.kinds import KINDS, LIMITS, with_lists
from clustertop.history.moments import reports_at
from clustertop.history.ranks import fill_ranks
from clustertop.history.store import Store
from clustertop.history.writer import Outcome, Writer
from clustertop.model import Gap, Notice, totals_of
from clustertop.model.units import now
from tests.support.past import answered
from tests.support.programs import TESTS
from tests.support.recording import at, job, minute_of, node, reading, record, row_counts, snapshot

READS = 70 if os.environ.get("CLUSTERTOP_TEST_FULL") else 24
PARTIAL = {"warnings": (Gap.JOBS_INCOMPLETE.notice("some jobs are hidden"),)}


def report_at(store, minute):
    (report,) = reports_at(store, at(minute), finished_jobs=True)
    return report


@pytest.fixture(scope="module")
def samples():
    """The demo's clusters, and those of every capture that a release wrote."""
    files = sorted((TESTS / "release/data/format-1").glob("*.tgz"))
    reports = clustertop.collect("demo:?nodes=12", *files)
    found = [report.snapshot for report in reports if report.snapshot]
    assert len({sample.scheduler for sample in found}) >= 5
    return found


def changed(chance, state, pool):
    """Records go, come, take on another's contents and change places. Now and then a list cannot be read."""
    lists = []
    for kind in KINDS:
        records, others = list(kind.listed_in(state) or ()), [*(kind.listed_in(chance.choice(pool)) or ())]
        records = [record for record in records if chance.random() < 0.9][:25]
        for other in chance.sample(others, min(len(others), chance.randrange(4))):
            position = chance.randint(0, len(records))
            if position < len(records) and kind.code < 2 and chance.random() < 0.5:
                field = "id" if hasattr(other, "id") else "name"
                records[position] = replace(other, **{field: getattr(records[position], field)})
            else:
                records.insert(position, other)
        if chance.random() < 0.1:
            chance.shuffle(records)
        lists.append(tuple(records))
    result = with_lists(chance.choice(pool) if chance.random() < 0.2 else state, lists)
    return replace(result, totals=totals_of(result.nodes)) if result.nodes else result


def without_figures(state):
    lists = [tuple(map(kind.without_figures, kind.listed_in(state) or ())) for kind in KINDS]
    still = with_lists(state, lists)
    return replace(still, totals=totals_of(still.nodes)) if still.nodes else still


@pytest.mark.parametrize("seed", range(2))
def test_every_recorded_snapshot_comes_back_equal(store, samples, seed):
    chance, state, minute, recorded = random.Random(seed), samples[seed], 0, {}
    writer = Writer(store)
    for _ in range(READS):
        before, minute = minute, minute + chance.choice([0.25, 1, 1, 5, 40])
        state = replace(changed(chance, state, samples), scheduler="slurm", observed_at=at(minute))
        if chance.random() < 0.1:
            writer = Writer(store)  # The recorder was restarted.
        if record(writer, state) == [Outcome.STORED]:
            recorded[minute] = state, before // 15 != minute // 15
    assert len(recorded) > READS / 2
    for minute, (state, was_sampled) in recorded.items():
        found = report_at(store, minute).snapshot
        assert without_figures(found) == without_figures(state)
        assert found == state or not was_sampled


def test_records_with_one_key_keep_their_spans_while_others_come_and_go(writer, samples):
    sample = next(sample for sample in samples if len(sample.limits or ()) > 1)
    first, other = sample.limits[:2]
    twin = replace(first, bound=12345)
    lists = (first, twin, other), (first, twin), (other, first, twin), (twin,), (twin, first), (first, other, twin)
    counts = []
    for minute, limits in enumerate(lists):
        state = replace(sample, observed_at=at(minute), limits=limits)
        record(writer, state)
        assert without_figures(report_at(writer.store, minute).snapshot) == without_figures(state)
        with writer.store.transaction() as connection:
            counts.append(connection.scalar(select(func.count()).where(schema.spans.c.kind == LIMITS.code)))
    assert counts[:3] == [3, 3, 4]


def test_a_change_that_a_stale_read_shows_first_is_an_event_once_the_cluster_is_back(writer):
    broken = [node(state="down")]
    relayed = reading(snapshot(1, nodes=broken))
    record(writer, snapshot(0))
    stale = dataclasses.replace(relayed, report=replace(relayed.report, status="stale", attempted_at=at(2)))
    assert writer.write_read(stale) == Outcome.STORED
    record(writer, snapshot(3, nodes=broken))
    assert [(row.at, row.kind, row.after) for row in answered("events", writer.store, since=0, until=9)[2]] == [
        (at(2), "cluster_state", "down"),
        (at(3), "cluster_state", "up"),
        (at(3), "node_state", "down"),
    ]


def test_a_first_read_comes_back_with_its_figures(writer, samples):
    for number, sample in enumerate(samples):
        given = reading(replace(sample, observed_at=at(0)), name=f"c{number}", source="demo:", duration_seconds=0.25)
        writer.write_read(given)
        assert reports_at(writer.store, at(0), [f"c{number}"]) == [given.report]


@pytest.mark.parametrize("where", ["start", "end", "same place", "anywhere"])
def test_ranks_stay_in_order_and_seldom_move(where):
    chance, ranks, moved = random.Random(1), [], 0
    for count in range(1500):
        position = {"start": 0, "end": count, "same place": max(0, count - 5), "anywhere": chance.randint(0, count)}[
            where
        ]
        ranks.insert(position, None)
        moved += len(fill_ranks(ranks, [position])) - 1
    assert ranks == sorted(set(ranks))
    assert moved < 1500


def test_the_same_read_again_or_an_older_one_adds_nothing(writer):
    record(writer, snapshot(0, job()), snapshot(10))
    before = row_counts(writer.store)
    assert record(writer, snapshot(10), snapshot(5, job("2"))) == [Outcome.NOT_NEWER] * 2
    assert row_counts(writer.store) == before


def test_a_figure_that_moves_is_sampled_and_ends_no_span(writer):
    record(writer, *(snapshot(minute, job(priority=minute)) for minute in range(1, 40)))
    assert row_counts(writer.store)["spans"] == 2
    assert [report_at(writer.store, minute).snapshot.jobs[0].priority for minute in (1, 14, 15, 39)] == [1, 1, 15, 30]


@pytest.mark.parametrize(
    ("minute", "status", "read"),
    [
        (0, "ok", 0),
        (14.9, "ok", 0),
        (15, "ok", 15),
        (15.1, "stale", 15),
        (60, "ok", 60),
        (75, "ok", 60),
        (76, "stale", 60),
    ],
)
def test_a_read_stands_until_the_next_unless_that_is_too_late(writer, minute, status, read):
    record(writer, snapshot(0), snapshot(15), snapshot(60))
    report = report_at(writer.store, minute)
    assert report.status == status
    assert report.snapshot.observed_at == at(read)


def test_before_the_first_read_a_cluster_is_down(writer):
    record(writer, snapshot(0))
    report = report_at(writer.store, -1)
    assert report.status == "down"
    assert report.snapshot is None
    assert "2026-01-05 10:00 UTC" in report.error


def test_max_gap_lets_rare_reads_stand(store):
    record(Writer(store, max_gap_seconds=3600), snapshot(0), snapshot(60))
    assert [report_at(store, minute).status for minute in (59, 119, 121)] == ["ok", "ok", "stale"]


def test_coverage_tells_reads_from_reads_that_had_all_jobs(writer):
    record(
        writer, snapshot(0), snapshot(10, **PARTIAL), snapshot(20), snapshot(30), snapshot(90), snapshot(95, **PARTIAL)
    )
    with writer.store.transaction() as connection:
        (cluster,) = stored_clusters(connection)
        reads, jobs = (
            [tuple(map(minute_of, period)) for period in coverage.covered(connection, cluster, kind, 2**62)]
            for kind in ("reads", "jobs")
        )
    assert reads == [(0, 30), (90, 110)]
    assert jobs == [(0, 10), (20, 30), (90, 95)]


def test_a_shape_from_before_the_model_gained_a_field_still_opens(writer):
    record(writer, snapshot(0, job()))
    with writer.store.transaction() as connection:
        for shape_id, body in connection.execute(select(schema.shapes.c.id, schema.shapes.c.body)).all():
            older = {
                name: value for name, value in json.loads(zlib.decompress(body)).items() if value not in (None, [])
            }
            older_body = zlib.compress(json.dumps(older).encode())
            connection.execute(schema.shapes.update().filter_by(id=shape_id).values(body=older_body))
    assert report_at(writer.store, 0).snapshot == snapshot(0, job())


def test_stand_in_names_are_not_stored(writer):
    assert record(writer, snapshot(0, warnings=(Notice("names_hidden", ""),))) == [Outcome.NAMES_HIDDEN]
    assert not any(row_counts(writer.store).values())


def test_a_read_from_the_future_does_not_block_later_ones(writer):
    early = replace(snapshot(0), observed_at=now() + timedelta(days=2))
    assert record(writer, early, snapshot(0)) == [Outcome.IN_THE_FUTURE, Outcome.STORED]


def names(store):
    with store.transaction() as connection:
        return [cluster.name for cluster in stored_clusters(connection)]


@pytest.mark.parametrize("evidence", [{"identity": "abc"}, {"fingerprints": ("abc",)}])
def test_two_recorders_that_name_a_cluster_differently_record_it_once(writer, location, evidence):
    writer.write_read(reading(snapshot(0), "hpc", "hpc=slurm:", **evidence))
    with Store(location, writes=True) as other:
        outcome = Writer(other).write_read(reading(snapshot(1), "campus", "campus=slurm:", **evidence))
    assert outcome == Outcome.LEASED_TO_ANOTHER
    assert names(writer.store) == ["hpc"]


def test_a_cluster_keeps_its_history_when_its_fingerprints_change(store):
    for minute, fingerprint in enumerate("ab"):
        Writer(store).write_read(reading(snapshot(minute), "linux", "slurm:", fingerprints=(fingerprint,)))
    assert names(store) == ["linux"]


@pytest.mark.parametrize("field", ["identity", "fingerprints"])
def test_two_clusters_with_one_name_stay_apart(store, field):
    for minute, site in enumerate("abab"):
        evidence = {field: site if field == "identity" else (f"{site}{minute}",)}
        Writer(store).write_read(reading(snapshot(minute, nodes=[node(site)]), "linux", "slurm:", **evidence))
    assert names(store) == ["linux", "linux-2"]


def test_a_reader_does_not_take_a_namesakes_past_for_its_own(writer):
    writer.write_read(reading(snapshot(0, nodes=[node("a")]), "linux", "slurm:", fingerprints=("a",)))
    elsewhere = reading(snapshot(1, nodes=[node("b")]), "linux", "slurm:", fingerprints=("b",))
    with writer.store.transaction() as connection:
        assert find_cluster(connection, elsewhere) is None


def test_a_recorder_that_cannot_read_the_cluster_lets_one_that_can_take_over(writer, location):
    good = reading(snapshot(0))
    failed = replace(good.report, status="down", snapshot=None, error="the token has expired", attempted_at=at(1))
    writer.write_read(good)
    writer.write_read(dataclasses.replace(good, report=failed))
    with Store(location, writes=True) as other:
        assert record(Writer(other), snapshot(2)) == [Outcome.STORED]
        assert record(writer, snapshot(3)) == [Outcome.LEASED_TO_ANOTHER]


def test_a_clock_that_has_gone_far_back_is_named(writer, monkeypatch):
    record(writer, snapshot(600))
    monkeypatch.setattr("clustertop.history.writer.now", lambda: at(0))
    assert record(writer, snapshot(0)) == [Outcome.CLOCK_WENT_BACK]


def test_hourly_reads_from_cron_take_in_the_accounting(writer):
    record(writer, snapshot(0), snapshot(60))
    with writer.changing(1) as (connection, cluster):
        assert due_since(connection, cluster, at(60)) == at(-5)


def test_figures_that_are_kept_up_equal_those_that_are_added_anew(samples):
    chance, state = random.Random(1), samples[0]
    kept = RunningLevels(state.nodes, state.jobs)
    for _ in range(40):
        before, state = state, changed(chance, state, samples)
        nodes, jobs = (zip_longest(kind.listed_in(before) or (), kind.listed_in(state) or ()) for kind in KINDS[:2])
        kept.change(nodes, jobs)
        assert kept.of(state) == levels_of(state)
