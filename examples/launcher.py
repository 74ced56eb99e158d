"""Submits an sbatch script to a Slurm cluster on which it starts now.

    python launcher.py job.sh [--from ADDRESS ...]

Launchers that start together all see the same free nodes, so if each took the best place, they would all take the same
one. This one asks how many copies of the job each place could start, and draws a place with those odds. If the others
were quicker there, it withdraws its job and looks again.
"""

import json
import os
import random
import shlex
import subprocess
import sys
import time
from pathlib import Path

LOOKS = 10
SECONDS_TO_START = 30
MANY = 1000


def places_with_room(script, flags):
    command = [sys.executable, "-m", "clustertop", "fit", "-f", script, "--copies", str(MANY), "-o", "json", *flags]
    done = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
    if done.returncode == 2:
        sys.exit(2)
    # The verdict is about all the copies. The places hold whatever it is, unless there are doubts about them.
    answer = json.loads(done.stdout)
    return [place for place in answer["places"] if place["scheduler"] == "slurm" and not answer["doubts"]]


def run(submit, argv, stdin=""):
    """Runs a command of the scheduler where the cluster was read: here, or on its login node."""
    command = [*submit["ssh_argv"], shlex.join(argv)] if submit["ssh_host"] else argv
    environment = os.environ | submit["environment"]
    return subprocess.run(command, input=stdin, env=environment, stdout=subprocess.PIPE, text=True, check=True).stdout


def has_started(submit, job):
    for _ in range(SECONDS_TO_START):
        state, reason = run(submit, ["squeue", "-h", "-t", "all", "-j", job, "-o", "%T %r"]).split()[:2]
        if state != "PENDING":
            return True
        if reason != "None":  # The scheduler has looked at the job, and passed it over.
            return False
        time.sleep(1)
    return False


def launch(script, *flags):
    for _ in range(LOOKS):
        if not (places := places_with_room(script, flags)):
            sys.exit("No cluster has room now.")
        (place,) = random.choices(places, weights=[place["copies"] for place in places])
        submit = place["submit"]
        job = run(submit, [*submit["argv"], "--parsable"], Path(script).read_text()).strip().partition(";")[0]
        if not has_started(submit, job):
            run(submit, ["scancel", "--state=PENDING", job])
        # It may have started just before it was withdrawn.
        if run(submit, ["squeue", "-h", "-t", "all", "-j", job, "-o", "%T"]).strip() != "CANCELLED":
            return place["cluster"], job
    sys.exit("Other jobs took the room each time.")


if __name__ == "__main__":
    print(*launch(*sys.argv[1:]))
