"""What a run used of what it held, and what to ask for next time."""

import math
from collections.abc import Sequence

from msgspec import Struct

from clustertop.model.run import Run
from clustertop.model.units import CORE, GIB, MIB

SHORTEST_JUDGED = 60
"""Schedulers sample memory about twice a minute, so the peak of a run of fewer seconds says little."""
_MARGIN = 1.25
_TIME_MARGIN = 1.5
_WORTH_CHANGING = 0.75
"""Less is suggested only if it is at most this share of what was held."""
_SIZES = (128 * MIB, 256 * MIB, 512 * MIB, GIB)
_TIMES = (600, 900, 1800, 3600)


class BetterRequest(Struct, frozen=True, kw_only=True):
    """What to ask for on each node next time. Null means that there is no reason to change it."""

    cpu: int | None = None
    """A quarter more than the run used on average."""
    memory: int | None = None
    """A quarter more than its peak, or twice as much as it held if it ran out."""
    time_limit_seconds: int | None = None
    """Half as much again as it took, or twice its limit if it reached that."""


def used_cpu(run: Run, seconds: float | None) -> float | None:
    """The millicores that it kept busy on average, in the seconds for which it ran."""
    return run.cpu_seconds * CORE / seconds if run.cpu_seconds is not None and seconds else None


def share(used: float | None, held: int | None) -> float | None:
    return round(used / held, 4) if used is not None and held else None


def better_request(run: Run, seconds: float | None) -> BetterRequest | None:
    """Less is suggested only after a run that completed, because one that broke off never showed what it needs."""
    held, nodes = run.held or {}, run.node_count or 1
    memory = (held.get("memory") or 0) // nodes
    if run.outcome == "out_of_memory" and memory:
        return BetterRequest(memory=_rounded_up(2 * memory, _SIZES))
    if run.outcome == "timeout" and run.time_limit_seconds:
        return BetterRequest(time_limit_seconds=2 * run.time_limit_seconds)
    if run.outcome != "completed" or seconds is None or seconds < SHORTEST_JUDGED:
        return None
    # One node may have done all the work, so what the whole run used must fit on each.
    cpu, peak = used_cpu(run, seconds), run.peak_memory_bytes
    better = BetterRequest(
        cpu=_if_less(_rounded_up(cpu * _MARGIN, (CORE,)), (held.get("cpu") or 0) // nodes) if cpu else None,
        memory=_if_less(_rounded_up(peak * _MARGIN, _SIZES), memory) if peak else None,
        time_limit_seconds=_if_less(_rounded_up(seconds * _TIME_MARGIN, _TIMES), run.time_limit_seconds),
    )
    return None if better == BetterRequest() else better


def _rounded_up(amount: float, sizes: Sequence[int]) -> int:
    """The first of the sizes that is enough, or else a multiple of the last."""
    return next((size for size in sizes if size >= amount), math.ceil(amount / sizes[-1]) * sizes[-1])


def _if_less(better: int, held: int | None) -> int | None:
    return better if held and better <= held * _WORTH_CHANGING else None
