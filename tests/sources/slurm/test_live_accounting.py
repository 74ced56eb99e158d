"""slurmdbd's records beside the controller's, at moments that a real server cannot be held at."""

import pytest

from clustertop.model.units import now
from clustertop.sources.accounting import Inquiry
from clustertop.sources.slurm import wire
from clustertop.sources.slurm.client.live_accounting import Database, LiveAccounting
from clustertop.sources.slurm.wire.sacct_rows import Row


class Fixed(LiveAccounting):
    origin = "sacct"

    def __init__(self, jobs, rows):
        super().__init__(lambda attempt: wire.Records(observed_at=now(), jobs=jobs))
        self.rows = rows

    def describe(self, deadline):
        return Database(shows_all_users=True, counts_gpus=True)

    def rows_between(self, since, until, deadline):
        return self.rows, []

    def rows_of(self, job, deadline):
        return self.rows, []


@pytest.mark.parametrize(("ended_ago", "ids"), [(None, ["7", "8_0"]), (1, ["7", "8_0"]), (3600, ["7", "8_0", "8"])])
def test_a_task_under_its_arrays_bare_id_is_no_job_of_its_own(ended_ago, ids):
    present = int(now().timestamp())
    jobs = [
        wire.Job(job_id=7, job_state=("RUNNING",), request=wire.Request()),
        wire.Job(job_id=9, array_job_id=8, array_task_id=0, job_state=("RUNNING",), request=wire.Request()),
        wire.Job(job_id=8, array_job_id=8, array_task_id=1, job_state=("RUNNING",), request=wire.Request()),
    ]
    rows = [Row(id=name, state="RUNNING", submit=present - 7200, start=present - 7200) for name in ("7", "8_0", "8")]
    if ended_ago:
        rows[-1].state, rows[-1].end = "COMPLETED", present - ended_ago
    (period,) = Fixed(jobs, rows).periods(None, None, Inquiry(timeout=60))
    assert [run.id for run in period.runs] == ids
