"""The objects of one list as they are now. These functions are pure, and leave a cache as it is if nothing changed."""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from clustertop.sources.kubernetes import wire
from clustertop.sources.kubernetes.wire.events import Change, key_of
from clustertop.sources.kubernetes.wire.lists import Listing


class Cache(NamedTuple):
    """It is kept in the order in which the server lists, so that no read has to sort it."""

    keys: Sequence[str] = ()
    """Each record's `key_of`."""
    records: Sequence[wire.Native] = ()
    """A record stays the same object until a field that we use changes, which most events leave alone."""

    def get(self, key: str) -> wire.Native | None:
        position = bisect_left(self.keys, key)
        return self.records[position] if position < len(self.keys) and self.keys[position] == key else None


def after_changes(cache: Cache, changes: Iterable[Change]) -> Cache:
    latest = {change.key: change.record for change in changes}
    different = {key: record for key, record in latest.items() if cache.get(key) != record}
    if not different:
        return cache
    keys, records, copied = list[str](), list[wire.Native](), 0
    for key in sorted(different):
        position = bisect_left(cache.keys, key, copied)
        keys += cache.keys[copied:position]
        records += cache.records[copied:position]
        copied = position + 1 if key in cache.keys[position : position + 1] else position
        if (record := different[key]) is not None:
            keys.append(key)
            records.append(record)
    keys += cache.keys[copied:]
    records += cache.records[copied:]
    return Cache(keys, records)


def after_list(cache: Cache, listing: Listing) -> Cache:
    named = [(record.metadata.namespace, record.metadata.name, record) for record in listing.objects]
    named += [(record.namespace, record.name, record) for record in listing.unreadable]
    uids, by_key = listing.uids or {}, {}
    for namespace, name, record in named:
        uid = record.metadata.uid if type(record) is wire.Pod else uids.get((namespace, name), "")
        key = key_of(namespace, name, uid)
        by_key[key] = known if (known := cache.get(key)) is not None and known == record else record
    keys = sorted(by_key)
    updated = Cache(keys, [by_key[key] for key in keys])
    return cache if updated == cache else updated


def as_listing(cache: Cache, kind: str) -> Listing:
    listing = Listing(kind)
    listing.objects = [record for record in cache.records if type(record) is not wire.Unreadable]
    if len(listing.objects) < len(cache.records):
        listing.unreadable = [record for record in cache.records if type(record) is wire.Unreadable]
    return listing
