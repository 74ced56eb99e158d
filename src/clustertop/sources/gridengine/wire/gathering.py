"""Makes one cluster's records from saved files."""

from collections import Counter
from collections.abc import Sequence

from clustertop.model import Gap, Notice, SourceError
from clustertop.sources.gridengine.recognising import SAVE_HOSTS, SAVE_JOBS, kind_of, split
from clustertop.sources.gridengine.wire import text_output, xml_output
from clustertop.sources.gridengine.wire.records import Records
from clustertop.transport.document import Document


def gather(documents: Sequence[Document]) -> Records:
    """Where two files list the same things, the one that says more counts, and then the newer."""
    documents = [part for document in documents for part in split(document)]
    records = Records(observed_at=min(document.modified_at for document in documents))
    listed = []
    for document in sorted(documents, key=_preference):
        try:
            is_used = _add(document, records)
        except ValueError as error:
            raise SourceError("unreadable", f"{document.name} cannot be read: {error}", "save it again") from None
        if is_used is not True:
            records.notices.append(Notice("file_skipped", f"{document.name} {is_used}"))
        elif kind_of(document) in ("qhost", "job_info"):
            listed.append(document.modified_at)
    records.observed_at = min(listed, default=records.observed_at)
    if records.hosts is None and records.jobs is None and "qacct" not in map(kind_of, documents):
        problem = records.notices[0].message if records.notices else f"{documents[0].name} lists no hosts and no jobs"
        raise SourceError("unreadable", problem, f"{SAVE_HOSTS} beside it")
    if records.hosts is None:
        records.notices.append(Gap.NODES_MISSING.notice(f"no hosts were saved; {SAVE_HOSTS}"))
    if records.jobs is None:
        records.notices.append(Gap.JOBS_MISSING.notice(f"no jobs were saved; {SAVE_JOBS}"))
    return records


def _preference(document: Document) -> tuple[bool, bool, float]:
    """With `-ext`, `qstat -f` has the projects but no times."""
    return "<JB_project" in document.head, "<resourcevalue" not in document.head, -document.modified_at.timestamp()


def add_hosts(text: str, records: Records) -> None:
    records.hosts, instances = xml_output.read_hosts(text)
    records.instances = instances or records.instances


def add_jobs(listed: xml_output.JobList, records: Records) -> None:
    records.jobs, records.asked = listed.jobs, listed.asked
    records.instances = records.instances or listed.instances or None
    slots: Counter[str | None] = Counter()
    for job in listed.jobs:
        slots[job.instance] += job.slots
    if any((found.used or 0) > slots[f"{found.queue}@{found.host}"] for found in listed.instances):
        message = "the queues have slots in use that no listed job holds, as when qstat runs without -u '*'"
        records.notices.append(Gap.JOBS_INCOMPLETE.notice(message))


def _add(document: Document, records: Records) -> bool | str:
    """Returns `True`, or why the file is of no use."""
    text, head = document.text, document.head
    match kind_of(document):
        case "qhost" if records.hosts is None:
            add_hosts(text, records)
        case "job_info":
            if has_projects := "<JB_project" in head:
                records.projects, masters = xml_output.read_projects(text)
                records.masters |= masters
            has_jobs = "<job_list" in text
            is_full = "<Queue-List" in head and "<master>" not in text and ("<full_job_name>" in text or not has_jobs)
            if is_full and records.jobs is None:
                add_jobs(xml_output.read_jobs(text, document.timezone), records)
            elif not has_projects:
                return "repeats the jobs of another file" if is_full else f"says too little of the jobs; {SAVE_JOBS}"
        case "qquota_result":
            records.quota_use = xml_output.read_quota_use(text)
        case "qrstat":
            records.reservations = xml_output.read_reservations(text, document.timezone)
        case "qconf":
            objects = text_output.read_objects(text)
            records.objects += objects
            records.has_quotas |= any(line.strip() == "{" for line in text.splitlines())
        case "waits":
            records.waits = text_output.read_waits(text)
        case "qhost":
            return "repeats the hosts of another file"
        case "qacct":
            pass  # Only the accounting reads it.
        case _:
            raise ValueError("it has other text beside Grid Engine's output")
    return True
