"""A node's state and ledgers."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache

from msgspec.structs import replace

from clustertop.model import USABLE_STATES, Ledger, Node, NodeState, Notice, Restriction
from clustertop.model.units import CORE, MIB, moment
from clustertop.sources.slurm import wire
from clustertop.sources.slurm.convert.gres import Stock, Usage
from clustertop.sources.slurm.wire.notation import tres

RESERVED, ASLEEP, OWNER, MCS = "reserved", "asleep", "owner", "mcs"
"""The keys of restrictions, which is what `--tolerate` takes."""
RESERVATION_KINDS = frozenset({"reservation", RESERVED})

_WORKING = frozenset({"IDLE", "MIXED", "ALLOCATED", "COMPLETING", "RESERVED", "PLANNED"})
_ASLEEP = ("POWERED_DOWN", "POWERING_UP", "POWERING_DOWN", "POWER_DOWN", "POWER")
# The first row with one of the node's words decides. Other flags have no effect.
_NO_NEW_WORK: tuple[tuple[NodeState, frozenset[str]], ...] = (
    ("down", frozenset({"DOWN", "NOT_RESPONDING", "INVALID_REG", "ERROR"})),
    ("draining", frozenset({"DRAIN", "DRAINING", "DRAINED", "FAIL", "FAILING", "MAINTENANCE", "MAINT"})),
    ("draining", frozenset({"REBOOT", "REBOOT_REQUESTED", "REBOOT_ISSUED"})),
)


def convert_node(node: wire.Node, stock: Stock, usage: Usage, counts_memory: bool, ssh_command: str | None) -> Node:
    restrictions = tuple(restrictions_of(node))
    state = _state(node.state, restrictions)
    usable, restricted = state in USABLE_STATES, bool(restrictions)
    resources = {
        key: Ledger.of(
            total=total,
            allocatable=total,
            allocated=usage.allocated[key],
            blocked=usage.blocked.get(key, 0),
            usable=usable,
            restricted=restricted,
        )
        for key, total in stock.totals.items()
    }
    resources["cpu"] = _cpu(node, usable, restricted, is_running=state != "down" and not _is_asleep(node))
    resources["memory"] = _memory(node, usable, restricted, counts_memory)
    devices = usage.devices
    if devices and not usable:
        devices = tuple(replace(each, state="unavailable") if each.state == "free" else each for each in devices)
    check = f"scontrol -d show node {shlex.quote(node.name)}"
    return Node(
        name=node.name,
        address=node.address or None,
        state=state,
        native_state="+".join(node.state),
        reason=Notice(state, node.reason) if node.reason else None,
        since=moment(node.reason_changed_at),
        labels=_labels(node.features),
        queues=node.partitions,
        restrictions=restrictions,
        resources=resources,
        resource_info=stock.info,
        devices=devices,
        check_command=f"{ssh_command} {shlex.quote(check)}" if ssh_command else check,
    )


def unreadable_node(name: str) -> Node:
    unknown = Ledger.of(total=None, allocatable=None, allocated=None, usable=False)
    return Node(name=name, state="unknown", resources={"cpu": unknown, "memory": unknown})


def restrictions_of(node: wire.Node) -> Iterator[Restriction]:
    if "RESERVED" in node.state and node.reservation:
        yield Restriction(kind="reservation", key=node.reservation)
    elif "RESERVED" in node.state:  # older releases do not say for whom
        yield Restriction(kind=RESERVED, key=RESERVED)
    if _is_asleep(node):
        yield Restriction(kind="power", key=ASLEEP)
    if node.owner:  # a job with --exclusive=user keeps the rest of the node for that user
        yield Restriction(kind="exclusive", key=OWNER, value=node.owner)
    if node.mcs_label:
        yield Restriction(kind="exclusive", key=MCS, value=node.mcs_label)


def is_usable(node: wire.Node) -> bool:
    return _state(node.state, ()) in USABLE_STATES


def _is_asleep(node: wire.Node) -> bool:
    return any(word in _ASLEEP for word in node.state)


def _state(words: Sequence[str], restrictions: Sequence[Restriction]) -> NodeState:
    for state, flags in _NO_NEW_WORK:
        if not flags.isdisjoint(words):
            return state
    if not words or words[0] not in _WORKING:
        return "unknown"
    return "restricted" if restrictions else "ready"


@lru_cache(maxsize=1024)
def _labels(features: tuple[str, ...]) -> Mapping[str, str]:
    return dict.fromkeys(features, "true")


def _cpu(node: wire.Node, usable: bool, restricted: bool, *, is_running: bool) -> Ledger:
    effective = node.effective_cpus or tres(node.tres).get("cpu") or node.cpus
    return Ledger.of(
        total=times(node.cpus, CORE),
        allocatable=times(effective, CORE),
        allocated=times(node.alloc_cpus, CORE),
        used=times(node.cpu_load, CORE // 100) if is_running else None,
        usable=usable,
        restricted=restricted,
    )


def _memory(node: wire.Node, usable: bool, restricted: bool, counts_memory: bool) -> Ledger:
    """FreeMem gives no `used`: it counts the page cache as taken."""
    total = None if node.real_memory == 1 else node.real_memory  # 1 is what Slurm assumes when it is not told
    return Ledger.of(
        total=times(total, MIB),
        allocatable=None if total is None else max(0, total - node.specialized_memory) * MIB,
        allocated=times(node.alloc_memory, MIB),
        usable=usable,
        restricted=restricted,
        scheduled=bool(node.alloc_memory) or (counts_memory and node.real_memory != 1),
    )


def times(amount: int | None, factor: int | None) -> int | None:
    return None if amount is None or factor is None else amount * factor
