"""Which of a store's clusters a reading is of, by whatever name or route it came."""

from collections.abc import Sequence
from itertools import count

from msgspec import Struct
from sqlalchemy import Connection, bindparam, select

from clustertop.fleet.naming import lasting_name, select_names
from clustertop.fleet.reading import Reading, is_live
from clustertop.history.kinds import NODES
from clustertop.history.schema import cluster_keys, clusters
from clustertop.history.spans import read_lists
from clustertop.model import Report

_BY_ID = select(clusters).where(clusters.c.id == bindparam("id")).with_for_update()


class StoredCluster(Struct, frozen=True):
    """A row of `clusters`."""

    id: int
    name: str
    scheduler: str
    identity: str | None
    last_read_at: int | None
    last_read: int
    max_gap: int
    revision: int


def stored_clusters(connection: Connection, patterns: Sequence[str] = ()) -> list[StoredCluster]:
    """In the order in which they were first recorded. Each pattern must match one."""
    found = [StoredCluster(*row) for row in connection.execute(select(clusters).order_by(clusters.c.id))]
    names = select_names([cluster.name for cluster in found], patterns)
    return [cluster for cluster in found if cluster.name in names]


def locked_cluster(connection: Connection, cluster_id: int) -> StoredCluster:
    """Nobody else writes anything of this cluster until the transaction ends."""
    return StoredCluster(*connection.execute(_BY_ID, {"id": cluster_id}).one())


def find_cluster(connection: Connection, reading: Reading | Report) -> StoredCluster | None:
    """Goes by the scheduler's own identity, else by a fingerprint of the newest read, else by the name.

    A report alone does not tell its address, so any cluster of its name will do.
    """
    report = reading if isinstance(reading, Report) else reading.report
    possible = [
        cluster
        for cluster in stored_clusters(connection)
        if (report.snapshot is None or report.snapshot.scheduler == cluster.scheduler)
        and not (report.identity and cluster.identity and report.identity != cluster.identity)
    ]
    # Of two clusters that had one name, the one that is still there is the likelier.
    possible.sort(key=lambda cluster: cluster.last_read_at or 0, reverse=True)

    def with_key(kind: str, *keys: str) -> list[StoredCluster]:
        wanted = select(cluster_keys.c.cluster_id).where(cluster_keys.c.kind == kind, cluster_keys.c.key.in_(keys))
        ids = set(connection.scalars(wanted))
        return [cluster for cluster in possible if cluster.id in ids]

    identical = [cluster for cluster in possible if report.identity and cluster.identity == report.identity]
    if proven := identical or with_key("fingerprint", *report.fingerprints):
        return proven[0]
    named = [] if isinstance(reading, Report) else with_key("name", _name_key(reading))
    named += with_key("name", report.cluster)
    if isinstance(reading, Report) or not is_live(reading.entry):
        named += [cluster for cluster in possible if cluster.name == report.cluster]
    return next((cluster for cluster in named if not _has_other_nodes(connection, report, cluster)), None)


def _has_other_nodes(connection: Connection, report: Report, cluster: StoredCluster) -> bool:
    """Many sites call their cluster `linux`. Two live ones that share no fingerprint and no node are two clusters."""
    if not (report.fingerprints and report.snapshot and report.snapshot.nodes and cluster.last_read):
        return False
    stored = read_lists(connection, cluster.id, cluster.last_read, cluster.last_read)[NODES.code].records
    return bool(stored) and {node.name for node in stored}.isdisjoint(node.name for node in report.snapshot.nodes)


def add_cluster(connection: Connection, reading: Reading, scheduler: str, max_gap: int) -> int:
    """It keeps the name under which it was first recorded, with a number if another cluster has that."""
    wanted, taken = reading.report.cluster, set(connection.scalars(select(clusters.c.name)))
    names = (wanted if number == 1 else f"{wanted}-{number}" for number in count(1))
    name = next(name for name in names if name not in taken)
    added = clusters.insert().values(name=name, scheduler=scheduler, last_read=0, max_gap=max_gap, revision=0)
    cluster_id: int = connection.execute(added).inserted_primary_key[0]  # type: ignore[index]
    store_fingerprints(connection, cluster_id, reading.report.fingerprints)
    return cluster_id


def store_name_and_identity(connection: Connection, cluster_id: int, reading: Reading) -> None:
    row = {"kind": "name", "key": _name_key(reading), "cluster_id": cluster_id}
    if not connection.execute(select(cluster_keys).filter_by(**row)).first():
        connection.execute(cluster_keys.insert(), row)
    if identity := reading.report.identity:
        unidentified = clusters.update().where(clusters.c.id == cluster_id, clusters.c.identity.is_(None))
        connection.execute(unidentified.values(identity=identity))


def store_fingerprints(connection: Connection, cluster_id: int, fingerprints: Sequence[str]) -> None:
    if fingerprints:
        common = {"kind": "fingerprint", "cluster_id": cluster_id}
        connection.execute(cluster_keys.delete().filter_by(**common))
        connection.execute(cluster_keys.insert(), [{**common, "key": key} for key in set(fingerprints)])


def _name_key(reading: Reading) -> str:
    """Files that were saved at several times have several addresses, so only a live cluster's key has its address."""
    name = reading.report.cluster
    return lasting_name(reading.entry, name) if is_live(reading.entry) else name
