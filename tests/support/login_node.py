"""A login node whose site config names a hub, and what its users cost the controller."""

import re

_CALLS = re.compile(r"^\s+(REQUEST_\w+) +\( *[0-9]+\) +count:([0-9]+)", re.MULTILINE)

COMMANDS = (
    "top",
    "fit --gpu 1 --time 1h",
    "why {job}",
    "why --mine",
    "when {job}",
    "limits",
    "wait {job} --for started --max-wait 0",
    "report --since 1h",
    "jobs --all",
    "queues",
    "doctor",
    "clusters",
)


def site_config(url, *settings):
    return "\n".join([*settings, "[clusters.site]", f'url = "clustertop+{url}"', ""])


def questions_asked(slurm):
    """How often the controller has been asked for its state, by `sdiag`, whose own calls are left out."""
    counts = _CALLS.findall(slurm.run("sdiag"))
    return sum(int(count) for name, count in counts if name.endswith(("_INFO", "_FACTORS")) and "STATS" not in name)
