"""Torque's policy, as its server and `pbs_sched` apply it. Maui's and Moab's own rules cannot be seen."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from msgspec import structs

from clustertop.model import Notice, Queue
from clustertop.model.keys import is_accelerator
from clustertop.model.part import Part
from clustertop.model.units import CORE
from clustertop.policy import Candidate, Cause, Obstacle, Placement
from clustertop.policy.obstacle import doubt, refusal
from clustertop.sources.pbs.job_options import SYNTAX
from clustertop.sources.pbs.job_shape import shape_of
from clustertop.sources.pbs.policy.base import PbsPolicy
from clustertop.sources.pbs.policy.entry import is_allowed
from clustertop.sources.pbs.policy.lines import Piece, as_written, pieces_of, size_text
from clustertop.sources.pbs.policy.submission import Submission

_ROOT = refusal(Cause.ACCESS, "access", "Torque's qsub takes no jobs from root, so ask as another user", lasting=True)
_NEEDNODES = Notice("site_rules", "whether the queue is kept to some nodes by neednodes, which only managers can see")


class Torque(PbsPolicy):
    def placed(self, bare: Candidate, submission: Submission) -> Candidate:
        obstacles = list(_obstacles(submission))
        if bare.queue and submission.shape and (options := submission.options_in(bare.queue)) != submission.options:
            try:
                parts = self.with_steps(shape_of(options).parts)
                bare = replace(bare, parts=tuple(map(submission.resolved, parts)))
            except ValueError:
                obstacles.append(doubt(Cause.NOT_JUDGED, "queue_rules", f"the defaults of queue {bare.queue_name}"))
        choices: Mapping[str, str] = {}
        if any(is_accelerator(key) for part in bare.parts for key in part.least_on_node()):
            choices = submission.properties_of_models
        return replace(
            bare,
            obstacles=tuple(obstacles),
            choices=choices,
            unchecked=(_NEEDNODES,) if _may_need_nodes(bare.queue, submission) else (),
            relaxed_parts=_with_shared_gpus(bare.parts) if {"procs", "gpus"} <= submission.resources.keys() else None,
        )

    def groups_for(self, queue: Queue, submission: Submission) -> tuple[tuple[str, ...] | None, str | None]:
        """Only the job's group counts, by default the primary one, unless `acl_group_sloppy` is set."""
        groups = submission.viewer.groups
        if submission.named_group:
            return (submission.named_group,), None
        has_list = queue.access is None or queue.access.groups or queue.access.denied_groups
        allowed = [group for group in groups or () if is_allowed(queue.rules.get("acl_groups", ""), group)]
        if not groups or not has_list or not allowed:
            return groups, None
        is_sloppy = queue.rules.get("acl_group_sloppy", "").lower() in ("true", "1")
        return (allowed[0],), None if is_sloppy or allowed[0] == groups[0] else allowed[0]

    def options(self, placement: Placement) -> dict[str, str]:
        written = placement.request.native_options(SYNTAX)
        options = as_written(placement, ("nodes", "procs", "mem", "pmem", "gpus", "feature"))
        if "-l nodes" not in options and "-l procs" not in options:
            pieces = list(pieces_of(placement))
            options = _shape(pieces, placement)
            if memory := sum(piece.amounts.get("memory", 0) * piece.times for piece in pieces):
                options["-l mem"] = size_text(memory)  # It is the whole job's.
        if any(part.exclusive for part in placement.candidate.parts):
            options["-n"] = ""
            if "-n" not in written:  # Maui and Moab go by this instead.
                options["-l naccesspolicy"] = written.get("-l naccesspolicy", "singlejob")
        return {**options, "-t": str(placement.request.array)} if placement.request.array else options


def _may_need_nodes(queue: Queue | None, submission: Submission) -> bool:
    """The attribute names properties, so it cannot matter where all nodes have the same ones."""
    if queue and not queue.all_nodes:
        return False
    return len({frozenset(node.labels) for node in submission.site.snapshot.nodes or ()}) > 1


def _obstacles(submission: Submission) -> Iterator[Obstacle]:
    if submission.is_scheduling_off:
        message = "whether an outside scheduler starts jobs, as scheduling is turned off on the server"
        yield doubt(Cause.QUEUE_STATE, "scheduling_off", message)
    if submission.request.job_id:
        return
    if "-P" in submission.options:
        yield submission.not_judged("-P", "which submits it as another user")
    elif submission.viewer.user == "root":
        yield _ROOT
    for option in "-l select", "-J":
        if option in submission.options:
            yield submission.not_judged(option, "which is OpenPBS's and not Torque's")
    groups = submission.viewer.groups
    if submission.named_group and groups and submission.named_group not in groups:
        yield refusal(Cause.ACCESS, "access", f"you are not in the group {submission.named_group}", lasting=True)


def _with_shared_gpus(parts: Sequence[Part]) -> tuple[Part, ...]:
    """Schedulers differ on whether `gpus` beside `procs` is for each process or for each node."""
    relaxed = []
    for part in parts:
        gpus = {key: amount for key, amount in part.per_task.items() if is_accelerator(key)}
        others = {key: amount for key, amount in part.per_task.items() if key not in gpus}
        relaxed.append(structs.replace(part, per_task=others, per_node={**part.per_node, **gpus}))
    return tuple(relaxed)


def _shape(pieces: Sequence[Piece], placement: Placement) -> dict[str, str]:
    first, *others = pieces
    is_loose = not others and first.times > len(first.hosts) and not (first.constraints or placement.must_name_nodes)
    if is_loose and first.amounts.get("cpu", CORE) == CORE and not any(map(is_accelerator, first.amounts)):
        return {"-l procs": str(first.times)}
    specs: list[str] = []
    for piece in pieces:
        cpus = max(1, piece.amounts.get("cpu", 0) // CORE)
        gpus = sum(amount for key, amount in piece.amounts.items() if is_accelerator(key))
        properties = _properties(piece, placement)
        by_size: defaultdict[int, list[str]] = defaultdict(list)
        for host, times in piece.hosts.items():
            by_size[times].append(host)
        for times, hosts in by_size.items():
            size = f":ppn={cpus * times}" + (f":gpus={gpus * times}" if gpus else "")
            if properties is None or placement.must_name_nodes:
                specs += [host + size for host in hosts]
            else:
                specs.append(":".join([f"{len(hosts)}{size}", *properties]))
    return {"-l nodes": "+".join(specs)}


def _properties(piece: Piece, placement: Placement) -> list[str] | None:
    """Those that get the job such nodes as these. `None` if only the nodes' names will do."""
    models = [key for key in piece.amounts if is_accelerator(key)] if placement.must_name_model else []
    for_models = [placement.candidate.choices.get(key, "") for key in models]
    for choice in piece.constraints or [()]:
        names = [*(term.label for term in choice), *for_models]
        is_plain = all(term.operator == "exists" for term in choice)
        if is_plain and all(name in node.labels for name in names for node in piece.nodes):
            return list(dict.fromkeys(names))
    return None
