"""What a Torque job asks for: `nodes=2:ppn=8:gpus=2:ib+node07:ppn=4`, `procs=12`, `mem` and `pmem`."""

import re
from collections.abc import Collection, Mapping

from clustertop.model import NODE_NAME, Chunk, Constraint, add_amounts
from clustertop.model.units import CORE
from clustertop.pbs.values import parse_size
from clustertop.sources.pbs import wire
from clustertop.sources.pbs.convert.family import Request, any_of
from clustertop.sources.pbs.wire.values import GPU_MODES, whole_number


def parse_request(job: wire.Job, hosts: Mapping[str, str], properties: Collection[str], gpu_key: str) -> Request:
    """`hosts` and `properties` tell which of the two a leading word is."""
    if job.request_version == "2":  # `qsub -L`, which leaves Resource_List without the request
        return Request()
    spec, _, for_all = job.nodes.partition("#")
    common = [Constraint(word, "exists") for word in re.split("[#:]", f"{for_all}:{job.feature}") if _is_property(word)]
    parts = [_part(part, hosts, properties) for part in spec.split("+")] if spec else []
    if job.procs and (procs := whole_number(job.procs)):
        parts.append((procs, 1, 0, []))
    elif not parts:
        parts.append((1, whole_number(job.ncpus or "1"), whole_number(job.gpus or "0"), []))

    per_job, per_slot = (parse_size(size or "0", flavor="torque") for size in (job.mem, job.pmem))
    slots = sum(count * ppn for count, ppn, _, _ in parts)
    chunks = []
    amounts: dict[str, int | None] = {}
    for number, (count, ppn, gpus, _) in enumerate(parts, 1):
        memory = max(per_slot * ppn, per_job * ppn // max(1, slots))
        each = {key: amount for key, amount in (("cpu", ppn * CORE), ("memory", memory), (gpu_key, gpus)) if amount}
        anywhere = bool(job.procs) and number == len(parts) and count > 1
        chunks.append(Chunk(count, each, may_share=anywhere))
        add_amounts(amounts, each, count)
    if per_job or per_slot:
        amounts["memory"] = max(per_job, per_slot * slots)
    return Request(amounts, tuple(chunks), any_of([[*needs, *common] for *_, needs in parts]))


def _part(text: str, hosts: Mapping[str, str], properties: Collection[str]) -> tuple[int, int, int, list[Constraint]]:
    """How many nodes, the slots and GPUs on each, and what they must be."""
    first, *rest = text.split(":")
    count, needs = 1, []
    if first.isdecimal():
        count = whole_number(first)
    elif not first:
        raise ValueError(text)
    elif "=" in first or (first in properties and first not in hosts):
        rest.insert(0, first)
    else:
        needs.append(Constraint(NODE_NAME, "in", (hosts.get(first, first),)))
    settings = {key: value for key, equals, value in (word.partition("=") for word in rest) if equals}
    needs += [Constraint(word, "exists") for word in rest if _is_property(word)]
    return count, whole_number(settings.get("ppn", "1")), whole_number(settings.get("gpus", "0")), needs


def _is_property(word: str) -> bool:
    return bool(word) and "=" not in word and word not in GPU_MODES
