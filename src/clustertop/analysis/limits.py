"""What is used and left of each limit, from the balances that `fit` judges by."""

import math
from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import chain
from typing import Literal, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from clustertop.analysis.limit_holders import LimitHolders
from clustertop.model import Limit, Notice, Snapshot
from clustertop.model.keys import key_order
from clustertop.model.limit import WITHIN_ONE_JOB, CountedPer, LimitScope
from clustertop.model.queue_limits import limits_of
from clustertop.policy import Cause, Policy, Site
from clustertop.policy.balances import Balances
from clustertop.policy.binding import Carrier, shutting_out, smallest_request
from clustertop.text import natural_key

BUDGET_SUFFIX = "*seconds"
MOST_JOBS = 100
"""How many of the jobs that hold a limit a row names."""


class LimitRow(Struct, frozen=True, kw_only=True):
    cluster: str
    scope: LimitScope
    """What carries the limit. A `queue` may be a partition, a namespace or a role."""
    owner: str
    """The name of what carries it."""
    per: CountedPer
    """What is counted together."""
    subject: str | None
    """Whose count this is; null for a rule that holds for each, and where `per` has no names."""
    resource: str
    """A resource key, or `jobs`, `submitted_jobs`, `nodes` or `time` (in seconds). A budget ends in `*seconds`."""
    bound: int | None
    """A cohort's includes what its members lend."""
    used: int | None
    """Null also where nothing adds up: for a bound on one job, and for a rule without a subject."""
    left: int | None
    """What one more job can have, with borrowing and the limits above it. Null for a minimum or a guarantee."""
    native_name: str | None
    """The scheduler's own word, such as `MaxTRESPerUser`."""
    kind: Literal["maximum", "minimum", "guarantee"]
    """A job must ask for a `minimum`, and a `guarantee` is kept from others."""
    variant: str | None
    """Tells apart an owner's limits on one resource: a ResourceQuota's name, a Kueue flavor, an association."""
    conditions: tuple[str, ...]
    """It binds only the jobs that meet all of these."""
    depth: int
    """With `--all`, how far below the top of its tree the owner is. Otherwise 0."""
    jobs: tuple[str, ...] | None
    """The ids of the visible jobs that hold it, largest first, and 100 at most. Null if they cannot be told."""
    accounts_below: tuple[str, ...] = ()
    """For an account's limit, the accounts below it that have jobs. Those count against it too."""


class Balance(NamedTuple):
    bound: int | None
    used: int | None
    left: int | None


def is_rule_for_each(per: CountedPer, subject: str | None) -> bool:
    return subject is None and per != "all" and per not in WITHIN_ONE_JOB


def is_counted(per: CountedPer, subject: str | None) -> bool:
    """Whether a limit adds up the jobs of somebody in particular, or of everybody."""
    return per not in WITHIN_ONE_JOB and not is_rule_for_each(per, subject)


def resource_name(limit: Limit) -> str:
    return limit.resource + BUDGET_SUFFIX if limit.counts == "seconds" else limit.resource


def balance_of(limit: Limit, balances: Balances) -> Balance:
    used = balances.used(limit) if is_counted(limit.per, limit.subject) else None
    has_left = limit.kind == "maximum" and not is_rule_for_each(limit.per, limit.subject)
    return Balance(balances.total(limit), used, balances.left(limit) if has_left else None)


def with_ancestors(limits: Iterable[Limit], lineage: Callable[[Limit], Sequence[Limit]]) -> list[Limit]:
    """Each comes once. `lineage` gives a limit together with the ancestors that are wanted."""
    found = {}
    for limit in limits:
        if limit.id not in found:
            found.update({member.id: member for member in lineage(limit)})
    return list(found.values())


def tightest_counts(snapshot: Snapshot, *, with_users: bool) -> list[tuple[Limit, Balance]]:
    """The maximums that add up jobs, tightest first. Without `with_users`, none that is named after a user."""
    limits = limits_of(snapshot)
    counts = [limit for limit in limits if limit.kind == "maximum" and is_counted(limit.per, limit.subject)]
    balances = Balances(limits)
    if with_users:
        counts = with_ancestors(counts, balances.lineage)
    else:
        # A site may give each user an account or a group of their own name.
        users = {job.user for job in snapshot.jobs or ()} | {_user_of(limit) for limit in limits}
        users.discard(None)
        shared = with_ancestors((limit for limit in counts if not _user_of(limit)), balances.lineage)
        counts = [limit for limit in shared if limit.subject not in users and not _is_own_account(limit, users)]
    return sorted(((limit, balance_of(limit, balances)) for limit in counts), key=lambda pair: _part_left(pair[1]))


def _user_of(limit: Limit) -> str | None:
    if limit.scope == "user":
        return limit.owner
    return limit.subject if limit.per == "user" else None


def _is_own_account(limit: Limit, users: Container[str | None]) -> bool:
    return limit.scope == "account" and limit.owner in users


def _part_left(balance: Balance) -> float:
    """From 0 to 1. What could not be read comes after all that could."""
    if balance.left is None:
        return math.inf
    return balance.left / max(1, balance.left + (balance.used or 0), balance.bound or 0)


def knows_viewer(snapshot: Snapshot, policy: Policy, queue: str | None) -> bool:
    """Where a queue is a job's home, as a namespace is, it is the queue that says whose limits these are."""
    viewer = snapshot.viewer
    if policy.chooses_queue:
        return bool(viewer and viewer.user)
    return bool(queue or (viewer and viewer.queue) or any(listed.default for listed in snapshot.queues or ()))


class Caveats(NamedTuple):
    """What `fit` would say of the viewer's limits besides their figures."""

    unseen: Sequence[Notice] = ()
    """Limits that are in force, but could not be read."""
    shut_out: Notice | None = None
    """Why no queue takes the viewer's jobs."""


def caveats_of(snapshot: Snapshot, policy: Policy, queue: str | None) -> Caveats:
    if not knows_viewer(snapshot, policy, queue):
        return Caveats()
    site, request = Site(snapshot), policy.normalise(smallest_request([queue] if queue else []))
    requests = [replace(request, **choice._asdict()) for choice in policy.other_choices(request, site, site.viewer)]
    candidates = [found for asked in (request, *requests) for found in policy.candidates(asked, site, site.viewer)]
    admitting = [candidate for candidate in candidates if not shutting_out(candidate)]
    if candidates and not admitting:
        return Caveats(shut_out=shutting_out(candidates[0])[0].notice)
    doubts = (found for candidate in admitting for found in candidate.obstacles if found.cause is Cause.NOT_VISIBLE)
    notices = (found.notice for found in doubts if found.notice and found.notice.code in ("limits", "quota"))
    return Caveats(unseen=list(dict.fromkeys(notices)))


class ClusterLimits:
    """The rows of one cluster."""

    def __init__(self, cluster: str, snapshot: Snapshot, policy: Policy) -> None:
        self._cluster, self._snapshot, self._policy = cluster, snapshot, policy
        self._site, self._limits = Site(snapshot), limits_of(snapshot)
        self._balances = Balances(self._limits)
        self._holders = LimitHolders(self._site, policy)

    def of_viewer(self, queue: str | None) -> list[LimitRow]:
        """The tightest comes first. Where the viewer is not known, these are the limits that name no person."""
        if not self._limits:
            return []
        limits: Iterable[Limit]
        if knows_viewer(self._snapshot, self._policy, queue):
            limits = self._policy.binding_limits(self._site, self._site.viewer, [queue] if queue else [])
        else:
            impersonal = (limit for limit in self._in_queue(queue) if limit.subject is None)
            limits = (limit for limit in impersonal if limit.scope not in ("user", "cohort"))
        # What a cohort can lend is already part of what its member has left, so it needs no row.
        return sorted(map(self._row, with_ancestors(limits, self._balances.binding)), key=_tightness)

    def of_everybody(self, queue: str | None) -> Iterator[LimitRow]:
        """Each owner's limits come together, and are followed by those of the owners below it."""
        by_owner: defaultdict[Carrier, list[Limit]] = defaultdict(list)
        for limit in with_ancestors(self._in_queue(queue), self._balances.lineage):
            by_owner[_owner_of(limit)].append(limit)
        parents = {owner: self._parent(owner, by_owner) for owner in by_owner}
        for owner, depth in _tree(parents):
            yield from sorted((self._row(limit, depth) for limit in by_owner[owner]), key=_tightness)

    def _parent(self, owner: Carrier, by_owner: Mapping[Carrier, Sequence[Limit]]) -> Carrier | None:
        """The nearest owner above that has limits."""
        named = (Carrier(limit.parent_scope or limit.scope, limit.parent) for limit in by_owner[owner] if limit.parent)
        above = chain(self._policy.carriers_above(owner, self._site), named)
        return next((parent for parent in above if parent in by_owner), None)

    def _in_queue(self, queue: str | None) -> Iterator[Limit]:
        """Leaves out only the limits of other queues."""
        return (limit for limit in self._limits if not queue or limit.scope != "queue" or limit.owner == queue)

    def _row(self, limit: Limit, depth: int = 0) -> LimitRow:
        bound, used, left = balance_of(limit, self._balances)
        return LimitRow(
            cluster=self._cluster,
            scope=limit.scope,
            owner=limit.owner,
            per=limit.per,
            subject=limit.subject,
            resource=resource_name(limit),
            bound=bound,
            used=used,
            left=left,
            native_name=limit.native_name,
            kind=limit.kind,
            variant=limit.variant,
            conditions=limit.conditions,
            depth=depth,
            jobs=self._job_ids(limit, used),
            accounts_below=tuple(self._accounts_below.get(Carrier(limit.scope, limit.owner), ())),
        )

    @cached_property
    def _accounts_below(self) -> Mapping[Carrier, Sequence[str]]:
        below: defaultdict[Carrier, list[str]] = defaultdict(list)
        for account in sorted({job.account for job in self._snapshot.jobs or () if job.account}):
            for above in self._policy.carriers_above(Carrier("account", account), self._site):
                below[above].append(account)
        return below

    def _job_ids(self, limit: Limit, used: int | None) -> tuple[str, ...] | None:
        if used == 0 or not is_counted(limit.per, limit.subject):
            return ()
        # Something may be used, so finding no job means that the holders cannot be seen.
        return tuple(job.id for job in (self._holders.of(limit) or ())[:MOST_JOBS]) or None


def _tightness(row: LimitRow) -> tuple[object, ...]:
    """Counts come first, by the part that is left; then those that could not be read, and then the fixed rules."""
    is_rule = row.kind != "maximum" or not is_counted(row.per, row.subject)
    part_left = 0 if is_rule else _part_left(Balance(row.bound, row.used, row.left))
    names = natural_key(row.owner), key_order(row.resource), natural_key(row.subject or "")
    return is_rule, part_left, row.scope, *names


def _tree(parents: Mapping[Carrier, Carrier | None]) -> Iterator[tuple[Carrier, int]]:
    """Yields each owner once, with its depth."""
    children: defaultdict[Carrier | None, list[Carrier]] = defaultdict(list)
    owners = sorted(parents, key=lambda owner: (owner.scope, natural_key(owner.owner)))
    for owner in owners:
        children[parents[owner]].append(owner)
    seen = set()
    # Owners whose parents go round in a circle are below no root, so every owner gets a turn as one.
    stack = [(owner, 0) for owner in reversed([*children[None], *owners])]
    while stack:
        owner, depth = stack.pop()
        if owner not in seen:
            seen.add(owner)
            yield owner, depth
            stack += [(child, depth + 1) for child in reversed(children[owner])]


def _owner_of(limit: Limit) -> Carrier:
    """A user has limits of their own under each of their accounts."""
    return Carrier(limit.scope, limit.owner, limit.variant if limit.scope == "user" else None)
