"""Compares each read of a cluster with what the reads before it showed.

A read can lack nodes or jobs that still exist, or fail altogether. So the comparison carries a memory, `Seen`, from one
read to the next, and only a complete list can show that something is new or gone.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import partial

from clustertop.model import Job, Node, Report, Snapshot
from clustertop.model.event import Event
from clustertop.model.keys import is_held_whole, key_order
from clustertop.model.node import USABLE_STATES, NodeState
from clustertop.model.run import RunKey, key_of

FLAPPING_HOURS = 24
FLAPPING_TIMES = 3
"""A node flaps if it has gone out of service so many times in `FLAPPING_HOURS`."""


@dataclass(frozen=True)
class Seen:
    """What is known of a cluster so far. The default is nothing, so a first read shows no changes."""

    at: datetime | None = None
    """When it was last read."""
    is_down: bool = False
    nodes: Mapping[str, Node] = field(default_factory=dict)
    knew_all_nodes: bool = False
    jobs: Mapping[RunKey, Job] = field(default_factory=dict)
    knew_all_jobs: bool = False


def compare(
    seen: Seen, report: Report, *, jobs: bool = False, changed_nodes: Sequence[Node] | None = None
) -> tuple[Seen, list[Event]]:
    """Returns what is known after this read, and what changed. With `jobs`, their changes are among those.

    A caller who knows which nodes differ from the read before can give them, which spares a look at the rest.
    """
    snapshot = report.snapshot
    event = partial(Event, cluster=report.cluster, previous_read_at=seen.at)
    if snapshot is None or report.status in ("down", "stale"):
        lost = event(at=report.attempted_at, kind="cluster_state", before="up", after="down", reason=report.error)
        return replace(seen, is_down=True), [lost] if seen.at and not seen.is_down else []
    event = partial(event, at=snapshot.observed_at)
    events = [event(kind="cluster_state", before="down", after="up")] if seen.is_down else []
    if seen.is_down:  # A stale read is not in `seen`, so a node can equal that read and still be news.
        changed_nodes = None
    nodes = _nodes_by_name(seen, snapshot, changed_nodes)
    # A job that is resized is still the same job, although its run ends.
    runs = {key_of(job)._replace(submitted_at=job.submitted_at): job for job in snapshot.jobs or ()} if jobs else {}
    events += _node_events(seen, nodes.values() if changed_nodes is None else changed_nodes, event)
    for name in sorted(seen.nodes.keys() - nodes.keys()) if snapshot.has_all_nodes else ():
        events.append(event(kind="node_removed", node=name, before=_lasting_state(seen.nodes[name])))
    if jobs:
        events += _job_events(seen, runs, snapshot, partial(event, kind="job_state"))
    known = Seen(
        at=snapshot.observed_at,
        nodes=nodes if snapshot.has_all_nodes else {**seen.nodes, **nodes},
        knew_all_nodes=seen.knew_all_nodes or snapshot.has_all_nodes,
        jobs=runs if snapshot.has_all_jobs else {**seen.jobs, **runs},
        knew_all_jobs=jobs and (seen.knew_all_jobs or snapshot.has_all_jobs),
    )
    return known, events


def flapping(events: Iterable[Event]) -> dict[str, int]:
    """How often each node that flaps has gone out of service. `events` are those of the last `FLAPPING_HOURS`."""
    times = Counter(
        event.node
        for event in events
        if event.node
        and event.kind == "node_state"
        and event.before in USABLE_STATES
        and event.after not in USABLE_STATES
    )
    return {node: count for node, count in times.items() if count >= FLAPPING_TIMES}


def _nodes_by_name(seen: Seen, snapshot: Snapshot, changed_nodes: Sequence[Node] | None) -> dict[str, Node]:
    listed = snapshot.nodes or ()
    if changed_nodes is not None:
        known = {**seen.nodes, **{node.name: node for node in changed_nodes}}
        if len(known) == len(listed):  # So none has gone.
            return known
    return {node.name: node for node in listed}


def _node_events(seen: Seen, nodes: Iterable[Node], event: Callable[..., Event]) -> Iterator[Event]:
    for node in nodes:
        name, before = node.name, seen.nodes.get(node.name)
        if before is None:
            if seen.knew_all_nodes:
                yield event(kind="node_added", node=name, after=_lasting_state(node))
            continue
        if (was := _lasting_state(before)) != (state := _lasting_state(node)):
            reason = node.reason.message if node.reason and state == node.state else None
            yield event(kind="node_state", node=name, before=was, after=state, reason=reason)
        if node.resources != before.resources:
            for key in sorted(filter(is_held_whole, {*before.resources, *node.resources}), key=key_order):
                had, has = _offered(before, key), _offered(node, key)
                if had != has and None not in (had, has):
                    yield event(kind="cards", node=name, resource=key, before=had, after=has)


def _lasting_state(node: Node) -> NodeState:
    """A node may take no job while it cleans up after one. That follows every job, and would bury the real changes."""
    is_completing = node.state == "restricted" and node.reason is not None and node.reason.code == "completing"
    return "ready" if is_completing and not node.restrictions else node.state


def _offered(node: Node, key: str) -> int | None:
    """A node that reports no resources at all has not said that it has no cards."""
    if key in node.resources:
        return node.resources[key].allocatable
    return 0 if node.resources else None


def _job_events(
    seen: Seen, jobs: Mapping[RunKey, Job], snapshot: Snapshot, event: Callable[..., Event]
) -> Iterator[Event]:
    for key, job in jobs.items():
        before = seen.jobs.get(key)
        if job.state != before.state if before else seen.knew_all_jobs:
            after = (job.ending or job.state) if job.state == "finished" else job.state
            reason = job.reason.message if job.reason else None
            yield event(job=job.id, before=before.state if before else None, after=after, reason=reason)
    if snapshot.has_all_jobs:
        for key, job in seen.jobs.items():
            if key not in jobs and job.state != "finished":
                yield event(job=job.id, before=job.state)
