"""Turns the offers of queue instances into candidates.

The judge knows hosts, but not the queue instances on them. So a candidate caps the CPUs of a host at the slots that its
queues have there, and gives back those that they hand out beyond the host's own.
"""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import NamedTuple

from msgspec import structs

from clustertop.model import NODE_NAME, Allocation, Limit, Node, Notice, Queue, Viewer
from clustertop.model.keys import is_accelerator
from clustertop.model.limit import JOBS, SUBMITTED_JOBS
from clustertop.model.maybe import any_of
from clustertop.model.part import Apart, Part
from clustertop.model.request import Request
from clustertop.model.units import CORE
from clustertop.policy import Candidate, Cause, Charge, NodeCap, Obstacle, Site
from clustertop.policy.obstacle import doubt, refusal
from clustertop.sources.gridengine.policy.cluster import Cluster
from clustertop.sources.gridengine.policy.offers import Cap, Offer, Offers, check_access, weight
from clustertop.sources.gridengine.policy.submission import Submission, rule_refusal
from clustertop.sources.gridengine.values import finite, joined, number, seconds
from clustertop.text import some_of

_ELSEWHERE = Obstacle(cause=Cause.OTHER_QUEUE, lasting=True)
_MAY_BE_SUSPENDED = doubt(Cause.NOT_JUDGED, "queue_rules", "whether other copies suspend those in a subordinate queue")
_MASTER = "master"


class Room(NamedTuple):
    """The slots that some queues have for the job on one host."""

    now: float
    ever: float
    obstacle: Obstacle | None
    """What keeps the job off the host, whatever is free."""
    tightest: Cap | None = None


class CandidateMaker:
    def __init__(self, cluster: Cluster, site: Site, request: Request, submission: Submission, viewer: Viewer) -> None:
        self._cluster, self._site, self._request, self._viewer = cluster, site, request, viewer
        self._submission, self._settings = submission, cluster.settings
        self._offers = Offers(cluster, submission, viewer)
        self._slots_per_task = submission.slots_per_host or 1
        self._total = self._settings.held(self._offers.consumed, submission.slots)
        self._is_exclusive = any(
            kind.relop == "EXCL" and number(submission.requests.get(name))
            for name, kind in self._settings.complexes.items()
        )
        self._on_hosts = frozenset(name for name in self._total if self._settings.consumables[name].on_hosts)
        self._parts_for = cache(self._make_parts)
        self._parts = self._parts_for(frozenset(self._on_hosts & {"slots", *submission.requests}), math.inf)
        self._obstacles = (*submission.obstacles, *self._check_job())

    def candidates(self) -> Iterator[Candidate]:
        """One for each queue, split where quotas differ between its hosts, and then those that span them."""
        groups: defaultdict[tuple[str, tuple[Limit, ...]], list[Offer]] = defaultdict(list)
        for offer in self._asked_offers():
            groups[offer.queue, offer.limits].append(offer)
        for (name, limits), offers in groups.items():
            yield self._candidate(self._site.queues.get(name) or Queue(name=name, state="unknown"), offers, limits)
        usable = [[offer for offer in offers if not _is_shut(offer)] for offers in groups.values()]
        if self._submission.slots > 1 and len(usable := list(filter(None, usable))) > 1:
            yield from self._spanning(usable)

    def _asked_offers(self) -> Iterator[Offer]:
        """A sweep's copies in one queue may suspend a subordinate queue on their host, and the copies in that."""
        patterns, offers, subordinates = self._submission.queues or ["*"], [], set[tuple[str, str]]()
        for instance in self._cluster.instances:
            (queue,) = instance.queues or ("",)
            is_asked = any_of(self._settings.is_instance(pattern, queue, instance.node) for pattern in patterns)
            if is_asked is False:
                continue
            offer = self._offers.of(instance, queue)
            if is_asked is None:
                words = f"which hosts {some_of(patterns)} stands for"
                offer = _doubted(offer, doubt(Cause.NOT_VISIBLE, "queue_rules", words))
            offers.append(offer)
            if (self._request.copies or 1) > 1 and (offer.obstacle is None or offer.obstacle.doubt):
                names = re.split(r"[\s,=():]", instance.rules.get("subordinate_list", ""))
                subordinates.update((name, offer.host) for name in names)
        for offer in offers:
            yield _doubted(offer, _MAY_BE_SUSPENDED) if (offer.queue, offer.host) in subordinates else offer

    def _spanning(self, groups: Sequence[Sequence[Offer]]) -> Iterator[Candidate]:
        """A parallel job may take its slots from several queues, and each part then counts under its own quotas."""
        offers = [offer for group in groups for offer in group]
        queue = Queue(name=",".join(dict.fromkeys(offer.queue for offer in offers)), state="open", all_nodes=True)
        limits = list(dict.fromkeys(limit for group in groups for limit in group[0].limits))
        shared = [limit for limit in limits if all(limit in group[0].limits for group in groups)]
        yield self._candidate(queue, offers, limits)
        if shared == limits:
            return
        rooms = [(sum(self._room([offer]).now for offer in group), group[0].limits) for group in groups]
        most = _most_slots([(room, [self._offers.quota_cap(limit) for limit in own]) for room, own in rooms])
        split = doubt(Cause.LIMIT, "quota", "whether the quotas allow the job when it is split over several queues")
        if most < self._submission.slots:
            words = f"the queues and their quotas leave only {most:.0f} slots together"
            split = refusal(Cause.LIMIT, "quota", words, lasting=False)
        offers = [offer._replace(caps=(*offer.caps, *map(self._offers.quota_cap, offer.limits))) for offer in offers]
        candidate = self._candidate(queue, offers, shared)
        yield replace(candidate, obstacles=(*candidate.obstacles, split))

    def _candidate(self, queue: Queue, offers: Sequence[Offer], limits: Sequence[Limit]) -> Candidate:
        submission, nodes = self._submission, self._cluster.nodes
        by_host: defaultdict[str, list[Offer]] = defaultdict(list)
        for offer in offers:
            by_host[offer.host].append(offer)
        rooms = {host: self._room(own) for host, own in by_host.items()}
        # What holds on every host is a matter of the queue, and is said once.
        everywhere = {room.obstacle for room in rooms.values()}
        shared = everywhere.pop() if len(everywhere) == 1 else None
        shared = None if shared and shared.cause is Cause.CONSTRAINT else shared
        surplus = {host: self._surplus(nodes[host], room) for host, room in rooms.items()}

        def on_node(part: Part, node: Node) -> Part | Obstacle:
            if (room := rooms.get(node.name)) is None:
                return _ELSEWHERE
            if room.obstacle and room.obstacle != shared:
                return room.obstacle
            if room.tightest and room.ever < self._slots_per_task:
                return structs.replace(room.tightest.obstacle, lasting=True)
            if room.tightest and room.now < self._slots_per_task and self._is_capped(node):
                return room.tightest.obstacle
            names = self._on_hosts & (
                self._cluster.counted(node.name) | self._defined_only_on_hosts(by_host[node.name])
            )
            most = room.now if self._is_exclusive and not node.resources["cpu"].allocated else room.ever
            return self._parts_for(frozenset(names), most)[part.name != _MASTER and len(self._parts) > 1]

        unread_doubts, unread_notes = self._unread_queues(offers)
        is_oversubscribed = any(surplus.values())
        notes = [Notice("oversubscribed", "whether it has its CPUs to itself, since a host has more slots than CPUs")]
        return Candidate(
            queue=queue,
            parts=self._parts,
            time_limit_seconds=seconds(submission.requests.get("h_rt")) or queue.max_time_seconds,
            account=submission.project,
            choices=self._choices(),
            charges=(*(Charge(limit, self._total[limit.native_name or ""]) for limit in limits), *self._charges(queue)),
            obstacles=(*self._obstacles, *filter(None, [shared]), *self._check_jobs_ahead(offers), *unread_doubts),
            unchecked=(*(notes if is_oversubscribed else ()), *self._unchecked(), *unread_notes),
            on_node=on_node,
            node_caps={host: self._node_caps(own, rooms[host]) for host, own in by_host.items()},
            given_back=tuple(Allocation(host, {"cpu": amount}) for host, amount in surplus.items() if amount),
        )

    def _is_capped(self, node: Node) -> bool:
        """Whether a host that was read with enough CPUs has too few for this job, so that a bound says more."""
        as_read, capped = (own.resources["cpu"].free or 0 for own in (self._cluster.nodes[node.name], node))
        return capped < self._slots_per_task * CORE <= as_read

    def _node_caps(self, offers: Sequence[Offer], room: Room) -> list[NodeCap]:
        """The judge tells an idle host by its CPUs, so for an exclusive job they must stay as they are."""
        if self._is_exclusive or room.tightest is None:
            return []
        caps = [
            NodeCap(f"cap {cap.identity}", cap.now * CORE, partial(self._offers.freed_by, offer.queue, cap))
            for offer in offers
            for cap in offer.caps
        ]
        if len(offers) == 1:
            return caps
        # It is not known in which of the queues the slots will be, so they are taken from each.
        queues = {offer.queue for offer in offers}
        together = NodeCap(
            "cpu",
            room.now * CORE,
            lambda job, held: 0 if queues.isdisjoint(job.queues) else held.resources.get("cpu") or 0,
        )
        return [together, *(cap._replace(left=math.inf) for cap in caps)]

    def _defined_only_on_hosts(self, offers: Sequence[Offer]) -> set[str]:
        """The requested consumables that a host must count itself, because neither its queues nor the cluster do."""
        return {name for name in self._submission.requests if all(name not in offer.defines for offer in offers)}

    def _room(self, offers: Sequence[Offer]) -> Room:
        """A doubt about one queue on the host is a doubt about the slots of all."""
        usable = [offer for offer in offers if not offer.obstacle or offer.obstacle.doubt]
        if not usable:
            return Room(0, math.inf, min(filter(None, (offer.obstacle for offer in offers)), key=weight))
        now = _most_slots([(math.inf, offer.caps) for offer in usable])
        ever = _most_slots([(math.inf, [cap._replace(now=cap.ever) for cap in offer.caps]) for offer in offers])
        tightest = min(
            (cap for offer in usable for cap in offer.caps), key=lambda cap: (cap.ever >= self._slots_per_task, cap.now)
        )
        return Room(now, ever, next(filter(None, (offer.obstacle for offer in usable)), None), tightest)

    def _surplus(self, node: Node, room: Room) -> int:
        """By how many millicores the host's slots exceed its free CPUs, if the job or its copies may need them."""
        cpus, left = node.resources["cpu"], finite(self._cluster.hosts[node.name].get("slots_left"))
        if left is None or cpus.free is None or room.tightest is None or not node.usable:
            return 0
        if self._is_exclusive:
            return 0 if cpus.allocated else max(0, int(min(left, room.now)) * CORE - cpus.free)
        wanted = (self._submission.slots_per_host or self._submission.slots) * (self._request.copies or 1)
        return max(0, int(left) * CORE - cpus.free) if cpus.free < wanted * CORE else 0

    def _make_parts(self, names: Collection[str], most_slots: float) -> tuple[Part, ...]:
        """The job where a host counts these consumables. What is taken once makes its first host a part of its own."""
        submission, asked = self._submission, self._request.all_parts()[0]
        keys = {name: submission.models.get(name) or self._settings.consumables[name].key for name in self._on_hosts}

        def amounts(*, is_master: bool, kinds: Collection[str]) -> dict[str, int]:
            found: Counter[str] = Counter()
            for name, amount in self._settings.held(
                self._offers.consumed, self._slots_per_task, is_master=is_master
            ).items():
                if name in names and self._settings.consumables[name].consumable in kinds:
                    found[keys[name]] += amount
            return dict(found)

        tasks = submission.slots // self._slots_per_task
        part = Part(
            tasks=tasks,
            max_tasks_per_node=1 if submission.slots_per_host else None,
            per_task={**submission.besides, **amounts(is_master=True, kinds=("YES",))},
            per_node=amounts(is_master=True, kinds=("JOB", "HOST")),
            at_most={"cpu": int(most_slots) * CORE} if most_slots < submission.slots else {},
            gpu_memory=asked.gpu_memory,
            native_names={key: name for name, key in keys.items() if is_accelerator(key)},
            constraints=asked.constraints,
            exclusive="node" if self._is_exclusive else None,
        )
        if tasks == 1 or not any(self._settings.consumables[name].consumable == "JOB" for name in self._on_hosts):
            return (part,)
        part = structs.replace(part, apart=Apart(NODE_NAME) if submission.slots_per_host else None)
        others = structs.replace(part, tasks=tasks - 1, per_node=amounts(is_master=False, kinds=("HOST",)))
        return structs.replace(part, name=_MASTER, tasks=1), others

    def _charges(self, queue: Queue) -> Iterator[Charge]:
        """The limits that no quota's filter decides about."""
        site, user = self._site, self._viewer.user
        yield from map(Charge, site.limits("queue", queue.name))
        for limit in site.limits("parallel_environment", self._submission.pe):
            yield Charge(limit, self._total["slots"])
        of_cluster = site.limits("server", "global")
        own = {limit.native_name: limit for limit in of_cluster if user and limit.subject == user}
        for limit in of_cluster:
            if limit.resource not in (JOBS, SUBMITTED_JOBS):
                if amount := self._total.get(limit.native_name or ""):
                    yield Charge(limit, amount)
            elif limit.subject is None and not (self._request.job_id and limit.beyond == "refused"):
                unused = structs.replace(limit, subject=user, used=limit.used if user else None)
                yield Charge(own.get(limit.native_name, unused) if limit.per == "user" else limit)

    def _check_job(self) -> Iterator[Obstacle]:
        """Yields what qsub or the scheduler has against the job, wherever it would run."""
        settings, submission, project = self._settings, self._submission, self._submission.project
        is_complete = "has_all_objects" in settings.cluster
        levels = [(settings.all("host").get("global", {}), "the cluster")]
        levels += [(settings.all("pe").get(submission.pe or "", {}), f"the parallel environment {submission.pe}")]
        if not self._request.job_id:
            levels += [
                (settings.cluster, "the cluster"),
                (settings.all("project").get(project or "", {}), f"the project {project}"),
            ]
            if project and project not in settings.all("project"):
                unread = doubt(Cause.ACCESS, "access", f"the project {project} (save `qconf -sprj {project}` too)")
                yield (
                    refusal(Cause.ACCESS, "access", f"there is no project {project}", lasting=True)
                    if is_complete
                    else unread
                )
            if not project and number(settings.cluster.get("enforce_project")):
                yield refusal(Cause.ACCESS, "access", "the cluster takes only jobs with a project", lasting=True)
        if array := self._request.array:
            for name, tasks in ("max_aj_tasks", array.size), ("max_aj_instances", array.at_once):
                if tasks > (most := finite(settings.cluster.get(name)) or math.inf):
                    yield rule_refusal(f"the cluster's {name} allows an array {most:.0f} tasks")
        for rules, label in levels:
            yield from check_access(rules, label, project, self._viewer, settings)
        is_guessed = "complexes_missing" in settings.cluster
        for name, value in submission.requests.items():
            kind = settings.complexes.get(name)
            if is_guessed and (kind is None or (kind.key and submission.slots > 1)):
                yield doubt(Cause.NOT_VISIBLE, "queue_rules", f"how {name} is counted (save `qconf -sc` too)")
            elif kind is None:
                yield rule_refusal(f"the cluster has no resource {name}")
            elif kind.requestable == "NO" and not self._request.job_id:
                yield rule_refusal(f"the resource {name} cannot be requested")
            elif kind.key and (finite(value) is None or name == "slots"):
                yield doubt(Cause.NOT_JUDGED, "not_judged", f"{name}={value}")
        for problem in self._cluster.snapshot.warnings:
            if problem.code in ("limits_unavailable", "reservations_unavailable"):
                yield doubt(Cause.LIMIT, "quota", f"the cluster's rules, since {problem.message}")

    def _check_jobs_ahead(self, offers: Sequence[Offer]) -> Iterator[Obstacle]:
        """Only a job that was submitted with `-R y` keeps others from passing it, and qstat does not show that."""
        if finite(self._settings.cluster.get("max_reservation")):
            hosts = {offer.host for offer in offers}
            queues = {queue for host in hosts for queue in self._cluster.nodes[host].queues}
            if any(self._cluster.waiting[queue] > bool(self._request.job_id) for queue in queues):
                yield doubt(Cause.JOBS_AHEAD, "jobs_ahead", "whether the scheduler keeps the room for a job that waits")

    def _unchecked(self) -> Iterator[Notice]:
        if "has_jsv" in self._settings.cluster and not self._request.job_id:
            yield Notice("site_rules", "the site's job submission verifier, which may change or refuse any job")

    def _unread_queues(self, offers: Sequence[Offer]) -> tuple[list[Obstacle], list[Notice]]:
        """Returns what decides, and what is only listed. Where no queue was read, nothing is a sign of any rule."""
        if not (unread := sorted({offer.queue for offer in offers} & self._cluster.unread_queues)):
            return [], []
        words = f"the limits and access of queue {some_of(unread)}, which were not read"
        if self._request.job_id or self._cluster.unread_queues.issuperset(self._site.queues):
            return [], [Notice("queue_limits", words)]
        return [doubt(Cause.ACCESS, "queue_limits", words)], []

    def _choices(self) -> dict[str, str]:
        submission = self._submission
        choices = {
            "-P": submission.project,
            "-pe": submission.pe and f"{submission.pe} {submission.written_slots or submission.slots}",
            "-l": joined(submission.requests.items()),
            "patterns": ",".join(submission.queues),
            "needs_hosts": "true" if submission.needs_hosts else "",
        }
        return {name: value for name, value in choices.items() if value}


def _doubted(offer: Offer, why: Obstacle) -> Offer:
    """A refusal stays one."""
    return offer if offer.obstacle and not offer.obstacle.doubt else offer._replace(obstacle=why)


def _is_shut(offer: Offer) -> bool:
    return bool(offer.obstacle and offer.obstacle.lasting)


def _most_slots(sources: Sequence[tuple[float, Sequence[Cap]]]) -> float:
    """How many slots some sources give together, when each has its own room and caps that others may share."""
    rooms = [(min([room, *(cap.now for cap in caps)]), {cap.identity for cap in caps}) for room, caps in sources]
    shared = {cap.identity: cap.now for _, caps in sources for cap in caps}
    bounds = [now + sum(room for room, own in rooms if identity not in own) for identity, now in shared.items()]
    return min([sum(room for room, _ in rooms), *bounds])
