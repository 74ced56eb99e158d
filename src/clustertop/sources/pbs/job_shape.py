"""The parts that a script's `-l` options ask for, before any site's defaults or vocabulary."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from clustertop.model import NODE_NAME, Constraint
from clustertop.model.job_array import JobArray
from clustertop.model.part import Part
from clustertop.model.request import MAX_COPIES, Request
from clustertop.model.units import CORE
from clustertop.pbs.values import parse_ranges, parse_size
from clustertop.sources.pbs.placing import Chunks, Place, arranged, parts_of
from clustertop.sources.pbs.vocabulary import NOT_OF_NODES, STANDARD_KEYS, amount_of
from clustertop.sources.pbs.wire.chunks import ChunkText, gpu_count, parse_nodes, parse_select
from clustertop.sources.pbs.wire.values import whole_number, words

WITHOUT_SELECT = "nodes", "procs", "ncpus", "mem", "pmem", "ngpus", "gpus", "host", "arch", "feature"
"""The resources that state a job's shape in the older way, which OpenPBS refuses beside `select`."""


class Shape(NamedTuple):
    parts: list[Part]
    chunks: int
    """How many there are, even if they are packed into one part."""
    processes: int = 1
    """The `mpiprocs` of the first chunk."""


def resources_in(options: Mapping[str, str]) -> dict[str, str]:
    return {name.removeprefix("-l "): value for name, value in options.items() if name.startswith("-l ")}


def shape_of(options: Mapping[str, str], default_cpus: str = "1") -> Shape:
    """Raises `ValueError` for a value that cannot be read."""
    resources = resources_in(options)
    place = Place.parse(resources.get("place", ""))
    if "-n" in options or resources.get("naccesspolicy", "").lower() in ("singlejob", "singletask"):
        place = place._replace(sharing=place.sharing or "excl")
    if "select" in resources:
        texts = parse_select(resources["select"])
        parts = parts_of([_selected(text, default_cpus) for text in texts], place)
        processes = whole_number(texts[0].resources.get("mpiprocs", "1")) or 1
        return Shape(parts, sum(text.times for text in texts), processes)
    on_nodes, loose = _without_select(resources)
    parts = parts_of(on_nodes, place._replace(arrangement=place.arrangement or "scatter")) if on_nodes else []
    parts += parts_of(loose, place) if loose else []
    return Shape(arranged(parts, Place(group=place.group)), sum(chunks.times for chunks in (*on_nodes, *loose)))


def request_for(shape: Shape) -> Request:
    """A job of alike chunks needs no parts, and so a flag can change its amounts for each chunk."""
    first, *others = shape.parts
    request = Request.of_parts(shape.parts, tasks_per_node=shape.processes, exclusive=first.exclusive is not None)
    if others or first.within or first.exclusive == "host":
        return request
    return replace(request, parts=(), constraints=first.constraints)


def array_of(options: Mapping[str, str]) -> JobArray | None:
    if not (expression := options.get("-J") or options.get("-t")):
        return None
    indices, _, throttle = expression.partition("%")
    runs = parse_ranges(indices)
    if sum(map(len, runs)) > MAX_COPIES:
        raise ValueError(f"an array can have up to {MAX_COPIES:,} tasks")
    if "-J" in options and len(runs) > 1:
        raise ValueError("it takes one range, such as 1-10")
    return JobArray.of(runs, whole_number(throttle or options.get("-W max_run_subjobs", "0")))


def _selected(text: ChunkText, default_cpus: str) -> Chunks:
    asked = {"ncpus": default_cpus} | text.resources
    amounts = {key: amount_of(key, asked[name]) for name, key in STANDARD_KEYS.items() if name in asked}
    return Chunks(text.times, amounts, terms_of(asked))


def terms_of(resources: Mapping[str, str]) -> tuple[Constraint, ...]:
    """A site's own resources stay as they were written, for the policy to look up."""
    return tuple(
        Constraint(NODE_NAME if name == "host" else name, "in", (value,))
        for name, value in resources.items()
        if name not in STANDARD_KEYS and name not in NOT_OF_NODES
    )


def _without_select(resources: Mapping[str, str]) -> tuple[Sequence[Chunks], Sequence[Chunks]]:
    """Returns the chunks of `nodes=`, which get a node each, and those of `procs=`, which go anywhere."""
    texts = parse_nodes(resources["nodes"]) if "nodes" in resources else []
    procs = whole_number(resources.get("procs", "0"))
    if not texts and not procs:
        texts = [ChunkText(1, {})]
    count = sum(text.times for text in texts)
    gpus = gpu_count(resources.get("ngpus", resources.get("gpus", "0")))
    # `ncpus` is for the whole job, and counts for the nodes that do not say `ppn`.
    default_slots = math.ceil(whole_number(resources.get("ncpus", "1")) / max(1, count))
    slots = [whole_number(text.resources.get("ppn", text.resources.get("ncpus", str(default_slots)))) for text in texts]
    all_slots = procs + sum(text.times * ppn for text, ppn in zip(texts, slots, strict=True))
    per_job, per_slot = parse_size(resources.get("mem", "0")), parse_size(resources.get("pmem", "0"))
    common = terms_of({name: resources[name] for name in ("host", "arch") if name in resources})
    common += tuple(Constraint(word, "exists") for word in words(resources.get("feature", "").replace(":", ",")))

    def chunks(text: ChunkText, ppn: int, default_gpus: int) -> Chunks:
        own = dict(text.resources)
        memory = max(parse_size(own.pop("mem", "0")), per_slot * ppn, math.ceil(per_job * ppn / max(1, all_slots)))
        cards = whole_number(own.pop("gpus", own.get("ngpus", str(default_gpus))))
        own.pop("ppn", None)
        amounts = {key: amount for key, amount in (("gpu", cards), ("cpu", ppn * CORE), ("memory", memory)) if amount}
        needs = [Constraint(word, "exists") for word in text.properties]
        needs += [Constraint(NODE_NAME, "in", (text.name,))] if text.name else []
        return Chunks(text.times, amounts, (*needs, *terms_of(own), *common))

    on_nodes = [chunks(text, ppn, math.ceil(gpus / count)) for text, ppn in zip(texts, slots, strict=True)]
    # Beside `procs` alone, Moab gives `gpus` to each process.
    return on_nodes, [chunks(ChunkText(procs, {}), 1, 0 if texts else gpus)] if procs else []
