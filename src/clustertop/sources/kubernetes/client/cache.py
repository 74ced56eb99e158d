"""The objects of one list as they are now. These functions are pure, and leave a cache as it is if nothing changed."""

from collections.abc import Iterable, Mapping

from clustertop.sources.kubernetes import wire
from clustertop.sources.kubernetes.wire.events import Change, key_of
from clustertop.sources.kubernetes.wire.lists import Listing

Cache = Mapping[str, wire.Native]
"""By `key_of`. A record stays the same object until a field that we use changes, which most events leave alone."""


def after_changes(cache: Cache, changes: Iterable[Change]) -> Cache:
    latest = {change.key: change.record for change in changes}
    different = {key: record for key, record in latest.items() if cache.get(key) != record}
    if not different:
        return cache
    updated = dict(cache)
    for key, record in different.items():
        if record is None:
            del updated[key]
        else:
            updated[key] = record
    return updated


def after_list(cache: Cache, listing: Listing) -> Cache:
    named = [(record.metadata.namespace, record.metadata.name, record) for record in listing.objects]
    named += [(record.namespace, record.name, record) for record in listing.unreadable]
    uids, updated = listing.uids or {}, {}
    for namespace, name, record in named:
        uid = record.metadata.uid if type(record) is wire.Pod else uids.get((namespace, name), "")
        key = key_of(namespace, name, uid)
        updated[key] = known if (known := cache.get(key)) is not None and known == record else record
    return cache if updated == cache else updated


def as_listing(cache: Cache, kind: str) -> Listing:
    """In the order in which the server would list them."""
    listing, records = Listing(kind), [cache[key] for key in sorted(cache)]
    listing.objects = [record for record in records if type(record) is not wire.Unreadable]
    if len(listing.objects) < len(records):
        listing.unreadable = [record for record in records if type(record) is wire.Unreadable]
    return listing
