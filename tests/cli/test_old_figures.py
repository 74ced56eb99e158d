"""Old figures say their age in every answer, and fresh ones say nothing."""

from datetime import timedelta

import msgspec
import pytest
from msgspec.structs import replace

from clustertop.answers import catalog
from clustertop.answers.past.common import PastTable
from clustertop.model import FORMAT, SnapshotFile
from clustertop.model.units import now
from tests.support.http import Reply, http_server
from tests.support.serve import read, stale

ARGUMENTS = {"fit": ["--cpu", "1"], "when": ["--cpu", "1"], "why": ["no-such-job"]}
COMMANDS = {
    name: [*(name if entry.command is None else entry.command).split(), *entry.flags[:1], *ARGUMENTS.get(name, ())]
    for name, entry in catalog.entries("command").items()
    if name != "idle"  # It needs a Prometheus.
    and not isinstance(entry.load(), PastTable)  # Its figures are not those of the last read.
}


@pytest.fixture
def saved(tmp_path):
    def save(age, change=lambda report: report):
        (report,) = read("lab=demo:?clusters=1&nodes=4")
        report = change(replace(report, snapshot=replace(report.snapshot, observed_at=now() - age)))
        path = tmp_path / "snapshot.json"
        path.write_bytes(msgspec.json.encode(SnapshotFile(FORMAT, (report,))))
        return "--from", path

    return save


@pytest.mark.parametrize("name", COMMANDS)
def test_text_says_the_age_once(cli, saved, name):
    result = cli(*COMMANDS[name], *saved(timedelta(days=400)), status=None)
    assert result.output.count("400d old") + result.stdout.count("400d ago") == 1


@pytest.mark.parametrize("name", COMMANDS)
@pytest.mark.parametrize(("age", "old"), [(timedelta(hours=1), True), (timedelta(), False)])
def test_json_says_whether_figures_are_old(cli, saved, name, age, old):
    assert cli.json(*COMMANDS[name], *saved(age), status=None)["clusters"][0]["old"] is old


def test_csv_says_the_age_on_stderr(cli, saved):
    assert "lab: these figures are 400d old, from 20" in cli("nodes", "-o", "csv", *saved(timedelta(days=400))).stderr


def test_fresh_figures_get_no_warning(cli, saved):
    assert "these figures are" not in cli("nodes", *saved(timedelta())).stderr


def test_a_stale_cluster_says_its_age_however_recent(cli, saved):
    assert "these figures are" in cli("nodes", *saved(timedelta(), stale), status=None).stderr


def test_a_hub_cannot_rule_out_a_job_that_was_just_submitted(cli, saved):
    source = saved(timedelta())
    cli("why", "987654321", *source, status=1)
    with http_server(lambda request: Reply(source[1].read_bytes())) as hub:
        result = cli("why", "987654321", "--from", f"clustertop+http://{hub}", status=3)
    assert "may be older than the job" in " ".join(result.stdout.split())
