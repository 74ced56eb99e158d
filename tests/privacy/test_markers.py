"""A marker in every text field of every record, for both `--anonymize` and `--hide-names`."""

import pytest
from msgspec.structs import replace

from clustertop import collect
from clustertop.model import Job, Node, Queue, Report, Snapshot
from clustertop.privacy import reports
from clustertop.privacy.names import Names
from clustertop.privacy.serving import hide_report
from clustertop.privacy.walker import rewrite
from clustertop.sources.anonymizing import anonymize_report
from clustertop.sources.policies import policy_for
from clustertop.sources.schedulers import BY_SCHEDULER, SCHEDULER_TYPES, scheduler_words
from tests.support.markers import MARKER, filled, marked
from tests.support.sites import SITES

NATIVE = {scheduler.name: scheduler.records() for scheduler in SCHEDULER_TYPES}
SCHEDULERS = list(BY_SCHEDULER)
# Rules take texts apart, so the marker also comes in the shapes that they look for.
SHAPES = "zebra", "Zebra7", "gpu/zebra", "7zebra", "zebra=zebra:zebra,zebra", "zebra@zebra.example", "nvidia.com/zebra"
PUBLIC_ON_A_SERVER = {".cluster", ".also_named", ".snapshot.nodes.name", ".snapshot.nodes.address"}


def served(report):
    return hide_report(report, b"key", policy_for, scheduler_words())


def with_public_machines(report, scheduler):
    """A server shows its machines' names and what they offer, so only those are left unmarked."""
    (node,) = report.snapshot.nodes
    node = replace(node, name="n1", address="n1", resources={}, resource_info={})
    return replace(report, snapshot=replace(report.snapshot, scheduler=scheduler, totals={}, nodes=(node,)))


@pytest.mark.parametrize("text", SHAPES)
@pytest.mark.parametrize("source", NATIVE)
def test_no_text_of_a_source_s_records_is_in_an_anonymized_capture(source, text):
    records, names = filled(NATIVE[source].records_type, text), Names(scheduler_words())
    assert marked(records)
    assert marked(rewrite(records, NATIVE[source].anonymizing_rules(names, records), names.text)) == set()


@pytest.mark.parametrize("text", SHAPES)
def test_no_text_of_the_model_is_in_an_anonymized_capture(text):
    assert marked(anonymize_report(filled(Report, text), Names(scheduler_words()))) == set()


@pytest.mark.parametrize("text", SHAPES)
@pytest.mark.parametrize("scheduler", SCHEDULERS)
def test_of_the_model_a_server_shows_only_the_cluster_s_name(scheduler, text):
    report = with_public_machines(filled(Report, text), scheduler)
    assert marked(served(report)) == {".cluster", ".also_named"}


@pytest.mark.parametrize("source", SITES)
def test_of_a_source_a_server_shows_only_the_names_of_machines(tmp_path, pbs_home, source):
    with SITES[source](tmp_path, pbs_home) as address:
        (report,) = collect(address)
    # A PBS job's id ends with its server.
    hosts = {".snapshot.jobs.id", ".snapshot.jobs.allocations.node", ".snapshot.jobs.constraints.values"}
    hosts |= {".snapshot.jobs.queueing.layout.required_nodes", ".snapshot.jobs.queueing.planned_nodes"}
    hosts |= {".snapshot.sections.name", ".snapshot.sections.node", ".snapshot.jobs.queueing.depends_on.job_id"}
    assert marked(report)
    assert marked(served(report)) <= PUBLIC_ON_A_SERVER | hosts


@pytest.mark.parametrize("kind", [Report, Snapshot, Node, Job, Queue])
@pytest.mark.parametrize(
    "hide", [served, lambda report: anonymize_report(report, Names(scheduler_words()))], ids=["serve", "capture"]
)
def test_a_new_field_is_hidden_until_it_is_declared(kind, hide):
    class Grown(kind, frozen=True, kw_only=True):
        submitter: str = MARKER
        history: dict[str, tuple[str, int]] | None = None

    report = with_public_machines(filled(Report, "plain"), "slurm")
    grown = filled(Grown, "plain")
    grown = replace(grown, submitter=MARKER, history={MARKER: (MARKER, 3)})
    if kind is Report:
        report = grown
    elif kind is Snapshot:
        report = replace(report, snapshot=grown)
    else:
        report = replace(report, snapshot=replace(report.snapshot, **{f"{kind.__name__.lower()}s": (grown,)}))
    assert len(marked(report)) == 3
    assert marked(hide(report)) == set()


def test_a_field_whose_type_changes_loses_its_declaration():
    report = replace(filled(Report, "plain"), cluster={MARKER: MARKER})
    assert (
        marked(
            rewrite(
                report,
                reports.rules(Names(scheduler_words()), report) | {"cluster": str},
                Names(scheduler_words()).text,
            )
        )
        == set()
    )
