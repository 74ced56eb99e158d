"""The names that earlier commands have seen, kept in a private file so that Tab never has to ask a cluster."""

import os
import re
import time
import zlib
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Literal

import msgspec

from clustertop.analysis.selection import is_mine
from clustertop.model import WAITING_STATES, Job, Report, Snapshot
from clustertop.model.keys import is_accelerator, model_of
from clustertop.render.cells import short_key

Kind = Literal["jobs", "nodes", "queues", "models"]

MOST_JOBS, MOST_NAMES = 2_000, 10_000
"""For each cluster."""
_DAY = 86_400
_KEPT_SECONDS: dict[Kind, int] = {"jobs": _DAY, "nodes": 30 * _DAY, "queues": 30 * _DAY, "models": 30 * _DAY}
_PLAIN = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.+/-]{0,200}")
"""Other people choose these names, and bash inserts a completion unquoted. No shell acts on these characters."""


class _Seen(msgspec.Struct):
    at: float
    names: dict[Kind, list[str]]


class _Saved(msgspec.Struct):
    sources: int
    """A checksum of how the clusters were named. An address may hold a password, so it is not kept."""
    clusters: dict[str, _Seen] = {}


def remember(source_words: Sequence[str], reports: Sequence[Report]) -> None:
    """A cluster that was not read now keeps its names. Where nothing can be written, Tab just offers none."""
    read = {report.cluster: _Seen(time.time(), _names(report.snapshot)) for report in reports if report.snapshot}
    if read:
        path, sources = _place(source_words)
        with suppress(OSError):
            _write(path, msgspec.json.encode(_Saved(sources, _load(path, sources) | read)))


def recall(source_words: Sequence[str], kind: Kind) -> list[str]:
    names = (name for seen in _load(*_place(source_words)).values() for name in seen.names.get(kind, ()))
    return [name for name in dict.fromkeys(names) if _PLAIN.fullmatch(name)]


def _place(source_words: Sequence[str]) -> tuple[Path, int]:
    """One file is for the usual clusters, and one for those that flags last named, so the files never pile up."""
    sources = zlib.crc32(ascii([*source_words, os.environ.get("CLUSTERTOP_CONFIG")]).encode())
    folder = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")) / "clustertop"  # noqa: PTH111
    return folder / ("given-names.json" if source_words else "names.json"), sources


def _load(path: Path, sources: int) -> dict[str, _Seen]:
    try:
        saved = msgspec.json.decode(path.read_bytes(), type=_Saved)
    except (OSError, ValueError, msgspec.DecodeError):
        return {}
    for seen in saved.clusters.values():
        seen.names = {kind: names for kind, names in seen.names.items() if time.time() - seen.at < _KEPT_SECONDS[kind]}
    return {name: seen for name, seen in saved.clusters.items() if seen.names and saved.sources == sources}


def _write(path: Path, content: bytes) -> None:
    """It does not wait for the disk, as a cache may be lost. Under sudo, it leaves the user's home alone."""
    if not path.is_absolute() or next(filter(Path.exists, path.parents)).stat().st_uid != os.geteuid():
        return
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    temporary = path.with_suffix(f".{os.urandom(6).hex()}")
    try:
        with os.fdopen(os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
            file.write(content)
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def _names(snapshot: Snapshot) -> dict[Kind, list[str]]:
    keys = [key for key in snapshot.totals if is_accelerator(key)]
    return {
        "jobs": _plain(map(_typed_id, _likeliest_jobs(snapshot)), MOST_JOBS),
        "nodes": _plain(node.name for node in snapshot.nodes or ()),
        "queues": _plain(queue.name for queue in snapshot.queues or ()),
        "models": _plain(model_of(form) or "" for key in keys for form in (short_key(key), key)),
    }


def _likeliest_jobs(snapshot: Snapshot) -> Iterable[Job]:
    """The viewer's own come first, and then those that wait."""
    jobs = snapshot.jobs or ()
    yield from (job for job in jobs if job.state != "finished" and is_mine(job, snapshot.viewer))
    yield from (job for job in jobs if job.state in WAITING_STATES)
    yield from (job for job in jobs if job.state != "finished")


def _typed_id(job: Job) -> str:
    """An id with brackets, such as `5_[4-10]` or `6[].head`, is offered as its array's number."""
    return job.id.partition("[")[0].removesuffix("_") if job.group_kind == "array" else job.id


def _plain(names: Iterable[str], most: int = MOST_NAMES) -> list[str]:
    return list(dict.fromkeys(islice(filter(_PLAIN.fullmatch, names), most)))
