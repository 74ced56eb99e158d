"""What reservations, present and later, leave a job of nodes and licences."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import timedelta

from msgspec.structs import replace

from clustertop.model import Access, Allocation, Notice, Viewer
from clustertop.model.keys import model_of
from clustertop.model.request import Request
from clustertop.model.reservation import Reservation
from clustertop.model.units import time_text
from clustertop.policy import Cause, Charge, Obstacle, Site
from clustertop.policy.obstacle import doubt, refusal
from clustertop.sources.slurm import wire
from clustertop.sources.slurm.convert.nodes import RESERVED
from clustertop.sources.slurm.policy.directory import Directory
from clustertop.sources.slurm.policy.effect import Effect
from clustertop.sources.slurm.policy.enrolment import Enrolment
from clustertop.sources.slurm.policy.tenants import allocated_cpus
from clustertop.text import split_commas

_UNREAD = Notice("site_rules", "reservations that begin later (save `scontrol show reservations` too)")
_HIDDEN = "reservations that you may not use, which PrivateData=reservations hides; one may begin before the job ends"
_LEAVE_THEIR_NODES = frozenset({"ANY_NODES", "FLEX"})


@dataclass(frozen=True)
class Reservations:
    site: Site
    request: Request
    enrolment: Enrolment
    viewer: Viewer
    queue: str | None
    seconds: int | None

    def entries(self) -> Iterator[Reservation | None]:
        """Yields each reservation in which Slurm would try the job, and `None` for outside them all."""
        known = self.site.snapshot.reservations or ()
        keys = {toleration.key for toleration in self.request.tolerations} | set(self._named)
        yield from (reservation for reservation in known if reservation.name in keys)
        if not any(reservation.name in self._named for reservation in known):
            yield None
        for reservation in () if self._named else known:
            if reservation.name in keys or not self._is_present(reservation):
                continue
            is_magnetic = "MAGNETIC" in reservation.flags and not self._outlasts(reservation)
            if (is_magnetic or RESERVED in keys) and self._may_use(reservation) is not False:
                yield reservation

    def apply(self, effect: Effect, entered: Reservation | None) -> None:
        snapshot, rules = self.site.snapshot, Directory.of(self.site).rules
        in_the_way = [
            other
            for other in snapshot.reservations or ()
            if other is not entered and other.overlaps(snapshot.observed_at, self.seconds)
        ]
        if entered:
            self._enter(entered, effect)
        elif snapshot.reservations is not None and self._named:
            words = f"there is no reservation {self._named[0]}" + (" for you" if "reservations" in rules.hidden else "")
            effect.obstacles.append(refusal(Cause.RESERVATION, "reservation", words, lasting=True))
        elif "reservations" in rules.hidden:
            effect.obstacles.append(doubt(Cause.NOT_VISIBLE, "reservations", _HIDDEN))
        elif failure := next((note for note in snapshot.warnings if note.code == wire.RESERVATIONS_UNREAD), None):
            effect.obstacles.append(doubt(Cause.NOT_VISIBLE, "reservations", f"reservations ({failure.message})"))
        elif snapshot.reservations is None:
            effect.unchecked.append(_UNREAD)
        for other in in_the_way:
            if not self.site.leaves_to_plan(other):
                self._keep_out_of(other, effect, entered)
        self._charge_licences(effect, entered, in_the_way)

    @property
    def _named(self) -> Sequence[str]:
        job = self.enrolment.job
        names = job.labels.get("reservation") if job else self.request.native_options("sbatch").get("reservation")
        return list(split_commas([names or ""]))

    def _is_present(self, reservation: Reservation) -> bool:
        if reservation.starts_at is None:
            return reservation.native_state == "ACTIVE"
        return reservation.native_state == "ACTIVE" or reservation.starts_at <= self.site.snapshot.observed_at

    def _outlasts(self, reservation: Reservation) -> bool:
        if self.seconds is None or reservation.ends_at is None:
            return True
        return timedelta(seconds=self.seconds) > reservation.ends_at - self.site.snapshot.observed_at

    def _may_use(self, reservation: Reservation) -> bool | None:
        enrolment, access, directory = self.enrolment, reservation.access or Access(), Directory.of(self.site)
        if enrolment.user == "root" or self.request.job_id:
            return "TIME_FLOAT" not in reservation.flags and bool(enrolment.user == "root" or self._named)
        accounts = None
        if enrolment.account:
            is_inherited = directory.enforces("memberships") is not False
            accounts = directory.lineage(enrolment.account) if is_inherited else [enrolment.account]
        answers = [
            None if own is None else set(own).isdisjoint(denied) and not (allowed and set(own).isdisjoint(allowed))
            for own, allowed, denied in (
                ([enrolment.user] if enrolment.user else None, access.users, access.denied_users),
                (self.viewer.groups, access.groups, access.denied_groups),
                (accounts, access.accounts, access.denied_accounts),
                ([enrolment.qos_name] if enrolment.qos_name else None, access.qos, access.denied_qos),
            )
            if allowed or denied
        ]
        if False in answers or "TIME_FLOAT" in reservation.flags:
            return False
        return None if None in answers else True

    def _enter(self, reservation: Reservation, effect: Effect) -> None:
        label, may_use = f"the reservation {reservation.name}", self._may_use(reservation)
        if may_use is None:
            effect.obstacles.append(doubt(Cause.ACCESS, "access", f"whether you may use {label}"))
        elif not may_use:
            effect.obstacles.append(refusal(Cause.ACCESS, "access", f"{label} is for others", lasting=True))
        if not self._is_present(reservation):
            effect.obstacles.append(refusal(Cause.RESERVATION, "reservation", f"{label} has not begun", lasting=False))
        own = {*reservation.nodes, *(share.node for share in reservation.allocations)}
        effect.opened_nodes |= own
        nodes = Directory.of(self.site).nodes_of(self.queue)
        if not _LEAVE_THEIR_NODES.intersection(reservation.flags):
            outside = refusal(Cause.RESERVATION, "reservation", f"not in {label}", lasting=True)
            effect.closed_nodes |= {node.name: outside for node in nodes if node.name not in own}
        if "FLEX" not in reservation.flags:
            cores = {share.node: share.resources["cpu"] or 0 for share in reservation.allocations}
            for node in (node for node in nodes if node.name in cores):
                others = (node.resources["cpu"].allocatable or 0) - cores[node.name]
                self._set_cores_aside(node.name, others, reservation, effect)

    def _keep_out_of(self, reservation: Reservation, effect: Effect, entered: Reservation | None) -> None:
        if entered and {"MAINT", "OVERLAP"}.intersection(entered.flags):
            return
        if entered and "OVERLAP" in reservation.flags:
            return
        label = f"the reservation {reservation.name}"
        if self._is_present(reservation):
            words = f"in {label}"
        elif reservation.starts_at:
            words = f"{label} begins at {time_text(reservation.starts_at)}, before the job would end"
        elif effect.fears("reservations", f"when {label} begins, since the cluster's time zone is not known"):
            words = f"{label} may begin before the job would end"
        else:
            return
        closed = refusal(Cause.RESERVATION, "reservation", words, lasting=False)
        effect.closed_nodes = dict.fromkeys(reservation.nodes, closed) | effect.closed_nodes
        for share in reservation.allocations:
            if any(part.exclusive for part in self.request.all_parts()):
                effect.closed_nodes.setdefault(share.node, closed)
            effect.opened_nodes.add(share.node)
            self._set_cores_aside(share.node, share.resources["cpu"] or 0, reservation, effect)

    def _set_cores_aside(self, name: str, cpus: int, reservation: Reservation, effect: Effect) -> None:
        """The jobs on the node may hold the very cores that this job cannot have anyway."""
        node = next((node for node in Directory.of(self.site).nodes_of(self.queue) if node.name == name), None)
        if node is None:
            return
        question = f"whether the free cores of {name} are inside the reservation {reservation.name}"
        if allocated_cpus(node) and not effect.fears("reservations", question):
            cpus -= allocated_cpus(node)
        if cpus > 0:
            effect.set_aside.append(Allocation(name, {"cpu": cpus}))

    def _charge_licences(self, effect: Effect, entered: Reservation | None, in_the_way: Sequence[Reservation]) -> None:
        stocks = {limit.resource: limit for limit in self.site.limits("server", "")}
        for key, count in self.request.licences.items():
            if not Directory.of(self.site).rules.lists_licences:
                words = f"whether the licence {model_of(key)} is free (save `scontrol show licenses` too)"
                effect.obstacles.append(doubt(Cause.NOT_VISIBLE, "licences", words))
            elif (stock := stocks.get(key)) is None:
                words = f"there is no licence {model_of(key)}"
                effect.obstacles.append(refusal(Cause.QUEUE_RULE, "licences", words, lasting=True))
            else:
                reserved = sum(other.licences.get(key) or 0 for other in in_the_way)
                effect.charges.append(Charge(replace(stock, used=_plus(stock.used, reserved)), count))
                if entered and entered.licences.get(key):
                    effect.obstacles += self._beyond_own_licences(entered, key, count)

    def _beyond_own_licences(self, entered: Reservation, key: str, count: int) -> Iterator[Obstacle]:
        if count > (entered.licences[key] or 0) and "FLEX" not in entered.flags:
            words = f"whether the job may have more of {model_of(key)} than the reservation {entered.name} holds"
            yield doubt(Cause.NOT_JUDGED, "licences", words)


def _plus(used: int | None, more: int) -> int | None:
    return None if used is None else used + more
