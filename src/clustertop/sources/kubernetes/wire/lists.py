"""Folds pages of one kind into a list of small records, so that no page outlives its decoding."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache, cached_property, partial
from itertools import chain
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import msgspec
from msgspec import Raw, Struct, field, json

from clustertop.model import SourceError
from clustertop.sources.kubernetes import wire
from clustertop.sources.kubernetes.wire.common import Identifiers
from clustertop.sources.kubernetes.wire.trimming import PodTrimmer, trim_node
from clustertop.transport.decoding import ShapeError, decode_json, without_nulls

if TYPE_CHECKING:
    from clustertop.sources.kubernetes.wire.protobuf import PodPages

MAX_OBJECTS = 2_000_000

T = TypeVar("T")


class ListMeta(Struct, rename="camel"):
    next_page: str = field(default="", name="continue")
    resource_version: str = ""


class Identified(Struct):
    """Any object, with only what a watch needs to keep track of it."""

    metadata: Identifiers = field(default_factory=Identifiers)


class Page(Struct, Generic[T]):
    kind: str
    items: list[T] | None
    metadata: ListMeta = field(default_factory=ListMeta)


@cache
def decoder(shape: Any) -> json.Decoder[Any]:
    return json.Decoder(shape, strict=False)  # YAML's numbers and booleans arrive as text


class Listing:
    def __init__(self, kind: str, *, with_uids: bool = False) -> None:
        self.kind = kind
        self.version = ""
        """The list's `resourceVersion`, from which a watch goes on."""
        self.uids: dict[tuple[str, str], str] | None = {} if with_uids else None
        """By namespace and name, for the objects that came as JSON. Only a pod's record has its own."""
        self.objects: list[Any] = []
        self.unreadable: list[wire.Unreadable] = []
        self._type: Any = wire.KINDS[kind][1]
        self._trimmer = PodTrimmer()
        trimmers: dict[str, Callable[[Any], None]] = {"Pod": self._trimmer.pod, "Node": trim_node}
        self._trim = trimmers.get(kind)

    @cached_property
    def pod_pages(self) -> "PodPages":
        from clustertop.sources.kubernetes.wire.protobuf import PodPages

        return PodPages(self._trimmer)

    @property
    def shared_parts(self) -> int:
        """How many parts of pods it remembers, so that alike pods can share them."""
        return self._trimmer.size + (self.pod_pages.size if "pod_pages" in vars(self) else 0)

    def open_page(self, pieces: Iterable[bytes], what: str) -> tuple[str, Callable[[], None]]:
        """The token for the next page, which is empty after the last, and the slower step that takes this one in."""
        rest = iter(pieces)
        start = next(rest, b"")
        if self.kind == "Pod" and start.startswith(wire.PROTOBUF_MARK):
            token, self.version, pods = self.pod_pages.decode(chain([start], rest), what)
            return token, partial(self._add, pods, trimmed=True)
        body = b"".join([start, *rest])
        try:
            page = decode_json(body, decoder(Page[self._type]), what)  # type: ignore[name-defined]
            fold = partial(self._add, page.items or ())
        except ShapeError:
            page = decode_json(body, decoder(Page[Raw]), what)
            fold = partial(self.add_one_by_one, page.items or (), what)
        if page.kind != f"{self.kind}List":
            raise SourceError("bad_reply", f"{what} is not a list of {self.kind} objects", "check the server's address")
        self.version = page.metadata.resource_version
        if self.uids is not None:
            for item in decode_json(body, decoder(Page[Raw]), what).items or ():
                with suppress(ShapeError):  # Such an object is among the unreadable ones.
                    meta = decode_json(item, decoder(Identified), what).metadata
                    self.uids[meta.namespace, meta.name] = meta.uid
        return page.metadata.next_page, fold

    def decode_one(self, item: Raw, what: str) -> wire.Native | None:
        """Decodes an object without keeping it. A finished pod that cannot be read is None."""
        self.add_one_by_one([item], what)
        record: wire.Native | None = next(iter(self.objects + self.unreadable), None)
        self.forget_objects()
        return record

    def forget_objects(self) -> None:
        self.objects, self.unreadable, self.uids = [], [], None

    def add_one_by_one(self, items: Iterable[Raw], what: str) -> None:
        """Slower than a page at once, but one misshapen object spares the rest."""
        for item in items:
            try:
                self._add([decode_json(item, decoder(self._type), what)])
            except ShapeError:
                plain = decode_json(item, decoder(Any), what)
                try:
                    self._add([msgspec.convert(without_nulls(plain), self._type, strict=False)])
                except (msgspec.ValidationError, RecursionError) as error:
                    self._salvage(plain, str(error))

    def store(self, records: wire.Records) -> None:
        setattr(records, wire.KINDS[self.kind][0], self.objects)
        records.unreadable += self.unreadable

    def _add(self, objects: Iterable[Any], *, trimmed: bool = False) -> None:
        for record in objects:
            if self._trim and not trimmed:
                self._trim(record)
            self.objects.append(record)
        if len(self.objects) + len(self.unreadable) > MAX_OBJECTS:
            raise SourceError(
                "too_large",
                f"there are over {MAX_OBJECTS:,} {self.kind} objects, which is the limit",
                "check that it is what you meant to read",
            )

    def _salvage(self, item: object, problem: str) -> None:
        if self.kind == "Pod" and _text_at(item, "status", "phase") in wire.FINISHED_PHASES:
            return
        name = _text_at(item, "metadata", "name") or f"(unnamed {len(self.unreadable) + 1})"
        namespace = _text_at(item, "metadata", "namespace") or ""
        self.unreadable.append(wire.Unreadable(self.kind, name, problem, namespace, _text_at(item, "spec", "nodeName")))


def _text_at(item: object, part: str, key: str) -> str | None:
    inner = item.get(part) if isinstance(item, dict) else None
    value = inner.get(key, "") if isinstance(inner, dict) else None
    return value if isinstance(value, str) else None
