"""Saved `scontrol show` and `sacct -P` text, `--json` output and slurmrestd replies."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from clustertop.model import Gap, SourceError
from clustertop.sources.accounting import LazyRunReader, RunReader
from clustertop.sources.saved_output import SavedOutput, Unusable, batch_script, too_little
from clustertop.transport.document import Document

if TYPE_CHECKING:
    from clustertop.sources.slurm import wire

_SAVE_NODES, _SAVE_JOBS = "save `scontrol -a -d show nodes`", "save `scontrol -a -d show jobs`"
# slurm.conf has NodeName and PartitionName lines too, but never these fields.
_TEXT = re.compile(
    r"^[ \t]*(?:NodeName=\S+ [^\n]{0,200}\s+CPUAlloc=|JobId=[0-9]+ (?:JobName|ArrayJobId|HetJobId)="
    r"|PartitionName=\S+\s+AllowGroups=\S+ \S+ \S+\s+AllocNodes=|Configuration data as of |No jobs in the system$"
    r"|ReservationName=.* StartTime=|LicenseName=\S+\s+Total=|No reservations in the system$|No licenses configured"
    r"|Current Association Manager state|Cluster\|Account\|User\|Partition\||Name\|Priority\|.*\|MaxTRES\|"
    r"|Account\|User\|.*FairShare|JOBID[ |].*\bFAIRSHARE\b)",
    re.MULTILINE,
)
# The envelope's `meta` comes first or last, depending on the release.
_META = re.compile(rb'"[Ss]lurm"\s*:\s*\{\s*"(?:version|release|cluster)"')
_RECORDS = re.compile(r'"(?:alloc_memory|gres_drained|array_task_string|tres_req_str)"\s*:')
_SACCT_HEADER = re.compile(
    r'(?m)^(?="?[A-Za-z]+"?([|;,\t]))(?:"?[A-Za-z]+"?\1)*"?JobID(?:Raw)?"?(?:\1"?[A-Za-z]+"?)*\1? *$'
)
_SACCT_JSON = re.compile(rb'"allocation_nodes"\s*:|"(?:openapi\\?/(?:dbv0|slurmdbd)[^"]*"[^]]*\]\s*,\s*"jobs|sacct)"')


def is_sacct(document: Document) -> bool:
    if document.is_json:
        return document.head.startswith("{") and bool(_SACCT_JSON.search(document.data, 0, 65_536))
    header = _SACCT_HEADER.search(document.head, 0, 8192)  # A site's greeting may come first.
    return header is not None and not _TEXT.search(document.head, 0, header.start())


def recognises(document: Document) -> bool:
    if is_sacct(document):
        return True
    if not document.is_json:
        return bool(_TEXT.search(document.head))
    ends = document.data[:4096] + document.data[-16_384:]
    return document.head.startswith("{") and bool(_META.search(ends) or _RECORDS.search(document.head))


def read(documents: Sequence[Document], unrecognised: Sequence[Document] = ()) -> "wire.Records":
    from clustertop.sources.slurm import wire  # Recognising a file needs no parser.
    from clustertop.sources.slurm.wire.documents import read_documents

    past = list(filter(is_sacct, documents))
    records = read_documents([document for document in documents if not is_sacct(document)])
    if records is None and past:
        only = "sacct tells only of the past"
        notices = [
            Gap.NODES_MISSING.notice(f"{only}, so no nodes are known; {_SAVE_NODES} in the same folder"),
            Gap.JOBS_MISSING.notice(f"{only}, so the queue is not known; {_SAVE_JOBS} in the same folder"),
        ]
        return wire.Records(observed_at=max(file.modified_at for file in past), from_files=True, notices=notices)
    if records is None:
        raise SourceError("unreadable", f"{documents[0].name} lists no single nodes, jobs or partitions", _SAVE_NODES)
    if records.nodes is None:
        records.notices.append(Gap.NODES_MISSING.notice(f"no nodes were saved; {_SAVE_NODES} in the same folder"))
    if records.jobs is None:
        records.notices.append(Gap.JOBS_MISSING.notice(f"no jobs were saved; {_SAVE_JOBS} in the same folder"))
    return records


def accounting(documents: Sequence[Document]) -> RunReader | None:
    if not (past := list(filter(is_sacct, documents))):
        return None

    def load() -> RunReader:
        from clustertop.sources.slurm.saved_accounting import SavedAccounting

        return SavedAccounting(past)

    return LazyRunReader(load, is_saved=True)


SAVED_OUTPUT = SavedOutput(
    command="scontrol -a -d show nodes",
    recognises=recognises,
    read=read,
    accounting=accounting,
    unusable=(
        batch_script("#SBATCH"),
        too_little(r"^ *Job(?:ID|Id)[ |]+JobName\b", "sacct", f"{_SAVE_JOBS}; for past jobs, give sacct its option -P"),
        too_little(r"^(?:.*[ |])?JOBID[ |].*\b(?:PARTITION|ST|STATE|USER)\b", "squeue", _SAVE_JOBS),
        too_little(
            r"^ *(?:PARTITION|NODELIST|HOSTNAMES|REASON|AVAIL)[ |]+"
            r"(?:AVAIL|NODE|PARTITION|CPUS|GRES|STATE|MEMORY|USER)",
            "sinfo",
            _SAVE_NODES,
        ),
        Unusable(
            r"^(?:ClusterName|SlurmctldHost)=|^NodeName=\S+ .*\bCPUs=", "Slurm's config, not its state", _SAVE_NODES
        ),
        Unusable(
            r"\A(?:slurm_load_\w+(?: error)?|scontrol: error):", "an error from Slurm", f"once it works, {_SAVE_NODES}"
        ),
    ),
    programs={"sinfo": _SAVE_NODES, "scontrol": _SAVE_NODES, "squeue": _SAVE_JOBS, "sacct": _SAVE_JOBS},
)
