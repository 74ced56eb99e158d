"""What cannot be told of a snapshot in which some text is hidden.

A server may have replaced names by stand-ins, and a value that looks like a credential is always withheld. What a user
types matches neither, so comparing them would give a wrong no, or with `!=` a wrong yes.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from msgspec import structs

from clustertop.analysis.array_tasks import array_start
from clustertop.analysis.selection import NO_FILTERS, Filters
from clustertop.analysis.usage import OWNER, grouping_in, label_in
from clustertop.model import NODE_NAME, Constraint, Job, Node, Notice, Snapshot, Toleration
from clustertop.model.request import NotJudged, Request
from clustertop.privacy.credentials import WITHHELD, is_credential
from clustertop.privacy.stand_ins import holds_stand_in

UNMATCHABLE = Notice("filter_unmatchable", "a filter compares a text that is hidden there, so rows may be missing")


def unmatched_queues(snapshot: Snapshot, names: Iterable[str], default_queue: str | None = None) -> list[str]:
    """Those of the names that the snapshot does not show, and so may know by a stand-in."""
    if not snapshot.names_hidden:
        return []
    shown = {default_queue, *(queue.name for queue in snapshot.queues or ())}
    shown.update(name for node in snapshot.nodes or () for name in node.queues)
    return [name for name in names if name not in shown]


def unmatched_labels(
    snapshot: Snapshot, constraints: Iterable[Constraint], labelled: Sequence[Node] | Sequence[Job]
) -> list[str]:
    """The labels of these constraints that cannot be compared with those of the `labelled` nodes or jobs."""
    asked = [constraint for constraint in constraints if constraint.label != NODE_NAME]
    shown: defaultdict[str, set[str]] = defaultdict(set)
    for label in {constraint.label for constraint in asked}:
        shown[label] = {item.labels[label] for item in labelled if label in item.labels}
    return [
        constraint.label
        for constraint in asked
        if (constraint.values and WITHHELD in shown[constraint.label])
        or (snapshot.names_hidden and not _is_shown(constraint, shown[constraint.label]))
    ]


def _unmatched_job_labels(snapshot: Snapshot, constraints: Sequence[Constraint]) -> list[str]:
    """A job's label that holds a credential is dropped whole, so not even its absence can be told."""
    dropped = [
        constraint.label
        for constraint in constraints
        if any(is_credential(constraint.label, value) for value in constraint.values or ["any"])
    ]
    return [*dropped, *unmatched_labels(snapshot, constraints, snapshot.jobs or ())]


def can_filter(snapshot: Snapshot, filters: Filters, *, of_jobs: bool) -> bool:
    """Whether the filters, on its jobs or else on its nodes, pick the rows that they would with nothing hidden."""
    # A filter that is added later counts as unmatchable until it is looked at here.
    others = replace(filters, names=(), states=(), labels=(), models=(), queue=None, users=(), mine=False, nodes=())
    others = replace(others, resources=(), free=False, counted=())
    others = replace(others, owners=(), accounts=(), groups=(), holder=None)
    if (snapshot.names_hidden and others != NO_FILTERS) or not _can_name_holders(snapshot, filters):
        return False
    if of_jobs:
        unmatched = _unmatched_job_labels(snapshot, filters.labels) + _unmatched_job_names(snapshot, filters)
    else:
        unmatched = unmatched_labels(snapshot, filters.labels, snapshot.nodes or ())
    return not unmatched and not unmatched_queues(snapshot, [filters.queue] if filters.queue else [])


def can_group(snapshot: Snapshot, by: str) -> bool:
    """A label that is hidden would make every job look as if it had none."""
    label = label_in(by)
    return not (label and _unmatched_job_labels(snapshot, [Constraint(label, "exists")]))


def _can_name_holders(snapshot: Snapshot, filters: Filters) -> bool:
    """Where names are hidden, a name can be compared if it is a stand-in, or is shown as it is."""
    asked = [(OWNER, filters.owners), ("user", filters.users), ("account", filters.accounts), ("group", filters.groups)]
    if filters.holder:
        by, name = filters.holder
        if not can_group(snapshot, by):
            return False
        asked.append((by, [name] if name else []))
    for by, names in asked if snapshot.names_hidden else ():
        plain = {name for name in names if not holds_stand_in(name)}
        if plain and plain.difference(map(grouping_in(snapshot, by), snapshot.jobs or ())):
            return False
    return True


def _unmatched_job_names(snapshot: Snapshot, filters: Filters) -> list[str]:
    """A job's serial number is never hidden, and a stand-in matches itself."""
    if not snapshot.names_hidden:
        return []
    return [name for name in filters.names if not _is_never_hidden(name)]


def _is_never_hidden(name: str) -> bool:
    return name.isdecimal() or bool(array_start(name)) or holds_stand_in(name)


def _is_shown(constraint: Constraint, shown: set[str]) -> bool:
    if constraint.operator in ("greater", "less"):
        return bool(shown) and all(value.removeprefix("-").isdecimal() for value in shown)
    return bool(shown) and shown.issuperset(constraint.values)


def unmatched_tolerations(snapshot: Snapshot, tolerations: Sequence[Toleration]) -> list[str]:
    """The keys of the tolerations that give a value for a restriction whose own value is withheld."""
    keys = [toleration.key for toleration in tolerations if toleration.key and toleration.value]
    if not keys:
        return []
    withheld = {rule.key for node in snapshot.nodes or () for rule in node.restrictions if rule.value == WITHHELD}
    return [key for key in keys if key in withheld]


def may_tolerate_more(snapshot: Snapshot, tolerations: Sequence[Toleration]) -> bool:
    """Whether a toleration matches no restriction by name, although it may match one that is hidden."""
    if not snapshot.names_hidden:
        return False
    shown = {(rule.key, rule.value or "") for node in snapshot.nodes or () for rule in node.restrictions}
    return bool(shown) and any(
        not any(toleration.key in (None, key) and toleration.value in (None, value) for key, value in shown)
        for toleration in tolerations
    )


def without_unmatchable_choices(snapshot: Snapshot, request: Request) -> Request:
    """Where names are hidden, a named account allows no yes. A QOS or LocalQueue may also help, so it allows no no."""
    if not snapshot.names_hidden:
        return request
    choices = ("account", request.account, False), ("QOS", request.qos, True), ("LocalQueue", request.local_queue, True)
    unmatched = [
        NotJudged(what=f"the {noun} that it names (names are hidden)", may_help=may_help)
        for noun, name, may_help in choices
        if name
    ]
    not_judged = *request.not_judged, *unmatched
    return structs.replace(request, account=None, qos=None, local_queue=None, not_judged=not_judged)


def can_be_pasted(snapshot: Snapshot, lines: Sequence[str]) -> bool:
    """The scheduler knows neither a stand-in nor a withheld value, so lines that hold one would not work."""
    return not any(WITHHELD in line or (snapshot.names_hidden and holds_stand_in(line)) for line in lines)
