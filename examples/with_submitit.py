"""Runs a Python function through submitit, in a partition of this Slurm cluster where it starts now.

python with_submitit.py [ADDRESS]
"""

import os
import sys

import submitit

import clustertop


def count_cards():
    return int(os.environ["SLURM_GPUS_ON_NODE"])


def main(address="slurm:"):
    request = clustertop.Request(
        resources={"gpu/h100": 2, "cpu": 4_000, "memory": 8 * 2**30},
        models=("gpu/h100", "gpu/a100"),
        time_limit_seconds=600,
    )
    answer = clustertop.fit(clustertop.collect(address), request)
    if answer.verdict != "yes":
        sys.exit("There is no room now.")
    submit = answer.places[0].submit
    os.environ.update(submit.environment)
    executor = submitit.SlurmExecutor(folder="logs")
    # submitit writes True as an option without a value, such as --exclusive.
    executor.update_parameters(additional_parameters={name: value or True for name, value in submit.options.items()})
    job = executor.submit(count_cards)
    print(f"job {job.job_id} in {submit.options['partition']} had {job.result()} GPUs")


if __name__ == "__main__":
    main(*sys.argv[1:])
