"""`fit` and `why` on the saved cluster. The trials against a real scheduler are in test_real_trials.py."""

import re

import pytest
from msgspec import structs

import clustertop
from clustertop import ConfigError
from clustertop.analysis.plan import Plan
from clustertop.privacy.names import Names
from clustertop.sources.anonymizing import anonymize_report
from clustertop.sources.job_files import read_request
from clustertop.sources.policies import policy_for
from clustertop.sources.schedulers import scheduler_words
from tests.support.ledgers import read_one


def fit(cli, saved, *flags, user="bob"):
    answer = cli.json("fit", *flags, *saved.flags, *(["--as", user] if user else []), status=None)
    return answer["verdict"], [line for place in answer["places"] for line in place["lines"]]


def script(saved, *lines, start="#!/bin/sh\n"):
    (path := saved.folder.parent / "job.sh").write_text(start + "".join(f"#$ {line}\n" for line in lines))
    return path


def test_amounts_are_divided_over_the_slots(cli, saved):
    verdict, lines = fit(cli, saved, "--gpu", "a100:1", "--cpu", 4, "--mem", "16G", "--time", "2h", "--queue", "gpu.q")
    assert verdict == "yes"
    assert lines == ["qsub -q gpu.q -pe smp 4 -l h_rt=02:00:00,gpu=0.25,h_vmem=4G,gpu_type=a100 job.sh"]


@pytest.mark.parametrize(("user", "verdict"), [("alice", "no"), ("bob", "yes"), (None, "unknown")])
def test_a_quota_binds_each_user(cli, saved, user, verdict):
    assert fit(cli, saved, "--gpu", "a100:1", user=user)[0] == verdict


@pytest.mark.parametrize(
    ("lines", "verdict"),
    [
        (["-pe smp 2 -l gpu=1"], "yes"),
        (["-pe smp 3 -l gpu=1"], "no"),
        (["-pe smp 4 -l gc=1"], "yes"),
        (["-pe smp 13"], "yes"),  # cpu02 has no bound on its slots, and 13 started there.
        (["-pe smp 14"], "no"),
        (["-pe mpi 31"], "yes"),
        (["-pe mpi 32"], "no"),
        (["-q gpu.q", "-l h_rt=49:00:00"], "no"),
        (["-q gpu.q@gpu02"], "no"),
        (["-l nonsense=1"], "no"),
        (["-soft -l arch=sparc -hard -l gpu=1"], "yes"),
        (["-soft -l arch=lx-amd64", "-l arch=sparc"], "no"),
        (["-pe smp 2 -l hostname=cpu02"], "unknown"),
        (["-l hostname=cpu02"], "yes"),
        (["-h"], "no"),
        (["-ar 7"], "unknown"),
        (["-p 10"], "unknown"),
        (["-p -10"], "yes"),
        (["-dl 203701010000"], "unknown"),
        (["-pe in_no_queue 2"], "no"),
        (["-P unread"], "unknown"),
    ],
)
def test_scripts(cli, saved, lines, verdict):
    assert fit(cli, saved, "-f", script(saved, *lines))[0] == verdict


def test_a_script_needs_no_first_line_and_no_command(saved):
    assert read_request(str(script(saved, "-pe smp 2", "-l gpu=1", start=""))).resources == {"cpu": 2000, "gpu": 2}


def test_a_flag_overrides_the_script(cli, saved):
    assert fit(cli, saved, "-f", script(saved, "-pe smp 4 -l gpu=1"), "--gpu", "a100:2")[0] == "yes"


def test_emit_changes_only_where_the_job_goes(cli, saved):
    path = script(saved, "-q short.q -cwd", "-q nowhere.q", "-l gpu=1")
    emitted = cli("fit", "-f", path, "--emit", *saved.flags, "--as", "bob").stdout
    assert emitted == "#!/bin/sh\n#$ -cwd\n#$ -l gpu=1\n#$ -q all.q\n"


def test_a_script_keeps_its_secrets(cli, saved):
    path = script(saved, "-v TOKEN=hunter2 -M hunter2@example.org -l gpu=1")
    assert "hunter2" not in cli("fit", "-f", path, *saved.flags, "-o", "json", status=None).stdout


@pytest.mark.parametrize(
    "line",
    [
        "-pe smp",
        "-pe smp many",
        "-pe 'm*' 2",
        "-l h_rt=1:00",
        "-l h_vmem=4GB",
        "-t 0-3",
        "-t 1-5,7",
        "-tc 2",
        "-N 1st",
        "-N a/b",
    ],
)
def test_what_qsub_refuses_is_refused_with_its_line(saved, line):
    with pytest.raises(ConfigError, match="line 2"):
        read_request(str(script(saved, line)))


@pytest.mark.parametrize(
    ("name", "before", "after", "verdict"),
    [
        ("qconf-sq-gpu.q.txt", "\nuser_lists            NONE", "\nuser_lists            unread", "unknown"),
        ("qconf-sq-gpu.q.txt", "\nprojects              NONE", "\nprojects              vision", "no"),
        ("qconf-sq-gpu.q.txt", "48:00:00", "48:00:00,[@unread=1:00:00]", "unknown"),
        ("qconf-sq-gpu.q.txt", "48:00:00", "48:00:00,[gpu01=1:00:00]", "no"),
        ("qconf-sq-gpu.q.txt", "calendar              NONE", "calendar              nights", "unknown"),
        ("qconf-sq-gpu.q.txt", "complex_values        NONE", "complex_values        NONE,[gpu01=gpu=2]", "no"),
        ("qconf-sc.txt", "RESTRING    ==      YES", "RESTRING    ==      FORCED", "no"),
        ("qconf-srqs.txt", "users {*} to gpu=4", "hosts {*} to slots=$num_proc*0.25", "no"),
        ("qconf-srqs.txt", "users {*} to gpu=4", "hosts {*} to slots=$num_proc*0.5-1", "yes"),
        ("qconf-srqs.txt", "users {*} to gpu=4", "users * to h_rt=3600", "no"),
    ],
)
def test_the_rules_of_a_site(cli, saved, name, before, after, verdict):
    saved.remove("qquota.xml")
    saved.change(name, before, after)
    assert fit(cli, saved, "-f", script(saved, "-q gpu.q -l gpu=1,h_rt=7200"))[0] == verdict


def test_without_the_complexes_a_parallel_job_is_unknown(cli, saved):
    saved.remove("qconf-sc.txt")
    assert fit(cli, saved, "-f", script(saved, "-pe smp 4 -l gpu_card=1"))[0] == "unknown"


def test_a_sweep_counts_the_cards_that_started(cli, saved):
    answer = cli.json("fit", "--gpu", 1, "--copies", 9, *saved.flags, "--as", "bob", status=None)
    assert sum(place["copies"] for place in answer["places"]) == 3


def test_a_sweep_counts_the_slots_that_started_on_a_host_with_more_slots_than_cpus(cli, saved):
    answer = cli.json("fit", "--cpu", 1, "--copies", 99, *saved.flags, "--as", "bob", status=None)
    assert sum(place["copies"] for place in answer["places"]) == 31


@pytest.mark.parametrize(("copies", "verdict"), [(4, "yes"), (13, "unknown"), (14, "no")])
def test_a_sweep_does_not_count_on_a_queue_that_its_own_copies_may_suspend(cli, saved, copies, verdict):
    saved.change("qconf-sq-short.q.txt", "subordinate_list      NONE", "subordinate_list      all.q=1")
    assert fit(cli, saved, "-f", script(saved, "-q *@cpu02"), "--copies", copies)[0] == verdict


@pytest.mark.parametrize(("setting", "verdict"), [("max_aj_instances 0", "yes"), ("max_aj_instances 2", "no")])
def test_the_bound_on_an_arrays_running_tasks(cli, saved, setting, verdict):
    (saved.folder / "conf").write_text(f"#global:\nexecd_spool_dir /spool\n{setting}\nmax_jobs 0\n")
    assert fit(cli, saved, "-f", script(saved, "-q gpu.q -t 1-3"))[0] == verdict


def test_a_rule_that_only_qquota_names_makes_room_unknown(cli, saved):
    saved.remove("qconf-srqs.txt")
    assert fit(cli, saved, "--gpu", "a100:1", user="alice")[0] == "unknown"


def test_gpus_under_another_name_are_never_said_not_to_exist(cli, saved):
    for path in saved.folder.iterdir():
        path.write_text(re.sub(r"\bgpu\b(?!\.q)", "ngpus", path.read_text()))
    answer = cli("fit", "--gpu", 1, "--from", saved.folder, "--as", "bob", status=3)
    assert "[resources]" in answer.stdout + answer.stderr


def test_the_library_plans_a_job_that_may_span_queues(saved):
    answer = clustertop.fit([read_one(saved.folder)], clustertop.Request(resources={"cpu": 14_000}))
    assert answer.verdict == "no"
    assert answer.could_ever_fit


def test_hidden_names_make_room_unknown_and_leave_a_lack_of_it_no(saved):
    hidden = anonymize_report(read_one(saved.folder), Names(scheduler_words()))
    assert clustertop.fit([hidden], clustertop.Request(resources={"gpu": 1})).verdict == "unknown"
    assert clustertop.fit([hidden], clustertop.Request(resources={"gpu": 3})).verdict == "no"


def test_the_plan_starts_an_arrays_next_task_when_the_first_ends(saved):
    snapshot = read_one(saved.folder).snapshot
    jobs = {job.id: job for job in snapshot.jobs}
    snapshot = structs.replace(snapshot, observed_at=jobs["5_1"].started_at)
    planned = Plan(snapshot, policy_for(snapshot)).of_job(jobs["5_[5-10]"])
    assert (planned.start_at - snapshot.observed_at).total_seconds() == 3600


def test_why_names_the_quota(cli, saved):
    told = " ".join(cli("why", 8, *saved.flags, status=None).stdout.split())
    assert "alice holds 4 of the 4 GPUs that the rule gpu_per_user/1 allows each user" in told


def test_why_names_only_the_dependencies_that_have_not_ended(cli, saved):
    (job,) = cli.json("why", 11, *saved.flags, status=None)["jobs"]
    assert [(other["id"], other["on"], other["state"]) for other in job["dependencies"]] == [("10", "end", "held")]
    assert "Depends on:  10 (onhold) to end; it is held" in cli("why", 11, *saved.flags, status=None).stdout


def test_a_users_own_hold_depends_on_nothing(cli, saved):
    assert cli.json("why", 10, *saved.flags, status=None)["jobs"][0]["dependencies"] == []


def test_a_queue_whose_rules_alone_are_missing_carries_no_yes(cli, saved):
    (saved.folder / "qconf-sq-gpu.q.txt").unlink()
    assert fit(cli, saved, "--gpu", "1", "--queue", "gpu.q")[0] == "unknown"
    for other in saved.folder.glob("qconf-sq-*"):
        other.unlink()
    assert fit(cli, saved, "--gpu", "1", "--queue", "gpu.q")[0] == "yes"
