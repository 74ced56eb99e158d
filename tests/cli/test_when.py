"""`when` as users run it: with a store, with an accounting alone, and with neither."""

import pytest

import clustertop
from clustertop.history.location import locate
from clustertop.server.past import ServedHistory
from tests.support.serve import site as served_site
from tests.support.simulated_site import save_site

NEW_JOB = "--gpu", "8", "--time", "8h"


@pytest.fixture
def site(tmp_path, cli):
    save_site(tmp_path, 300)
    cli(
        "record",
        "--once",
        "--history",
        tmp_path / "history.db",
        "--from",
        f"site=file:{tmp_path}/sacct.txt?timezone=UTC",
    )
    return tmp_path


def test_the_command_the_library_and_the_api_give_the_same_rows(cli, site):
    sources = "--from", site / "site.json", "--history", site / "history.db"
    (row,) = cli.rows("when", *NEW_JOB, *sources)
    assert 0 < row["likely_wait_seconds"] < row["bound_wait_seconds"]
    request = clustertop.Request(resources={"gpu": 8}, time_limit_seconds=8 * 3600)
    reports = clustertop.collect(site / "site.json")
    (own,) = clustertop.when(reports, request, history=site / "history.db").rows
    assert own.message == row["message"]
    with served_site(*reports, history=ServedHistory(locate(site / "history.db"), is_shared=True)) as served:
        assert served.json("/api/v1/when", gpu="8", time="8h", **{"as": "user1"})["rows"][0]["message"] == own.message
        assert len(served.json("/api/v1/backtest")["scores"]) == 1


def test_hidden_names_cover_the_forecast_and_the_backtest(site):
    for file in site / "site.json", site / "sacct.txt":
        assert "user1" in file.read_text()
    history = ServedHistory(locate(site / "history.db"), is_shared=True)
    with served_site(*clustertop.collect(site / "site.json"), history=history, hidden_names=True) as served:
        forecast, backtest = served.get("/api/v1/when", gpu="8", time="8h"), served.get("/api/v1/backtest")
    assert forecast.json()["rows"][0]["basis_jobs"] > 0
    assert backtest.json()["rows"]
    assert b"user1" not in forecast.data + backtest.data


def test_fit_s_no_and_why_end_with_the_same_forecast(cli, site):
    sources = "--from", site / "site.json", "--history", site / "history.db"
    (new,) = cli.rows("when", *NEW_JOB, *sources)
    assert cli.json("fit", *NEW_JOB, *sources, status=1)["clusters"][0]["forecast"]["message"] == new["message"]
    assert new["message"] in " ".join(cli("fit", *NEW_JOB, *sources, status=1).stdout.split())
    job = cli.rows("jobs", "--state", "pending", *sources)[-1]["id"]
    (waiting,) = cli.rows("when", job, *sources)
    assert cli.json("why", job, *sources)["jobs"][0]["forecast"]["message"] == waiting["message"]
    reports = clustertop.collect(site / "site.json")
    assert clustertop.why(reports, job, history=site / "history.db").jobs[0].forecast.message == waiting["message"]
    with served_site(*reports, history=ServedHistory(locate(site / "history.db"), is_shared=True)) as served:
        (cluster,) = served.json("/api/v1/fit", gpu="8", time="8h", **{"as": "user1"})["clusters"]
        assert cluster["forecast"]["message"] == new["message"]
        assert served.json("/api/v1/why", job=job)["jobs"][0]["forecast"]["message"] == waiting["message"]


def test_fit_loads_no_forecast_for_a_yes_or_without_a_history(cli, site):
    def imported(*words, status):
        told = cli.process("fit", *words, status=status, env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
        return {name for name in ("numpy", "sqlalchemy", "clustertop.analysis.when") if f" {name}" in told}

    store = "--history", site / "history.db"
    assert imported(*NEW_JOB, "--from", site / "site.json", *store, status=1) >= {"numpy", "sqlalchemy"}
    assert imported(*NEW_JOB, "--from", site / "site.json", status=1) == set()
    assert imported("--cpu", "1", "--from", "demo:", *store, status=0) == set()


def test_without_a_history_it_gives_the_plan_and_says_how_to_get_one(cli, site):
    text = " ".join(cli("when", *NEW_JOB, "--from", site / "site.json").stdout.split())
    assert "going by time limits" in text
    assert "record --backfill" in text


def test_a_job_file_is_forecast_like_its_flags_and_a_held_one_is_not(cli, site):
    sources, script = ("--from", site / "site.json", "--history", site / "history.db"), site / "job.sbatch"
    script.write_text("#!/bin/sh\n#SBATCH --gres=gpu:8 --time=8:00:00 --mem=1G\n")
    assert cli.rows("when", "-f", script, *sources)[0]["basis_jobs"] > 0
    script.write_text("#!/bin/sh\n#SBATCH --gres=gpu:8 --time=8:00:00 --mem=1G --hold\n")
    (row,) = cli.rows("when", "-f", script, *sources, status=3)
    assert (row["outlook"], row["planned_start_at"], row["likely_wait_seconds"]) == ("held", None, None)


def test_a_saved_accounting_needs_no_store_but_cannot_tell_what_is_free(cli, site):
    (row,) = cli.rows("when", *NEW_JOB, "--from", f"file:{site}/sacct.txt?timezone=UTC", status=3)
    assert row["outlook"] == "unknown"
    assert row["basis_jobs"] > 0


def test_the_backtest_is_the_same_from_the_store_and_from_the_accounting(cli, site):
    stored = cli.json("when", "--backtest", "--history", site / "history.db")
    assert cli.rows("when", "--backtest", "--from", f"site=file:{site}/sacct.txt?timezone=UTC") == stored["rows"]
    (score,) = stored["scores"]
    assert score["forecasts"] == sum(row["likely_wait_seconds"] is not None for row in stored["rows"])
    assert (
        f"{score['bound_held']:.0%} of them started"
        in cli("when", "--backtest", "--history", site / "history.db").stdout
    )


@pytest.mark.parametrize(
    ("words", "advice"),
    [
        ((), "name a job that waits"),
        (("7", "--gpu", "1"), "but not both"),
        (("7", "--backtest"), "takes no job"),
        (("7", "--since", "2d"), "go with --backtest"),
    ],
)
def test_wrong_words_are_refused(cli, words, advice):
    assert advice in cli("when", *words, "--from", "demo:", status=2).stderr


def test_on_the_demo_fit_and_why_end_with_the_forecast_of_when(cli):
    demo = "demo:?at=2026-01-05T08:00:00Z"
    source = "--from", demo, "--cluster", "demo-hpc"
    (row, *_) = cli.json("when", "--gpu", "v100:4", "--time", "4h", *source)["rows"]
    assert row["basis_jobs"]
    assert row["message"] in " ".join(cli("fit", "--gpu", "v100:4", "--time", "4h", *source, status=1).stdout.split())
    assert "Forecast:    probably in" in cli("why", "294688", *source).stdout


def test_the_first_job_in_line_probably_starts_by_its_booking(cli):
    (row,) = cli.rows("when", "293664", "--from", "demo:?at=2026-01-05T10:00:00Z", "--cluster", "demo-hpc")
    assert row["place_in_line"] == 1
    assert row["planned_start_at"] == "2026-01-05T10:16:50Z"
    assert row["likely_wait_seconds"] - row["waited_seconds"] == 16 * 60 + 50


def test_the_help_gives_each_answers_own_period(cli):
    assert "28d for --usually, all that is recorded for --backtest" in " ".join(cli("when", "--help").stdout.split())
