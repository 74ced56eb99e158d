"""`why` and `fit` on output saved from real Slurm, OpenPBS and Torque servers."""

import os
import shutil
from datetime import datetime
from pathlib import Path

import pytest

import clustertop
from clustertop.answers.questions import why
from tests.support.fit_clusters import fit, places
from tests.support.programs import TESTS

# Saved output is dated by its file. The times inside it are local, so this one is too.
RECORDED_AT = datetime.fromisoformat("2026-12-25T06:30:00").timestamp()
_PBS = "qstat-f.txt", "qstat-Qf.txt", "qstat-Bf.txt"
FILES = {
    "slurm": ("data/slurm/24.11", "scontrol-nodes-d.txt", "scontrol-jobs-d.txt", "scontrol-partitions-o.txt"),
    "openpbs": ("data/pbs/openpbs/cli", "pbsnodes-av.txt", *_PBS),
    "torque": ("data/pbs/torque/cli", "pbsnodes-a.txt", *_PBS),
}


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    reports = {}
    for scheduler, (origin, *names) in FILES.items():
        folder = tmp_path_factory.mktemp(scheduler)
        for name in names:
            copy = shutil.copy(TESTS / origin / name, folder)
            # OpenPBS's scheduling was turned off to hold the recording still.
            Path(copy).write_bytes(Path(copy).read_bytes().replace(b"scheduling = False", b"scheduling = True"))
            os.utime(copy, (RECORDED_AT, RECORDED_AT))
        reports[scheduler] = clustertop.collect(folder)
    return reports


@pytest.mark.parametrize(
    ("scheduler", "job", "words", "never"),
    [
        ("slurm", "15", "resources to become free", None),
        ("slurm", "16", "higher priority", None),
        ("slurm", "17", "another job", None),
        ("slurm", "18", "held by its owner", None),
        ("slurm", "19", "start time", None),
        ("slurm", "5_7", "as many tasks at once", None),
        ("slurm", "20", "more time than its partition allows", "partition debug allows 30m, not 2h"),
        ("slurm", "21", "a node that it needs is down", None),
        ("slurm", "14", "suspended", None),
        ("openpbs", "6", "as many tasks as it may", None),
        ("openpbs", "9", "suspended", None),
        ("openpbs", "11", "does not have as much mem", "only 512 GiB in all"),
        ("openpbs", "12", "held by its owner", None),
        ("openpbs", "13", "start time that it asked for", None),
        ("openpbs", "14", "afterok 2.head, 3.head", None),
        ("torque", "10", "as many tasks as it may", None),
        ("torque", "11", "suspended", None),
        ("torque", "13", "waits for its turn", None),
        ("torque", "14", "waits for its turn", None),
        ("torque", "15", "held by its owner", None),
        ("torque", "16", "start time that it asked for", None),
        ("torque", "17", "afterok 2.head, 3.head", None),
    ],
)
def test_each_recorded_reason(recorded, scheduler, job, words, never):
    (found,) = why(recorded[scheduler], job).jobs
    assert words in found.explanation.lower()
    assert never in found.never if never else found.never is None


def test_room_is_released_before_the_start_that_slurm_estimates(recorded):
    (found,) = why(recorded["slurm"], "16").jobs
    assert found.first_ahead == ("15",)
    assert found.released_by <= found.expected_start_at


def test_places(recorded):
    assert sorted(places(fit(*recorded["slurm"], gpu="1"))) == ["gpu01", "gpu03"]  # gpu02 is kept for a job that waits
    assert sorted(places(fit(*recorded["slurm"], gpu="1", time="1h"))) == ["gpu01", "gpu02", "gpu03"]
    assert fit(*recorded["slurm"], gpu="t4:2").verdict == "no"  # one has shards in use
    (place,) = fit(*recorded["openpbs"], gpu="2").places
    assert place.nodes == ("gpu01",)
    assert place.lines == ("qsub -q gpu -l select=1:ncpus=1:ngpus=2 job.sh",)
    assert sorted(places(fit(*recorded["openpbs"], cpu="5"))) == ["big01", "gpu01"]  # node05 is held exclusively
    assert "memory" in fit(*recorded["torque"], mem="8G").unchecked


@pytest.mark.parametrize(("scheduler", "job"), [("openpbs", "13"), ("torque", "16")])
def test_a_start_time_travels_as_a_time_so_that_each_viewer_gets_their_zone(recorded, scheduler, job):
    (found,) = why(recorded[scheduler], job).jobs
    assert f"{found.expected_start_at:%F}" == "2030-01-01"
