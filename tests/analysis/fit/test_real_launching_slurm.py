"""A real Slurm starts every `submit` and every emitted script, and exactly the copies of a sweep."""

import os
import subprocess
import sys
from collections import Counter
from random import Random

import pytest

import clustertop
from clustertop.analysis.fit.parse import parse_request
from clustertop.answers.emit import emit
from clustertop.model import ConfigError
from clustertop.sources.job_files import read_job_file
from tests.support.programs import ROOT, wait_for
from tests.support.sbatch_scripts import SETTINGS, outcome_of, random_directives, random_tenants, write_script
from tests.support.slurm import slurm_cluster

SEEDS = range(5) if os.environ.get("CLUSTERTOP_TEST_FULL") else range(1)
SCRIPTS, SWEEPS = 14, 12


@pytest.fixture(scope="module")
def cluster():
    settings = [f"{line},max_array_tasks=50" if line.startswith("SchedulerParameters") else line for line in SETTINGS]
    with slurm_cluster(*settings, "MaxArraySize=3000") as slurm:
        yield slurm


@pytest.fixture
def slurm(cluster):
    yield cluster
    cluster.cancel_all()


def occupied(slurm, dice):
    slurm.cancel_all()
    for job in [slurm.submit(*options.split()) for options in random_tenants(dice)]:
        slurm.wait_for_state(job, "RUNNING")
    return clustertop.collect(slurm.address)


def assert_balanced(verdicts):
    """One seed has too few requests for a share to mean much, so there each verdict need only occur."""
    print(dict(verdicts))
    least = 0.3 * verdicts.total() if len(SEEDS) > 1 else 1
    assert verdicts["yes"] >= least
    assert verdicts["no"] >= least
    assert verdicts["unknown"] <= 0.05 * verdicts.total()


def test_every_submit_and_every_emitted_script_starts(slurm, tmp_path):
    verdicts, moved = Counter(), 0
    for seed in SEEDS:
        dice = Random(seed)
        reports = occupied(slurm, dice)
        for _ in range(SCRIPTS):
            directives = [line for line in random_directives(dice) if not line.startswith("-p") or dice.random() < 0.7]
            script = write_script(tmp_path / "job.sh", directives)
            try:
                file = read_job_file(str(script))
            except ConfigError:
                continue
            answer, emitted = clustertop.fit(reports, file.request), emit(reports, file, file.request)
            verdicts[answer.verdict] += 1
            if answer.verdict == "yes":
                assert outcome_of(slurm, script, dice.choice(answer.places).submit.argv[1:]) == "started", directives
                assert emitted.text, directives
            if emitted.text:
                script.write_text(emitted.text)
                assert outcome_of(slurm, script) == "started", emitted.text
                moved += answer.verdict != "yes"
    print(f"{moved} were moved to another partition")
    assert_balanced(verdicts)


def random_sweep(dice):
    """Returns the directives of a script, which for a request made of flags has none, and the flags."""
    copies = dice.choice([2, 2, 3, 4, 6, 9, 14])
    if dice.random() < 0.45:
        flags = {"copies": str(copies), "cpu": dice.choice(["", "3", "6", "12"]), "nodes": dice.choice("1112")}
        flags["gpu"] = dice.choice(["", "", "a100:1", "v100,a100:1", "t4,a100:2"]) or ("" if flags["cpu"] else "a100:1")
        flags["queue"] = dice.choice(
            ["gpu", "cards,debug", "pergpu"] if flags["gpu"] else ["batch", "percpu,debug", "capped"]
        )
        return [], flags | {"mem": dice.choice(["", "4G", "30G"])}
    directives = random_directives(dice)
    while "hetjob" in directives:
        directives = random_directives(dice)
    if dice.random() < 0.5:
        return directives, {"copies": str(copies)}
    array = dice.choice([f"1-{copies}", f"0-{3 * copies - 1}:3", f"1-{3 * copies}%{copies}"])
    return [*directives, f"--array={array}"], {}


def submitted(slurm, script, options):
    return slurm.attempt("sbatch", "-J", "sweep", "-o", "/dev/null", *options, script).returncode == 0


def running(slurm):
    """Returns how many of the sweep's jobs run, once Slurm has decided on each."""

    def decided():
        rows = slurm.run("squeue", "-h", "-r", "-n", "sweep", "-o", "%T %r").splitlines()
        return "PENDING None" not in rows and [sum(not row.startswith("PENDING") for row in rows)]

    return wait_for("Slurm to decide on the sweep", decided)[0]


def test_a_sweep_starts_exactly_its_copies(slurm, tmp_path):
    verdicts, started, script = Counter(), 0, tmp_path / "job.sh"
    for seed in SEEDS:
        dice = Random(seed)
        reports = occupied(slurm, dice)
        for _ in range(SWEEPS):
            directives, flags = random_sweep(dice)
            script.write_text(write_script(script, directives).read_text().replace("true", "exec sleep 600"))
            try:
                request = parse_request(flags, read_job_file(str(script)).request if directives else None)
            except ConfigError:
                continue
            answer, case = clustertop.fit(reports, request), (seed, directives, flags)
            verdicts[answer.verdict] += 1
            if answer.verdict == "unknown" or answer.doubts:
                print(case, answer.doubts)
                continue
            for place in dice.sample(answer.places, len(answer.places)):
                for _ in range(place.submit.times):
                    assert submitted(slurm, script, place.submit.argv[1:]), case
            copies = sum(place.copies for place in answer.places)
            wait_for(f"{copies} copies of {case}: {answer.places}", lambda copies=copies: running(slurm) >= copies, 30)
            if answer.verdict == "no" and (directives or answer.places):
                submitted(slurm, script, ["--array=0"] if directives else answer.places[0].submit.argv[1:])
            assert running(slurm) == copies, case
            started += copies
            slurm.run("scancel", "-n", "sweep", "--state=PENDING")
            slurm.run("scancel", "-n", "sweep")
            wait_for("the sweep to end", lambda: not slurm.run("squeue", "-h", "-n", "sweep", "-t", "PD,R,CG,CF"))
    print(f"{started} copies started")
    assert_balanced(verdicts)


def test_seven_launchers_all_start_although_no_cluster_has_room_for_all(slurm, tmp_path):
    script = tmp_path / "job.sh"
    script.write_text("#!/bin/sh\n#SBATCH --gres=gpu:a100:1 --mem=1G -p gpu -o /dev/null\nexec sleep 600\n")
    with slurm_cluster(*SETTINGS) as other:
        sources = "--from", f"one={slurm.address}", "--from", f"two={other.address}"
        command = [sys.executable, ROOT / "examples/launcher.py", script, *sources]
        launchers = [subprocess.Popen(command, stdout=subprocess.PIPE, text=True) for _ in range(7)]
        clusters = [launcher.communicate(timeout=180)[0].split()[0] for launcher in launchers]
        states = [state for site in (slurm, other) for state in site.run("squeue", "-h", "-o", "%T").split()]
        other.cancel_all()
    assert set(clusters) == {"one", "two"}
    assert states == ["RUNNING"] * 7


def test_submitit_takes_the_options(slurm, tmp_path):
    pytest.importorskip("submitit", reason="needs submitit: pip install submitit")
    command = [sys.executable, ROOT / "examples/with_submitit.py", slurm.address]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120, check=False)
    assert done.stdout.endswith("had 2 GPUs\n"), done.stderr


@pytest.mark.parametrize("indices", ["2999", "3000", "1-50%1", "1-51%1"])
def test_an_array_is_refused_where_slurm_refuses_it(slurm, tmp_path, indices):
    script = write_script(tmp_path / "job.sh", ["-p percpu", f"--array={indices}"])
    answer = clustertop.fit(clustertop.collect(slurm.address), read_job_file(str(script)).request)
    assert answer.verdict == ("yes" if submitted(slurm, script, []) else "no")
    assert answer.verdict == ("yes" if indices in ("2999", "1-50%1") else "no")


def test_a_partitions_cap_on_a_node_is_not_called_a_lack_of_cpus(slurm):
    slurm.wait_for_state(slurm.submit("-p", "capped", "-w", "cpu01", "-c", "10", "--mem=1G"), "RUNNING")
    request = parse_request({"cpu": "2", "mem": "1G", "nodes": "4", "queue": "capped"})
    misses = clustertop.fit(clustertop.collect(slurm.address), request).misses
    (reason,) = next(miss.reasons for miss in misses if miss.node == "cpu01")
    assert "free, but partition capped may use only 10 CPUs of a node, and has none left there" in reason.message
