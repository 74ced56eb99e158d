"""One read of a cluster: which lists to ask for, and what it means when one is refused."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from urllib.parse import quote

from msgspec import Struct

from clustertop.model import Gap, SourceError
from clustertop.model.units import now
from clustertop.sources.base import Attempt
from clustertop.sources.kubernetes import wire
from clustertop.sources.kubernetes.client import identity
from clustertop.sources.kubernetes.client.api import Api, accepted_types, without_frames
from clustertop.sources.kubernetes.client.job_queues import JobQueueReader
from clustertop.sources.kubernetes.client.routes import Route
from clustertop.sources.kubernetes.wire.lists import Listing
from clustertop.transport.deadline import Deadline, in_background

_CORE, _METRICS, _DRA = "/api/v1", "/apis/metrics.k8s.io/v1beta1", "/apis/resource.k8s.io"
_SCHEDULING, _POLICY = "/apis/scheduling.k8s.io/v1", "/apis/policy/v1"
_DRA_VERSIONS = "v1", "v1beta2", "v1beta1"
_TAINT_RULE_VERSIONS = "v1", "v1beta2", "v1alpha3"
_UNFINISHED = ",".join(f"status.phase!={phase}" for phase in wire.FINISHED_PHASES)
_ABSENT = "not_found", "forbidden"
EXTRAS_SECONDS = 3.0
"""How long quotas and measured use may hold up an answer that is otherwise ready. A broken metrics server hangs."""
IDENTITY_SECONDS = 10.0
"""The cluster's identity may take longer than the extras, because without it the cluster may be counted twice."""


class _Version(Struct, rename="camel"):
    git_version: str | None = None


class _Group(Struct):
    versions: list[dict[str, str]] = []


class _Resource(Struct):
    name: str


class _Resources(Struct):
    resources: list[_Resource] = []


Store = Callable[[wire.Records], None]
"""Lists are read side by side; each hands back what to store, so that only one thread touches the records."""


class ClusterReader:
    def __init__(self, route: Route, attempt: Attempt, namespace: str, api: Api | None = None) -> None:
        self._api, self._attempt, self._namespace = api or Api(route, attempt.deadline), attempt, namespace
        self._route = route

    def read(self, context: str | None) -> wire.Records:
        records = wire.Records(
            observed_at=now(),
            version=self._version(),
            context=context,
            namespace=self._namespace,
            has_placement_rules=True,
        )
        selector = "" if self._attempt.finished_jobs else _UNFINISHED
        pods = in_background(partial(self._namespaced, _CORE, "pods", "Pod", selector, self._count_pods))
        nodes = in_background(partial(self._cluster_wide, _CORE, "nodes", "Node"))
        dra = in_background(self._dra)
        job_queues = JobQueueReader(self._api, self._attempt, self._namespace)
        queues = [
            in_background(partial(self._cluster_wide, _CORE, "namespaces", "Namespace")),
            in_background(partial(self._namespaced, _CORE, "resourcequotas", "ResourceQuota")),
        ]
        admission = self._admission() if self._attempt.limits.whose != "nobody" else []
        usage = [
            in_background(partial(self._cluster_wide, _METRICS, "nodes", "NodeMetrics")),
            in_background(partial(self._namespaced, _METRICS, "pods", "PodMetrics")),
        ]

        nodes_error = self._store(nodes, records)
        asking = self._attempt.deadline.within(IDENTITY_SECONDS)
        identify = partial(identity.identify, self._route, asking, may_list_nodes=not nodes_error)
        identified = in_background(partial(self._api.once_a_round, "identity", identify))
        pods_error = self._store(pods, records)
        if nodes_error and pods_error:
            raise pods_error
        if nodes_error:
            self._warn(records, Gap.NODES_MISSING.value, "no nodes, so capacity is unknown", nodes_error)
        if pods_error:
            self._warn(records, Gap.JOBS_MISSING.value, "no pods, so what is free is unknown", pods_error)
        elif not records.has_all("Pod"):
            message = (
                f"you may list pods only in the namespace {self._namespace}, so what is free is unknown; "
                "ask for `list` on pods in all namespaces, or choose another with -n"
            )
            records.notices.append(Gap.JOBS_INCOMPLETE.notice(message))

        if (error := self._store(dra, records)) and not nodes_error:
            if records.slices is None:
                records.incomplete.append("ResourceSlice")
            self._warn(records, "dra_unavailable", "any DRA devices or their use are not counted", error)
        brief = self._attempt.deadline.within(EXTRAS_SECONDS)
        for code, what, errors in (
            ("quotas_unavailable", "namespaces or quotas", [self._store(read, records, brief) for read in queues]),
            (
                "admission_unavailable",
                "LimitRanges, priority classes or disruption budgets",
                [self._store(read, records, brief) for read in admission],
            ),
            ("usage_unavailable", "measured use", [self._store(read, records, brief) for read in usage]),
        ):
            if error := next((failed for failed in errors if failed and failed.code not in _ABSENT), None):
                self._warn(records, code, f"no {what}", error)
        job_queues.store(records)
        with suppress(SourceError):
            evidence = asking.result(identified, "the API server")
            records.identity, records.fingerprints = evidence.identity, tuple(evidence.fingerprints)
        if self._attempt.checks_rights and records.has_all("Node") and records.has_all("Pod"):
            records.is_watch_forbidden = any(map(self._is_watch_forbidden, ("nodes", "pods")))
        return records

    def _is_watch_forbidden(self, resource: str) -> bool:
        """The version is long gone, so a server that allows the watch ends it at once, and sends no object."""
        path = f"{_CORE}/{resource}?watch=1&resourceVersion=1&timeoutSeconds=1"
        with suppress(SourceError):
            return self._route.get(path, accepted_types(), self._attempt.deadline.within(EXTRAS_SECONDS)).status == 403
        return False

    def _admission(self) -> list[Future[Store]]:
        return [
            in_background(partial(self._namespaced, _CORE, "limitranges", "LimitRange")),
            in_background(partial(self._cluster_wide, _SCHEDULING, "priorityclasses", "PriorityClass")),
            in_background(partial(self._cluster_wide, _POLICY, "poddisruptionbudgets", "PodDisruptionBudget")),
        ]

    def _warn(self, records: wire.Records, code: str, loss: str, error: SourceError) -> None:
        records.notices.append(self._attempt.warning(code, loss, error))

    def _store(
        self, read: Future[Store], records: wire.Records, deadline: Deadline | None = None
    ) -> SourceError | None:
        try:
            (deadline or self._attempt.deadline).result(read, "the API server")(records)
        except SourceError as error:
            return without_frames(error)
        return None

    def _version(self) -> str | None:
        """The first request goes alone: it logs in once, and fails at once if the server is out of reach."""
        try:
            return self._api.object("/version", _Version).git_version
        except SourceError as error:
            if error.code not in (*_ABSENT, "refused"):
                identity.forget(self._route)
                raise
            return None

    def _count_pods(self, count: int) -> None:
        self._attempt.progress(f"{count:,} pods")

    def _cluster_wide(self, group: str, resource: str, kind: str) -> Store:
        return self._api.list(f"{group}/{resource}", kind).store

    def _namespaced(
        self, group: str, resource: str, kind: str, selector: str = "", progress: Callable[[int], None] | None = None
    ) -> Store:
        """Lists the resource in all namespaces, or in the user's own if that is forbidden."""
        try:
            return self._api.list(f"{group}/{resource}", kind, selector, progress).store
        except SourceError as error:
            if error.code != "forbidden":
                raise
        path = f"{group}/namespaces/{quote(self._namespace, safe='')}/{resource}"
        return partial(_store_some, self._api.list(path, kind, selector, progress))

    def _dra(self) -> Store:
        try:
            offered = {entry.get("version") for entry in self._api.object(_DRA, _Group).versions}
        except SourceError as error:
            if error.code != "not_found":
                raise
            return lambda records: None
        if (version := next((known for known in _DRA_VERSIONS if known in offered), None)) is None:
            raise SourceError("refused", "the server has only an alpha version of the DRA API", "upgrade it to 1.32")
        group = f"{_DRA}/{version}"
        slices = self._api.list(f"{group}/resourceslices", "ResourceSlice")
        if not slices.objects and not slices.unreadable:
            return slices.store
        claims = in_background(partial(self._namespaced, group, "resourceclaims", "ResourceClaim"))
        classes = in_background(partial(self._cluster_wide, group, "deviceclasses", "DeviceClass"))
        rules = in_background(partial(self._taint_rules, [known for known in _TAINT_RULE_VERSIONS if known in offered]))

        def store(records: wire.Records) -> None:
            slices.store(records)
            self._store(classes, records)  # without them, a class is taken to be named after its driver
            if error := self._store(rules, records):
                records.incomplete.append("DeviceTaintRule")
                self._warn(
                    records, "dra_unavailable", "no taint rules, so which DRA devices are free is unknown", error
                )
            if error := self._store(claims, records):
                raise error
            if not records.has_all("ResourceClaim"):
                problem = f"you may list resourceclaims only in the namespace {self._namespace}"
                raise SourceError("forbidden", problem, "ask for `list` on resourceclaims in all namespaces")

        return store

    def _taint_rules(self, versions: Sequence[str]) -> Store:
        """A server refuses a list before it looks whether it has one, so only discovery says whether it has rules."""
        for version in versions:
            try:
                served = self._api.object(f"{_DRA}/{version}", _Resources).resources
            except SourceError as error:
                if error.code != "not_found":
                    raise
                continue
            if any(resource.name == "devicetaintrules" for resource in served):
                return self._cluster_wide(f"{_DRA}/{version}", "devicetaintrules", "DeviceTaintRule")
        return lambda records: None


def _store_some(listing: Listing, records: wire.Records) -> None:
    listing.store(records)
    records.incomplete.append(listing.kind)
