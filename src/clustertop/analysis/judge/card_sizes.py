"""How much memory a card has, as its maker names it."""

import re

from clustertop.model.keys import model_of
from clustertop.model.units import GIB

# Error correction and the driver keep up to a sixteenth back: a 24 GB card reports 22.5 GiB.
_NOMINAL_GIB = 2, 4, 5, 6, 8, 10, 11, 12, 16, 20, 24, 32, 40, 48, 64, 72, 80, 94, 96, 128, 141, 144, 180, 192, 256, 288
_LEAST_REPORTED = 0.92

_MODELS_BY_GIB = {
    (4,): "k520",
    (8,): "p4 m60 gtx-1070 gtx-1080 rtx-2080 rtx-3070 rtx-4060",
    (11,): "gtx-1080-ti rtx-2080-ti",
    (12,): "k40 k40m k80 titan-xp rtx-4070",
    (16,): "t4 t4g a2 a16 a4000 rtx-4080 rtx-5080 quadro-rtx-5000",
    (20,): "a4500 rtx-4000-ada",
    (24,): "a10 a10g a30 l4 p40 rtx-3090 rtx-4090 a5000 titan-rtx quadro-rtx-6000",
    (32,): "v100s mi60 mi100 rtx-5090 rtx-5000-ada",
    (48,): "a40 l20 l40 l40s a6000 rtx-6000-ada rtx-8000 max-1100",
    (64,): "mi210",
    (80,): "h100-pcie",
    (94,): "h100-nvl",
    (96,): "rtx-pro-6000",
    (128,): "mi300a",
    (141,): "h200",
    (192,): "mi300x",
    (256,): "mi325x",
    (288,): "mi350x mi355x b300 gb300",
    (8, 12): "rtx-3060",
    (8, 16): "rtx-4060-ti",
    (10, 12): "rtx-3080",
    (12, 16): "p100 rtx-4070-ti",
    (12, 24): "m40",
    (16, 32): "v100 mi50",
    (40, 80): "a100 a800",
    (64, 128): "mi250 mi250x",
    (80, 94): "h100 h800",
    (96, 141): "h20",
    (96, 144): "gh200",
    (180, 192): "b200 gb200",
}
_GRACE_HOPPER_GIB = {120: 96, 240: 96, 480: 96, 576: 96, 624: 144}
"""A GH200 is mostly named after its CPU's memory, or after the sum of both. These are the sizes of its GPU."""
_MODELS = {frozenset(name.split("-")): sizes for sizes, names in _MODELS_BY_GIB.items() for name in names.split()}


def card_sizes(key: str, reported: int | None) -> tuple[int, ...]:
    """The sizes that it may have, in bytes, smallest first. None at all if the model is not known."""
    if reported:
        nominal = (size * GIB for size in _NOMINAL_GIB if size * GIB * _LEAST_REPORTED <= reported <= size * GIB)
        return (next(nominal, reported),)
    words = re.findall(r"[rg]tx|[0-9]{4}(?=ti)|[a-z0-9]+", model_of(key) or "")  # Slurm sites write rtx2080ti
    # A virtual GPU has its size in its profile: A10-4Q has 4 GB.
    matches = (re.fullmatch(r"([0-9]{1,4})(?:gb?|q|c)", word) for word in words)
    named = [int(match[1]) for match in matches if match]
    if named and "gh200" in words:
        return (_GRACE_HOPPER_GIB.get(named[-1], named[-1]) * GIB,)
    if named:
        return (named[-1] * GIB,)
    if {"laptop", "mobile", "partition"}.intersection(words):  # smaller than the card of the same name
        return ()
    known = [model for model in _MODELS if model.issubset(words)]
    return tuple(size * GIB for size in _MODELS[max(known, key=len)]) if known else ()
