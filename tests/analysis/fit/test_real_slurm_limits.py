"""`fit` against a real Slurm with slurmdbd: every yes and every alternative starts, and every no does not."""

import os
import shlex
from collections import Counter
from contextlib import ExitStack
from random import Random

import pytest

from tests.support import random_slurm_limits
from tests.support.slurm_accounting import accounting_cluster, plans, settle, starts

SEEDS = range(20) if os.environ.get("CLUSTERTOP_TEST_FULL") else range(0, 20, 5)
REQUESTS_PER_SEED = 12


@pytest.fixture(scope="module")
def slurm():
    with accounting_cluster(*random_slurm_limits.SETTINGS) as cluster:
        random_slurm_limits.enrol(cluster)
        yield cluster


@pytest.mark.timeout(1500)  # All the seeds take about ten minutes.
def test_verdicts_are_slurms_own(slurm, cli, tmp_path):
    counts, wrong = Counter(), []
    for seed in SEEDS:
        random = Random(seed)
        with ExitStack() as stack:
            random_slurm_limits.set_rules(slurm, random, stack)
            stack.callback(slurm.cancel_all)
            _occupy(slurm, random)
            for number in range(REQUESTS_PER_SEED):
                ask = random_slurm_limits.random_ask(random)
                faults = _try(slurm, cli, ask, tmp_path, counts, by_flags=number % 2)
                wrong += [f"seed {seed}, request {number} as {ask.user}: {fault}" for fault in faults]
    print(dict(counts))
    total = len(SEEDS) * REQUESTS_PER_SEED
    assert wrong == []
    assert counts["yes"] >= 0.3 * total
    assert counts["no"] >= 0.3 * total
    assert counts["unknown"] <= 0.05 * total
    assert counts["alternatives"] > 0


@pytest.mark.timeout(600)
def test_a_sweep_starts_exactly_its_copies_within_the_limits(slurm, cli, tmp_path):
    started, script = 0, tmp_path / "job.sh"
    for seed in SEEDS[1::4]:
        random = Random(seed)
        with ExitStack() as stack:
            random_slurm_limits.set_rules(slurm, random, stack)
            stack.callback(slurm.cancel_all)
            for _ in range(5):
                ask = random_slurm_limits.random_ask(random)
                directives = [word for word in ask.sbatch if not word.startswith("--array")]
                script.write_text(f"#!/bin/sh\n#SBATCH {' '.join(directives)}\n")
                flags = "--copies", "6", "--no-preempt", "--as", ask.user, "--from", slurm.address
                answer = cli.json("fit", "-f", script, *flags, status=None)
                print(ask.sbatch, answer["verdict"], [place["copies"] for place in answer["places"]], answer["doubts"])
                places, before = [] if answer["doubts"] else answer["places"], slurm.states()
                for submit in (place["submit"] for place in places):
                    for _ in range(submit["times"]):
                        slurm.run(*submit["argv"], "-o", "/dev/null", "--wrap", "exec sleep 900", user=ask.user)
                settle(slurm)
                states = [state for job, state in slurm.states().items() if job not in before]
                assert states == ["RUNNING"] * sum(place["copies"] for place in places), (seed, ask)
                started += len(states)
    print(f"{started} copies started")
    assert started > 0


def _occupy(slurm, random):
    for _ in range(random.choice((4, 6, 9))):
        ask = random_slurm_limits.random_ask(random, is_large=True)
        slurm.attempt("sbatch", "-o", "/dev/null", *ask.sbatch, "--wrap", "exec sleep 900", user=ask.user)
    settle(slurm)


def _try(slurm, cli, ask, folder, counts, *, by_flags):
    """Yields each way in which Slurm contradicts the answer."""
    (script := folder / "job.sh").write_text(f"#!/bin/sh\n#SBATCH {' '.join(ask.sbatch)}\n")
    own_options, words = ([], ask.flags) if by_flags and ask.flags else (ask.sbatch, ["-f", script])
    before = plans(slurm)
    answer = cli.json("fit", *words, "--as", ask.user, "--from", slurm.address, status=None)
    verdict = answer["verdict"]
    counts[verdict] += 1
    if verdict == "yes":
        counts["by preempting"] += bool(answer["places"][0]["preempts"])
        attempts = [(True, [*own_options, *_options(answer["places"][0])])]
    elif verdict == "no":
        attempts = [(False, ask.sbatch)]
        attempts += [(True, [*own_options, *_options(other)]) for other in answer["alternatives"]]
    else:
        print(ask, answer["doubts"])
        attempts = []
    for position, (should_start, options) in enumerate(attempts):
        counts["alternatives"] += position > 0
        has_started, reason = starts(slurm, options, ask.user)
        if has_started != should_start:
            jobs = slurm.run("squeue", "-o", "%i %u %a %q %P %T %r %N %Y %S %l %Q %C %b %v")
            print(ask, jobs, slurm.run("scontrol", "show", "reservations"), sep="\n")
            yield f"{verdict}, but `{shlex.join(options)}` {'started' if has_started else f'did not: {reason}'}"
        if plans(slurm) != before:
            settle(slurm)
            if plans(slurm) != before:  # It has displaced a job, so the answer is no longer of this state.
                return


def _options(place):
    (line,) = place["lines"]
    return shlex.split(line)[1:-1]
