"""Saved output of `pbsnodes` and `qstat`. The files of a folder make one cluster."""

import re
from collections.abc import Sequence
from datetime import tzinfo
from typing import TYPE_CHECKING

from clustertop.model import Gap, Notice, SourceError
from clustertop.sources.accounting import LazyRunReader, RunReader
from clustertop.sources.saved_output import SavedOutput, batch_script, too_little
from clustertop.transport.document import Document

if TYPE_CHECKING:  # every scheduler's files pass through `recognises`, so the parsers load only for ours
    from clustertop.sources.pbs.wire import Records
    from clustertop.sources.pbs.wire.output import Output

_SAVE_NODES, _SAVE_JOBS = "save `pbsnodes -a` (OpenPBS: -av)", "save `qstat -f -t`"
_JSON = r'\{\s*+(?:"\w++"\s*+:[^{\[,]*+,\s*+)*"pbs_(?:version|server)"\s*:'
_SORTED_JSON = r'\{\s*"(?:Jobs|nodes|Queue|Server)"\s*:\s*\{\s*"[^"]+"\s*:\s*\{'
_OWN_KEYS = r'"(?:Job_Owner|Mom|queue_type|server_state)"\s*:'
_XML = r"(?:<\?xml[^>]*>\s*)?<Data(?:/>|>\s*(?:<Node>|<Job>|</Data>))"
_TEXT = (
    r"(?m)^(?:(?:Job Id|Queue|Server): ?\S+ *\n[ \t]+\w[\w.]* = |\w\S*+ *\n\t* +(?:Mom|Host|ntype|state) = "
    r"|Resv ID: ?\S+ *\n[ \t]*\w+ = |Job [Ii][Dd] +Name +User +Time Use S Queue)"
)
_FINISHED_JOB = rb"job_state\W{1,6}[CFX]\b"
# Tables that round, or leave out too much: the sign, the command, and what to save instead.
_SUMMARIES = (
    (r"(?m)^Queue +Memory +CPU Time +Walltime", "qstat -q", "qstat -Qf"),
    (r"(?m)^Queue +Max +Tot +Ena +Str", "qstat -Q", "qstat -Qf"),
    (r"(?m)^Job ID +Username +Queue +Jobname", "qstat -a", "qstat -f -t"),
    (r"(?m)^vnode +state +(?:njobs|OS) ", "pbsnodes -S", "pbsnodes -av"),
    (r"(?m)^Resv ID +Queue +User +State", "pbs_rstat", "pbs_rstat -f"),
)


def recognises(document: Document) -> bool:
    head = document.head
    if head.startswith("{"):
        return bool(re.match(_JSON, head) or (re.match(_SORTED_JSON, head) and re.search(_OWN_KEYS, head)))
    if head.startswith("<"):
        return bool(re.match(_XML, head))
    return any(re.search(sign, head) for sign in (_TEXT, *(sign for sign, _, _ in _SUMMARIES)))


def parse(document: Document, zone: tzinfo | None = None) -> "Output":
    """`zone` is that of the printed times, if it is not this machine's."""
    from clustertop.sources.pbs.wire import output_json, output_text, output_xml
    from clustertop.sources.pbs.wire.output import UselessOutputError

    if document.head.startswith("{"):
        return output_json.read(document.text, document.name, zone)
    if document.head.startswith("<"):
        return output_xml.read(document.text, document.name)
    output = output_text.read(document.text, document.name, zone)
    for sign, command, better in () if output.records else _SUMMARIES:
        if re.search(sign, document.head):
            raise UselessOutputError(document.name, command, better)
    return output


def read(documents: Sequence[Document], unrecognised: Sequence[Document] = ()) -> "Records":
    from clustertop.sources.pbs.wire.merging import merge
    from clustertop.sources.pbs.wire.output import UselessOutputError

    dated, useless = [], []
    for document in documents:
        try:
            output = parse(document, document.timezone)
        except UselessOutputError as error:
            useless.append(error)
        else:
            dated.append((output.written_at or document.modified_at, document.name, output))
    if not any(output.records for _, _, output in dated):
        empty = SourceError("unreadable", f"{documents[0].name} holds no whole PBS record", "save it again")
        raise useless[0] if useless else empty
    dated.sort(key=lambda dated_output: dated_output[0], reverse=True)
    records = merge({name: output for _, name, output in dated}, dated[-1][0])
    records.notices += [Notice("file_skipped", str(error)) for error in useless]
    if records.nodes is None:
        command = "pbsnodes -a" if records.flavor == "torque" else "pbsnodes -av"
        records.notices.append(Gap.NODES_MISSING.notice(f"no nodes were saved; add the output of `{command}`"))
    if records.jobs is None and _has_no_jobs(records):
        records.jobs = []
    if records.jobs is None:
        records.notices.append(Gap.JOBS_MISSING.notice("no jobs were saved; add the output of `qstat -f -t`"))
    return records


def _has_no_jobs(records: "Records") -> bool:
    """qstat prints nothing when there are no jobs, so only the counts tell an idle cluster from a failed command."""
    from clustertop.sources.pbs.wire.values import state_counts

    if records.server is None or not state_counts(records.server.get("state_count")):
        return False
    counted = [records.server, *(records.queues or ())]
    if any(any(state_counts(settings.get("state_count")).values()) for settings in counted):
        return False
    return not any(node.jobs for node in records.nodes or ())


def accounting(documents: Sequence[Document]) -> RunReader | None:
    if not any(re.search(_FINISHED_JOB, document.data) for document in documents):
        return None

    def load() -> RunReader:
        from clustertop.sources.pbs.accounting import PbsAccounting

        return PbsAccounting(lambda inquiry: read(documents))

    return LazyRunReader(load, is_saved=True)


SAVED_OUTPUT = SavedOutput(
    command="pbsnodes -a",
    recognises=recognises,
    read=read,
    accounting=accounting,
    unusable=(
        batch_script("#PBS"),
        too_little(r"\A[\w.-]+ +(?:down|offline|state-unknown)\b", "pbsnodes -l", _SAVE_NODES),
        too_little(r"^(?:ACTIVE JOBS|active jobs)-{5}", "showq", _SAVE_JOBS),
    ),
    programs={"pbsnodes": _SAVE_NODES, "qstat": _SAVE_JOBS},
)
