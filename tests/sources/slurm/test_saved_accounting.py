"""Saved output of sacct, as runs."""

import csv
import io
import os
import shutil
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from clustertop import collect
from clustertop.model import SourceError
from clustertop.model.units import GIB, KIB, MIB
from tests.support.accounting import periods_at, runs_at

RECORDED = Path(__file__).parents[2] / "data/slurm/sacct"
PRINTED_AT = datetime(2026, 12, 25, 17, 15, 53, tzinfo=UTC)
COLUMNS = "JobID|JobName|User|State|Submit|Start|End|ElapsedRaw|AllocTRES"
TRES = "cpu=2,gres/gpu:a100=2,gres/gpu=2,mem=8G,node=1"


def at(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC)


def line(job="1", name="train", user="ada", state="COMPLETED", day="2026-12-20", start="10:00", end="11:00", **more):
    ended = f"{day}T{end}:00" if end else "Unknown"
    times = f"{day}T{more.get('submit', start)}:00|{day}T{start}:00|{ended}"
    return f"{job}|{name}|{user}|{state}|{times}|{more.get('elapsed', 3600)}|{more.get('tres', TRES)}"


@pytest.fixture
def saved(tmp_path):
    def save(*lines, name="sacct.txt", written_at=PRINTED_AT, zone="UTC", end="\n"):
        (path := tmp_path / name).write_text("\n".join(lines) + end)
        os.utime(path, (written_at.timestamp(),) * 2)
        return f"file:{path}?timezone={zone}" if zone else path

    return save


@pytest.fixture
def recorded(tmp_path):
    for name in "sacct.txt", "sacct-steps.txt":
        shutil.copy(RECORDED / name, tmp_path)
    return f"file:{tmp_path}?timezone=UTC"


def test_a_copied_file_is_of_the_moment_that_its_running_jobs_show(recorded, tmp_path):
    os.utime(tmp_path / "sacct.txt", ((PRINTED_AT + timedelta(days=9)).timestamp(),) * 2)
    (period,) = periods_at(recorded)
    assert period.observed_at == period.until == PRINTED_AT
    assert period.since == at("2026-12-25T17:04:52")
    assert period.warnings == ()
    assert len({run.key for run in period.runs}) == 61


def test_a_job_has_what_it_held_and_what_its_steps_in_another_file_used(recorded):
    run = runs_at(recorded)[0]
    assert run.held == {"cpu": 16_000, "memory": 200 * GIB, "gpu/a100": 4}
    assert run.peak_memory_bytes == 214_236 * KIB
    assert run.cpu_seconds == 0.525
    assert run.time_limit_seconds == 720 * 60


def test_a_requeued_job_that_was_cancelled_while_it_waited_never_started_again(recorded):
    preempted, cancelled = (run for run in runs_at(recorded) if run.id == "15")
    assert preempted.outcome == "preempted"
    assert cancelled.outcome == "cancelled"
    assert cancelled.started_at is None
    assert cancelled.eligible_at is None
    assert cancelled.held == {}


def test_the_waiting_tasks_of_an_array_share_a_key_that_lasts(recorded):
    (rest,) = (run for run in runs_at(recorded) if run.id == "8_[5-10]")
    assert rest.count == 6
    assert rest.key.id == "8_[]"
    assert rest.outcome == "waiting"


@pytest.mark.parametrize("name", ["sacct.txt", "sacct.json"])
def test_alone_it_is_no_empty_cluster(name):
    (report,) = collect(RECORDED / name)
    assert report.status == "partial"
    assert report.snapshot.nodes is None
    assert report.snapshot.jobs is None


def test_beside_scontrols_files_both_are_read(recorded, tmp_path):
    shutil.copy(RECORDED.parent / "22.05/scontrol-nodes-d.txt", tmp_path)
    (report,) = collect(recorded)
    assert len(report.snapshot.nodes) == 9
    assert "file_skipped" not in [warning.code for warning in report.snapshot.warnings]
    assert len(runs_at(recorded)) == 61


def test_json():
    runs = runs_at(RECORDED / "sacct.json")
    assert [run.id for run in runs] == ["1", "1", "2", "5+1", "9", "3_1"]
    assert [run.outcome for run in runs[:3]] == ["preempted", "running", "cancelled"]
    assert runs[2].held == {"cpu": 1000, "memory": GIB, "gpu/a100": 2}
    assert runs[2].held_seconds(PRINTED_AT, runs[2].ended_at) == 1
    assert runs[4].exit_code is None  # 22.05 writes 0 for this job, which failed.
    assert runs[4].peak_memory_bytes == (124_596 + 10_860) * KIB


@pytest.mark.parametrize("name", ["a|b", "|", "two\nlines", "a|b\nc|COMPLETED|d", ""])
@pytest.mark.parametrize("end", ["", "|"], ids=["-P", "-p"])
def test_a_name_may_hold_anything(saved, name, end):
    first, second = runs_at(saved(COLUMNS + end, line(name=name) + end, line("2", user="bo") + end))
    assert first.name == (name or None)
    assert first.user == "ada"
    assert first.held == second.held


def test_a_value_between_two_free_texts_is_unknown_rather_than_wrong(saved):
    (run,) = runs_at(saved(f"{COLUMNS.replace('User', 'User|Comment')}", line(name="a|b", user="ada|secret")))
    assert run.user is None
    assert run.name is None


@pytest.mark.parametrize("delimiter", "|;\t")
def test_a_greeting_and_other_delimiters_change_nothing(saved, delimiter):
    lines = (text.replace("|", delimiter) for text in ("Welcome to the cluster.", COLUMNS, line(elapsed="3600.0")))
    assert periods_at(saved(*lines)) == periods_at(saved(COLUMNS, line()))


def test_columns_come_in_any_order(saved):
    turned = ("|".join(text.split("|")[::-1]) for text in (COLUMNS, line()))
    assert runs_at(saved(*turned)) == runs_at(saved(COLUMNS, line()))


@pytest.mark.parametrize("kept", [30, -12])
def test_a_line_that_is_cut_is_left_out_and_named(saved, kept):
    (period,) = periods_at(saved(COLUMNS, line(), line("2", user="bo"), line("3")[:kept], end=""))
    assert [run.id for run in period.runs] == ["1", "2"]
    assert "from line 4 on" in period.warnings[0].message


def test_outputs_that_overlap_count_a_run_once(saved):
    (run,) = runs_at(saved(COLUMNS, line(state="RUNNING", end=None, elapsed=60), COLUMNS, line(), line()))
    assert run.outcome == "completed"


def test_runs_that_share_a_submit_time_have_keys_of_their_own(saved):
    runs = runs_at(saved(COLUMNS, line(state="NODE_FAIL"), line(submit="10:00", start="12:00", end="13:00")))
    assert [run.run for run in runs] == [0, 1]


@pytest.mark.parametrize(("waiting", "counts"), [("8_[1-4%2]", [1, 3]), ("8_[1]", [1])])
def test_a_task_that_has_started_no_longer_counts_among_the_waiting(saved, waiting, counts):
    runs = runs_at(saved(COLUMNS, line("8_1"), line(waiting, state="CANCELLED", end="10:00", elapsed=0, tres="")))
    assert [run.count for run in runs] == counts


def test_suspended_time_is_not_held(saved):
    (run,) = runs_at(saved(COLUMNS, line(elapsed=900)))
    assert run.held_seconds(at("2026-12-20"), PRINTED_AT) == 900
    assert run.held_seconds(at("2026-12-20T10:30"), PRINTED_AT) == 450


def test_gpus_of_no_known_type_are_counted_beside_the_typed(saved):
    (run,) = runs_at(saved(COLUMNS, line(tres="gres/gpu:a100=2,gres/gpu=3,gres/gpuutil=9,node=2")))
    assert run.held == {"gpu/a100": 2, "gpu": 1}


def test_without_its_tres_a_jobs_gpus_are_unknown(saved):
    (period,) = periods_at(saved(COLUMNS.replace("AllocTRES", "NCPUS"), line(tres="4")))
    assert period.runs[0].held == {"cpu": 4000, "memory": None, "gpu": None}
    assert "add the column AllocTRES" in period.warnings[0].message


def test_a_job_far_over_its_limit_is_a_runaway(saved):
    elapsed = int((PRINTED_AT - at("2026-12-20T10:00")).total_seconds())
    (period,) = periods_at(
        saved(f"{COLUMNS}|Timelimit", line(state="RUNNING", end=None, elapsed=elapsed) + "|02:00:00")
    )
    assert period.runs[0].outcome == "unknown"
    assert period.runs[0].held_seconds(period.since, period.until) == 0
    assert "runawayjobs" in period.warnings[0].message


def test_steps_that_ran_together_add_up_and_others_do_not(saved):
    def step(name, start, end, memory):
        return f"{line(f'1.{name}', start=start, end=end)}|mem={memory}M,gres/gpuutil={memory},gres/gpumem=1G"

    steps = step("batch", "10:00", "11:00", 1), step(0, "10:00", "10:30", 40), step(1, "10:10", "10:30", 30)
    (run,) = runs_at(saved(f"{COLUMNS}|TRESUsageInTot", line() + "|", *steps, step(2, "10:30", "11:00", 50)))
    assert run.peak_memory_bytes == 71 * MIB
    assert run.gpu_use == pytest.approx(0.355)


@pytest.mark.parametrize(("column", "tasks", "peak"), [("|NTasks", "|4", 4 * GIB), ("", "", None)])
def test_the_largest_task_is_not_taken_for_the_whole_step(saved, column, tasks, peak):
    (run,) = runs_at(saved(f"{COLUMNS}|MaxRSS{column}", f"{line()}|{tasks}", f"{line('1.0')}|1G{tasks}"))
    assert run.peak_memory_bytes == peak


def test_the_hour_that_repeats_is_settled_by_lengths_and_order(saved):
    day = {"day": "2026-10-25"}
    lines = [
        line("1", start="02:10", end="02:20", elapsed=600, **day),
        line("2", start="02:50", end="02:10", elapsed=1200, **day),
        line("3", start="02:15", end="02:25", elapsed=600, **day),
    ]
    runs = runs_at(saved(COLUMNS, *lines, zone="Europe/Berlin"))
    assert [f"{run.started_at:%H:%M} {run.ended_at:%H:%M}" for run in runs] == [
        "00:10 00:20",
        "00:50 01:10",
        "01:15 01:25",
    ]


def test_a_zone_with_half_hours(saved):
    (run,) = runs_at(saved(COLUMNS, line(), zone="Asia/Kolkata"))
    assert run.started_at == at("2026-12-20T04:30")


def test_times_that_are_ahead_of_the_file_need_a_zone(saved):
    written_at = datetime(2026, 12, 20, 5).astimezone()
    with pytest.raises(SourceError, match="timezone=Europe/Berlin"):
        runs_at(saved(COLUMNS, line(), written_at=written_at, zone=None))


def test_one_long_job_does_not_stretch_the_period(saved):
    long = f"99|long|bo|COMPLETED|2026-11-01T00:00:00|2026-11-01T00:00:00|2026-12-23T00:00:00|{52 * 86400}|{TRES}"
    (period,) = periods_at(saved(COLUMNS, long, *(line(str(number)) for number in range(1, 20))))
    assert period.since == at("2026-12-20")
    assert period.until == at("2026-12-21")


def test_the_time_between_two_files_is_not_covered(saved, tmp_path):
    saved(COLUMNS, line("1", day="2026-10-01"), name="october.txt")
    saved(COLUMNS, line("2", day="2026-12-01"), name="december.txt")
    october, december = periods_at(f"file:{tmp_path}?timezone=UTC")
    assert october.until == at("2026-10-02")
    assert [run.id for run in december.runs] == ["2"]


def test_one_users_jobs_are_not_taken_for_everybodys(saved):
    assert periods_at(saved(COLUMNS, line()))[0].shows_all_users is None


def test_several_clusters_are_refused(saved):
    with pytest.raises(SourceError, match="sacct -M"):
        runs_at(saved(f"{COLUMNS}|Cluster", line() + "|east", line() + "|west"))


def test_text_without_times_says_what_to_save():
    with pytest.raises(SourceError, match="no start and end times"):
        runs_at(RECORDED / "sacct-steps.txt")


@pytest.mark.parametrize(
    "dialect", [{}, {"quoting": csv.QUOTE_ALL}, {"quoting": csv.QUOTE_ALL, "delimiter": ";"}], ids=str
)
def test_text_that_a_spreadsheet_saved_gives_the_same_runs(saved, dialect):
    lines = COLUMNS, line(name='a, "b"'), line("2", user="bo")
    csv.writer(text := io.StringIO(), **dialect).writerows(row.split("|") for row in lines)
    assert runs_at(saved("\ufeff" + text.getvalue(), name="sacct.csv", end="")) == runs_at(saved(*lines))


def test_a_line_whose_commas_are_not_quoted_is_left_out_with_a_warning(saved):
    lines = COLUMNS, line(tres="cpu=2"), line("2"), line("3", user="bo", tres="cpu=2")
    (period,) = periods_at(saved(*(row.replace("|", ",") for row in lines)))
    assert [run.id for run in period.runs] == ["1", "3"]
    assert "from line 3 on" in period.warnings[0].message


@pytest.mark.parametrize("submit_column", ["Submit", "Other"])
def test_a_resized_jobs_second_record_starts_where_the_first_ends(saved, submit_column):
    """Both records have the start of the whole job, as Slurm 22.05 prints them."""
    first, second = line(state="RESIZING"), line(submit="11:00", end="13:00", elapsed=10800)
    runs = runs_at(saved(COLUMNS.replace("Submit", submit_column), first, second))
    assert [(run.started_at.hour, run.ended_at.hour) for run in runs] == [(10, 11), (11, 13)]
    assert runs[1].eligible_at == runs[1].started_at
