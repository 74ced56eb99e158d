import os
import re

import pytest
from msgspec.structs import replace

from clustertop.model import Gap, Ledger, Node, Queue, Total, totals_of
from clustertop.render.metrics.fleet import cluster_lines, fleet_page
from clustertop.render.metrics.fleet_families import FAMILIES, SECTIONS
from clustertop.render.metrics.manual import markdown_table
from tests.support.programs import ROOT
from tests.support.prometheus import Scrape, promtool
from tests.support.serve import DEMO, LAB, changed, down, read, site, stale

HEALTH = {family.name for family in SECTIONS["Health"]}


def scrape(*reports, per_user=False):
    return Scrape(b"".join(fleet_page([cluster_lines(report, per_user) for report in reports])))


def added(page, name, **labels):
    return sum(value for _, value in page.series(f"clustertop_{name}", **labels))


def test_totals_are_the_snapshots_in_base_units():
    (lab,) = read(LAB)
    page, totals = scrape(lab), lab.snapshot.totals
    a100 = {"class": "gpu", "model": "a100-sxm4-80gb"}
    for state in "allocated", "unavailable", "free":
        assert page.value("clustertop_cpu_cores", state=state) == getattr(totals["cpu"], state) / 1000
        assert page.value("clustertop_memory_bytes", state=state) == getattr(totals["memory"], state)
        assert page.value("clustertop_accelerators", state=state, **a100) == getattr(
            totals["gpu/a100-sxm4-80gb"], state
        )
    assert page.value("clustertop_storage_capacity_bytes") == totals["storage"].total
    assert (
        page.value("clustertop_accelerators_restricted", **{"class": "npu"}) == totals["npu/ascend910"].restricted > 0
    )
    assert page.value("clustertop_accelerators_waiting", model="any", **{"class": "gpu"}) == 11
    assert page.value("clustertop_accelerators_waiting", **a100) == 0
    assert page.value("clustertop_last_success_timestamp_seconds") == lab.snapshot.observed_at.timestamp()


def test_nodes_queues_and_users_add_up_to_their_cluster():
    page = scrape(read(DEMO)[1], per_user=True)
    held = added(page, "accelerators", state="allocated")
    assert held > 0
    for owner in "node", "queue", "user":
        assert added(page, f"{owner}_accelerators", state="allocated") == held
        assert added(page, f"{owner}_cpu_cores", state="allocated") == added(page, "cpu_cores", state="allocated")
    assert added(page, "queue_accelerators", state="waiting") == added(page, "accelerators_waiting") > 0
    assert added(page, "queue_jobs") == added(page, "user_jobs") == added(page, "jobs")
    assert added(page, "node_state") == added(page, "nodes") == 26


def test_users_get_series_only_on_request():
    assert "user" not in scrape(*read(DEMO)).text


@pytest.mark.parametrize("fail", [stale, down])
def test_a_cluster_that_is_not_up_has_only_its_health(fail):
    page = scrape(fail(read(DEMO)[0]))
    assert page.value("clustertop_up") == 0
    assert {name for name, _ in page.samples} <= HEALTH
    assert (page.value("clustertop_last_success_timestamp_seconds") is None) == (fail is down)


def test_an_unknown_figure_has_no_series_but_leaves_a_lower_bound():
    nodes = [
        Node(name=name, state="ready", resources={"gpu": Ledger.of(total=4, allocatable=4, allocated=n, usable=True)})
        for name, n in (("known", 1), ("unsure", None))
    ]
    gap = (Gap.JOBS_INCOMPLETE.notice("some are missing"),)
    page = scrape(replace(changed(read(DEMO)[0], nodes=nodes, totals=totals_of(nodes), warnings=gap), status="partial"))
    assert page.value("clustertop_partial") == page.value("clustertop_up") == 1
    assert page.value("clustertop_accelerators_capacity", model="unknown") == 8
    assert page.value("clustertop_accelerators_free_at_least") == 3
    assert page.value("clustertop_node_accelerators", state="free") == 3
    for name in "accelerators", "accelerators_waiting", "jobs", "queue_jobs":
        assert not page.series(f"clustertop_{name}")


def test_sums_over_only_some_nodes_are_no_more_than_a_lower_bound():
    whole = read(DEMO)[0]
    page = scrape(replace(changed(whole, warnings=[Gap.NODES_INCOMPLETE.notice("cut off")]), status="partial"))
    for name in "accelerators", "accelerators_capacity", "accelerators_restricted", "cpu_cores", "nodes":
        assert not page.series(f"clustertop_{name}")
    assert added(page, "accelerators_free_at_least") == added(scrape(whole), "accelerators", state="free") > 0
    assert page.series("clustertop_node_accelerators")


def test_a_cluster_that_cannot_be_rendered_is_down_and_freezes_no_other():
    first, second, _ = read(DEMO)
    with site(first, second) as server:
        server.show(stale(first), changed(second, totals={"cpu": Total(total=10**400)}))
        assert [value for _, value in server.scrape().series("clustertop_up")] == [0, 0]
        assert [report["status"] for report in server.reports().values()] == ["stale", "down"]


def test_waiting_work_that_is_kept_elsewhere_is_not_zero():
    text = scrape(changed(read(DEMO)[0], shows_waiting=False), per_user=True).text
    assert 'state="running"' in text
    assert not re.search(r'state="(pending|waiting)"|_waiting', text)


def test_awkward_names_stay_labels_and_promtool_accepts_every_family():
    name = 'a"b\\c\nnode="" # HELP é'
    resources = {
        key: Ledger.of(total=8, allocatable=8, allocated=1, usable=True, used=1)
        for key in ("cpu", "memory", "storage", "gpu/x")
    }
    amounts, demo = dict.fromkeys(resources, 1), read(DEMO)[1]
    nodes = [Node(name=name, state="ready", resources=resources)]
    jobs = [replace(job, requested=amounts) for job in demo.snapshot.jobs]
    queues = [Queue(name=name, state="open", quota=amounts)]
    odd = replace(changed(demo, nodes=nodes, totals=totals_of(nodes), queues=queues, jobs=jobs), cluster=name)
    page = scrape(odd, *read(DEMO), per_user=True)
    assert page.value("clustertop_node_accelerators", cluster=name, node=name, state="free") == 7
    assert set(page.types) == {family.name for family in FAMILIES if family not in SECTIONS["History"]}
    lint = promtool("check", "metrics", stdin=page.text)
    assert lint.returncode == 0
    assert lint.stderr == ""


def test_series_that_depart_are_gone_and_gzip_is_the_same_page():
    first, second, _ = read(DEMO)
    with site(first, second) as server:
        zipped = server.get("/metrics", {"Accept-Encoding": "gzip"})
        assert zipped.headers["Content-Encoding"] == "gzip"
        assert zipped.data == server.get("/metrics").data
        server.show(first)
        assert second.cluster in zipped.data.decode()
        assert second.cluster not in server.scrape().text


def test_the_docs_list_the_declarations():
    """UPDATE_DOCS=1 writes them."""
    path, mark = ROOT / "docs/metrics.md", "<!-- The rest is written from render/metrics/fleet_families.py. -->\n"
    tables = "".join(f"\n## {title}\n\n{markdown_table(families)}" for title, families in SECTIONS.items())
    expected = path.read_text().partition(mark)[0] + mark + tables
    if os.environ.get("UPDATE_DOCS"):
        path.write_text(expected)
    assert path.read_text() == expected
