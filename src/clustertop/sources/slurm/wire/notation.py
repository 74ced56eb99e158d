"""Slurm's small languages: counts, arrays, GRES and TRES."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

from clustertop.parsing.host_lists import MAX_NAMES, how_many, ranges

CUT = "..."
"""Ends an array expression that Slurm has shortened."""

_UNITS = {"": 1, "K": 2**10, "M": 2**20, "G": 2**30, "T": 2**40, "P": 2**50}
_COUNT = re.compile(r"([0-9]{1,20})(?:\.([0-9]{1,9}))?([KMGTP]?)", re.IGNORECASE)
_GRES = re.compile(r"(?:[^,()]|\([^()]*\))+")
_PER_DEVICE = re.compile(r"(?:[0-9]{1,9}/[0-9]{1,9}|-)(?:,(?:[0-9]{1,9}/[0-9]{1,9}|-))*")
_NOT_GRES = ("cpu=", "cpu:", "mem=", "license/", "license:")


@lru_cache(maxsize=16_384)
def count(text: str, unit: str = "") -> int | None:
    """`48G` or `62.50G`, in units of `unit`, which is also what a bare number has."""
    if not (match := _COUNT.fullmatch(text)):
        return None
    whole, fraction, suffix = match.groups("")
    if not fraction and suffix in ("", unit):
        return int(whole)
    divisor: int = 10 ** len(fraction) * _UNITS[unit]
    return (int(whole + fraction) * _UNITS[suffix.upper() or unit] + divisor // 2) // divisor


def array_size(expression: str) -> int:
    """The tasks in `4-10%3`. Of an expression that was cut, those that are left to see."""
    tasks = expression.partition("%")[0]
    if tasks.startswith("0x"):
        return int(tasks, 16).bit_count()
    if CUT in tasks:
        tasks = tasks.rpartition(",")[0] or "0"
    return how_many(tasks)


class Gres(NamedTuple):
    name: str
    type: str
    amount: int | None
    consumed: bool = True
    indexes: tuple[int, ...] | None = None
    """From `(IDX:0,3)`."""
    per_device: tuple[int, ...] | None = None
    """The shards in use on each card, from `(3/4,0/4)`."""
    per_device_total: tuple[int, ...] | None = None
    """The shards that each of those cards has."""


@lru_cache(maxsize=16_384)
def gres_list(text: str) -> tuple[Gres, ...]:
    """A node's `gpu:a100:2(IDX:0,3),shard:8`, or a job's `gres:gpu:2`, `gres/gpu:2` or `gres/gpu=2`."""
    entries = _GRES.findall(text.replace("(null)", "").replace(";", ","))
    return tuple(_gres(entry) for entry in entries if entry != "N/A" and not entry.startswith(_NOT_GRES))


def _gres(entry: str) -> Gres:
    spec, _, detail = entry.removesuffix(")").partition("(")
    name, *words = re.split("[:=]", re.sub("^gres[:/]", "", spec))
    consumed = "no_consume" not in words
    words = [word for word in words if word != "no_consume"]
    amount = count(words[-1]) if words else None
    if amount is not None or len(words) > 1:
        words.pop()
    else:
        amount = 1
    indexes = per_device = per_device_total = None
    if detail.startswith("IDX:"):
        indexes = _indexes(detail.removeprefix("IDX:"))
    elif _PER_DEVICE.fullmatch(detail):
        per_device = tuple(count(part.partition("/")[0]) or 0 for part in detail.split(","))
        per_device_total = tuple(count(part.partition("/")[2]) or 0 for part in detail.split(","))
    elif detail.startswith("CNT:"):  # a job's share of a GRES that has no device files
        amount = count(detail.removeprefix("CNT:"))
    return Gres(name, ":".join(words), amount, consumed, indexes, per_device, per_device_total)


def _indexes(text: str) -> tuple[int, ...] | None:
    if text in ("", "N/A"):
        return ()
    try:
        return tuple(index for part in ranges(text) for index in part) if how_many(text) <= MAX_NAMES else None
    except ValueError:
        return None


@lru_cache(maxsize=16_384)
def tres(text: str) -> Mapping[str, int | None]:
    """From `cpu=8,mem=62.50G,gres/gpu=2`. Memory is in MiB."""
    return dict(map(_tres_entry, text.split(","))) if text else {}


@lru_cache(maxsize=16_384)
def _tres_entry(text: str) -> tuple[str, int | None]:
    name, _, value = text.partition("=")
    return name, count(value, "M" if name == "mem" else "")


def gres_in_tres(text: str) -> tuple[Gres, ...]:
    """Each GRES once, though `gres/gpu` includes `gres/gpu:a100`. `gpumem` and `gpuutil` are readings."""
    if "gres/" not in text:
        return ()
    listed = []
    for label, amount in tres(text).items():
        if label.startswith("gres/") and label not in ("gres/gpumem", "gres/gpuutil"):
            name, _, kind = label.removeprefix("gres/").partition(":")
            listed.append(Gres(name, kind, amount))
    found = [gres for gres in listed if gres.type]
    for whole in listed:
        typed = sum(gres.amount or 0 for gres in listed if gres.type and gres.name == whole.name)
        if not whole.type and (whole.amount is None or whole.amount > typed):
            found.append(whole._replace(amount=whole.amount and whole.amount - typed))
    return tuple(found)


def licence_counts(text: str) -> dict[str, int]:
    """From `solver:2,viewer@server`. Raises ValueError for alternatives, as in `a|b`."""
    counts: dict[str, int] = {}
    for entry in filter(None, re.split("[,;]", text)):
        if not (match := re.fullmatch(r"([^\s:*=|()]+)(?:[:*=]([0-9]{1,9}))?", entry)):
            raise ValueError("its licences are not a list of NAME:COUNT")
        counts[match[1]] = counts.get(match[1], 0) + int(match[2] or 1)
    return counts
