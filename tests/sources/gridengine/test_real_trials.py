"""Seeded requests against a real Grid Engine: every yes starts, and every no waits or is refused."""

import os
import random
from collections import Counter
from typing import NamedTuple

import pytest

from clustertop import Request, fit
from clustertop.analysis.viewer import seen_by
from clustertop.model.units import GIB, now
from clustertop.sources.job_files import request_in
from clustertop.transport.document import Document
from tests.support.gridengine import USERS
from tests.support.ledgers import read_one

IS_FULL = bool(os.environ.get("CLUSTERTOP_TEST_FULL"))
TRIALS = 150 if IS_FULL else 30


class Wish(NamedTuple):
    request: Request
    options: list[str]
    """What somebody who knows the site would tell qsub, without our help."""
    script: str = "sleep 3600\n"


def sometimes(dice, chance, *choices):
    return [dice.choice(choices)] if dice.random() < chance else []


def script_wish(dice):
    lines = sometimes(
        dice,
        0.6,
        *(f"-pe smp {slots}" for slots in (2, 3, 4, 7, 9, "2-6")),
        "-pe mpi 5",
        "-pe mpi 14",
        "-pe pairs 4",
        "-pe pairs 3-8",
        "-pe m* 9",
    )
    lines += sometimes(dice, 0.4, "-l gpu=1", "-l g=2", "-l gpu_card=1", "-l gpu=1,gpu_type=a100", "-l gt='v*',gpu=1")
    lines += sometimes(dice, 0.3, "-l h_vmem=2G", "-l h_vmem=6G", "-l h_vmem=20000M")
    lines += sometimes(dice, 0.3, "-l h_rt=1800", "-l h_rt=1:30:00", "-l h_rt=72:00:00")
    lines += sometimes(
        dice, 0.5, "-q all.q", "-q gpu.q", "-q short.q", "-q all.q@@cpuhosts", "-q '*@gpu01'", "-q short.q,gpu.q"
    )
    lines += sometimes(dice, 0.15, "-P vision")
    lines += sometimes(
        dice, 0.2, "-l matlab=1", "-l matlab=2", "-l exclusive=true", "-l hostname=cpu02", "-l arch=lx-*"
    )
    script = "#!/bin/sh\n" + "".join(f"#$ {line}\n" for line in ["-N trial", *lines]) + "sleep 3600\n"
    return Wish(request_in(Document.of("job.sh", script.encode(), now())), [], script)


def flag_wish(dice):
    cpus, gpus, gib = dice.choice([1, 1, 2, 4, 8]), dice.choice([0, 0, 1, 2, 4]), dice.choice([2, 8, 32, 64])
    queues, hours = sometimes(dice, 0.4, "all.q", "gpu.q", "short.q"), dice.choice([1, 2, 60])
    amounts = {"cpu": cpus * 1000, "gpu": gpus, "memory": gib * GIB}
    request = Request(resources=amounts, queues=tuple(queues), time_limit_seconds=hours * 3600)
    options = ["-l", f"gpu={gpus / cpus},h_vmem={gib * 1024 // cpus}M,h_rt={hours}:0:0".removeprefix("gpu=0.0,")]
    return Wish(request, [*options, *(["-pe", "smp", cpus] if cpus > 1 else []), *(["-q", *queues] if queues else [])])


@pytest.mark.timeout(900)
def test_every_yes_starts_and_every_no_waits(cluster, tmp_path):
    (config := tmp_path / "config.toml").write_text('[resources]\ngpu_card = "gpu"\n')
    dice, verdicts = random.Random(22), Counter()
    report, running, waiting = None, [], {}
    for trial in range(TRIALS):
        report = report or read_one("gridengine:", config=config)
        user, wish = dice.choice(list(USERS)), dice.choice([script_wish, script_wish, flag_wish])(dice)
        answer = fit([seen_by(report, user, (USERS[user][1],))], wish.request)
        verdicts[answer.verdict] += 1
        told = f"trial {trial}: {user} {wish.options or wish.script}"
        if answer.verdict == "no":
            if job := cluster.try_submit(*wish.options, user=user, script=wish.script):
                waiting[job] = told
        elif answer.verdict == "yes":
            options = dice.choice(answer.places).submit.argv[1:] if wish.options or trial % 2 else ()
            running.append(cluster.submit(*options, user=user, script=wish.script))
            try:
                cluster.wait_for_state(running[-1], "r", seconds=20)
            except TimeoutError:
                pytest.fail(f"{told} {options} did not start:\n{cluster.run('qstat', '-j', running[-1])[-900:]}")
            # Jobs are tried in the order in which they came, so the scheduler has now passed over the others.
            check_that_none_started(cluster, waiting)
            ended = [running.pop(dice.randrange(len(running))) for _ in range(2 * (len(running) > 7))]
            cluster.delete(*waiting)
            cluster.delete(*ended)
            if dice.random() < 0.2:
                cluster.run("qmod", "-e", "*")
                cluster.run("qmod", "-d", dice.choice(["*@gpu02", "all.q@cpu01", "gpu.q@gpu01"]))
            report, waiting = None, {}
    last = cluster.submit(user="carol")
    cluster.wait_for_state(last, "r")
    check_that_none_started(cluster, waiting)
    print(verdicts)
    assert verdicts["unknown"] <= TRIALS * 0.05
    assert min(verdicts["yes"], verdicts["no"]) >= TRIALS * (0.3 if IS_FULL else 0.2)


def check_that_none_started(cluster, waiting):
    states = cluster.states()
    assert [told for job, told in waiting.items() if states[job] != "qw"] == [], cluster.run("qstat", "-f", "-u", "*")
