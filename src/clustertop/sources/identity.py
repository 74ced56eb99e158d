"""What tells a cluster from every other, by whichever route it was read.

Names prove nothing: many sites have a Slurm called `linux` on a host called `head`. So evidence is either an id that
was drawn at random, or several events that are known to the second. Taking two clusters for one loses a cluster, which
is worse than counting one twice, so a read without such evidence has none.

Nothing that names a person goes into a digest, because a digest of facts that can be guessed does not hide them.
"""

import re
from collections.abc import Iterable, Sequence
from hashlib import blake2s

from msgspec import Struct

from clustertop.sources.base import Records

OLDEST_EVENTS = 8
EVENTS_PER_FINGERPRINT = 4
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")


class Evidence(Struct, frozen=True):
    identity: str | None = None
    """A digest that lasts as long as the cluster does."""
    fingerprints: Sequence[str] = ()
    """Digests that hold for now. The identity need not be repeated here."""


def digest(*facts: object) -> str:
    return blake2s(ascii(facts).encode(), digest_size=16).hexdigest()


def has_uuid(text: str) -> bool:
    return bool(_UUID.search(text))


def evidence_from_client(records: Records) -> Evidence:
    """The default, for a scheduler whose evidence takes a request of its own: its client puts it into the records."""
    return Evidence(records.identity, records.fingerprints)


def fingerprints_of_oldest(context: object, events: Iterable[tuple[object, ...]]) -> list[str]:
    """A fingerprint for each run of consecutive events among the oldest. An event starts with its time.

    One event can coincide at two sites, and several cannot. The runs overlap, so that two reads still share one
    when a node has restarted or a job has ended between them.
    """
    oldest = sorted(events)[:OLDEST_EVENTS]
    runs = max(1, len(oldest) - EVENTS_PER_FINGERPRINT + 1) if oldest else 0
    return [digest(context, oldest[start : start + EVENTS_PER_FINGERPRINT]) for start in range(runs)]
