"""What one queue instance offers a submission: whether it takes the job at all, and how many slots it has for it."""

import math
import operator
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from typing import NamedTuple

from msgspec import structs

from clustertop.model import Allocation, Job, Limit, Viewer
from clustertop.model.keys import class_of
from clustertop.model.section import Section
from clustertop.model.units import CORE, clock
from clustertop.policy import Cause, Obstacle
from clustertop.policy.obstacle import doubt, refusal
from clustertop.sources.gridengine import quotas
from clustertop.sources.gridengine.convert.nodes import state_of
from clustertop.sources.gridengine.policy.cluster import Cluster
from clustertop.sources.gridengine.policy.submission import Submission, rule_refusal
from clustertop.sources.gridengine.settings import Attributes, Complex, Settings
from clustertop.sources.gridengine.values import finite, is_host, items, matches, number, rounded_down
from clustertop.sources.gridengine.wire.text_output import QUEUE_LIMITS
from clustertop.text import some_of

_RELATIONS: Mapping[str, Callable[[float, float], bool]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "EXCL": lambda wanted, offered: True,
}
# Son of Grid Engine 8.1.9 holds such a job back on hosts that lack the quota's resource, although it asks for none.
_NAMED_UNDER_QUOTA = doubt(
    Cause.LIMIT, "quota", "a parallel job with -l hostname or qname, which a quota can block for good (use -q instead)"
)
_HOST = "the host"
_WHO = "say who asks with --as USER --as-group GROUP"


class Cap(NamedTuple):
    """A bound on the job's slots on one host. Several queues there may share one, as they do a quota for each host."""

    identity: object
    now: float
    ever: float
    obstacle: Obstacle
    name: str = "slots"
    """The consumable that it bounds."""


class Offer(NamedTuple):
    queue: str
    host: str
    obstacle: Obstacle | None
    """The weightiest, if there are several."""
    caps: tuple[Cap, ...]
    limits: tuple[Limit, ...]
    """The quotas that count the job as a whole, if it runs here."""
    defines: frozenset[str]
    """The resources that are defined for it otherwise than by the host's own count."""


def check_access(
    rules: Attributes, label: str, project: str | None, viewer: Viewer, settings: Settings
) -> Iterator[Obstacle]:
    """The cluster, its hosts, queues and parallel environments all have these lists, and projects the first two."""
    allowed, barred = rules.get("user_lists") or rules.get("acl"), rules.get("xuser_lists") or rules.get("xacl")
    if (admits := settings.admits_user(allowed, barred, viewer)) is not True:
        words = [f"is only for the access list {some_of(items(allowed))}"] if items(allowed) else []
        words += [f"bars the access list {some_of(items(barred))}"] if items(barred) else []
        if admits is False:
            yield refusal(Cause.ACCESS, "access", f"{label} {' and '.join(words)}", lasting=True)
        else:
            unread = [name for name in (*items(allowed), *items(barred)) if name not in settings.all("acl")]
            remedy = f"save `qconf -su {unread[0]}` too" if unread else _WHO
            yield doubt(Cause.ACCESS, "access", f"whether you may use {label}, which {' and '.join(words)} ({remedy})")
    if (projects := items(rules.get("projects"))) and project not in projects:
        yield refusal(Cause.ACCESS, "access", f"{label} is only for the project {some_of(projects)}", lasting=True)
    if project in items(rules.get("xprojects")):
        yield refusal(Cause.ACCESS, "access", f"{label} bars the project {project}", lasting=True)


def weight(obstacle: Obstacle) -> tuple[bool, bool]:
    return not obstacle.doubt, obstacle.lasting


class Offers:
    def __init__(self, cluster: Cluster, submission: Submission, viewer: Viewer) -> None:
        self._cluster, self._submission, self._viewer = cluster, submission, viewer
        self._settings = cluster.settings
        consumed = self._settings.consumed(submission.requests).items()
        self.consumed = {name: each for name, each in consumed if not self._settings.is_guess(name, submission.slots)}
        self._limits_of = cache(cluster.limits_of)
        self._forced = [name for name, kind in self._settings.complexes.items() if kind.requestable == "FORCED"]
        self._everywhere = cluster.pairs(self._settings.all("host").get("global", {}).get("complex_values"))

    def of(self, instance: Section, queue: str) -> Offer:
        submission, host = self._submission, instance.node
        obstacles = [*self._check_entry(instance, queue), *self._check_requests(instance, queue)]
        obstacles += self._check_moment(instance, queue)
        caps, limits = list(self._caps(instance, queue)), []
        usage = quotas.Usage(self._viewer, submission.project, submission.pe, queue, host)
        for counter, is_sure in quotas.rules_for(usage, self._settings):
            own = [limit for limit in self._limits_of(counter) if limit.native_name in self.consumed]
            bounds = self._settings.all("rule")[counter.rule].get("to")
            broken = list(self._check_fixed(bounds, f"the rule {counter.rule}"))
            if (own or broken) and (not is_sure or ("users", None) in counter.own):
                remedy = "save `qconf -su` of its access lists too" if self._viewer.groups else _WHO
                obstacles.append(doubt(Cause.LIMIT, "quota", f"what the rule {counter.rule} leaves you ({remedy})"))
            if submission.pe and not submission.requests.keys().isdisjoint(("hostname", "qname")):
                obstacles.append(_NAMED_UNDER_QUOTA)
            if is_sure:
                obstacles += broken
                caps += [self.quota_cap(limit) for limit in own if counter.host]
                limits += [limit for limit in own if not counter.host]
        obstacles += [cap.obstacle for cap in caps if cap.obstacle.doubt]
        of_queue = self._cluster.pairs(instance.rules.get("complex_values"))
        defines = frozenset([*QUEUE_LIMITS, *of_queue, *self._everywhere, *self._cluster.load(host)])
        return Offer(queue, host, max(obstacles, key=weight, default=None), tuple(caps), tuple(limits), defines)

    def _check_entry(self, instance: Section, queue: str) -> Iterator[Obstacle]:
        rules, pe, host = instance.rules, self._submission.pe, instance.node
        if "unread_group" in rules:
            words = f"the settings of queue {queue} on {host} (save `qconf -shgrp {rules['unread_group']}` too)"
            yield doubt(Cause.NOT_VISIBLE, "queue_rules", words)
            return
        if pe and "not_read" in rules:
            words = f"whether queue {queue} takes parallel jobs (save `qconf -sq {queue}` too)"
            yield doubt(Cause.NOT_VISIBLE, "queue_rules", words)
        elif pe and not any(matches(pe, name) for name in items(rules.get("pe_list"))):
            yield rule_refusal(f"queue {queue} does not offer the parallel environment {pe}")
        elif not pe and "not_read" not in rules and "BATCH" not in rules.get("qtype", ""):
            yield rule_refusal(f"queue {queue} takes no serial batch jobs")
        for level, label in (rules, f"queue {queue}"), (self._cluster.hosts.get(host, {}), f"the host {host}"):
            yield from check_access(level, label, self._submission.project, self._viewer, self._settings)

    def _check_requests(self, instance: Section, queue: str) -> Iterator[Obstacle]:
        """A resource must be defined for the cluster, the host or the queue, and each that defines it must agree."""
        cluster, host, requests = self._cluster, instance.node, self._submission.requests
        of_queue = cluster.pairs(instance.rules.get("complex_values"))
        of_host, load = cluster.values(host), cluster.load(host)
        built_in = {name: instance.rules.get(name, "INFINITY") for name in QUEUE_LIMITS}
        built_in |= {"hostname": host, "qname": queue}
        all_levels = (f"queue {queue}", of_queue), (_HOST, of_host), (_HOST, load), ("the cluster", self._everywhere)
        for name in self._forced:
            if name not in requests and (name in of_queue or name in of_host or name in self._everywhere):
                yield rule_refusal(f"queue {queue} takes only jobs that ask for {name}")
        defaults = {name: self._settings.consumables[name].default for name in self.consumed if name in QUEUE_LIMITS}
        for name, wanted in (defaults | dict(requests)).items():
            if (kind := self._settings.complexes.get(name)) is None:
                continue
            if name in built_in and "unread_group" not in instance.rules:
                yield from _compare(name, kind, wanted, built_in[name], f"queue {queue}")
            levels = [(level[name], label) for label, level in all_levels if name in level]
            if not levels and name not in built_in and not (kind.key and kind.on_hosts):
                is_silent = not load and not kind.key  # A host that is down reports none of its load values.
                yield refusal(Cause.CONSTRAINT, "constraint", f"it does not offer {name}", lasting=not is_silent)
            elif kind.relop == "EXCL" and name in of_queue:
                yield doubt(Cause.NOT_JUDGED, "queue_rules", f"whether you can have queue {queue} to yourself")
            for offered, label in levels if not kind.key else ():
                moves = name in load and name.endswith(("_free", "_used"))
                yield from _compare(name, kind, wanted, offered, label, lasting=not moves)
            if kind.key and name in load and name not in cluster.counted(host):
                yield from _compare(name, kind, wanted, load[name], _HOST, lasting=False)

    def _check_fixed(self, bounds: str | None, label: str) -> Iterator[Obstacle]:
        """A rule's bound on a resource that is not consumed holds for each job."""
        for name, bound in self._cluster.pairs(bounds).items():
            kind = self._settings.complexes.get(name := self._settings.full_name(name))
            if kind and not kind.key and name in self._submission.requests:
                yield from _compare(name, kind, self._submission.requests[name], bound, label)

    def _check_moment(self, instance: Section, queue: str) -> Iterator[Obstacle]:
        rules, snapshot, host = instance.rules, self._cluster.snapshot, instance.node
        if state := rules.get("state"):
            yield refusal(Cause.QUEUE_STATE, "queue_state", f"queue {queue} is {state_of(state)[1]}", lasting=False)
        if "calendar" in rules and rules["calendar"] != "NONE":
            yield doubt(Cause.NOT_JUDGED, "queue_rules", f"the calendar of queue {queue}")
        run_time = finite(self._submission.requests.get("h_rt"))
        for reservation in snapshot.reservations or ():
            is_here = not reservation.allocations or any(part.node == host for part in reservation.allocations)
            if is_here and reservation.overlaps(snapshot.observed_at, None if run_time is None else int(run_time) + 60):
                yield doubt(Cause.RESERVATION, "reservation", f"what the advance reservation {reservation.name} leaves")
        # For some minutes the scheduler adds load for each slot that it has given out, and no command shows the sum.
        threshold = finite(self._cluster.pairs(rules.get("load_thresholds")).get("np_load_avg"))
        added = finite(self._cluster.pairs(self._settings.cluster.get("job_load_adjustments")).get("np_load_avg"))
        load, cpus = (finite(self._cluster.load(host).get(name)) for name in ("np_load_avg", "num_proc"))
        if threshold and added and cpus and load is not None:
            in_use = (self._cluster.nodes[host].resources["cpu"].allocated or 0) / CORE
            if load + added * (in_use + (self._submission.slots_per_host or cpus)) / cpus >= threshold:
                yield doubt(Cause.NOT_JUDGED, "queue_rules", f"whether {host} stays below its queue's load threshold")

    def _caps(self, instance: Section, queue: str) -> Iterator[Cap]:
        rules = instance.rules
        slots, left = finite(rules.get("slots")), finite(rules.get("slots_left"))
        if slots is None or left is None:
            unread = doubt(Cause.NOT_VISIBLE, "queue_rules", f"the slots of queue {queue}")
            yield Cap(queue, math.inf, math.inf, unread)
        else:
            words = f"queue {queue} has {left:.0f} of its {slots:.0f} slots there free"
            yield Cap(queue, left, slots, refusal(Cause.QUEUE_STATE, "queue_slots", words, lasting=False))
        for name, text in self._cluster.pairs(rules.get("complex_values")).items():
            if name in self.consumed and name != "slots":
                total, used = finite(text), finite(self._cluster.pairs(rules.get("used")).get(name))
                words = f"queue {queue} has too little {name} left there"
                if total is None or used is None:
                    unread = doubt(Cause.NOT_VISIBLE, "queue_rules", f"how much {name} queue {queue} has left")
                    yield Cap((queue, name), math.inf, math.inf, unread)
                else:
                    short = refusal(Cause.QUEUE_STATE, "queue_slots", words, lasting=False)
                    yield Cap((queue, name), self.slots_in(name, total - used), self.slots_in(name, total), short, name)

    def quota_cap(self, limit: Limit) -> Cap:
        name = limit.native_name or ""
        wanted = self._settings.held(self.consumed, self._submission.slots_per_host or 1)[name]
        left = None if limit.bound is None or limit.used is None else max(0, limit.bound - limit.used)
        obstacle = Obstacle(cause=Cause.LIMIT, doubt=left is None, limit=limit, wanted=wanted, have=left)
        if limit.bound is not None and wanted > limit.bound:
            obstacle = structs.replace(obstacle, doubt=False, have=limit.bound)
        return Cap(limit.id, self.slots_in(name, left), self.slots_in(name, limit.bound), obstacle, name)

    def freed_by(self, queue: str, cap: Cap, job: Job, held: Allocation) -> float:
        """By how many millicores a cap of this queue grows when a job that holds this of its host ends."""
        limit, key = cap.obstacle.limit, self._settings.consumables[cap.name].key
        if not (self._cluster.counts_against(job, limit) if limit else queue in job.queues):
            return 0
        amounts = {**(job.accounting.licences if job.accounting else {}), **held.resources}
        amount = sum(amount or 0 for own, amount in amounts.items() if key in (own, class_of(own)))
        return self.slots_in(cap.name, amount) * CORE

    def slots_in(self, name: str, amount: float | None) -> float:
        """For how many of the job's slots so much of a consumable is enough. The amount is in the model's units."""
        kind = self._settings.consumables[name]
        each = kind.units(self.consumed[name])
        if amount is None:
            return math.inf
        if kind.consumable == "YES":
            return max(0, rounded_down(amount / each))
        return math.inf if amount >= each else 0


def _compare(
    name: str, kind: Complex, wanted: str, offered: str, label: str, *, lasting: bool = True
) -> Iterator[Obstacle]:
    is_met: bool | None = None
    if kind.type in ("STRING", "RESTRING", "CSTRING", "HOST") and kind.relop == "==":
        expression, value = (wanted.lower(), offered.lower()) if kind.type in ("CSTRING", "HOST") else (wanted, offered)
        is_met = matches(expression, value)
        if is_met is False and kind.type == "HOST" and "!" not in expression:
            is_met = is_host(expression, value)
    elif (asked := number(wanted)) is not None and (has := number(offered)) is not None and kind.relop in _RELATIONS:
        is_met = _RELATIONS[kind.relop](asked, has)
        if kind.type == "TIME" and math.isfinite(asked + has):
            wanted, offered = clock(int(asked)), clock(int(has))
    if is_met is None:
        yield doubt(Cause.NOT_JUDGED, "constraint", f"whether {label} meets {name}={wanted}")
    elif not is_met:
        words = f"{label} offers {name}={offered.removesuffix('.000000')}, not {wanted}"
        if label == _HOST or name == "hostname":
            yield refusal(Cause.CONSTRAINT, "constraint", words, lasting=lasting)
        else:
            yield refusal(Cause.QUEUE_RULE, "queue_rules", words, lasting=lasting)
