"""Lists and events of pods as protobuf, which costs the API server about half of what JSON does.

The schema names only the fields that `wire` has, by their numbers in Kubernetes' `generated.proto`. The parser skips
the rest in C. What is left of a pod is mostly the same as of its siblings, so each distinct part is converted once.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from functools import cache, lru_cache, partial
from itertools import chain
from typing import Any, NamedTuple

import msgspec
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import DecodeError
from msgspec.structs import fields, replace

from clustertop.model import SourceError
from clustertop.sources.kubernetes import wire
from clustertop.sources.kubernetes.wire.common import Identifiers
from clustertop.sources.kubernetes.wire.framing import FramingError, split_list
from clustertop.sources.kubernetes.wire.trimming import PodTrimmer

_FIELD = descriptor_pb2.FieldDescriptorProto
# Text is declared as bytes, so that invalid UTF-8 is replaced rather than fatal.
_TEXT, _NUMBER, _FLAG = _FIELD.TYPE_BYTES, _FIELD.TYPE_INT64, _FIELD.TYPE_BOOL
_MOST_SHARED_VALUES = 16_384
"""Many pods have the same node, and those of one workload often the same times."""


class _Many(NamedTuple):
    item: Any
    as_map: bool = False


def _map(value: Any) -> _Many:
    return _Many({"key": (1, _TEXT), "value": (2, value)}, as_map=True)


_TIME = {"seconds": (1, _NUMBER)}
_QUANTITY = {"text": (1, _TEXT)}
_RESOURCES = {"limits": (1, _map(_QUANTITY)), "requests": (2, _map(_QUANTITY))}
_PORT = {"hostPort": (2, _NUMBER), "protocol": (4, _TEXT), "hostIP": (5, _TEXT)}
_CONTAINER = {
    "name": (1, _TEXT),
    "ports": (6, _Many(_PORT)),
    "resources": (8, _RESOURCES),
    "restartPolicy": (24, _TEXT),
}
_REQUIREMENT = {"key": (1, _TEXT), "operator": (2, _TEXT), "values": (3, _Many(_TEXT))}
_TERM = {"matchExpressions": (1, _Many(_REQUIREMENT)), "matchFields": (2, _Many(_REQUIREMENT))}
_NODE_AFFINITY = {"requiredDuringSchedulingIgnoredDuringExecution": (1, {"nodeSelectorTerms": (1, _Many(_TERM))})}
_LABEL_SELECTOR = {"matchLabels": (1, _map(_TEXT)), "matchExpressions": (2, _Many(_REQUIREMENT))}
_POD_TERM = {
    "labelSelector": (1, _LABEL_SELECTOR),
    "namespaces": (2, _Many(_TEXT)),
    "topologyKey": (3, _TEXT),
    "namespaceSelector": (4, _LABEL_SELECTOR),
}
_ANTI_AFFINITY = {"requiredDuringSchedulingIgnoredDuringExecution": (1, _Many(_POD_TERM))}
_AFFINITY = {"nodeAffinity": (1, _NODE_AFFINITY), "podAntiAffinity": (3, _ANTI_AFFINITY)}
_CONTAINER_STATUS = {
    "name": (1, _TEXT),
    "state": (2, {"waiting": (1, {"reason": (1, _TEXT)}), "terminated": (3, {"reason": (3, _TEXT)})}),
    "allocatedResources": (10, _map(_QUANTITY)),
    "resources": (11, _RESOURCES),
}
_ENDED = {"reason": (3, _TEXT), "finishedAt": (6, _TIME)}
_MAIN_CONTAINER_STATUS = {
    **_CONTAINER_STATUS,
    "state": (2, {"waiting": (1, {"reason": (1, _TEXT)}), "terminated": (3, _ENDED)}),
}
_META = {
    "name": (1, _TEXT),
    "namespace": (3, _TEXT),
    "uid": (5, _TEXT),
    "creationTimestamp": (8, _TIME),
    "deletionTimestamp": (9, _TIME),
    "labels": (11, _map(_TEXT)),
    "annotations": (12, _map(_TEXT)),
    "ownerReferences": (13, _Many({"kind": (1, _TEXT), "name": (3, _TEXT), "controller": (6, _FLAG)})),
}
_SPEC = {
    "containers": (2, _Many(_CONTAINER)),
    "activeDeadlineSeconds": (5, _NUMBER),
    "nodeSelector": (7, _map(_TEXT)),
    "nodeName": (10, _TEXT),
    "affinity": (18, _AFFINITY),
    "initContainers": (20, _Many(_CONTAINER)),
    "tolerations": (22, _Many({"key": (1, _TEXT), "operator": (2, _TEXT), "value": (3, _TEXT), "effect": (4, _TEXT)})),
    "priorityClassName": (24, _TEXT),
    "priority": (25, _NUMBER),
    "preemptionPolicy": (31, _TEXT),
    "overhead": (32, _map(_QUANTITY)),
    "schedulingGates": (38, _Many({"name": (1, _TEXT)})),
    "resourceClaims": (39, _Many({"name": (1, _TEXT), "resourceClaimName": (3, _TEXT)})),
    "resources": (40, _RESOURCES),
}
_STATUS = {
    "phase": (1, _TEXT),
    "conditions": (2, _Many({"type": (1, _TEXT), "status": (2, _TEXT), "reason": (5, _TEXT), "message": (6, _TEXT)})),
    "reason": (4, _TEXT),
    "startTime": (7, _TIME),
    "containerStatuses": (8, _Many(_MAIN_CONTAINER_STATUS)),
    "initContainerStatuses": (10, _Many(_CONTAINER_STATUS)),
    "nominatedNodeName": (11, _TEXT),
    "resourceClaimStatuses": (15, _Many({"name": (1, _TEXT), "resourceClaimName": (2, _TEXT)})),
    "allocatedResources": (19, _map(_QUANTITY)),
    "resources": (20, _RESOURCES),
}
_POD = {"metadata": (1, _META), "spec": (2, _SPEC), "status": (3, _STATUS)}
_TYPE = {"kind": (2, _TEXT)}
_VERSION = {"version": (6, _TEXT)}
_IDENTIFIED = {"metadata": (1, {"name": (1, _TEXT), "namespace": (3, _TEXT), "uid": (5, _TEXT), **_VERSION})}


def _envelope(body: Any) -> dict[str, Any]:
    return {"type": (1, _TYPE), "body": (2, body)}


_SCHEMAS: dict[str, dict[str, Any]] = {
    "Meta": _META,
    "Spec": _SPEC,
    "Affinity": _AFFINITY,
    "PodStatus": _STATUS,
    "Type": _TYPE,
    "Pod": _envelope({**_POD, "metadata": (1, _META | _VERSION)}),
    "PodHead": _envelope(_IDENTIFIED),
    "WatchEvent": {"type": (1, _TEXT), "object": (2, {"raw": (1, _TEXT)})},
    "PodList": {"metadata": (1, {"version": (2, _TEXT), "next_page": (3, _TEXT)}), "items": (2, _Many(_POD))},
    "Status": _envelope({"message": (3, _TEXT), "code": (6, _NUMBER)}),
}
_ANNOTATIONS = {field.encode_name.encode(): field.name for field in fields(wire.PodAnnotations)}


class PodPages:
    def __init__(self, trim: PodTrimmer) -> None:
        self._meta = _Part("Meta", wire.PodMeta, trim.meta, name="")
        self._spec = _Part("Spec", wire.PodSpec, trim.spec, containers=())
        self._affinity = _Part("Affinity", wire.Affinity, lambda affinity: None)
        self._status = _Part("PodStatus", wire.PodStatus, trim.status)

    @property
    def size(self) -> int:
        return len(self._meta) + len(self._spec) + len(self._affinity) + len(self._status)

    def pod(self, body: bytes, what: str) -> tuple[Identifiers, wire.Pod]:
        if (item := _parse("Pod", body)) is not None:
            identifiers = _identifiers(item.metadata)
            item.metadata.ClearField("version")
            with suppress(msgspec.ValidationError, ValueError, OverflowError):
                return identifiers, self._pod(item)
        raise _not_a_pod(what)

    def decode(self, pieces: Iterable[bytes], what: str) -> tuple[str, str, Iterator[wire.Pod]]:
        """The next page's token, the list's version, and the pods, which are parsed while the server goes on."""
        runs = split_list(pieces)
        with _reading_list(what):
            if _message_class("Type").FromString(next(runs)).kind != b"PodList":
                raise FramingError
            first = _message_class("PodList").FromString(next(runs, b""))
        head = first.metadata
        return _text(head.next_page), _text(head.version), self._pods(first, runs, what)

    def _pods(self, first: Any, runs: Iterator[bytes], what: str) -> Iterator[wire.Pod]:
        with _reading_list(what):
            for run in chain([first], map(_message_class("PodList").FromString, runs)):
                if run is not first and run.HasField("metadata"):  # The list would have been taken for complete.
                    raise FramingError
                run.DiscardUnknownFields()
                yield from map(self._pod, run.items)

    def _pod(self, item: Any) -> wire.Pod:
        """Takes out what is the pod's own, so that the rest can be looked up."""
        meta, spec, status = item.metadata, item.spec, item.status
        name, node = meta.name.decode("utf-8", "replace"), _node_name(spec.nodeName)
        created, started, notes = _time(meta.creationTimestamp.seconds), _time(status.startTime.seconds), None
        if listed := meta.annotations:
            found = {_ANNOTATIONS[entry.key]: _text(entry.value) for entry in listed if entry.key in _ANNOTATIONS}
            notes = wire.PodAnnotations(**found) if found else None
            meta.ClearField("annotations")
        affinity = None
        if spec.HasField("affinity"):  # a DaemonSet's pods differ in it, because it names their node
            affinity = self._affinity[spec.affinity.SerializeToString()]
            spec.ClearField("affinity")
        uid = meta.uid.decode("utf-8", "replace")
        meta.ClearField("name")
        meta.ClearField("uid")
        meta.ClearField("creationTimestamp")
        spec.ClearField("nodeName")
        status.ClearField("startTime")
        # Unlike `replace`, a copy does not search the shared labels and selectors for credentials once more.
        own_meta = self._meta[meta.SerializeToString()].__copy__()
        own_meta.name, own_meta.uid, own_meta.creation_timestamp, own_meta.annotations = name, uid, created, notes
        own_spec = self._spec[spec.SerializeToString()].__copy__()
        own_spec.node_name, own_spec.affinity = node, affinity
        return wire.Pod(own_meta, own_spec, replace(self._status[status.SerializeToString()], start_time=started))


class _Part(dict[bytes, Any]):
    """From a part's bytes to its record, converted on first sight."""

    def __init__(self, name: str, shape: Any, trim: Callable[[Any], None], /, **required: object) -> None:
        self._name, self._shape, self._trim, self._required = name, shape, trim, required
        self._to_plain = _to_plain(_SCHEMAS[name])

    def __missing__(self, data: bytes) -> Any:
        plain = self._to_plain(_message_class(self._name).FromString(data))
        record = self[data] = msgspec.convert(self._required | plain, self._shape)
        self._trim(record)
        return record


@contextmanager
def _reading_list(what: str) -> Iterator[None]:
    try:
        yield
    except (DecodeError, msgspec.ValidationError, ValueError, OverflowError):
        raise SourceError("bad_reply", f"{what} is not a protobuf list of pods", "check the server's address") from None


def watch_event(frame: bytes, what: str) -> tuple[str, bytes]:
    """The event's type and its object."""
    try:
        event = _message_class("WatchEvent").FromString(frame)
    except DecodeError:
        raise _not_a_pod(what) from None
    return _text(event.type), event.object.raw


def identifiers_of_pod(body: bytes, what: str) -> Identifiers:
    if (head := _parse("Pod", body, "PodHead")) is None:
        raise _not_a_pod(what)
    return _identifiers(head.metadata)


def _identifiers(meta: Any) -> Identifiers:
    return Identifiers(_text(meta.name), _text(meta.namespace), _text(meta.uid), _text(meta.version))


def _not_a_pod(what: str) -> SourceError:
    return SourceError("bad_reply", f"{what} is not a pod in protobuf", "check the server's address")


def status_code(body: bytes) -> int:
    status = _parse("Status", body)
    return 500 if status is None else int(status.code)


def status_message(body: bytes) -> str:
    status = _parse("Status", body)
    return "" if status is None else _text(status.message)


def _to_plain(schema: Any) -> Callable[[Any], Any]:
    """Returns a function that gives a value of this schema as the JSON would have it, where empty text is left out."""
    if schema is _TEXT:
        return _text
    if schema is _TIME:
        return lambda time: _time(time.seconds)
    if schema is _QUANTITY:
        return lambda quantity: _text(quantity.text)
    if isinstance(schema, _Many) and schema.as_map:
        plain_value = _to_plain(schema.item["value"][1])
        return lambda entries: {_text(entry.key): plain_value(entry.value) for entry in entries}
    if isinstance(schema, _Many):
        plain_item = _to_plain(schema.item)
        return lambda items: [plain_item(item) for item in items]
    if isinstance(schema, dict):
        by_number = {number: (name, _to_plain(shape)) for name, (number, shape) in schema.items()}
        return partial(_plain_message, by_number)
    return lambda number_or_flag: number_or_flag


def _plain_message(by_number: Mapping[int, tuple[str, Callable[[Any], Any]]], message: Any) -> dict[str, Any]:
    plain = {}
    for field, value in message.ListFields():
        name, to_plain = by_number[field.number]
        if value or to_plain is not _text:
            plain[name] = to_plain(value)
    return plain


def _text(data: bytes) -> str:
    return data.decode("utf-8", "replace")


@lru_cache(maxsize=_MOST_SHARED_VALUES)
def _node_name(data: bytes) -> str:
    return _text(data)


@lru_cache(maxsize=_MOST_SHARED_VALUES)
def _time(seconds: int) -> datetime | None:
    return datetime.fromtimestamp(seconds, UTC) if seconds else None


def _parse(kind: str, body: bytes, schema: str | None = None) -> Any:
    try:
        envelope = _message_class(schema or kind).FromString(memoryview(body)[len(wire.PROTOBUF_MARK) :])
    except DecodeError:
        return None
    envelope.DiscardUnknownFields()
    return envelope.body if _text(envelope.type.kind) == kind and envelope.HasField("body") else None


@cache
def _message_class(kind: str) -> Any:
    file = descriptor_pb2.FileDescriptorProto(name=f"{kind}.proto")

    def declare(schema: dict[str, Any]) -> str:
        message = file.message_type.add(name=f"M{len(file.message_type)}")
        for name, (number, shape) in schema.items():
            many = isinstance(shape, _Many)
            field = message.field.add(
                name=name, number=number, label=_FIELD.LABEL_REPEATED if many else _FIELD.LABEL_OPTIONAL
            )
            if isinstance(item := shape.item if many else shape, dict):
                field.type, field.type_name = _FIELD.TYPE_MESSAGE, f".{declare(item)}"
            else:
                field.type = item
        return message.name

    root, pool = declare(_SCHEMAS[kind]), descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName(root))
