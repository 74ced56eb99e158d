"""A fleet's series. Each cluster is rendered alone, so that reading one again does not cost rendering the others."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import get_args

from clustertop.analysis.counts import task_counts
from clustertop.analysis.gangs import gangs_by_node
from clustertop.analysis.holdings import demand_on_limits, held_by, requested_by, waiting_demand
from clustertop.analysis.limits import resource_name, tightest_counts
from clustertop.model import Amounts, Job, JobState, Node, NodeState, Report, Snapshot
from clustertop.model.keys import ANY_MODEL, class_of
from clustertop.model.units import CORE
from clustertop.policy import Policy
from clustertop.render.metrics import fleet_families as families
from clustertop.render.metrics.alike_jobs import JobFolder
from clustertop.render.metrics.family import Family
from clustertop.render.metrics.fleet_families import UNKNOWN_MODEL, Figure
from clustertop.render.metrics.nodes import NodeRenderer
from clustertop.render.metrics.page import Page

Lines = Mapping[Family, bytes]
"""Rendered series, without their family's header."""

MOST_LIMITS = 2000
"""How many of a cluster's limits get series."""

_TOTALS = {
    "total": families.CAPACITY,
    "restricted": families.RESTRICTED,
    "free_at_least": families.FREE_AT_LEAST,
    "used": families.USED,
}
_COUNTED_JOB_STATES: tuple[JobState, ...] = "running", "suspended", "pending", "held"


def fleet_page(clusters: Sequence[Lines], reloaded: bool = True, names: bool = True) -> list[bytes]:
    """The page in parts, among which are the clusters' own lines as they were given."""
    own = Page()
    own.add(families.RELOADED, int(reloaded))
    parts = [own.render()]
    for family in families.FAMILIES if names else families.NAMELESS_FAMILIES:
        if lines := [cluster[family] for cluster in clusters if cluster.get(family)]:
            parts += [family.header.encode(), *lines]
    return parts


def cluster_lines(report: Report, per_user: bool = False) -> Lines:
    return ClusterRenderer(per_user).lines(report)


class ClusterRenderer:
    """Renders the successive reports of one cluster, and its figures again only when they have changed."""

    def __init__(self, per_user: bool = False, policy_for: Callable[[Snapshot], Policy] = lambda _: Policy()) -> None:
        self._per_user, self._policy_for = per_user, policy_for
        self._last: tuple[str, Snapshot, Lines] | None = None
        self._nodes: NodeRenderer | None = None
        self._folder = JobFolder()

    def lines(self, report: Report) -> Lines:
        if report.snapshot is None or report.status not in ("ok", "partial"):
            return _status_lines(report)
        cluster, snapshot, last = report.cluster, report.snapshot, self._last
        if last and last[0] == cluster and snapshot.is_repeat_of(last[1]):
            figures = last[2]
        else:
            figures = self._figures(cluster, snapshot)
        self._last = cluster, snapshot, figures
        return {**_status_lines(report), **figures}

    def _figures(self, cluster: str, snapshot: Snapshot) -> Lines:
        with_partial_gangs = gangs_by_node(snapshot, self._policy_for(snapshot))  # Folding forgets who is in a gang.
        series, snapshot = _Series(cluster), self._folder.folded(snapshot)
        _add_totals(series, snapshot)
        _add_node_counts(series, snapshot)
        _add_queues(series, snapshot)
        _add_limits(series, snapshot, self._per_user)
        if snapshot.has_all_jobs:
            _add_jobs(series, snapshot, self._per_user)
        if self._nodes is None or self._nodes.cluster != cluster:
            self._nodes = NodeRenderer(cluster)
        return {**series.lines(), **self._nodes.lines(snapshot, with_partial_gangs)}


def _status_lines(report: Report) -> Lines:
    series, snapshot, up = _Series(report.cluster), report.snapshot, report.status in ("ok", "partial")
    series.add(families.UP, int(up))
    series.add(families.PARTIAL, int(report.status == "partial"))
    series.add(families.LAST_SUCCESS, snapshot.observed_at.timestamp() if snapshot else None)
    series.add(families.DURATION, report.duration_seconds)
    return series.lines()


class _Series:
    def __init__(self, cluster: str) -> None:
        self._cluster = cluster
        self._pages: defaultdict[Family, Page] = defaultdict(Page)

    def add(self, family: Family, value: float | None, *labels: str) -> None:
        self._pages[family].add(family, value, self._cluster, *labels)

    def add_amounts(
        self,
        figure: Figure,
        amounts: Amounts | None,
        owner: tuple[str, ...] = (),
        state: tuple[str, ...] = (),
        no_model: str = UNKNOWN_MODEL,
    ) -> None:
        for key, amount in (amounts or {}).items():
            if amount is not None and (slot := figure.slot(key, no_model)):
                self.add(slot.family, amount / slot.divisor, *owner, *slot.labels, *state)

    def lines(self) -> Lines:
        return {family: page.render().removeprefix(family.header.encode()) for family, page in self._pages.items()}


def _add_totals(series: _Series, snapshot: Snapshot) -> None:
    series.add(families.INFO, 1, snapshot.scheduler, snapshot.version or "")
    series.add(families.ADDS_NODES, int(snapshot.adds_nodes))
    for code, count in Counter(warning.code for warning in snapshot.warnings).items():
        series.add(families.WARNINGS, count, code)

    some_nodes = snapshot.nodes is not None and not snapshot.has_all_nodes

    def field(name: str) -> Amounts:
        if some_nodes and name != "free_at_least":  # the missing ones may have any resource
            return {}
        return {key: getattr(total, name) for key, total in snapshot.totals.items()}

    for state in families.SPLIT_STATES:
        series.add_amounts(families.SPLIT, field(state), state=(state,))
    for name, figure in _TOTALS.items():
        series.add_amounts(figure, field(name))
    nothing = dict.fromkeys([*snapshot.totals, *map(class_of, snapshot.totals)], 0)
    demands = {families.WAITING: waiting_demand(snapshot), families.WAITING_ON_LIMITS: demand_on_limits(snapshot)}
    for figure, demand in demands.items():
        if demand is not None:
            series.add_amounts(figure, {**nothing, **demand}, no_model=ANY_MODEL)


def _add_node_counts(series: _Series, snapshot: Snapshot) -> None:
    if snapshot.has_all_nodes:
        counts = Counter(node.state for node in snapshot.nodes or ())
        for state in get_args(NodeState):
            series.add(families.NODES, counts[state], state)


def _add_queues(series: _Series, snapshot: Snapshot) -> None:
    for queue in snapshot.queues or ():
        series.add(families.QUEUE_OPEN, None if queue.state == "unknown" else int(queue.state == "open"), queue.name)
        series.add_amounts(families.QUEUE_QUOTA, queue.quota, (queue.name,), no_model=ANY_MODEL)


def _add_limits(series: _Series, snapshot: Snapshot, per_user: bool) -> None:
    series.add(families.LIMITS_READ, int(snapshot.limits_read == "everybody"))
    counts = tightest_counts(snapshot, with_users=per_user)
    series.add(families.LIMITS_OMITTED, max(0, len(counts) - MOST_LIMITS))
    for limit, balance in counts[:MOST_LIMITS]:
        resource = resource_name(limit)
        divisor = CORE if limit.resource == "cpu" else 1
        labels = limit.scope, limit.owner, limit.per, limit.subject, resource, limit.variant, limit.native_name
        for family, amount in (
            (families.LIMIT_BOUND, balance.bound),
            (families.LIMIT_USED, balance.used),
            (families.LIMIT_LEFT, balance.left),
        ):
            series.add(family, None if amount is None else amount / divisor, *(label or "" for label in labels))


def _add_jobs(series: _Series, snapshot: Snapshot, per_user: bool) -> None:
    jobs, nodes = snapshot.jobs or (), {node.name: node for node in snapshot.nodes or ()}
    _add_counts(series, snapshot, families.JOBS, jobs)
    empty: dict[str, list[Job]] = {queue.name: [] for queue in snapshot.queues or ()}
    for name, members in (empty | _grouped(jobs, lambda job: job.queues)).items():
        _add_counts(series, snapshot, families.QUEUE_JOBS, members, name)
        _add_holdings(series, snapshot, families.QUEUE_SPLIT, members, nodes, name)
        series.add(families.QUEUE_OLDEST, _oldest_pending(members), name)
    series.add(families.OLDEST_OF_ALL_QUEUES, _oldest_pending(jobs))
    charged = [job for job in jobs if job.account]
    for name, members in _grouped(charged, lambda job: _account_to_name(job, per_user)).items():
        _add_counts(series, snapshot, families.ACCOUNT_JOBS, members, name)
        _add_holdings(series, snapshot, families.ACCOUNT_SPLIT, members, nodes, name)
    if per_user:
        for name, members in _grouped(jobs, lambda job: (job.user,) if job.user else ()).items():
            _add_counts(series, snapshot, families.USER_JOBS, members, name)
            _add_holdings(series, snapshot, families.USER_SPLIT, members, nodes, name)


def _account_to_name(job: Job, per_user: bool) -> tuple[str, ...]:
    """Some sites give each user an account of their own name, and that would be a series for the user."""
    return (job.account,) if job.account and (per_user or job.account != job.user) else ()


def _oldest_pending(jobs: Iterable[Job]) -> float | None:
    times = [job.submitted_at for job in jobs if job.state == "pending" and job.is_demand and job.submitted_at]
    return min(times).timestamp() if times else None


def _grouped(jobs: Iterable[Job], names_of: Callable[[Job], Iterable[str]]) -> dict[str, list[Job]]:
    groups: defaultdict[str, list[Job]] = defaultdict(list)
    for job in jobs:
        for name in names_of(job):
            groups[name].append(job)
    return groups


def _add_counts(series: _Series, snapshot: Snapshot, family: Family, jobs: Iterable[Job], *owner: str) -> None:
    tasks = task_counts(snapshot, jobs)
    for state in _COUNTED_JOB_STATES:
        series.add(family, tasks[state].exact, *owner, state)


def _add_holdings(
    series: _Series, snapshot: Snapshot, figure: Figure, jobs: Sequence[Job], nodes: Mapping[str, Node], owner: str
) -> None:
    held = held_by([job for job in jobs if job.state in ("running", "suspended")], nodes)
    series.add_amounts(figure, held, (owner,), ("allocated",))
    if snapshot.shows_waiting:
        pending = [job for job in jobs if job.state == "pending"]
        asked = requested_by(job for job in pending if job.is_demand)
        series.add_amounts(figure, asked, (owner,), ("waiting",), ANY_MODEL)
        limited = requested_by(job for job in pending if job.waits_on_limits)
        series.add_amounts(figure, limited, (owner,), ("waiting_on_limits",), ANY_MODEL)
