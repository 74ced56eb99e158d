"""Saved `nvidia-smi -q -x`. Each file is a machine, named after the file."""

from collections import Counter
from collections.abc import Sequence

from clustertop.model import Gap, SourceError
from clustertop.sources.document import Document
from clustertop.sources.local import wire


def recognises(document: Document) -> bool:
    return not document.is_json and "<nvidia_smi_log>" in document.head


def read(documents: Sequence[Document]) -> wire.Records:
    from clustertop.sources.local.wire.nvidia_xml import add_lost, parse_logs

    stems = [document.name.removesuffix(".gz").removesuffix(".xml").removesuffix(".txt") for document in documents]
    uses = Counter(stems)
    hosts, times, errors = [], [], []
    for document, stem in zip(documents, stems, strict=True):
        try:
            logs = parse_logs(document.text, stem if uses[stem] == 1 else document.name, document.name)
        except SourceError as error:
            errors.append(error)
            continue
        for number, (host, taken_at) in enumerate(logs, 1):
            if len(logs) > 1:
                host.name += f"-{number}"
            else:
                add_lost(host, document.text)
            hosts.append(host)
            times.append(taken_at or document.modified_at)
    if not hosts:
        raise errors[0]
    notices = [Gap.NODES_INCOMPLETE.notice(str(error)) for error in errors]
    return wire.Records(observed_at=min(times), hosts=hosts, notices=notices)
