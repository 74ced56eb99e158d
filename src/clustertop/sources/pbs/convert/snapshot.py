"""Native records to a Snapshot, whether they came over the wire, from commands or from files."""

import shlex
from collections import defaultdict
from collections.abc import Collection, Sequence

from msgspec.structs import replace

from clustertop.model import WAITING_STATES, Gap, Job, Node, Notice, Queue, Snapshot, totals_of
from clustertop.sources.pbs import wire
from clustertop.sources.pbs.convert.arrays import unfold
from clustertop.sources.pbs.convert.contradictions import without_contradicted_use
from clustertop.sources.pbs.convert.family import Family, Problems
from clustertop.sources.pbs.convert.jobs import convert_jobs
from clustertop.sources.pbs.convert.limits import JobsSeen, Limits
from clustertop.sources.pbs.convert.openpbs import OpenPbs
from clustertop.sources.pbs.convert.queues import Queues
from clustertop.sources.pbs.convert.reservations import convert_reservations
from clustertop.sources.pbs.convert.torque import Torque
from clustertop.sources.pbs.wire.values import FINISHED_STATES, is_scheduling_off, state_counts
from clustertop.text import counted, some_of

HIDDEN_JOBS = Gap.JOBS_INCOMPLETE.notice(
    "the server hides other users' jobs; its administrator can set query_other_jobs"
)
_SCHEDULING_OFF = Notice("scheduling_off", "scheduling is turned off on the server, so jobs may not start")
_UNFINISHED = "Transit", "Queued", "Held", "Waiting", "Running", "Exiting"


def convert(records: wire.Records) -> Snapshot:
    problems = Problems()
    family = (Torque if records.flavor == "torque" else OpenPbs)(records, problems)
    unfolded = unfold(records.jobs or (), family.places)
    jobs = convert_jobs(unfolded.jobs, unfolded.counts, family, problems)
    listed = {job.id for job in jobs}
    # A job that waited when the list was saved says nothing about what it holds on a node now.
    nodes = family.nodes({job.id for job in jobs if job.state not in WAITING_STATES})
    if not records.live:  # Live, such jobs have only started between two requests.
        nodes = without_contradicted_use(nodes, jobs, problems)
    if records.login:
        nodes = [
            replace(node, check_command=f"{records.login} {shlex.quote(node.check_command or '')}") for node in nodes
        ]

    gaps = []
    if records.jobs is not None:
        gaps += _missing_jobs(records, family, listed)
        if lost := len(unfolded.jobs) - len(jobs):
            gaps.append(Gap.JOBS_INCOMPLETE.notice(f"left out {counted(lost, 'job')} without a known state"))
    if unfolded.uncertain:
        message = f"cannot tell how many tasks of {some_of(unfolded.uncertain)} wait or run; save `qstat -f -t`"
        gaps.append(Gap.JOBS_INCOMPLETE.notice(message))
    limits = Limits(records.flavor, family.limit_keys, _jobs_seen(records, jobs, gaps), problems)
    reader = Queues(records, family, limits)
    nodes, queues = _with_queues(records, reader, nodes, jobs)
    all_limits = [limit for of_queue in reader.limits.values() for limit in of_queue]
    all_limits += limits.of_server(records.server) if records.server else []
    reservations = tuple(convert_reservations(records, family)) if isinstance(family, OpenPbs) else None
    rules = _server_rules(records.server)
    stopped = [_SCHEDULING_OFF] if is_scheduling_off(rules) else []
    return Snapshot(
        scheduler=records.flavor,
        version=(records.server and records.server.get("pbs_version")) or records.version,
        observed_at=records.observed_at,
        viewer=records.viewer,
        warnings=(*records.notices, *gaps, *stopped, *problems.notices()),
        totals=totals_of(nodes),
        nodes=None if records.nodes is None else tuple(nodes),
        jobs=None if records.jobs is None else tuple(jobs),
        queues=None if records.queues is None else tuple(queues),
        limits=tuple(all_limits),
        limits_read="nobody" if records.queues is None and records.server is None else "everybody",
        reservations=reservations,
        sections=tuple(family.sections),
        rules=rules,
    )


def _server_rules(server: wire.Settings | None) -> dict[str, str]:
    keys = "scheduling", "server_state", "backfill_depth"
    return {key: server.get(key) for key in keys if server.get(key)} if server else {}


def _jobs_seen(records: wire.Records, jobs: Sequence[Job], gaps: Sequence[Notice]) -> JobsSeen:
    is_cut = any(notice.code == Gap.JOBS_INCOMPLETE for notice in records.notices)
    if records.jobs is None or is_cut or any(gap is not HIDDEN_JOBS for gap in gaps):
        return JobsSeen(jobs, "nobody")
    if not gaps:
        return JobsSeen(jobs, "everybody")
    # The server shows a user only their own jobs, so saved output still tells who read it.
    reader = next((job.user for job in jobs), records.viewer and records.viewer.user)
    return JobsSeen(jobs, "user", reader) if reader else JobsSeen(jobs, "nobody")


def _with_queues(
    records: wire.Records, reader: Queues, nodes: list[Node], jobs: Sequence[Job]
) -> tuple[list[Node], list[Queue]]:
    """Without the list of queues, nodes still name those that they or the jobs reveal."""
    if records.queues is not None:
        names = [queue.name for queue in records.queues]
    elif owners := {vnode.queue for vnode in records.nodes or () if vnode.queue[:1].isalnum()}:
        names = sorted(owners | {name for job in jobs for name in job.queues})
    else:
        return nodes, []
    hosts = {name: reader.hosts(name, nodes) for name in names}
    partial = {name: some for name, some in hosts.items() if len(some) < len(nodes) or records.queues is None}
    if partial:
        by_host: defaultdict[str, list[str]] = defaultdict(list)
        for name, served in partial.items():
            for host in served:
                by_host[host].append(name)
        nodes = [replace(node, queues=tuple(by_host[node.name])) for node in nodes]
    listed = [queue.name for queue in records.queues or ()]
    return nodes, [reader.queue(name, all_nodes=bool(nodes) and name not in partial) for name in listed]


def _missing_jobs(records: wire.Records, family: Family, listed: Collection[str]) -> list[Notice]:
    unseen = [job_id for job_id in family.places if job_id not in listed]
    server, jobs = records.server, records.jobs or ()
    if server and not server.is_set("query_other_jobs") and len({job.owner.partition("@")[0] for job in jobs}) < 2:
        counts = state_counts(server.get("state_count"))
        there = sum(counts.get(state, 0) for state in _UNFINISHED)
        if unseen or there > sum(job.state not in FINISHED_STATES for job in jobs):
            return [HIDDEN_JOBS]
    if unseen and not records.live:  # live, these have ended between two requests
        cause = "the server may hide other users' jobs (query_other_jobs), or the files are of different times"
        return [Gap.JOBS_INCOMPLETE.notice(f"the job list lacks {some_of(unseen)}, which nodes run; {cause}")]
    return []
