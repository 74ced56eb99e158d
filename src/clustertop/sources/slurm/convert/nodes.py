"""A node's state and ledgers."""

import shlex
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import lru_cache

from msgspec.structs import replace

from clustertop.model import Ledger, Node, NodeState, Notice, Restriction
from clustertop.model.units import CORE, MIB, moment
from clustertop.parsing.host_lists import how_many
from clustertop.sources.slurm import wire
from clustertop.sources.slurm.convert.gres import Stock, Usage
from clustertop.sources.slurm.convert.node_states import PAUSES, condition_of
from clustertop.sources.slurm.wire.notation import gres_list, tres

RESERVED, ASLEEP, OWNER, MCS, EXTERNAL = "reserved", "asleep", "owner", "mcs", "external"
"""The keys of restrictions, which is what `--tolerate` takes."""
RESERVATION_KINDS = frozenset({"reservation", RESERVED})


def convert_node(node: wire.Node, stock: Stock, usage: Usage, *, counts_memory: bool, ssh_command: str | None) -> Node:
    condition = condition_of(node.state)
    restrictions = tuple(restrictions_of(node))
    is_paused = "paused" in condition.effects
    state: NodeState = condition.out_of_service or ("restricted" if restrictions or is_paused else "ready")
    usable, restricted = not condition.out_of_service and not is_paused, bool(restrictions)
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
    is_running = state != "down" and not _is_asleep(node)
    resources["cpu"] = _cpu(node, usable=usable, restricted=restricted, is_running=is_running)
    resources["memory"] = _memory(node, usable=usable, restricted=restricted, counts_memory=counts_memory)
    devices = usage.devices
    if devices and not usable:
        devices = tuple(replace(card, state="unavailable") if card.state == "free" else card for card in devices)
    threads = _cpus_per_core(node)
    check = f"scontrol -d show node {shlex.quote(node.name)}"
    return Node(
        name=node.name,
        address=node.address or None,
        state=state,
        native_state="+".join(node.state),
        reason=_reason(node, state),
        since=moment(node.reason_changed_at),
        labels=_labels(node.features),
        queues=node.partitions,
        restrictions=restrictions,
        resources=resources,
        resource_info=stock.info,
        devices=devices,
        cards=usage.cards if usable else tuple(replace(card, usable=False) for card in usage.cards),
        sockets=node.sockets,
        threads_per_core=threads,
        cpus_kept_for_gpus=_cores_kept_for_gpus(node) * (threads or 1) * CORE,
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
    if "EXTERNAL" in node.state:  # only a job with --external gets such a node
        yield Restriction(kind=EXTERNAL, key=EXTERNAL)
    if node.owner:  # a job with --exclusive=user keeps the rest of the node for that user
        yield Restriction(kind="exclusive", key=OWNER, value=node.owner)
    if node.mcs_label:
        yield Restriction(kind="exclusive", key=MCS, value=node.mcs_label)


def is_usable(node: wire.Node) -> bool:
    return not condition_of(node.state).out_of_service


def _is_asleep(node: wire.Node) -> bool:
    return "asleep" in condition_of(node.state).effects


def _reason(node: wire.Node, state: NodeState) -> Notice | None:
    if state == "restricted" and (flag := next((word for word in node.state if word in PAUSES), None)):
        return Notice(flag.lower(), PAUSES[flag])
    return Notice(state, node.reason) if node.reason else None


@lru_cache(maxsize=1024)
def _labels(features: tuple[str, ...]) -> Mapping[str, str]:
    return dict.fromkeys(features, "true")


def _cpus_per_core(node: wire.Node) -> int | None:
    """A site may count cores as CPUs although they have several threads."""
    return 1 if node.cpus and node.cpus == times(node.sockets, node.cores) else node.threads


def _cores_kept_for_gpus(node: wire.Node) -> int:
    """GPUs near the same cores can share some, so Slurm's list of the cores counts where it gives one."""
    if not node.res_cores_per_gpu:
        return 0
    with suppress(ValueError):
        return how_many(node.gpu_spec)
    return node.res_cores_per_gpu * sum(gres.amount or 0 for gres in gres_list(node.gres) if gres.name == "gpu")


def _cpu(node: wire.Node, *, usable: bool, restricted: bool, is_running: bool) -> Ledger:
    effective = node.effective_cpus or tres(node.tres).get("cpu") or node.cpus
    return Ledger.of(
        total=times(node.cpus, CORE),
        allocatable=times(effective, CORE),
        allocated=times(node.alloc_cpus, CORE),
        used=times(node.cpu_load, CORE // 100) if is_running else None,
        usable=usable,
        restricted=restricted,
    )


def _memory(node: wire.Node, *, usable: bool, restricted: bool, counts_memory: bool) -> Ledger:
    """FreeMem gives no `used`: it counts the page cache as taken."""
    total = None if node.real_memory == 1 else node.real_memory  # 1 is what Slurm assumes when it is not told
    holds_nothing = not usable and node.alloc_cpus == 0
    return Ledger.of(
        total=times(total, MIB),
        allocatable=None if total is None else max(0, total - node.specialized_memory) * MIB,
        allocated=times(node.alloc_memory, MIB),
        usable=usable,
        restricted=restricted,
        scheduled=bool(node.alloc_memory) or (counts_memory and (node.real_memory != 1 or holds_nothing)),
    )


def times(amount: int | None, factor: int | None) -> int | None:
    return None if amount is None or factor is None else amount * factor
