"""The bytes of a watch stream as events. The server sends lines of JSON, or frames of protobuf for pods."""

from collections.abc import Iterator
from typing import NamedTuple

from msgspec import Raw, Struct, field

from clustertop.model import SourceError
from clustertop.model.units import MIB
from clustertop.sources.kubernetes import wire
from clustertop.sources.kubernetes.wire.lists import Identified, Listing, decoder
from clustertop.transport.decoding import decode_json
from clustertop.transport.limits import too_large

MAX_EVENT_BYTES = 64 * MIB
"""By default, etcd refuses an object of over 1.5 MiB."""
_LEAST_SHARED_PARTS = 5000
_LENGTH_BYTES = 4
_WHAT = "an event of the watch"


class Change(NamedTuple):
    version: str
    key: str
    record: wire.Native | None
    """What the object is now, which may be an `Unreadable`. It is None if the object has gone."""


class Bookmark(NamedTuple):
    """The stream has delivered every change up to this version."""

    version: str


class Refusal(NamedTuple):
    """The server ends the stream, for a cause that it gives as an HTTP status."""

    status: int


Event = Change | Bookmark | Refusal


class _Event(Struct):
    type: str
    object: Raw = field(default_factory=Raw)


class _Status(Struct):
    code: int = 500


def key_of(namespace: str, name: str, uid: str) -> str:
    """The uid tells an object from a later one of its name. The name comes first, so keys sort as the server lists."""
    return f"{namespace}/{name}\0{uid}"


class EventDecoder:
    """It goes on with the list's own decoder, so that a changed pod shares its parts with those that were listed."""

    def __init__(self, listing: Listing) -> None:
        self._listing = listing
        self._most_shared_parts = max(_LEAST_SHARED_PARTS, 2 * listing.shared_parts)
        self._buffer = bytearray()

    @property
    def is_within_event(self) -> bool:
        return bool(self._buffer)

    def begin_stream(self) -> None:
        self._buffer.clear()

    def feed(self, chunk: bytes) -> Iterator[Event]:
        """Yields the events that this chunk completes."""
        self._buffer += chunk
        while self._buffer:
            # A frame starts with its length, and none is long enough for that to look like text.
            is_json = self._buffer[:1] in b"{ \r\n"
            if (message := self._take_line() if is_json else self._take_frame()) is None:
                return
            if self._listing.shared_parts > self._most_shared_parts:  # Most are of objects that have long gone.
                self._listing = Listing(self._listing.kind)
            if message.strip():
                yield self._from_json(message) if is_json else self._from_protobuf(message)

    def _take_line(self) -> bytes | None:
        if (end := self._buffer.find(b"\n")) >= 0:
            return self._take(0, end + 1)
        if len(self._buffer) > MAX_EVENT_BYTES:
            raise too_large(_WHAT, MAX_EVENT_BYTES)
        return None

    def _take_frame(self) -> bytes | None:
        if self._listing.kind != "Pod":
            raise _not_an_event()
        if len(self._buffer) < _LENGTH_BYTES:
            return None
        if (length := int.from_bytes(self._buffer[:_LENGTH_BYTES])) > MAX_EVENT_BYTES:
            raise too_large(_WHAT, MAX_EVENT_BYTES)
        end = _LENGTH_BYTES + length
        return self._take(_LENGTH_BYTES, end) if len(self._buffer) >= end else None

    def _take(self, start: int, end: int) -> bytes:
        message = bytes(self._buffer[start:end])
        del self._buffer[:end]
        return message

    def _from_json(self, line: bytes) -> Event:
        event = decode_json(line, decoder(_Event), _WHAT)
        if event.type == "ERROR":
            return Refusal(decode_json(event.object, decoder(_Status), _WHAT).code)
        meta = decode_json(event.object, decoder(Identified), _WHAT).metadata
        record = self._listing.decode_one(event.object, _WHAT) if _has_record(event.type) else None
        return _event(event.type, meta.resource_version, key_of(meta.namespace, meta.name, meta.uid), record)

    def _from_protobuf(self, frame: bytes) -> Event:
        from clustertop.sources.kubernetes.wire import protobuf

        event_type, body = protobuf.watch_event(frame, _WHAT)
        if event_type == "ERROR":
            return Refusal(protobuf.status_code(body))
        if _has_record(event_type):
            meta, record = self._listing.pod_pages.pod(body, _WHAT)
        else:
            meta, record = protobuf.identifiers_of_pod(body, _WHAT), None
        return _event(event_type, meta.resource_version, key_of(meta.namespace, meta.name, meta.uid), record)


def _has_record(event_type: str) -> bool:
    return event_type in ("ADDED", "MODIFIED")


def _event(event_type: str, version: str, key: str, record: wire.Native | None) -> Event:
    if not version or not (_has_record(event_type) or event_type in ("DELETED", "BOOKMARK")):
        raise _not_an_event()
    return Bookmark(version) if event_type == "BOOKMARK" else Change(version, key, record)


def _not_an_event() -> SourceError:
    return SourceError("bad_reply", "the reply to a watch is not a stream of events", "check the server's proxy")
