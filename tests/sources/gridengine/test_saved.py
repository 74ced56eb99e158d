"""The figures of a real cluster's saved output, and what becomes of them when files are missing or damaged."""

from datetime import UTC, datetime

import pytest

from clustertop.model.units import GIB
from tests.sources.gridengine.samples import DATA
from tests.support.ledgers import by_id, by_name, codes, figures, read_one
from tests.support.programs import TESTS


def read(saved):
    return read_one(saved.folder, config=saved.config)


@pytest.mark.parametrize(
    ("host", "key", "expected"),
    [
        ("gpu01", "gpu/a100", (4, 2, 0, 2)),
        ("gpu01", "cpu", (16_000, 6000, 0, 10_000)),
        ("gpu01", "memory", (128 * GIB, 20 * GIB, 0, 108 * GIB)),
        ("gpu02", "cpu", (16_000, 2000, 14_000, 0)),
        ("cpu01", "cpu", (12_000, 8000, 0, 4000)),
        ("cpu02", "cpu", (12_000, 3000, 0, 9000)),
    ],
)
def test_ledgers(saved, host, key, expected):
    assert figures(by_name(read(saved).snapshot)[host].resources[key]) == expected


def test_a_consumable_is_held_for_each_slot_or_once_for_the_job(saved):
    jobs = {job.name: job for job in read(saved).snapshot.jobs}
    assert jobs["train"].requested["gpu"] == 2
    assert jobs["render"].requested["gpu"] == 1


def test_a_parallel_job_is_one_job_on_several_hosts(saved):
    job = by_id(read(saved).snapshot)["4"]
    assert {part.node: part.resources["cpu"] for part in job.allocations} == {"cpu01": 4000, "gpu01": 4000}


def test_waiting_jobs(saved):
    jobs = by_id(read(saved).snapshot)
    assert jobs["5_[5-10]"].count == 6
    assert jobs["10"].waits_for == "hold"
    assert jobs["11"].waits_for == "dependency"


def test_times_are_in_the_zone_that_is_named(saved):
    snapshot = read_one(f"file:{saved.folder}?timezone=Asia/Tokyo").snapshot
    assert by_id(snapshot)["4"].started_at == datetime(2026, 12, 25, 8, 40, 23, tzinfo=UTC)


def test_another_layout_of_the_xml_gives_the_same_jobs(saved):
    before = read(saved).snapshot.jobs
    saved.change("qstat-f-r.xml", "<slots>", "<jclass_name></jclass_name><slots>")
    assert read(saved).snapshot.jobs == before


def test_the_jobs_tell_the_use_of_a_quota_as_qquota_does(saved):
    reported = set(read(saved).snapshot.limits)
    saved.remove("qquota.xml")
    assert set(read(saved).snapshot.limits) == reported
    assert {limit.subject: limit.used for limit in reported if limit.scope == "rule"} == {
        None: 0,
        "alice": 4,
        "carol": 1,
    }


def test_all_in_one_file(saved, tmp_path):
    (joined := tmp_path / "all.txt").write_text("".join(path.read_text() for path in sorted(DATA.iterdir())))
    assert read_one(joined, config=saved.config).snapshot.totals == read(saved).snapshot.totals


def test_without_qconf_what_is_free_is_known_but_not_what_parallel_jobs_hold(saved):
    saved.remove("qconf*")
    snapshot = read(saved).snapshot
    assert figures(by_name(snapshot)["gpu01"].resources["gpu/a100"]) == (None, None, None, 2)
    assert by_id(snapshot)["1"].requested["gpu"] is None


@pytest.mark.parametrize(
    ("before", "after", "free"),
    [
        ("name='gpu' dominance='hc'>2.000000", "name='gpu' dominance='hc'>lots", None),
        ("name='gpu' dominance='hc'>2.000000", "name='gpu' dominance='hc'>4.000000", 2),  # The jobs are newer.
        ("name='state_string'><", "name='state_string'>Z<", 0),
        ("name='state_string'><", "name='state_string'>au<", 0),
        ("name='exclusive' dominance='hc'>1.0", "name='exclusive' dominance='hc'>-1.0", 0),
        ("resourcevalue", "other", None),
    ],
)
def test_a_card_is_free_only_if_the_output_says_so(saved, before, after, free):
    saved.change("qhost-F-q.xml", before, after)
    assert by_name(read(saved).snapshot)["gpu01"].resources["gpu/a100"].free == free


@pytest.mark.parametrize(
    "name", ["qhost-F-q.xml", "qstat-f-r.xml", "qconf-sc.txt", "qconf-srqs.txt", "qconf-sq-gpu.q.txt"]
)
def test_a_file_that_was_cut_off_is_refused(saved, name):
    text = (saved.folder / name).read_text()
    (saved.folder / name).write_text(text[: len(text) // 2])
    assert "cut off" in read(saved).error


def test_a_request_that_cannot_be_read_frees_no_card(saved):
    saved.change("qhost-F-q.xml", "name='gpu' ", "name='other' ")
    saved.change("qstat-f-r.xml", 'name="gpu" resource_contribution="0.000000">', 'name="gpu">?')
    assert by_name(read(saved).snapshot)["gpu01"].resources["gpu/a100"].free is None


def test_jobs_of_one_user_alone_are_noticed(saved):
    saved.change("qstat-f-r.xml", "<slots_used>0<", "<slots_used>1<")
    assert "jobs_incomplete" in codes(read(saved).snapshot)


def test_the_detailed_listing_is_not_read(saved):
    (saved.folder / "details.xml").write_text("<?xml version='1.0'?>\n<detailed_job_info><VA_value>hunter2</VA_value>")
    (warning,) = read(saved).snapshot.warnings
    assert "environments" in warning.message


def test_neither_qstat_is_taken_for_the_other(tmp_path):
    assert read_one(DATA / "qstat-f-r.xml").snapshot.scheduler == "gridengine"
    assert read_one(TESTS / "data/pbs/torque/cli/qstat-x.xml").snapshot.scheduler == "torque"
    (table := tmp_path / "qstat").write_text("$ qstat\njob-ID  prior   name       user         state\n-----\n")
    assert "qstat -f -r" in read_one(table).error
