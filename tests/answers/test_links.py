"""Every figure leads to exactly the rows behind it."""

from collections import Counter
from functools import cache

import pytest
from msgspec.structs import replace

import clustertop
from clustertop.answers.catalog import tables
from clustertop.answers.summary import SUMMARY
from clustertop.answers.usage import fleet_row, holders_of
from clustertop.model import Allocation, ConfigError, Job, Ledger, Node, Report, Snapshot, totals_of
from clustertop.model.keys import WHOLE_DEVICES, class_of, demand_key, is_accelerator
from clustertop.model.units import now
from clustertop.privacy.serving import hide_report
from clustertop.sources.policies import policy_for
from clustertop.sources.schedulers import scheduler_words
from tests.support import slurm_campus
from tests.support.kubernetes import LAB
from tests.support.programs import ROOT

TABLES = {**tables(), "summary": SUMMARY}
DEMO = "demo:?at=2026-01-05T10:00:00Z"


@cache
def fleet(is_hidden=False):
    if is_hidden:
        return [hide_report(report, b"key", policy_for, scheduler_words()) for report in fleet()]
    captures = sorted((ROOT / "tests/release/data/format-1").glob("*.tgz"))
    captures += [ROOT / "tests/data" / folder for folder in ("gridengine", "slurm/campus")]
    return clustertop.collect(DEMO, LAB, *captures, config="/dev/null")


def rows_of(name, reports, /, **typed):
    return TABLES[name].rows(TABLES[name].context(reports, {key: [text] for key, text in typed.items()}))


def followed(name, reports, **given):
    """Yields each row and column that has a link to a table, with the rows that it leads to."""
    typed, count = {key: [text] for key, text in given.items()}, 0
    table, context = TABLES[name], TABLES[name].context(reports, typed)
    for row in table.rows(context):
        for column in table.given(context.parameters).columns:
            if column.link and (link := column.link(row)) and link.view in TABLES:
                within = [report for report in reports if link.all_clusters or report.cluster == row.cluster]
                target = TABLES[link.view]
                assert {*link.parameters, *link.keeps} <= {parameter.name for parameter in target.parameters}
                asked, count = target.context(within, link.typed(typed)), count + 1
                assert row.cluster not in target.unmatchable(asked)
                yield row, column.key, target.rows(asked)
    assert count


def nodes_in(reports, rows):
    names = {(row.cluster, row.name) for row in rows}
    return [node for report in reports for node in report.snapshot.nodes or () if (report.cluster, node.name) in names]


def asked_for(jobs, key):
    return sum(
        amount * job.count
        for job in jobs
        for own, amount in job.requested.items()
        if (demand_key(own) if is_accelerator(own) else own) == key
    )


def held_in(reports, jobs, is_wanted):
    """A card that several of these jobs share counts once."""
    ids = {(job.cluster, job.id) for job in jobs}
    twice = sum(
        max(0, sum((report.cluster, job_id) in ids for job_id in device.job_ids or ()) - 1)
        for report in reports
        for node in report.snapshot.nodes or ()
        for device in node.devices or ()
        if is_wanted(device.key) and "shared" not in device.key
    )
    return sum(amount for job in jobs for key, amount in job.accelerators.items() if is_wanted(key)) - twice


@pytest.mark.parametrize("given", [{}, {"model": "a100"}, {"queue": "ml"}, {"state": "ready"}], ids=str)
def test_the_summary(given):
    with_nodes = [report for report in fleet() if report.snapshot.nodes is not None]
    for row, column, found in followed("summary", with_nodes, **given):
        if column == "resource" or getattr(row, column) is None:
            continue
        if column.startswith("waiting"):
            assert asked_for(found, row.resource) == getattr(row, column), (row, column)
        else:
            total = totals_of(nodes_in(fleet(), found))[row.resource]
            assert getattr(total, column) == getattr(row, column), (row, column)


@pytest.mark.parametrize("is_hidden", [False, True])
@pytest.mark.parametrize("by", ["owner", "user", "account", "queue", "group", "model"])
def test_usage(by, is_hidden):
    check_usage(fleet(is_hidden), by=by)


@pytest.mark.parametrize(
    "given", [{"by": "label:project"}, {"by": "account", "user": "user1"}, {"queue": "ml"}], ids=str
)
def test_usage_by_a_label_and_under_filters(given):
    check_usage(fleet(), **given)


def check_usage(reports, **given):
    for row, column, found in followed("usage", reports, **given):
        if row.unexplained or column == "name":
            continue
        if column.endswith("jobs"):
            total = sum(job.count for job in found)
        elif column == "holder_cards":
            total = held_in(reports, found, lambda key: class_of(key) in WHOLE_DEVICES)
        elif column == "allocated":
            total = held_in(reports, found, row.resource.__eq__)
        elif column in ("waiting", "waiting_on_limits"):
            total = asked_for(found, row.resource)
        elif any(len(job.accelerators) > 1 for job in found):
            continue
        else:
            total = sum(getattr(job, column.removeprefix("waiting_")) * job.count for job in found)
        assert total == getattr(row, column), (row, column)


def test_queues():
    for row, column, found in followed("queues", fleet()):
        if column in ("nodes", "cpu", "gpu"):
            assert len(found) == row.nodes
            assert totals_of(nodes_in(fleet(), found)) == row.resources
        elif column == "allocated":
            assert sum(job.cpu for job in found) == row.allocated.get("cpu", 0)
        elif column.startswith("waiting"):
            assert asked_for(found, "cpu") == getattr(row, column).get("cpu", 0)
        elif column != "name":
            assert sum(job.count for job in found) == getattr(row, column)


def test_nodes():
    for row, _, found in followed("nodes", fleet()):
        assert len(found) == row.jobs


def cluster(name, nodes, *jobs):
    snapshot = Snapshot(scheduler="slurm", observed_at=now(), totals=totals_of(nodes), nodes=tuple(nodes), jobs=jobs)
    return Report(cluster=name, source="", status="ok", attempted_at=now(), snapshot=snapshot)


def node(name, free):
    ledgers = {key: Ledger.of(total=8, allocatable=8, allocated=8 - count, usable=True) for key, count in free.items()}
    return Node(name=name, state="ready", resources=ledgers)


def job(name, on, held, **fields):
    return Job(id=name, state="running", requested=held, allocations=(Allocation(on, held),), **fields)


NODES = [
    node("mixed", {"gpu/a100": 0, "gpu/v100": 1}),
    node("big", {"gpu/a100-80gb": 2}),
    node("plain", {"gpu": 1}),
    node("sliced", {"gpu-shared/a100": 3}),
    node("small", {"cpu": 1}),
]
ONE = cluster(
    "one",
    NODES,
    job("1", "sliced", {"gpu-shared/a100": 5}, user="alice", account="biochem"),
    job("2", "mixed", {"gpu/a100": 2}, user="li", account="chem"),
    job("3", "small", {"cpu": 7}, user="li", account="chem"),
    job("4", "big", {"gpu/a100-80gb": 3}, user="bo"),
)


@pytest.mark.parametrize(
    ("typed", "names"),
    [
        ({"resource": "gpu/a100"}, ["mixed"]),
        ({"resource": "gpu"}, ["plain"]),
        ({"resource": "gpu/*"}, ["mixed", "big", "plain"]),
        ({"resource": "none"}, ["small"]),
        ({"resource": "gpu/a100", "free": "true"}, []),
        ({"model": "a100", "free": "true"}, ["big", "sliced"]),
        ({"free": "true"}, ["mixed", "big", "plain", "sliced"]),
        ({"owner": "li"}, ["mixed", "small"]),
        ({"account": "chem"}, ["mixed", "small"]),
    ],
)
def test_filters_on_nodes_are_exact(typed, names):
    assert [row.name for row in rows_of("nodes", [ONE], **typed)] == names


def test_a_search_finds_an_owner_on_a_node_without_accelerators():
    assert "li" in TABLES["nodes"].search_texts(rows_of("nodes", [ONE], name="small"))[0].split()


def test_holders_rank_by_whole_cards_over_the_fleet():
    two = cluster("two", NODES, job("1", "plain", {"gpu": 2}, user="li"))
    holders = holders_of(rows_of("usage", [ONE, two]))
    assert [(holder.name, holder.cards) for holder in holders] == [("li", 4), ("bo", 3), ("alice", 0)]
    assert Counter(row.cluster for row in holders[0].rows) == {"one": 2, "two": 1}


@pytest.mark.parametrize(("typed", "jobs", "cpu"), [({}, 3, 10), ({"resource": "gpu/v100"}, 1, 0)])
def test_a_holders_total_counts_a_job_with_two_models_once(typed, jobs, cpu):
    two = cluster("two", NODES, job("2", "mixed", {"gpu/a100": 1, "gpu/v100": 1, "cpu": 3}, user="li"))
    context = TABLES["usage"].context([ONE, two], {key: [text] for key, text in typed.items()})
    (holder,) = [holder for holder in holders_of(TABLES["usage"].rows(context)) if holder.name == "li"]
    total = fleet_row(context, holder)
    assert (total.jobs, total.cpu) == (jobs, cpu)


def test_nodes_picked_by_their_jobs_are_incomplete_where_the_jobs_are_unknown():
    blind = replace(ONE, snapshot=replace(ONE.snapshot, jobs=None))
    assert TABLES["nodes"].incomplete(TABLES["nodes"].context([blind], {"owner": ["li"]})) == ["one"]


@pytest.mark.parametrize("name", ["nodes", "jobs", "usage"])
@pytest.mark.parametrize("typed", [{"owner": ["user01"]}, {"account": ["chem"]}, {"group": ["nlp/eval"]}], ids=str)
def test_a_real_name_gets_no_answer_where_names_are_hidden(name, typed):
    context = TABLES[name].context(fleet(True)[:2], typed)
    assert TABLES[name].rows(context) == []
    assert TABLES[name].incomplete(context) == ["demo-train", "demo-hpc"]


def test_a_hidden_label_is_not_taken_for_none():
    context = TABLES["usage"].context(fleet(True)[:1], {"by": ["label:project"]})
    assert TABLES["usage"].rows(context) == []
    assert TABLES["usage"].incomplete(context) == ["demo-train"]


def test_part_of_a_key_is_refused():
    with pytest.raises(ConfigError, match="give a whole key"):
        rows_of("nodes", [ONE], resource="a100")


def test_past_jobs_take_a_filter_or_refuse_it(cli):
    asked = "jobs", "--from", DEMO, "--during", "2026-01-04"
    assert {row["account"] for row in cli.rows(*asked, "--account", "chem")} == {"chem"}
    assert "--counted is 'cards'" in cli(*asked, "--counted", "cards", status=2).stderr
    assert "--node does not apply to --since" in cli(*asked, "--node", "a1", status=2).stderr


def test_a_report_counts_the_listed_runs_also_over_a_gap_in_the_records(cli):
    asked = "--from", DEMO, "--cluster", "demo-lab", "--since", "2025-12-27", "--until", "2026-01-02"
    (cluster,) = cli.json("report", *asked, status=None)["clusters"]
    assert cluster["coverage"] < 1
    for counted, field in ("jobs", "jobs"), ("failed", "failed_jobs"):
        assert len(cli.json("jobs", *asked, "--counted", counted, status=None)["rows"]) == cluster["total"][field]


def test_an_accounts_limit_leads_also_to_the_jobs_of_the_accounts_below_it(tmp_path):
    limited = "GrpWall=N(66.21)\n    GrpTRES=cpu=N(44)", "GrpWall=N(66.21)\n    GrpTRES=cpu=99(44)"
    reports = clustertop.collect(slurm_campus.save(tmp_path, assoc_mgr=[limited]), config="/dev/null")
    context = TABLES["limits"].context(reports, {"all": ["true"]})
    (row,) = (row for row in TABLES["limits"].rows(context) if row.owner == "cs")
    assert row.accounts_below == ("nlp", "vision")
    link = next(column.link(row) for column in TABLES["limits"].columns if column.key == "owner")
    assert set(row.jobs) < {job.id for job in rows_of("jobs", reports, **link.parameters)}
