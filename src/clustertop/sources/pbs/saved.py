"""Saved output of `pbsnodes` and `qstat`. The files of a folder make one cluster."""

from collections.abc import Sequence
from datetime import datetime, tzinfo

from msgspec.structs import replace

from clustertop.model import Gap, Notice, SourceError
from clustertop.pbs.records import Record
from clustertop.sources.document import Document
from clustertop.sources.pbs import wire
from clustertop.sources.pbs.convert.openpbs_resources import VARIOUS, host_of
from clustertop.sources.pbs.wire import output_json, output_text, output_xml
from clustertop.sources.pbs.wire.output import Kind, Output, UselessOutputError

_CUT = {"nodes": Gap.NODES_INCOMPLETE.value, "jobs": Gap.JOBS_INCOMPLETE.value}


def recognises(document: Document) -> bool:
    head = document.head
    if head.startswith(("{", "<")):
        return output_json.recognises(head) or output_xml.recognises(head)
    return output_text.recognises(head)


def parse(document: Document, zone: tzinfo | None = None) -> Output:
    """`zone` is that of the printed times, if it is not this machine's."""
    if document.head.startswith("{"):
        return output_json.read(document.text, document.name, zone)
    if document.head.startswith("<"):
        return output_xml.read(document.text, document.name)
    return output_text.read(document.text, document.name, zone)


def read(documents: Sequence[Document]) -> wire.Records:
    dated, useless = [], []
    for document in documents:
        try:
            output = parse(document)
        except UselessOutputError as error:
            useless.append(error)
        else:
            dated.append((output.written_at or document.modified_at, document.name, output))
    if not any(output.records for _, _, output in dated):
        empty = SourceError("unreadable", f"{documents[0].name} holds no whole PBS record; save it again")
        raise useless[0] if useless else empty
    dated.sort(key=lambda each: each[0], reverse=True)
    records = assemble({name: output for _, name, output in dated}, dated[-1][0])
    records.notices += [Notice("file_skipped", str(error)) for error in useless]
    if records.nodes is None:
        command = "pbsnodes -a" if records.flavor == "torque" else "pbsnodes -av"
        records.notices.append(Gap.NODES_MISSING.notice(f"no nodes were saved; add the output of `{command}`"))
    if records.jobs is None:
        records.notices.append(Gap.JOBS_MISSING.notice("no jobs were saved; add the output of `qstat -f -t`"))
    return records


def assemble(outputs: dict[str, Output], observed_at: datetime) -> wire.Records:
    """From outputs by name. Where several describe one thing, the first wins, and a full record beats a brief one."""
    flavors = {output.flavor: name for name, output in outputs.items() if output.flavor}
    if len(flavors) > 1:
        mix = f"{flavors['torque']} is from Torque and {flavors['openpbs']} from OpenPBS"
        raise SourceError("unreadable", f"{mix}; keep one cluster in a folder")

    def listed(kind: Kind, brief: bool = False) -> list[Record] | None:
        lists = [
            output.records[kind]
            for output in outputs.values()
            if kind in output.records and (kind != "jobs" or output.brief == brief)
        ]
        return [record for records in lists for record in records] if lists else None

    servers, queues, vnodes = listed("server"), listed("queues"), listed("nodes")
    if servers and len(names := sorted({server.name for server in servers})) > 1:
        raise SourceError("unreadable", f"the files describe {' and '.join(names)}; keep one cluster in a folder")
    nodes = None if vnodes is None else _nodes([wire.node_of(record) for record in vnodes])
    full, brief = listed("jobs"), listed("jobs", brief=True)
    return wire.Records(
        observed_at=observed_at,
        notices=[
            Notice(
                _CUT.get(output.cut, "cut_off"), f"{name} is cut off, so some {output.cut} are missing; save it again"
            )
            for name, output in outputs.items()
            if output.cut
        ],
        flavor=next(iter(flavors), "torque"),
        version=next((output.version for output in outputs.values() if output.version), None),
        server=wire.settings_of(servers[0]) if servers else None,
        queues=None if queues is None else [wire.settings_of(record) for record in _first_of_each(queues)],
        nodes=nodes,
        jobs=None if full is None and brief is None else _jobs(full or [], brief or [], nodes or []),
    )


def _first_of_each(records: Sequence[Record]) -> list[Record]:
    first: dict[str, Record] = {}
    for record in records:
        first.setdefault(record.name, record)
    return list(first.values())


def _nodes(nodes: Sequence[wire.Node]) -> list[wire.Node]:
    """`pbsnodes -a` adds a host's vnodes up, and `-av` lists them. Together they would count it twice."""
    merged = [node.resources_available.get("vnode") == VARIOUS for node in nodes]
    in_parts = {host_of(node) for node, whole in zip(nodes, merged, strict=True) if not whole}
    first: dict[str, wire.Node] = {}
    for node, whole in zip(nodes, merged, strict=True):
        if not (whole and host_of(node) in in_parts):
            first.setdefault(node.name, node)
    return list(first.values())


def _jobs(full: Sequence[Record], brief: Sequence[Record], nodes: Sequence[wire.Node]) -> list[wire.Job]:
    jobs = {record.name: wire.job_of(record) for record in _first_of_each(full)}
    if not brief:
        return list(jobs.values())
    # Plain qstat shortens the server's name in an id.
    ids = [*jobs, *(word for node in nodes for word in node.jobs.replace(",", "/").split("/"))]
    servers = sorted({job_id.partition(".")[2] for job_id in ids} - {""})
    for record in brief:
        number, _, start = record.name.rstrip("*").partition(".")
        server = next((each for each in servers if each.startswith(start)), start)
        job_id = f"{number}.{server}" if server else number
        if job_id not in jobs:
            jobs[job_id] = replace(wire.job_of(record), id=job_id, brief=True)
    return list(jobs.values())
