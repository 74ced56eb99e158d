"""Partitions as queues."""

from collections.abc import Iterator

from msgspec.structs import replace

from clustertop.model import Access, Notice, Queue, QueueState
from clustertop.model.units import CORE, MIB
from clustertop.sources.slurm import wire
from clustertop.sources.slurm.convert.nodes import times

_STATES: dict[str, QueueState] = {"UP": "open", "DOWN": "stopped", "DRAIN": "closed", "INACTIVE": "closed"}
_FLAG_NOTES = {
    "REQ_RESV": Notice("needs_reservation", "a job needs a reservation"),
    "EXCLUSIVE": Notice("exclusive", "a job gets whole nodes"),
    "EXCLUSIVE_USER": Notice("exclusive_user", "a node runs one user's jobs at a time"),
}


def convert_partition(partition: wire.Partition, settings: wire.Settings | None) -> Queue:
    if settings and not (partition.max_memory_per_node or partition.max_memory_per_cpu):
        partition = replace(
            partition, max_memory_per_node=settings.max_memory_per_node, max_memory_per_cpu=settings.max_memory_per_cpu
        )
    # Slurm's limits are per node, so they bound a job only where its nodes are bounded too.
    per_node = {"cpu": times(partition.max_cpus_per_node, CORE), "memory": times(partition.max_memory_per_node, MIB)}
    limits = {key: times(amount, partition.max_nodes) for key, amount in per_node.items()}
    return Queue(
        name=partition.name,
        state=_STATES.get(partition.state, "unknown"),
        native_state=partition.state or None,
        default="DEFAULT" in partition.flags,
        max_time_seconds=times(partition.max_time, 60),
        max_nodes=partition.max_nodes,
        job_limits={key: limit for key, limit in limits.items() if limit},
        access=Access(
            users=("root",) if "ROOT_ONLY" in partition.flags else (),
            groups=_names(partition.allowed_groups),
            accounts=_names(partition.allowed_accounts),
            denied_users=("root",) if "NO_ROOT" in partition.flags else (),
            denied_accounts=_names(partition.denied_accounts),
        ),
        notes=tuple(_notes(partition)),
        note_figures={code: number * unit for code, number, unit, _ in _bounds(partition)},
    )


def _names(text: str) -> tuple[str, ...]:
    return () if text.upper() in ("", "ALL") else tuple(text.split(","))


def _bounds(partition: wire.Partition) -> list[tuple[str, int, int, str]]:
    """Each with its code, Slurm's number, that number's unit, and its words."""
    bounds = (
        ("min_nodes", partition.min_nodes if partition.min_nodes != 1 else None, 1, "a job needs at least {} nodes"),
        ("max_cpus_per_node", partition.max_cpus_per_node, CORE, "its jobs together get at most {} CPUs of a node"),
        ("max_memory_per_node", partition.max_memory_per_node, MIB, "a job gets at most {} MiB of a node"),
        ("max_memory_per_cpu", partition.max_memory_per_cpu, MIB, "a job gets at most {} MiB per CPU"),
    )
    return [(code, number, unit, words) for code, number, unit, words in bounds if number]


def _notes(partition: wire.Partition) -> Iterator[Notice]:
    yield from (Notice(code, words.format(number)) for code, number, _, words in _bounds(partition))
    rules = (
        ("allowed_qos", ", ".join(_names(partition.allowed_qos)), "only for the QOS {}"),
        ("denied_qos", ", ".join(_names(partition.denied_qos)), "not for the QOS {}"),
        ("qos", partition.qos, "the limits of the QOS {} apply too"),
    )
    yield from (Notice(code, text.format(value)) for code, value, text in rules if value)
    yield from (note for flag, note in _FLAG_NOTES.items() if flag in partition.flags)
