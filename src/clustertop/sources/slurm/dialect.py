"""A request as an `sbatch` command, and Slurm's waiting reasons in plain words."""

import re
import shlex
from collections.abc import Iterator, Mapping, Sequence

from clustertop.model import WAITING_STATES, Job, Notice, Queue
from clustertop.model.keys import class_of, is_accelerator, model_of
from clustertop.model.request import Dialect, Placing, Request, Wait
from clustertop.model.units import CORE, MIB, clock, exact_size
from clustertop.sources.slurm.convert.nodes import RESERVED

_DAY = 86_400
RIVAL_OPTIONS = {
    "cpus-per-gpu": "cpu",
    **dict.fromkeys(("mem-per-cpu", "mem-per-gpu"), "memory"),
    **dict.fromkeys(("gpus", "gpus-per-task", "gpus-per-node"), "devices"),
}
"""These clash with --cpus-per-task, --mem or --gres, so the line keeps to those that the script has."""

_REASONS = {
    "Resources": "It waits for resources to become free.",
    "Priority": "Jobs with a higher priority are ahead of it.",
    "Dependency": "It waits for another job, on which it depends.",
    "JobHeldUser": "It is held by its owner; `scontrol release` lets it go.",
    "JobHeldAdmin": "It is held by an administrator, who must release it.",
    "JobHoldMaxRequeue": "It was requeued too often, and is held until somebody releases it.",
    "BeginTime": "The start time that it asked for has not come yet.",
    "JobArrayTaskLimit": "Its array already runs as many tasks at once as it may.",
    "ReqNodeNotAvail": "A node that it needs is down, drained or reserved.",
    "NodeDown": "A node that it needs is down.",
    "PartitionDown": "Its partition is down, so nothing starts there.",
    "PartitionInactive": "Its partition is inactive, so nothing starts there.",
    "PartitionNodeLimit": "It asks for more or fewer nodes than its partition allows or has in service.",
    "Reservation": "It waits for its reservation to begin or to have room.",
    "Licenses": "A licence that it needs is in use.",
    "Cleaning": "Its last run is still being cleaned up.",
    "Prolog": "Its nodes are being prepared.",
    "BurstBufferResources": "It waits for burst buffer space.",
    "BurstBufferStageIn": "Its files are being staged in.",
    "FedJobLock": "Another cluster of the federation is trying to start it.",
    "SchedDefer": "The scheduler puts off new jobs, and will come to it in its next round.",
    "QOSUsageThreshold": "Its account's fair share is below what its QOS demands.",
    "None": "The scheduler has not looked at it yet.",
}
_HOPELESS = {
    "DependencyNeverSatisfied": "It depends on a job that ended in a way that does not satisfy it.",
    "PartitionTimeLimit": "It asks for more time than its partition allows.",
    "PartitionConfig": "It asks for something that its partition does not allow or have.",
    "BadConstraints": "No set of nodes can meet its constraints.",
    "InvalidAccount": "Its account is not valid.",
    "InvalidQOS": "Its QOS is not valid.",
    "AccountNotAllowed": "Its account may not use its partition.",
    "QOSNotAllowed": "Its QOS may not be used in its partition.",
    "MaxMemPerLimit": "It asks for more memory per CPU or per node than is allowed.",
    "ReservationDeleted": "Its reservation was deleted.",
    "DeadLine": "It cannot end before its deadline.",
}
# Some two hundred reasons are built from these parts: QOSMaxCpuPerJobLimit, AssocGrpGRES, MaxNodePerAccount.
_LIMIT = re.compile(
    r"(?P<owner>QOS|Assoc(?:iation)?|)(?P<bound>Grp|Max|Min|)(?P<what>[A-Za-z]+?)(?P<time>(?:Run)?Minutes)?"
    r"(?:Per(?P<per>Job|Node|User|Account))?(?:Limit|NotSatisfied)?"
)
_LIMITED = {
    "cpu": "CPUs",
    "mem": "memory",
    "memory": "memory",
    "node": "nodes",
    "gres": "GPUs or other generic resources",
    "job": "running jobs",
    "jobs": "running jobs",
    "submitjob": "submitted jobs",
    "submitjobs": "submitted jobs",
    "wall": "time",
    "wallduration": "time",
    "time": "time",
    "billing": "billing units",
    "license": "licences",
    "energy": "energy",
    "bb": "burst buffer space",
    "resource": "resources",
    "unknown": "resources",
}


class Slurm(Dialect):
    queue_word = "partition"
    chooses_queue = True
    least = {"cpu": CORE, "memory": MIB}
    steps = {"cpu": CORE, "memory": MIB, "storage": MIB}
    confining_kinds = frozenset({"reservation", RESERVED})
    spread_keys = frozenset({"cpu", "memory"})

    def is_own_name(self, native_name: str) -> bool:
        return native_name.partition(":")[0] in ("gpu", "shard", "mps", *RIVAL_OPTIONS)

    def job_native_names(self, keys: Sequence[str]) -> Mapping[str, str]:
        """To Slurm a MIG slice is a GPU like any other."""
        return {"gpu": "gpu"} if "gpu" in keys else {}

    def unchecked(self, request: Request) -> Sequence[Notice]:
        notes = [Notice("site_rules", "QOS and account limits, and reservations that begin later")]
        if not request.resources.get("memory"):
            notes.append(Notice("default_memory", "Slurm's default memory, which may be a whole node's (give --mem)"))
        return notes

    def refusals(self, queue: Queue, request: Request) -> Iterator[Notice]:
        cpus, mib = request.resources.get("cpu", CORE) // CORE, request.resources.get("memory", 0) // MIB
        for note in queue.notes:
            bound = int(number[0]) if (number := re.search("[0-9]{1,18}", note.message)) else 0
            broken = {
                "min_nodes": request.nodes < bound,
                "max_cpus_per_node": cpus > bound,
                "max_memory_per_node": mib > bound,
                "needs_reservation": not request.tolerations,
            }
            if broken.get(note.code):
                yield note

    def write(self, placing: Placing) -> Sequence[str]:
        return [shlex.join(["sbatch", *_options(placing), "job.sh"])]

    def explain(self, job: Job) -> Wait | None:
        if job.state not in WAITING_STATES:
            return None
        code = job.reason.code if job.reason else "None"
        if code in _HOPELESS:
            return Wait(_HOPELESS[code], never=True)
        return Wait(_REASONS[code]) if code in _REASONS else _limit(code)


def _limit(code: str) -> Wait | None:
    match = _LIMIT.fullmatch(code[:100])
    if not match or not (match["owner"] or match["per"]) or match["what"].lower() not in _LIMITED:
        return None
    owner = "its account" if match["owner"].startswith("Assoc") else "its QOS"
    what = _LIMITED[match["what"].lower()] + (" over time" if match["time"] else "")
    if match["bound"] == "Min":
        return Wait(f"It asks for less than the minimum of {what} that {owner} sets.", never=True)
    if match["per"] in ("Job", "Node"):
        return Wait(f"It is over the limit on {what} per {match['per'].lower()} that {owner} sets.", never=True)
    shared_by = f"per {match['per'].lower()} " if match["per"] else ""
    return Wait(f"Starting it would pass the limit on {what} {shared_by}that {owner} sets.")


def _options(placing: Placing) -> Iterator[str]:
    request, seats = placing.request, placing.seats
    gres, says_model = _gres(placing)
    if placing.queue:
        yield f"--partition={placing.queue.name}"
    if request.account:
        yield f"--account={request.account}"
    yield from _sizes(request, gres)
    if storage := request.resources.get("storage"):
        yield f"--tmp={_size(storage)}"
    if request.time_limit_seconds:
        days, rest = divmod(request.time_limit_seconds, _DAY)
        yield f"--time={f'{days}-' if days else ''}{clock(rest)}"
    if request.exclusive:
        yield "--exclusive"
    for each in seats[0].restrictions:
        if each.kind in Slurm.confining_kinds:  # older releases do not say which reservation has the node
            named = (one.key for one in request.tolerations if one.key and one.key != RESERVED)
            yield f"--reservation={next(named, 'NAME') if each.key == RESERVED else each.key}"
    features = placing.features
    if features is None or (placing.picky and not says_model):
        yield "--nodelist=" + ",".join(seat.node.name for seat in seats)
    elif features:
        several = len(features) > 1
        yield "--constraint=" + "|".join(
            f"({'&'.join(each)})" if several and each[1:] else "&".join(each) for each in features
        )


def _sizes(request: Request, gres: Mapping[str, int]) -> Iterator[str]:
    """The tasks, with their CPUs, memory and devices."""
    cards = {name: count for name, count in gres.items() if name.partition(":")[0] == "gpu"}
    gpus = sum(cards.values())
    cpus, mib = request.resources.get("cpu", 0) // CORE, request.resources.get("memory", 0) // MIB
    tasks = 1 if cpus % request.tasks_per_node else request.tasks_per_node
    if request.packed:
        yield f"--ntasks={request.nodes}"
    elif request.nodes > 1 or request.tasks_per_node > 1:
        yield from (f"--nodes={request.nodes}", f"--ntasks-per-node={tasks}")
    if gpus and cpus and "cpu" in request.native_names:
        yield f"--cpus-per-gpu={-(-cpus // gpus)}"
    elif cpus:
        yield f"--cpus-per-task={cpus // tasks}"
    option = request.native_names.get("memory", "mem-per-cpu" if request.packed else "mem")
    if mib:
        parts = {"mem-per-cpu": cpus, "mem-per-gpu": gpus}.get(option) or 1
        yield f"--{option}={_size(-(-mib // parts) * MIB)}"
    if cards and (option := request.native_names.get("devices", "gpus-per-task" if request.packed else "")):
        times, parts = request.nodes if option == "gpus" else 1, tasks if option == "gpus-per-task" else 1
        counts = (f"{name}:{-(-count * times // parts)}".removeprefix("gpu:") for name, count in cards.items())
        yield f"--{option}={','.join(counts)}"
        gres = {name: count for name, count in gres.items() if name not in cards}
    if gres:
        yield "--gres=" + ",".join(f"{name}:{count}" for name, count in gres.items())


def _gres(placing: Placing) -> tuple[dict[str, int], bool]:
    """The generic resources, and whether they name every model."""
    seat, typed = placing.seats[0], placing.picky and placing.alike
    counts: dict[str, int] = {}
    for key, count in seat.devices.items():
        name = seat.native_name(key) or _usual_name(key)
        name = name if typed else name.partition(":")[0]
        counts[name] = counts.get(name, 0) + count
    says_model = all(":" in name for name in counts)
    for key, count in placing.request.resources.items():
        if count and not is_accelerator(key) and (other := model_of(key)):
            counts[seat.native_name(key) or other] = count
    return counts, says_model


def _usual_name(key: str) -> str:
    """For a snapshot that does not say. The type is then unknown too."""
    return "shard" if class_of(key) == "gpu-shared" else class_of(key).partition("-")[0]


def _size(size: int) -> str:
    return "{}{}".format(*exact_size(size))


DIALECTS = {"slurm": Slurm()}
