"""The node that a measurement belongs to."""

from collections.abc import Iterator, Mapping, Sequence

from clustertop.model import Node, Snapshot
from clustertop.model.measurement import Measurement


class Locator:
    """Exporters name a machine by its node, host name, address, or the pod that they run in."""

    def __init__(self, snapshot: Snapshot) -> None:
        nodes = snapshot.nodes or ()
        self._snapshot = snapshot
        self._by_uuid = {device.uuid: node.name for node in nodes for device in node.devices or () if device.uuid}
        self._names = _unique((_short(node.name), node.name) for node in nodes)
        self._names |= _unique((_plain(node.address), node.name) for node in nodes if node.address)
        self._names |= {_plain(node.name): node.name for node in nodes}
        self._without_domain = {node.name.lower(): node.name for node in nodes if not _has_domain(node)}
        self._by_job: Mapping[str, str] | None = None

    def node_of(self, measurement: Measurement) -> str:
        """The node's name, or an empty text. Two names that both have a domain match only if the domains do."""
        hosts = [_plain(host) for host in measurement.hosts]
        named = [host for host in hosts if _is_name_with_domain(host)]
        found = self._by_uuid.get(measurement.uuid or "") or _first(self._names, hosts)
        found = found or _first(self._without_domain, [_short(host) for host in named])
        if found is None and self._by_job is None:
            jobs = [job for job in self._snapshot.jobs or () if job.allocations and len(job.allocations) == 1]
            places = [(job, job.allocations[0].node) for job in jobs if job.allocations]
            self._by_job = _unique((job.name, node) for job, node in places if job.name) | {
                job.id: node for job, node in places
            }
        return found or _first(self._by_job or {}, [*measurement.job_ids, *hosts]) or ""


def _plain(host: str) -> str:
    return host.lower().removesuffix(".")


def _short(host: str) -> str:
    return host.lower().partition(".")[0]


def _is_name_with_domain(host: str) -> bool:
    return "." in host and not host.rpartition(".")[2].isdigit()


def _has_domain(node: Node) -> bool:
    return _is_name_with_domain(_plain(node.name))


def _unique(pairs: Iterator[tuple[str, str]]) -> dict[str, str]:
    """Makes a mapping of the pairs, and leaves out any key that has several values."""
    found: dict[str, str] = {}
    for key, value in pairs:
        found[key] = value if found.get(key, value) == value else ""
    return {key: value for key, value in found.items() if value}


def _first(mapping: Mapping[str, str], keys: Sequence[str]) -> str | None:
    return next((mapping[key] for key in keys if key in mapping), None)
