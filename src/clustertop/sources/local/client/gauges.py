"""A machine's CPU and memory, narrowed to what its cgroups let us use."""

from collections.abc import Mapping, Set

from clustertop.model.units import CORE
from clustertop.sources.local.client.cgroups import Cgroups
from clustertop.sources.local.wire import Gauge

SAMPLE_SECONDS = 0.25


def cpu(busy_shares: Mapping[int, float], allowed: Set[int], limit: int | None, cores_spent: float | None) -> Gauge:
    """`busy_shares` is by CPU number, and `cores_spent` is what everything under the cgroup's `limit` used."""
    # Where /proc is virtualised, its CPU numbers are not the kernel's.
    mine = [busy_shares[number] for number in (allowed if allowed and allowed <= busy_shares.keys() else busy_shares)]
    if not mine:
        return Gauge()
    total = min(len(allowed) or len(mine), len(mine)) * CORE
    busy = round(sum(mine) / len(mine) * total)
    if limit is None or limit >= total:
        return Gauge(total=total, used=busy, available=total - busy)
    if cores_spent is None:
        return Gauge(total=limit)
    used = max(0, min(limit, round(cores_spent * CORE)))
    return Gauge(total=limit, used=used, available=min(limit - used, total - busy))


def memory(total: int | None, available: int | None, cgroups: Cgroups) -> Gauge:
    limit = cgroups.memory_limit()
    if total is None:
        return Gauge()
    if limit is None or limit.amount >= total:
        return Gauge(total=total, used=None if available is None else total - available, available=available)
    if (used := cgroups.memory_used(limit)) is None or available is None:
        return Gauge(total=limit.amount, used=used)
    return Gauge(total=limit.amount, used=used, available=max(0, min(limit.amount - used, available)))


def rate(before: float | None, after: float | None, seconds: float) -> float | None:
    return None if before is None or after is None or seconds <= 0 else (after - before) / seconds
