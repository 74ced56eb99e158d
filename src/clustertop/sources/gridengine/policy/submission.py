"""The ways in which a request can be put to qsub on one cluster."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import product

from clustertop.model import Viewer
from clustertop.model.keys import class_of, is_accelerator
from clustertop.model.request import Request
from clustertop.model.units import CORE, MIB, clock, exact_size
from clustertop.policy import Cause, Obstacle
from clustertop.policy.obstacle import doubt, refusal
from clustertop.sources.gridengine.options import SYNTAX, queue_names, requests_in, usual_part
from clustertop.sources.gridengine.settings import SINGLE_HOST, Complex, Settings
from clustertop.sources.gridengine.values import finite, items, matches, pairs, ranges, seconds

_SMALLER_DEFAULT = 8
"""Where the default memory does not fit, a request of flags tries this fraction of it."""


@dataclass(frozen=True, kw_only=True)
class Submission:
    requests: Mapping[str, str]
    """The resources of `-l`, under their full names."""
    queues: Sequence[str]
    """The patterns of `-q`."""
    project: str | None
    pe: str | None = None
    slots: int = 1
    slots_per_host: int | None = 1
    """`None` where the scheduler may spread them in any way."""
    written_slots: str | None = None
    """A script's own range of slots."""
    models: Mapping[str, str] = field(default_factory=dict)
    """For a consumable, the key of the accelerators that will do."""
    besides: Mapping[str, int] = field(default_factory=dict)
    """What it needs on each host that no consumable counts."""
    needs_hosts: bool = False
    """It gets the layout that was asked for only if its lines name the hosts."""
    obstacles: tuple[Obstacle, ...] = ()


def rule_refusal(message: str) -> Obstacle:
    return refusal(Cause.QUEUE_RULE, "queue_rules", message, lasting=True)


def submissions(request: Request, settings: Settings, viewer: Viewer) -> Iterator[Submission]:
    options = request.native_options(SYNTAX)
    by_user = {} if request.job_id or "-clear" in options else settings.all("request")
    defaults = by_user.get(viewer.user or "") or by_user.get("default", {})
    written = pairs(defaults.get("resources")) | requests_in(options)
    requests = {settings.full_name(name): value for name, value in written.items()}
    time_limit = request.time_limit_seconds
    if time_limit and time_limit != seconds(requests.get("h_rt") or requests.get("s_rt")):
        requests["h_rt"] = clock(time_limit)
    keeps_queues = "-q" in options and (request.job_id or request.queues == queue_names(options))
    own_project = None if request.job_id else settings.all("user").get(viewer.user or "", {}).get("default_project")
    bare = Submission(
        requests=requests,
        queues=items(options["-q"]) if keeps_queues else request.queues or items(defaults.get("queues")),
        project=request.account or defaults.get("project") or own_project,
    )
    if request.exclusive:
        name = next((name for name, kind in settings.complexes.items() if kind.relop == "EXCL"), "exclusive")
        bare = replace(bare, requests={**requests, name: "true"})
    if request.job_file and request.job_file.syntax == SYNTAX and _is_as_written(request, options, bare, settings):
        return _as_written(bare, options.get("-pe") or defaults.get("pe"), settings)
    return _from_amounts(bare, request, settings, options.get("-pe", "*").split()[0])


def _is_as_written(request: Request, options: Mapping[str, str], bare: Submission, settings: Settings) -> bool:
    """Whether the amounts are still those of the options. A flag or an alternative may have changed them."""
    part = usual_part(options)
    if not request.job_id:
        return request.parts == (part,) and request.resources == Request.of_parts([part]).resources
    asked: Counter[str] = Counter()
    for own in request.parts:
        asked.update(own.least_in_all())
    for name, amount in settings.held(settings.consumed(bare.requests), asked["cpu"] // CORE).items():
        if is_accelerator(key := settings.consumables[name].key) and settings.consumables[name].on_hosts:
            asked[key] -= amount
    return not any(amount for key, amount in asked.items() if is_accelerator(key))


def _as_written(bare: Submission, written_pe: str | None, settings: Settings) -> Iterator[Submission]:
    """A job with a range of slots starts as soon as the least of them are free."""
    if not written_pe:
        yield bare
        return
    pattern, _, wanted = written_pe.partition(" ")
    spans = ranges(wanted)
    least = min(span.start for span in spans)
    names = [name for name in settings.all("pe") if matches(pattern, name)]
    if not names:
        missing = rule_refusal(f"there is no parallel environment {pattern}")
        problem = missing if "has_all_objects" in settings.cluster else _unread_pe(pattern)
        yield replace(bare, pe=pattern, slots=least, slots_per_host=None, obstacles=(problem,))
    for name in names:
        rule = settings.all("pe")[name].get("allocation_rule", "")
        step = int(rule) or 1 if rule.isdecimal() else 1
        counts = [count for span in spans for count in span[:step] if count % step == 0]
        uneven = rule_refusal(f"the parallel environment {name} gives out slots in multiples of {step}")
        slots = min(counts, default=math.ceil(least / step) * step)
        yield replace(
            bare,
            pe=name,
            slots=slots,
            slots_per_host=settings.slots_per_host(name, slots),
            written_slots=wanted,
            obstacles=() if counts else (uneven,),
        )


def _unread_pe(name: str) -> Obstacle:
    return doubt(Cause.NOT_VISIBLE, "queue_rules", f"the parallel environment (save `qconf -sp {name}` too)")


def _from_amounts(bare: Submission, request: Request, settings: Settings, pe: str) -> Iterator[Submission]:
    """Amounts are for each node, but Grid Engine counts most consumables for each slot, so they are divided."""
    amounts = {key: amount for key, amount in request.resources.items() if amount}
    cpus = math.ceil(amounts.pop("cpu", CORE) / CORE)
    if len(request.parts) > 1 or (request.packed and any(part.per_node for part in request.parts)):
        bare = _with(bare, doubt(Cause.NOT_JUDGED, "layout", "the job's layout, which qsub cannot be told"))
    replaced = {class_of(key) for key in amounts if not key.startswith("other/")}
    dropped = {name for name, kind in settings.consumables.items() if class_of(kind.key) in replaced}
    bare = replace(bare, requests={name: value for name, value in bare.requests.items() if name not in dropped})
    choices = [_names_for(key, settings) for key in amounts]
    for laid_out, names in product(_layouts(bare, request, cpus, settings, pe), product(*choices)):
        found = laid_out
        for name, (key, amount) in zip(names, amounts.items(), strict=True):
            found = _with_amount(found, name, key, amount, cpus, settings)
        yield found
        for name, kind in settings.consumables.items():
            if kind.key == "memory" and name not in found.requests and (default := finite(kind.default)):
                yield replace(found, requests={**found.requests, name: _text(default / _SMALLER_DEFAULT, kind)})


def _with(submission: Submission, obstacle: Obstacle) -> Submission:
    return replace(submission, obstacles=(*submission.obstacles, obstacle))


def _names_for(key: str, settings: Settings) -> Sequence[str | None]:
    if key.startswith("other/"):
        name = settings.full_name(key.removeprefix("other/"))
        return [name if name in settings.complexes else None]
    names = [name for name, kind in settings.consumables.items() if class_of(kind.key) == class_of(key)]
    return names or ["mem_free" if key == "memory" and "mem_free" in settings.complexes else None]


def _with_amount(
    found: Submission, name: str | None, key: str, amount: int, cpus: int, settings: Settings
) -> Submission:
    if name is None or (key == "memory" and name not in settings.consumables):
        found = replace(found, besides={**found.besides, key: amount})
    if name is None:
        return found
    kind = settings.complexes[name]
    if kind.consumable == "JOB" and kind.on_hosts and found.slots > cpus:
        found = _with(found, rule_refusal(f"{name} is given out only on the first host of a job"))
    return replace(
        found,
        requests={**found.requests, name: _text(amount / cpus if kind.consumable == "YES" else amount, kind)},
        models={**found.models, name: key} if is_accelerator(key) else found.models,
    )


def _text(amount: float, kind: Complex) -> str:
    """It is rounded down, so that the slots together never ask for more than was wanted."""
    if kind.type == "BOOL":
        return "true"
    if kind.type == "MEMORY" or kind.key == "memory":
        return "{}{}".format(*exact_size(int(amount // MIB * MIB) or math.ceil(amount)))
    return f"{math.floor(amount * 1e6) / 1e6:.6f}".rstrip("0").rstrip(".")


def _layouts(bare: Submission, request: Request, cpus: int, settings: Settings, pattern: str) -> list[Submission]:
    """One for each parallel environment that can give these slots, the surest first."""
    slots = cpus * request.nodes
    if slots == 1:
        return [bare]
    bare = replace(bare, slots=slots, slots_per_host=cpus)
    found = []
    for name, attributes in sorted(settings.all("pe").items(), key=lambda pe: SINGLE_HOST not in pe[1].values()):
        rule, own = attributes.get("allocation_rule", ""), replace(bare, pe=name)
        if not matches(pattern, name):
            continue
        if rule == str(cpus):
            found.append(own)
        elif rule == SINGLE_HOST and (request.nodes == 1 or request.packed):
            found.append(replace(own, slots_per_host=slots))
        elif rule == SINGLE_HOST or rule.isdecimal():
            continue
        elif request.nodes == 1:
            found.append(replace(own, needs_hosts=True))
        elif request.packed and cpus == 1:
            found.append(replace(own, slots_per_host=None))
        else:
            words = (
                f"whether the parallel environment {name}, whose rule is {rule}, gives each host {cpus} of the slots"
            )
            found.append(_with(own, doubt(Cause.NOT_JUDGED, "layout", words)))
    none = rule_refusal(f"no parallel environment gives a job {cpus} of its {slots} slots on each host")
    problem = none if "has_all_objects" in settings.cluster else _unread_pe("NAME")
    return sorted(found, key=lambda own: (bool(own.obstacles), own.needs_hosts)) or [_with(bare, problem)]
