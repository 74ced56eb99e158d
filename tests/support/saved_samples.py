"""One cluster for each kind of saved file, as the outputs of the commands that make it up."""

import json
from functools import cache
from importlib import import_module

import yaml

from tests.support.makers import Chip, amd_smi, cnmon, hl_smi, npu_smi, rocm_smi
from tests.support.nvidia import Card, log, process
from tests.support.programs import TESTS


def own_samples():
    """By source, its `tests/sources/NAME/samples.py`, which has a `site` as in sites.py, and its `SAVED` files."""
    names = sorted(path.parent.name for path in TESTS.glob("sources/*/samples.py"))
    return {name: import_module(f"tests.sources.{name}.samples") for name in names}


def _files(folder, *names):
    return lambda: [(TESTS / folder / name).read_bytes().decode(errors="replace") for name in names]


def _kubernetes(dump):
    items = json.loads((TESTS / "data/kubernetes/lab/cluster.json").read_text())["items"]
    lists = [[item for item in items if item["kind"] == kind][:12] for kind in ("Node", "Pod")]
    return [dump({"apiVersion": "v1", "items": items, "kind": "List"}) for items in lists]


def _snapshots(form):
    from tests.support.cli import Cli

    address = "demo:?clusters=1&nodes=4&at=2026-01-05T10:00:00Z"
    return [Cli()("snapshot", "-o", form, "--from", f"{name}={address}").stdout for name in "ab"]


_TORQUE, _OPENPBS = "data/pbs/torque/cli", "data/pbs/openpbs/cli"
_CHIPS = Chip(20000, 90, (41, "python")), Chip()
_KINDS = {
    "kubectl json": ("kubectl get", lambda: _kubernetes(lambda listing: json.dumps(listing, indent=4) + "\n")),
    "kubectl yaml": ("kubectl get", lambda: _kubernetes(yaml.safe_dump)),
    "torque text": ("qstat", _files(_TORQUE, "pbsnodes-a.txt", "qstat-f.txt", "qstat-Qf.txt", "qstat-Bf.txt")),
    "torque xml": ("qstat -x", _files(_TORQUE, "pbsnodes-x.xml", "qstat-x.xml")),
    "torque table": ("qstat", _files(_TORQUE, "pbsnodes-a.txt", "qstat.txt")),
    "openpbs text": ("qstat", _files(_OPENPBS, "pbsnodes-av.txt", "qstat-f.txt", "qstat-Qf.txt", "qstat-Bf.txt")),
    "openpbs json": ("qstat", _files(_OPENPBS, "pbsnodes-av.json", "qstat-f.json", "qstat-Qf.json")),
    "scontrol": ("scontrol show", _files("data/slurm/24.11", "scontrol-nodes-d.txt", "scontrol-jobs-d.txt")),
    "scontrol -o": (
        "scontrol -o show",
        _files("data/slurm/22.05", "scontrol-nodes-o-d.txt", "scontrol-jobs-o-d.txt", "scontrol-partitions-o.txt"),
    ),
    "slurm json": ("curl", _files("data/slurm/22.05", "rest-nodes.json", "rest-jobs.json", "rest-partitions.json")),
    "mesos master": ("curl", _files("data/mesos/master", "state.json", "roles.json", "maintenance_status.json")),
    "mesos agent": ("curl", _files("data/mesos/agent", "state.json", "monitor_statistics.json")),
    "nvidia-smi": ("nvidia-smi -q -x", lambda: [log(Card(process(41), used="30000 MiB", busy="97 %"), Card())]),
    "amd-smi": ("amd-smi static --json", lambda: ["".join(amd_smi(*_CHIPS).values())]),
    "rocm-smi": ("rocm-smi --json", lambda: [rocm_smi(*_CHIPS)]),
    "npu-smi": ("npu-smi info", lambda: [npu_smi(*_CHIPS)]),
    "cnmon": ("cnmon", lambda: [cnmon(*_CHIPS)]),
    "hl-smi": ("hl-smi", lambda: [hl_smi(*_CHIPS)]),
    "snapshot json": ("clustertop snapshot", lambda: _snapshots("json")),
    "snapshot yaml": ("clustertop snapshot", lambda: _snapshots("yaml")),
}
for _samples in own_samples().values():
    _KINDS |= {kind: (typed, _files(*files)) for kind, (typed, *files) in _samples.SAVED.items()}
KINDS = list(_KINDS)


def command(kind):
    return _KINDS[kind][0]


@cache
def outputs(kind):
    return [text if text.endswith("\n") else f"{text}\n" for text in _KINDS[kind][1]()]
