"""`me` says what `jobs`, `why`, `fit` and `limits` say, for one person."""

import msgspec
import pytest
from msgspec.structs import replace

from clustertop.answers.me.question import ME
from clustertop.model import Notice
from clustertop.render.text import Look
from tests.support import serve

DEMO = "--from", "demo:?at=2026-01-05T10:00:00Z"
LAB = *DEMO, "--cluster", "demo-lab"
USER = "--as", "user02"


def ids(rows):
    return sorted(row["id"] for row in rows)


def answer(reports, **typed):
    return ME.answer(ME.context(reports, {name: [text] for name, text in typed.items()}))


def test_the_jobs_are_those_of_jobs_mine(cli):
    assert ids(cli.json("me", *DEMO)["jobs"]) == ids(cli.rows("jobs", "--mine", *DEMO)) != []


def test_a_waiting_job_comes_first_with_what_why_says(cli):
    mine = cli.json("me", *LAB, *USER)["jobs"][0]
    (told,) = cli.json("why", mine["id"], *LAB, *USER)["jobs"]
    assert told["planned_start_at"]
    assert {key: mine[key] for key in ("explanation", "rules", "planned_start_at")}.items() <= told.items()


def test_each_start_is_fits_verdict(cli):
    starts = cli.json("me", *DEMO, *USER, "-n", "robotics")["starts"]
    for start in starts:
        need = ["--cpu", "1"] if start["resource"] == "cpu" else ["--resource", f"{start['resource']}=1"]
        where = ["--cluster", start["cluster"], *(["-n", start["namespace"]] if start["namespace"] else [])]
        assert cli.json("fit", *DEMO, *USER, *need, *where, status=None)["verdict"] == start["verdict"]
    assert {start["verdict"] for start in starts} == {"yes", "no"}


def test_the_limits_are_those_of_limits(cli):
    assert cli.json("me", *LAB, *USER)["limits"] == cli.rows("limits", *LAB, *USER) != []


def test_a_full_quota_is_a_no_although_cards_are_free():
    report = serve.read(DEMO[1])[0]
    full = tuple(replace(limit, used=limit.bound) for limit in report.snapshot.limits)
    verdicts = [
        {start.verdict for start in answer([replace(report, snapshot=snapshot)]).starts if "h100" in start.resource}
        for snapshot in (report.snapshot, replace(report.snapshot, limits=full))
    ]
    assert verdicts == [{"yes"}, {"no"}]


def test_a_namespace_picks_pods_and_narrows_no_batch_cluster(cli):
    jobs = cli.json("me", *DEMO, *USER, "-n", "nlp")["jobs"]
    assert ids(jobs) == ids(cli.rows("jobs", *DEMO, "-n", "nlp") + cli.rows("jobs", *DEMO, "--user", "user02"))


def test_the_readers_namespace_is_not_taken_for_another_users(cli):
    assert cli.json("me", *DEMO, *USER)["left_out"] == ["demo-train"]


@pytest.mark.parametrize("change", [{"viewer": None}, {"warnings": (Notice("names_hidden", "they are"),)}])
def test_somebody_unknown_is_not_told_that_they_have_no_jobs(change):
    report = serve.read(DEMO[1])[1]
    found = answer([replace(report, snapshot=replace(report.snapshot, **change))], queue="nlp")
    assert ME.verdict(found) == "unknown"
    assert ME.layout(found, Look(width=200))[0].startswith("demo-hpc: left out")


def test_a_stale_cluster_gives_no_yes_and_no_start_time():
    found = answer([serve.stale(serve.read(DEMO[1])[2])], **{"as": "user02"})
    assert {start.verdict for start in found.starts} == {"unknown"}
    assert {job.start for job in found.jobs} == {None}
    assert msgspec.to_builtins(found.incomplete["jobs"]) == ["demo-lab"]


def test_times_are_shown_in_the_zone_that_is_asked_for(cli):
    job = cli.json("me", *LAB, *USER)["jobs"][0]["id"]
    assert "2026-01-05 17:37 CET" in cli("why", job, *LAB, "--timezone", "Europe/Oslo").stdout


def test_why_a_small_job_cannot_start_is_never_cut():
    found = answer([serve.read(DEMO[1])[0]])
    reason = "the reservation maint begins at 2026-01-05 14:00 UTC, before the job would end"
    found = replace(found, starts=[replace(found.starts[0], verdict="no", message=reason)])
    lines = ME.layout(found, Look(width=80, terminal=True))
    assert reason in " ".join(" ".join(lines).split())
    assert max(map(len, lines)) <= 80
