"""Hiding only what has changed gives what hiding everything does."""

import random

import pytest
from msgspec.structs import replace

from clustertop.privacy.reuse import HiddenRecords
from clustertop.privacy.serving import hide_names
from clustertop.sources.policies import policy_for
from clustertop.sources.schedulers import scheduler_words
from tests.support.serve import DEMO, LAB, read


def hidden(snapshot, earlier=None):
    return hide_names(snapshot, b"key", policy_for(snapshot), scheduler_words(), earlier)


def without_one(records, chance):
    gone = chance.randrange(len(records or [None]))
    return records and (*records[:gone], *records[gone + 1 :])


@pytest.mark.parametrize("address", [LAB, DEMO])
def test_every_step_equals_a_full_walk(address):
    chance = random.Random(1)
    for whole in [report.snapshot for report in read(address) if report.snapshot]:
        whole, earlier = replace(whole, jobs=whole.jobs and whole.jobs[:40]), HiddenRecords()
        for part in ["jobs", "jobs", "nodes", "jobs", "queues", "jobs"]:
            snapshot = replace(whole, **{part: without_one(getattr(whole, part), chance)})
            assert hidden(snapshot, earlier) == hidden(snapshot)


def test_an_unchanged_job_keeps_its_copy():
    snapshot, earlier = read(LAB)[0].snapshot, HiddenRecords()
    before = hidden(snapshot, earlier)
    assert hidden(replace(snapshot, jobs=snapshot.jobs[1:]), earlier).jobs[0] is before.jobs[1]


def test_a_queue_is_hidden_in_old_jobs_too_once_a_user_has_its_name():
    snapshot = next(report.snapshot for report in read(DEMO) if report.snapshot.scheduler == "slurm")
    jobs, earlier = [replace(job, queues=("test",)) for job in snapshot.jobs[:9]], HiddenRecords()
    assert hidden(replace(snapshot, jobs=tuple(jobs)), earlier).jobs[0].queues == ("test",)
    jobs.append(replace(jobs[0], user="test"))
    assert hidden(replace(snapshot, jobs=tuple(jobs)), earlier).jobs[0].queues != ("test",)
