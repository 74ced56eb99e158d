"""Reads Kueue's and Volcano's objects. A cluster that lacks one of them costs a single request for it."""

from collections.abc import Callable, Mapping
from concurrent.futures import Future
from functools import partial
from typing import NamedTuple
from urllib.parse import quote

from msgspec import Struct
from msgspec.structs import replace

from clustertop.model import SourceError
from clustertop.sources.base import Attempt
from clustertop.sources.kubernetes import wire
from clustertop.sources.kubernetes.client.api import Api, without_frames
from clustertop.sources.kubernetes.wire import kueue, volcano
from clustertop.sources.kubernetes.wire.lists import Listing
from clustertop.transport.deadline import Deadline, in_background

WAIT_SECONDS = 10.0
"""How long these lists may hold up an answer that is otherwise ready."""
MAX_LINES = 50
"""For how many LocalQueues the visibility API is asked."""
_ABSENT = "not_found", "forbidden"


class _Kind(NamedTuple):
    name: str
    resource: str
    is_namespaced: bool = False
    is_limit: bool = True
    """Only the commands that judge need it."""


class _AddOn(NamedTuple):
    title: str
    group: str
    versions: tuple[str, ...]
    """The preferred one first. Up to Kueue 0.12, Cohorts are only in the alpha version."""
    kinds: tuple[_Kind, ...]


_ADD_ONS = (
    _AddOn(
        "Kueue",
        kueue.GROUP,
        ("v1beta2", "v1beta1", "v1alpha1"),
        (
            _Kind("Workload", "workloads", is_namespaced=True, is_limit=False),
            _Kind("LocalQueue", "localqueues", is_namespaced=True, is_limit=False),
            _Kind("ClusterQueue", "clusterqueues"),
            _Kind("Cohort", "cohorts"),
            _Kind("ResourceFlavor", "resourceflavors"),
            _Kind("WorkloadPriorityClass", "workloadpriorityclasses"),
        ),
    ),
    _AddOn(
        "Volcano",
        volcano.GROUP,
        ("v1beta1",),
        (_Kind("PodGroup", "podgroups", is_namespaced=True, is_limit=False), _Kind("Queue", "queues", is_limit=False)),
    ),
)


class _Group(Struct):
    versions: list[dict[str, str]] = []


class _Pending(Struct, rename="camel"):
    metadata: wire.Meta
    position_in_cluster_queue: int = 0


class _Line(Struct):
    items: list[_Pending] | None = None


class _Listed(NamedTuple):
    listing: Listing
    is_whole: bool = True


class _Installed(NamedTuple):
    versions: list[str]
    reads: Mapping[_Kind, Future[_Listed]]


class JobQueueReader:
    """It starts to read when it is made. `store` waits for the lists, and is the only step that touches records."""

    def __init__(self, api: Api, attempt: Attempt, namespace: str) -> None:
        self._api, self._attempt, self._namespace = api, attempt, namespace
        self._discoveries = {add_on: in_background(partial(self._start, add_on)) for add_on in _ADD_ONS}

    def store(self, records: wire.Records) -> None:
        deadline = self._attempt.deadline.within(WAIT_SECONDS)
        for add_on, discovery in self._discoveries.items():
            failures: list[SourceError] = []
            try:
                installed = deadline.result(discovery, "the API server")
            except SourceError as error:
                failures.append(without_frames(error))
            else:
                failures += _store_lists(add_on, installed, records, deadline)
                if add_on.group == kueue.GROUP and installed.versions and self._attempt.limits.whose != "nobody":
                    self._store_places(records, installed.versions[0], deadline)
            if failure := next((error for error in failures if error.code not in _ABSENT), None):
                loss = f"{add_on.title}'s queues, if it is installed, are not all known"
                records.notices.append(self._attempt.warning("queues_unavailable", loss, failure))

    def _start(self, add_on: _AddOn) -> _Installed:
        """Discovery needs no rights, whereas the list of a kind that does not exist is forbidden to most users."""
        offered = {entry.get("version") for entry in self._api.object(f"/apis/{add_on.group}", _Group).versions}
        versions = [version for version in add_on.versions if version in offered]
        prefixes = [f"/apis/{add_on.group}/{version}" for version in versions]
        wants_limits = self._attempt.limits.whose != "nobody"
        kinds = [kind for kind in add_on.kinds if versions and (wants_limits or not kind.is_limit)]
        return _Installed(versions, {kind: in_background(partial(self._list, prefixes, kind)) for kind in kinds})

    def _list(self, prefixes: list[str], kind: _Kind) -> _Listed:
        """A kind that no version serves has no objects."""
        for prefix in prefixes:
            try:
                return self._list_what_is_allowed(prefix, kind)
            except SourceError as error:
                if error.code != "not_found":
                    raise
        return _Listed(Listing(kind.name))

    def _list_what_is_allowed(self, prefix: str, kind: _Kind) -> _Listed:
        try:
            return _Listed(self._api.list(f"{prefix}/{kind.resource}", kind.name))
        except SourceError as error:
            if error.code != "forbidden" or not kind.is_namespaced:
                raise
        path = f"{prefix}/namespaces/{quote(self._namespace, safe='')}/{kind.resource}"
        return _Listed(self._api.list(path, kind.name), is_whole=False)

    def _store_places(self, records: wire.Records, version: str, deadline: Deadline) -> None:
        """Asks Kueue for the places in line that do not follow from the Workloads which were read."""
        by_priority = {
            queue.metadata.name
            for queue in records.cluster_queues or ()
            if records.has_all("Workload") and not queue.spec.admission_scope.admission_mode.startswith("Usage")
        }
        queues = [
            queue.metadata
            for queue in records.local_queues or ()
            if queue.status.pending_workloads and queue.spec.cluster_queue not in by_priority
        ]
        queues.sort(key=lambda queue: queue.namespace != self._namespace)
        places: dict[tuple[str, str], int] = {}
        for read in [in_background(self._line_reader(queue, version)) for queue in queues[:MAX_LINES]]:
            try:
                for pending in deadline.result(read, "the API server").items or ():
                    places[pending.metadata.namespace, pending.metadata.name] = pending.position_in_cluster_queue
            except SourceError as error:  # The visibility API is optional.
                without_frames(error)
        if places and records.workloads:  # They are copied, because later reads share the Workloads that were listed.
            records.workloads = [
                replace(found, position_in_cluster_queue=places.get((found.metadata.namespace, found.metadata.name)))
                for found in records.workloads
            ]

    def _line_reader(self, queue: wire.Meta, version: str) -> Callable[[], _Line]:
        path = f"namespaces/{quote(queue.namespace, safe='')}/localqueues/{quote(queue.name, safe='')}"
        return partial(self._api.object, f"/apis/visibility.{kueue.GROUP}/{version}/{path}/pendingworkloads", _Line)


def _store_lists(add_on: _AddOn, installed: _Installed, records: wire.Records, deadline: Deadline) -> list[SourceError]:
    """Every kind of an installed add-on is either stored whole or named as incomplete."""
    failures = []
    for kind in add_on.kinds if installed.versions else ():
        is_whole = False
        try:
            if read := installed.reads.get(kind):
                listing, is_whole = deadline.result(read, "the API server")
                listing.store(records)
        except SourceError as error:
            failures.append(without_frames(error))
        if not is_whole:
            records.incomplete.append(kind.name)
    return failures
