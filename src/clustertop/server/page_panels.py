"""What the panels of a node and of a job say. Their sums and sentences are those of `nodes -d` and `why`."""

from collections.abc import Iterator, Sequence

from msgspec import Struct

from clustertop.analysis.fit.answer import Alternative
from clustertop.analysis.gangs import partial_gangs
from clustertop.analysis.status import ClusterStatus
from clustertop.analysis.why.answer import Explanation, WhyAnswer
from clustertop.answers.jobs import JobRow
from clustertop.answers.node_details import NodeDetailRow, sum_lines, summed_keys
from clustertop.answers.parameters import CLUSTER, Parameter
from clustertop.answers.questions import JOB, WHY
from clustertop.answers.why import explanation_facts, explanation_sentences
from clustertop.model import Snapshot
from clustertop.render import cells
from clustertop.server.api import Endpoint, answer_question
from clustertop.server.published import PublishedState
from clustertop.server.query import Query
from clustertop.sources.policies import policy_for

_NAME = Parameter("name", "The node's name, or the job's id.", required=True)


class Term(Struct):
    """One line of the subtraction that leads to what is free."""

    label: str
    job: str | None
    figures: list[str]


class NodePanel(Struct):
    clusters: list[ClusterStatus]
    node: NodeDetailRow | None = None
    state: str = ""
    """The word for its state that people see."""
    summed: Sequence[str] = ()
    """The resource key of each figure of a term."""
    terms: Sequence[Term] = ()


class Why(Struct):
    sentences: list[tuple[str, str | None]]
    """Each with its tone."""
    facts: list[tuple[str, str, Sequence[str]]]
    """Each has a label, a text, and the nodes or jobs that the text names."""
    nodes: Sequence[str]
    jobs: Sequence[str]
    alternatives: Sequence[Alternative]


class Gang(Struct):
    """A gang that holds accelerators while some of its jobs find no node."""

    placed: int
    waiting: list[str]


class JobPanel(Struct):
    clusters: list[ClusterStatus]
    job: JobRow | None = None
    why: Why | None = None
    gang: Gang | None = None


def _node(state: PublishedState, query: Query) -> NodePanel:
    built = state.table("node-details", query)
    clusters = [ClusterStatus.of(report) for report in built.context.reports]
    if (row := next((row for row in built.rows if row.name == query.value(_NAME)), None)) is None:
        return NodePanel(clusters)
    keys = summed_keys(row)
    terms = [Term(line.label, line.job, [line.text(key) for key in keys]) for line in sum_lines(row)]
    return NodePanel(clusters, row, cells.node_state(row.state, row.dedicated_to).text, keys, terms)


def _job(state: PublishedState, query: Query) -> JobPanel:
    built = state.table("jobs", query)
    clusters = [ClusterStatus.of(report) for report in built.context.reports]
    if (row := next((row for row in built.rows if row.id == query.value(_NAME)), None)) is None:
        return JobPanel(clusters)
    answer = answer_question(WHY, state, Query(((CLUSTER.name, row.cluster), (JOB.name, row.id))))
    if (job := next((job for job in answer.jobs if job.id == row.id), None)) is None:
        return JobPanel(clusters, row)
    why = Why(
        sentences=[(sentence.text, sentence.tone) for sentence in explanation_sentences(job, answer)],
        facts=list(_facts(job, answer)),
        nodes=job.nodes_with_room,
        jobs=_jobs_named(job),
        alternatives=job.alternatives,
    )
    return JobPanel(clusters, row, why, _gang_of(row.id, dict(built.context.snapshots())[row.cluster]))


def _gang_of(job_id: str, snapshot: Snapshot) -> Gang | None:
    for gang in partial_gangs(snapshot, policy_for(snapshot)):
        if any(job.id == job_id for job in (*gang.placed, *gang.waiting)):
            return Gang(len(gang.placed), [job.id for job in gang.waiting])
    return None


def _jobs_named(job: Explanation) -> list[str]:
    depended_on = [other.id for other in job.dependencies if other.id and other.state]
    return [*job.first_ahead, *job.must_end_first, *(holder.id for holder in job.holders), *depended_on]


def _facts(job: Explanation, answer: WhyAnswer) -> Iterator[tuple[str, str, Sequence[str]]]:
    """A job's id may be any number, so only the facts that list jobs or nodes get links."""
    named = {"Room on": job.nodes_with_room, "Ahead": job.first_ahead, "Planned": job.must_end_first}
    named |= dict.fromkeys(("Held by", "Depends on", ""), tuple(_jobs_named(job)))
    for label, text in explanation_facts(job, answer):
        yield label, text, named.get(label, ())


def panel_endpoints() -> list[Endpoint]:
    return [
        Endpoint("/page/node", "One node.", (CLUSTER, _NAME), NodePanel, _node),
        Endpoint("/page/job", "One job, and why it is in its state.", (CLUSTER, _NAME), JobPanel, _job),
    ]
