"""The shipped rules, replayed by `promtool` on the `/metrics` that the server gives during an outage."""

import json
import re
from itertools import groupby

import pytest

from tests.support.kube_objects import listed, node, pod
from tests.support.programs import ROOT
from tests.support.prometheus import promtool
from tests.support.serve import read, site, stale

RULES = ROOT / "deploy/prometheus/alerts.yml"
RULES_TEXT = RULES.read_text()
GPU = "nvidia.com/gpu"
MINUTES_PER_SAMPLE = 2
HOUR = 60 // MINUTES_PER_SAMPLE
"""In samples."""
DRAINED = [f"drained-{number}" for number in range(4)]
NAMES = [*DRAINED, "all-gone", "one-gone", "one-unhealthy", "deleted", "sliced", "stuck", "broken"]
PULLING = {
    "phase": "Pending",
    "containerStatuses": [{"name": "main", "state": {"waiting": {"reason": "ImagePullBackOff"}}}],
}


def cluster(**changed):
    healthy = {name: node(name, {GPU: "8"}) for name in [*NAMES, *(f"good-{number}" for number in range(30))]}
    return [found for found in (healthy | changed).values() if found]


OUTAGE = cluster(
    **{name: node(name, {GPU: "8"}, unschedulable=True) for name in DRAINED},
    **{
        "all-gone": node("all-gone"),
        "one-gone": node("one-gone", {GPU: "7"}),
        "one-unhealthy": node("one-unhealthy", {GPU: "8"}, allocatable={GPU: "7"}),
        "deleted": None,
        "sliced": node("sliced", {GPU: "7", "nvidia.com/mig-1g.10gb": "7"}),
        "broken": node("broken", {GPU: "8"}, ready="False"),
        "pod": pod("pulling", "stuck", {GPU: "2"}, status=PULLING),
    },
)


@pytest.fixture(scope="module")
def scrapes(tmp_path_factory):
    """The samples of the cluster in each condition, by series."""

    def scraped(objects, change=lambda report: report):
        path = tmp_path_factory.mktemp("alerts") / "list.json"
        path.write_text(json.dumps(listed(*objects, pod("any", "good-0", {"cpu": "1"}))))
        with site(*map(change, read(f"lab={path}"))) as server:
            samples = server.scrape().samples
        return {series: value for series, value in samples.items() if series[0] in RULES_TEXT}

    return {
        "healthy": scraped(cluster()),
        "outage": scraped(OUTAGE),
        "all-drained": scraped([node("drained-0", {GPU: "8"}, unschedulable=True), node("good-0")]),
        "unreadable": scraped(OUTAGE, stale),
        "dead": {},
    }


@pytest.fixture
def firing(scrapes, tmp_path):
    """Replays each site's conditions, one for each sample. Returns the alerts that fire at the end, with their node."""

    def replay(**sites):
        series = []
        for instance, conditions in sites.items():
            for name, labels in {key for condition in set(conditions) for key in scrapes[condition]}:
                values = [scrapes[condition].get((name, labels), "stale") for condition in conditions]
                spelt = ",".join(f'{key}="{value}"' for key, value in {*labels, ("instance", instance)})
                series.append({"series": f"{name}{{{spelt}}}", "values": written(values)})
            ups = [int(condition != "dead") for condition in conditions]
            series.append({"series": f'up{{instance="{instance}"}}', "values": written(ups)})
        end = f"{(len(conditions) - 1) * MINUTES_PER_SAMPLE}m"
        question = {"expr": 'count by (alertname, node) (ALERTS{alertstate="firing"})', "eval_time": end}
        test = {"interval": f"{MINUTES_PER_SAMPLE}m", "input_series": series, "promql_expr_test": [question]}
        path = tmp_path / "test.yml"
        path.write_text(json.dumps({"rule_files": [str(RULES)], "evaluation_interval": "4m", "tests": [test]}))
        # No samples are expected, so promtool prints those that it found.
        done = promtool("test", "rules", path)
        said = done.stdout + done.stderr
        assert done.returncode == 0 or "got:" in said, said
        return set(re.findall(r'alertname="(\w+)"(?:, node="([\w-]+)")?', said))

    return replay


def written(values):
    runs = [(value, len(list(run))) for value, run in groupby(values)]
    return " ".join(
        f"stale{' _' * (length - 1)}" if value == "stale" else f"{value}x{length - 1}" for value, length in runs
    )


OUTAGE_ALERTS = {
    *(("NodeDrainedLong", name) for name in DRAINED),
    ("AcceleratorsLost", "all-gone"),
    ("AcceleratorsLost", "one-gone"),
    ("AcceleratorsMissing", "one-unhealthy"),
    ("NodeVanished", "deleted"),
    ("NodeDown", "broken"),
    ("StuckJobHoldsAccelerators", "stuck"),
}


def test_a_healthy_cluster_pages_nobody(firing):
    assert firing(east=["healthy"] * 2 * HOUR + ["healthy"]) == set()


def test_every_part_of_an_outage_pages_somebody_although_reads_fail_now_and_then(firing):
    hour = ["unreadable", *["outage"] * (HOUR - 1)]
    assert firing(east=["healthy"] * HOUR + hour * 13 + ["outage"]) == OUTAGE_ALERTS


def test_a_short_outage_pages_nobody(firing):
    assert firing(east=["healthy"] * HOUR + ["outage"] * 5 + ["healthy"] * 4) == set()


def test_one_failed_read_does_not_reset_the_alert_about_a_model(firing):
    conditions = (["unreadable"] + ["all-drained"] * 23) * 2 + ["all-drained"]
    assert ("AcceleratorsUnavailable", "") in firing(east=conditions)


def test_the_nodes_of_a_cluster_that_cannot_be_read_have_not_vanished(firing):
    assert firing(east=["healthy"] * HOUR + ["unreadable"] * HOUR + ["unreadable"]) == {("ClusterUnreadable", "")}


def test_one_silent_site_among_several_pages_somebody(firing):
    found = firing(east=["healthy"] * HOUR + ["dead"] * (HOUR + 1), west=["healthy"] * (2 * HOUR + 1))
    assert found == {("ClusterSilent", "")}
