"""Slurm's JSON, from slurmrestd or `--json`. Each value is read by its shape, so no API version is named here."""

from collections.abc import Callable
from typing import Any, TypeVar

from msgspec import Raw, Struct, field
from msgspec.json import Decoder

from clustertop.model import SourceError
from clustertop.sources.slurm import wire
from clustertop.sources.slurm.wire.reply_jobs import JsonJob, read_job
from clustertop.sources.slurm.wire.reply_partitions import JsonPartition, read_partition
from clustertop.sources.slurm.wire.shapes import Number, Text, Words, as_number, as_states, as_words
from clustertop.text import one_line
from clustertop.transport.decoding import decode_json

T = TypeVar("T")
R = TypeVar("R")


class _Node(Struct, gc=False):
    name: str
    state: str | list[str]
    state_flags: Words = None
    address: Text = None
    cpus: Number = None
    effective_cpus: Number = None
    alloc_cpus: Number = None
    cpu_load: Number = None
    sockets: Number = None
    cores: Number = None
    threads: Number = None
    res_cores_per_gpu: Number = None
    gpu_spec: Text = None
    topology: Text = None
    real_memory: Number = None
    specialized_memory: Number = None
    alloc_memory: Number = None
    gres: Text = None
    gres_used: Text = None
    tres: Text = None
    tres_used: Text = None
    features: Words = None
    partitions: Words = None
    reason: Text = None
    reason_changed_at: Number = None
    reservation: Text = None
    owner: Text = None
    mcs_label: Text = None
    boot_time: Number = None
    slurmd_start_time: Number = None


def _node(node: _Node) -> wire.Node:
    return wire.Node(
        name=node.name,
        address=node.address or "",
        state=as_states(node.state, node.state_flags),
        cpus=as_number(node.cpus),
        effective_cpus=as_number(node.effective_cpus),
        alloc_cpus=as_number(node.alloc_cpus),
        cpu_load=as_number(node.cpu_load),
        sockets=as_number(node.sockets),
        cores=as_number(node.cores),
        threads=as_number(node.threads),
        res_cores_per_gpu=as_number(node.res_cores_per_gpu) or 0,
        gpu_spec=node.gpu_spec or "",
        topology=node.topology or "",
        real_memory=as_number(node.real_memory),
        specialized_memory=as_number(node.specialized_memory) or 0,
        alloc_memory=as_number(node.alloc_memory),
        gres=node.gres or "",
        gres_used=node.gres_used or None,
        tres=node.tres or "",
        tres_used=node.tres_used or "",
        features=as_words(node.features),
        partitions=as_words(node.partitions),
        reason=node.reason or "",
        reason_changed_at=as_number(node.reason_changed_at) or None,
        reservation=node.reservation or "",
        owner=node.owner or "",
        mcs_label=node.mcs_label or "",
        boot_time=as_number(node.boot_time) or None,
        slurmd_start_time=as_number(node.slurmd_start_time) or None,
    )


class _Release(Struct):
    release: Text = None
    cluster: Text = None


class _Meta(Struct):
    slurm: _Release | None = None
    before_23_11: _Release | None = field(default=None, name="Slurm")


class _Error(Struct):
    error: Text = None
    description: Text = None


class _Named(Struct):
    name: Any = "?"
    job_id: Any = None
    cluster: Any = None


class _Statistics(Struct):
    req_time: Number = None


class Reply(Struct):
    """One document. Its records are decoded one by one, so that a bad one costs no other."""

    meta: _Meta = field(default_factory=_Meta)
    errors: list[_Error] | None = None
    warnings: list[_Error] | None = None
    last_update: Number = None
    statistics: _Statistics | None = None
    nodes: list[Raw] | None = None
    jobs: list[Raw] | None = None
    partitions: list[Raw] | None = None

    @property
    def release(self) -> str | None:
        return (self.meta.slurm or self.meta.before_23_11 or _Release()).release

    @property
    def cluster(self) -> str | None:
        """Before 23.11, only jobs name their cluster."""
        if self.meta.slurm and self.meta.slurm.cluster:
            return self.meta.slurm.cluster
        return decode_json(self.jobs[0], Decoder(_Named), "a job").cluster if self.jobs else None

    @property
    def written_at(self) -> int | None:
        return as_number(self.statistics.req_time if self.statistics else self.last_update) or None

    @property
    def says_no_change(self) -> bool:
        """From 23.11 on, that answer to `update_time` is an empty list with a warning."""
        return not self.jobs and any("No job changes" in (warning.description or "") for warning in self.warnings or ())

    @property
    def complaint(self) -> str:
        said = (text for error in self.errors or () for text in (error.description, error.error) if text)
        return one_line(": ".join(dict.fromkeys(said)), 200) or ("an unnamed error" if self.errors else "")

    def read_nodes(self, unreadable: list[wire.Unreadable]) -> list[wire.Node] | None:
        return _read("node", self.nodes, Decoder(_Node), _node, unreadable)

    def read_jobs(self, unreadable: list[wire.Unreadable]) -> list[wire.Job] | None:
        return _read("job", self.jobs, Decoder(JsonJob), read_job, unreadable)

    def read_partitions(self, unreadable: list[wire.Unreadable]) -> list[wire.Partition] | None:
        return _read("partition", self.partitions, Decoder(JsonPartition), read_partition, unreadable)


def decode_reply(data: bytes | Raw, what: str) -> Reply:
    return decode_json(data, Decoder(Reply), what)


def _read(
    kind: wire.Kind,
    items: list[Raw] | None,
    decoder: Decoder[T],
    to_wire: Callable[[T], R],
    unreadable: list[wire.Unreadable],
) -> list[R] | None:
    if items is None:
        return None
    records = []
    for item in items:
        try:
            records.append(to_wire(decode_json(item, decoder, kind)))
        except (SourceError, ValueError) as error:
            unreadable.append(wire.Unreadable(kind, _name(item), getattr(error, "problem", str(error))))
    return records


def _name(item: Raw) -> str:
    try:
        named = decode_json(item, Decoder(_Named), "")
    except SourceError:
        return "?"
    return one_line(str(named.job_id or named.name), 100)
