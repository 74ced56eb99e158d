"""Reservations, with who may use them."""

from collections.abc import Mapping

from clustertop.model import Access, Allocation
from clustertop.model.keys import other_key
from clustertop.model.reservation import Reservation
from clustertop.model.units import CORE, moment
from clustertop.parsing.host_lists import hosts
from clustertop.sources.slurm import wire
from clustertop.sources.slurm.wire import limit_records
from clustertop.sources.slurm.wire.notation import licence_counts


def convert_reservation(given: limit_records.Reservation, nodes: Mapping[str, wire.Node]) -> Reservation:
    """Raises ValueError if its nodes or licences cannot be read."""
    cores = {share.node: share.count for share in given.cores}
    users, denied_users = _allowed_and_denied(given.users)
    groups, denied_groups = _allowed_and_denied(given.groups)
    accounts, denied_accounts = _allowed_and_denied(given.accounts)
    qos, denied_qos = _allowed_and_denied(given.qos)
    return Reservation(
        name=given.name,
        starts_at=moment(given.start_time),
        ends_at=moment(given.end_time),
        nodes=tuple(name for name in hosts(given.nodes) if name not in cores),
        allocations=tuple(
            Allocation(name, {"cpu": count * (nodes[name].threads or 1) * CORE})
            for name, count in cores.items()
            if name in nodes
        ),
        licences=licences_of(given.licenses),
        queue=given.partition or None,
        access=Access(
            users=users,
            groups=groups,
            accounts=accounts,
            qos=qos,
            denied_users=denied_users,
            denied_groups=denied_groups,
            denied_accounts=denied_accounts,
            denied_qos=denied_qos,
        ),
        native_state=given.state or None,
        flags=given.flags,
    )


def licences_of(text: str) -> dict[str, int]:
    return {other_key(name): count for name, count in licence_counts(text).items()}


def _allowed_and_denied(text: str) -> tuple[tuple[str, ...], tuple[str, ...]]:
    names = list(filter(None, text.split(",")))
    allowed = tuple(name for name in names if not name.startswith("-"))
    return allowed, tuple(name[1:] for name in names if name.startswith("-"))
