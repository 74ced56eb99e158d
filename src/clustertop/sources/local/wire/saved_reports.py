"""Finds the reports of AMD's, Ascend's, Cambricon's and Gaudi's tools in saved files."""

import re
from collections.abc import Iterator, Sequence

from clustertop.model import SourceError
from clustertop.sources.local.wire import amd_json, ascend_table, cambricon_table, gaudi_table, text_table
from clustertop.sources.local.wire.records import Host
from clustertop.transport.document import Document

SAVE_AMD = "save `amd-smi static --json`, `metric --json`, `process --json` and `list --json` into one file"
_TABLES = {
    ascend_table.TITLE: ascend_table.parse,
    cambricon_table.TITLE: cambricon_table.parse,
    gaudi_table.TITLE: gaudi_table.parse,
}
_COLOUR = re.compile(r"\x1b\[[0-9;]{0,40}m")
_TITLE = re.compile(rf"^[ \t]*(?:{'|'.join(_TABLES)})", re.MULTILINE)
_AMD_SMI = re.compile(r'^[ \t]*(?:\{\s*"gpu_data"\s*:\s*)?(?:\[\s*)?\{\s*"gpu"\s*:\s*\d', re.MULTILINE)
_AMD_SMI_KEYS = re.compile(r'"(?:gpu_data|market_name|used_vram|process_list|kfd_id)"\s*:')
_ROCM_SMI = re.compile(r'^[ \t]*\{\s*(?:"system"\s*:\s*\{[^{}]*\},\s*)?"card\d+"\s*:\s*\{', re.MULTILINE)


def recognises(document: Document) -> bool:
    return is_amd_smi(document) or bool(_ROCM_SMI.search(document.head) or _TITLE.search(_plain(document.head)))


def is_amd_smi(document: Document) -> bool:
    """The keys alone tell it where a tool has sorted them."""
    head = document.head
    return bool(_AMD_SMI.search(head) or (document.is_json and '"gpu"' in head and _AMD_SMI_KEYS.search(head)))


def reports_by_maker(documents: Sequence[Document]) -> list[list[Host]]:
    """Takes the files of one machine. For each maker in them, returns its reports in their order."""
    what = " with ".join(document.name for document in documents)
    text = "\n".join(document.text for document in documents)
    tables = _plain(text)
    found = [
        [Host(name="", gpus=parse(report, what)) for report in text_table.reports_in(tables, title)]
        for title, parse in _TABLES.items()
    ]
    if any(map(is_amd_smi, documents)) or _AMD_SMI.search(text) or _ROCM_SMI.search(text):
        asked_for_processes = any("--showpids" in (document.command or "") for document in documents)
        found.append(_amd_reports(text, what, asked_for_processes=asked_for_processes))
    return [reports for reports in found if reports]


def _plain(text: str) -> str:
    """A table that was copied from a terminal or a web page may have colours or no-break spaces."""
    return _COLOUR.sub("", text).replace("\N{NO-BREAK SPACE}", " ")


def _amd_reports(text: str, what: str, *, asked_for_processes: bool) -> list[Host]:
    documents = list(amd_json.documents(text, what))
    runs = [run for run in _amd_smi_runs(documents) if "static" in run or "metric" in run]
    reports = [Host(name="", gpus=amd_json.amd_smi_cards(run)) for run in runs] or [
        amd_json.rocm_smi_host(
            document, "", asked_for_processes=asked_for_processes or "No KFD PIDs" in text, placements=text
        )
        for document in filter(amd_json.is_rocm_smi, documents)
    ]
    if not reports:
        raise SourceError("unreadable", f"{what} is output of `amd-smi` that says too little by itself", SAVE_AMD)
    return reports


def _amd_smi_runs(documents: Sequence[object]) -> Iterator[amd_json.Sections]:
    """An answer that comes a second time starts another run, so that no two runs are joined."""
    run: amd_json.Sections = {}
    for sections in map(amd_json.sections_of, documents):
        if run.keys() & sections.keys():
            yield run
            run = {}
        run |= sections
    yield run
