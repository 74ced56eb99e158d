"""A seeded stream of short jobs on the real Slurm, with `clustertop record` watching."""

import os
import time
from typing import NamedTuple

import pytest

from tests.support.cli import PROGRAM
from tests.support.programs import running, wait_for
from tests.support.slurm import slurm_cluster

SETTINGS = ("SchedulerParameters=sched_interval=1,bf_interval=1,batch_sched_delay=0,bf_resolution=2", "MinJobAge=20")
"""Jobs last seconds, so backfill's usual step of a minute would make Slurm's estimate worse than it need be."""
READ_SECONDS = 2
MOST_WAITING = 40
"""Users stop submitting at so long a line, so a slow machine does not let it grow without end."""


class Habit(NamedTuple):
    user: str
    seconds: float
    """The median run time."""
    minutes: tuple[int, ...]
    """The time limits that the user asks for."""
    sizes: tuple[str, ...]
    nice: int = 0


HABITS = (
    Habit("daemon", 8, (1,), ("-p batch -c 2", "-p batch -c 4", "-p batch -c 8")),
    Habit("bin", 14, (1, 2), ("-p batch -c 8", "-p batch -c 12", "-p batch -c 16")),
    Habit("sys", 12, (1, 2), ("-p batch -N 2 --ntasks-per-node 8", "-p batch -c 4 --mem 40G"), nice=20),
    Habit("sys", 12, (1, 2), ("-p batch -c 6", "-p batch -c 14"), nice=20),
    Habit("games", 8, (1,), ("-p gpu -c 4 --gres gpu:a100:1", "-p gpu -c 4 --gres gpu:a100:1")),
    Habit("man", 10, (1, 2), ("-p gpu -c 8 --gres gpu:a100:2",) * 3 + ("-p gpu -c 16 --gres gpu:a100:4",)),
)


def record_stream(rng, jobs, store):
    """Submits about four jobs in five seconds, and returns when the last has started and the store has seen that."""
    if os.getuid():
        pytest.skip("needs root, to submit jobs as several users")
    with slurm_cluster(*SETTINGS) as slurm:
        command = PROGRAM, "record", "--from", f"testbed={slurm.address}", "--history", store
        with running([*command, "--interval", READ_SECONDS], slurm.folder / "record.log") as recorder:
            wait_for("the recorder", store.exists)
            due = time.monotonic() + READ_SECONDS
            for _ in range(jobs):
                time.sleep(max(0, due - time.monotonic()))
                wait_for("the line to shorten", lambda: _waiting(slurm) < MOST_WAITING)
                due = max(due, time.monotonic() - 0.5) + 1 + rng.expovariate(4)
                _submit(slurm, rng)
            wait_for("the line to empty", lambda: not _waiting(slurm), 600)
            time.sleep(3 * READ_SECONDS)
            assert recorder.poll() is None, (slurm.folder / "record.log").read_text()
            recorder.terminate()
            recorder.wait(60)


def _submit(slurm, rng):
    habit = rng.choice(HABITS)
    seconds = min(50, max(2, round(habit.seconds * rng.lognormvariate(0, 0.5))))
    options = *rng.choice(habit.sizes).split(), "-t", rng.choice(habit.minutes), f"--nice={habit.nice}"
    slurm.run("sbatch", "-o", "/dev/null", *options, "--wrap", f"exec sleep {seconds}", user=habit.user)


def _waiting(slurm):
    return list(slurm.states().values()).count("PENDING")
