"""Reads back what `clustertop snapshot` printed."""

import codecs
import re
from collections.abc import Sequence

from msgspec import Raw, Struct, json

from clustertop.model import FORMAT, Report, SnapshotFile, SourceError
from clustertop.privacy.credentials import report_without_credentials
from clustertop.sources.base import Cluster
from clustertop.sources.relays.files.format_1 import OldFile, migrated
from clustertop.transport.deadline import Deadline
from clustertop.transport.decoding import decode_json, json_documents
from clustertop.transport.document import Document
from clustertop.transport.pieces import decode_in_pieces

_PRESENT_FORMAT = re.compile(rb'\s*\{\s*"format"\s*:\s*%d\s*,' % FORMAT)


class _Versioned(Struct):
    format: int


def is_as_written(content: bytes) -> bool:
    """Whether it is the one line that `snapshot` writes to a file. Tidying that would only copy it twice."""
    is_one_line = content.endswith(b"}\n") and content.find(b"\n") == len(content) - 1
    return content.startswith(b'{"format":') and is_one_line and codecs.BOM_UTF8 not in content


def recognises(document: Document) -> bool:
    if document.is_json:
        as_written = re.match(r'\{\s*"format"\s*:\s*\d+\s*,\s*"reports"', document.head)
        return bool(
            as_written or (re.search(r'"reports"\s*:\s*\[', document.head) and b'"attempted_at"' in document.data)
        )
    return bool(re.match(r"(?:(?:---|#).*+\s++)*+format: \d+\s+(?:#.*+\s++)*+reports:", document.head))


def read(document: Document, deadline: Deadline) -> Sequence[Cluster]:
    parts: Sequence[bytes | Raw]
    if document.is_json:
        parts = json_documents(document.data, document.name)
    else:
        from clustertop.transport.yaml_reader import read_yaml

        found = read_yaml(document.data, document.name, appended=True)
        if any(map(_is_cut, found)):
            raise SourceError(
                "unreadable", f"{document.name} was cut off before the end of a snapshot", "save it again"
            )
        parts = [json.encode(part) for part in found]
    return [relayed(report) for part in parts for report in decode_reports(part, document.name, deadline)]


def _is_cut(part: object) -> bool:
    """YAML that was cut off is still YAML, but its last report lacks the keys that we write last."""
    match part:
        case {"reports": [*_, {"snapshot": {"queues": _}} | {"snapshot": None, "status": "down"}]} | {"reports": []}:
            return False
    return True


def decode_reports(data: bytes | Raw, what: str, deadline: Deadline) -> Sequence[Report]:
    # The match saves a pass over what we wrote ourselves.
    version = FORMAT if _PRESENT_FORMAT.match(memoryview(data)) else check_format(data, FORMAT, what)
    reports = decode_in_pieces(data, SnapshotFile, what, deadline, strict=False).reports
    if version == 1:
        reports = tuple(map(migrated, reports, decode_in_pieces(data, OldFile, what, deadline, strict=False).reports))
    return [report_without_credentials(report) for report in reports]


def check_format(data: bytes | Raw, newest: int, what: str) -> int:
    version = decode_json(data, json.Decoder(_Versioned, strict=False), what).format
    if not 1 <= version <= newest:
        raise SourceError(
            "unreadable", f"{what} has format {version}, and this version reads {newest}", "upgrade clustertop"
        )
    return version


def relayed(report: Report) -> Cluster:
    return Cluster(report.cluster, lambda attempt: report, report.native_id)
