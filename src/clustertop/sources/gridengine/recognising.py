"""Tells which command printed a saved file."""

import re
from collections.abc import Iterator

from clustertop.transport.document import Document

SAVE_HOSTS, SAVE_JOBS = "save `qhost -F -q -xml`", "save `qstat -f -r -u '*' -xml`"
_XML = re.compile(r"(?:<\?xml[^>]*>\s*)?(?:<!--.*?-->\s*)?<(qhost|job_info|qquota_result|qrstat)\b", re.DOTALL)
_CONFIGURATION = re.compile(
    r"#name +shortcut +type|hostname +\S+\s+load_scaling |qname +\S+\s+hostlist |pe_name +\S+\s+slots "
    r"|group_name +@\S+\s+hostlist |name +\S+\s+(?:type +(?:ACL|DEPT)|oticket )"
    r"|\{\s+name +\S+\s+(?:description|enabled) "
    r"|#global:\s+execd_spool_dir |algorithm +default\s+schedule_interval "
)
_PAST = re.compile(r"=+\s+qname +\S+\s+hostname ")
_WAITS = re.compile(r"scheduling info: |Jobs (?:can not run|dropped) because")


def kind_of(document: Document) -> str | None:
    head = document.head.replace("\t", " ")
    if match := _XML.match(head):
        return None if "<cluster_queue_summary" in head else match[1]
    if _PAST.match(head):
        return "qacct"
    return "qconf" if _CONFIGURATION.match(head) else "waits" if _WAITS.match(head) else None


def split(document: Document) -> Iterator[Document]:
    """One file may hold the output of several commands."""
    for part in re.split(rb"(?=<\?xml)", document.data) if document.data.find(b"<?xml", 1) > 0 else [document.data]:
        root = _XML.match(part[:1000].decode(errors="ignore").lstrip())
        xml, end, rest = part.rpartition(f"</{root[1]}>".encode()) if root else (b"", b"", part)
        for data in filter(bytes.strip, (xml + end, rest)):
            yield Document(document.name, data, document.modified_at, timezone=document.timezone)
