"""A job's row is filled by position, so a test has to hold the names together."""

from msgspec.structs import replace

from clustertop import Job, Snapshot
from clustertop.analysis.selection import NO_FILTERS
from clustertop.answers.jobs import JobRow, job_rows
from clustertop.model.units import moment

OBSERVED_AT = moment(1_767_600_000)


def test_a_field_that_a_job_and_its_row_both_have_is_the_same():
    names = set(Job.__struct_fields__) & set(JobRow.__struct_fields__) - {"state", "reason", "ending"}
    times = {"submitted_at": moment(1), "started_at": moment(2), "expected_start_at": moment(3)}
    values = {name: f"its {name}" for name in names} | times | {"requested": {"cpu": 1}, "time_limit_seconds": 5}
    job = replace(Job(id="1", state="running"), **values)
    (row,) = job_rows("lab", Snapshot(scheduler="slurm", observed_at=OBSERVED_AT, totals={}, jobs=(job,)), NO_FILTERS)
    assert {name: getattr(row, name) for name in names} == values
