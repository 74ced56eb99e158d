"""The library's `Request`: from the command's spellings, from a job file, or from bare numbers, which it checks."""

import os
import re

from msgspec import structs

from clustertop.answers.keywords import Value, typed_from
from clustertop.answers.parameters import VIEWER
from clustertop.answers.questions import FIT, request_in
from clustertop.model import request
from clustertop.model.errors import ConfigError
from clustertop.model.keys import BYTES, class_of, is_accelerator
from clustertop.model.units import CORE
from clustertop.sources.job_files import job_file_of_text, read_request
from clustertop.text import counted

LEAST_BYTES = 2**20
"""No job gets by on less, whereas a size that was meant as MiB or GiB stays below it."""
SMALL_MILLICORES, MILLICORE_STEP = 200, 5
"""Pods that small ask for round figures, such as 10m, 25m or 50m. Counts of cores, such as 8 or 64, mostly are not."""
_SEVERAL_MODELS = re.compile(r"[,|;]|\bor\b|(?<=[0-9])/")


class Request(request.Request, frozen=True, kw_only=True):
    """`Request(resources={"gpu/a100": 4, "cpu": 16_000, "memory": 256 * 2**30}, nodes=2)`.

    Numbers without units are easily wrong by a factor of 1,000, so it refuses what is probably a slip.
    """

    @staticmethod
    def parse(**flags: Value) -> "Request":
        """Takes the flags of `clustertop fit`: `Request.parse(gpu="a100,h100:2", mem="64G", time="8h", copies=20)`."""
        return _with_flags(None, flags)

    @staticmethod
    def from_file(path: str | os.PathLike[str], **flags: Value) -> "Request":
        """Reads a batch script or a manifest, as `fit -f` does. The flags override what it says."""
        return _with_flags(read_request(os.fspath(path)), flags)

    @staticmethod
    def from_text(text: str, **flags: Value) -> "Request":
        """`from_file`, for a job file that has not been saved."""
        return _with_flags(job_file_of_text(text).request, flags)

    def __post_init__(self) -> None:
        super().__post_init__()
        for key, amount in self.resources.items():
            if key in BYTES:
                _check_bytes(key, amount)
            elif key == "cpu" and amount < SMALL_MILLICORES and amount % MILLICORE_STEP:
                raise ConfigError(
                    f"cpu is in millicores, so {amount} is {amount / CORE:g} cores; write {amount * CORE:_} for "
                    f"{counted(amount, 'core')}, or {amount + -amount % MILLICORE_STEP} if you do mean so little"
                )
            elif is_accelerator(key):
                _check_model(key, amount)
        _check_bytes("gpu_memory", self.gpu_memory or 0)
        for name in self.queues:
            if isinstance(name, str) and "," in name:
                names = tuple(part.strip() for part in name.split(","))
                raise ConfigError(f"{name!r} is not one queue; write queues={names!r}")


class ParsedRequest(Request, frozen=True, kw_only=True):
    """It was read with its units, and a real pod may ask for anything, so nothing in it is taken for a slip."""

    def __post_init__(self) -> None:
        request.Request.__post_init__(self)


def _with_flags(base: request.Request | None, flags: dict[str, Value]) -> Request:
    typed = typed_from(flags, [parameter for parameter in FIT.parameters if parameter not in VIEWER])
    return ParsedRequest(**structs.asdict(request_in(FIT.context((), typed, request=base))))


def _check_bytes(what: str, amount: int) -> None:
    if 0 < amount < LEAST_BYTES:
        raise ConfigError(
            f"{what} is in bytes, so {amount} is less than 1 MiB; write {amount} * 2**30 for {amount} GiB"
        )


def _check_model(key: str, amount: int) -> None:
    """A model that no node has is a confident "never", so what cannot be a model must not pass for one."""
    first, *others = _SEVERAL_MODELS.split(key)
    if others:
        raise ConfigError(
            f"{key!r} is not one model; write {{{first.strip()!r}: {amount}}} and ask again for the others, "
            f"or {{{class_of(key)!r}: {amount}}} for any model"
        )
    if parts := re.fullmatch(r"(.+)[:=]([0-9]+)", key):
        raise ConfigError(f"{key!r} has a count in its name; write {{{parts[1]!r}: {parts[2]}}}")
