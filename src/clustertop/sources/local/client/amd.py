"""Asks amd-smi, and rocm-smi for the machines on which amd-smi is missing or fails."""

from contextlib import suppress

from clustertop.model import SourceError
from clustertop.sources.local.client.probe import KILLED, Answer, Answers, Probe, asking, failed, no_tool
from clustertop.sources.local.wire import Host, amd_json

_NO_DRIVER = "not found in modules", "river not initialized", "rivers not loaded", "No AMD GPUs"
_COMPLAINTS = {
    **dict.fromkeys(_NO_DRIVER, "the driver is not loaded"),
    "ermission": "you may not use the cards; join the groups render and video",
}
_SCRIPT = asking(
    static="amd-smi static --json",
    metric="amd-smi metric --json",
    process="amd-smi process --json",
    list="amd-smi list --json",
    # From ROCm 6.4 on, this adds the names that the runtime gives the GPUs. Earlier releases refuse it.
    runtime="amd-smi list -e --json",
    rocm="rocm-smi --showproductname --showuse --showmeminfo vram --showpids --showuniqueid --showbus --json",
    placements="rocm-smi --showpidgpus",
)


def _read(answers: Answers, is_installed: bool) -> Host:
    sections: amd_json.Sections = {}
    for label in "static", "metric", "process", "list", "runtime":
        for document in _documents(answers.get(label)):
            sections |= amd_json.sections_of(document)
    if sections.keys() >= {"static", "metric", "process"}:
        return Host(name="", gpus=amd_json.amd_smi_cards(sections))
    for document in filter(amd_json.is_rocm_smi, _documents(answers.get("rocm"))):
        placements = answers.get("placements", Answer("", 0)).text
        has_list = answers["rocm"].status == 0 or "No KFD PIDs" in placements
        return amd_json.rocm_smi_host(document, "", asked_for_processes=has_list, placements=placements)
    if sections:
        return Host(name="", gpus=amd_json.amd_smi_cards(sections))
    tried = {tool: answers[label] for tool, label in (("amd-smi", "static"), ("rocm-smi", "rocm")) if label in answers}
    if is_installed and not tried:
        raise no_tool("AMD", "amd-smi or rocm-smi")
    for tool, answer in tried.items():
        if is_installed or not _finds_none(answer):
            raise failed(tool, answer, _COMPLAINTS)
    return Host(name="")


def _documents(answer: Answer | None) -> list[amd_json.Entry]:
    with suppress(SourceError):
        return list(amd_json.documents(answer.text, "the answer")) if answer else []
    return []


def _finds_none(answer: Answer) -> bool:
    """Other packages bring these tools to machines without AMD's cards, where amd-smi may just print nothing."""
    is_silent = answer.status == 0 and answer.text.strip() in ("", "[]")
    return is_silent or (answer.status != KILLED and any(sign in answer.text for sign in _NO_DRIVER))


PROBE = Probe(
    maker="amd",
    programs=("amd-smi", "rocm-smi"),
    script=_SCRIPT,
    process_ids=(r'.*"pid": *\([0-9][0-9]*\).*', r"^PID \([0-9][0-9]*\) is using.*"),
    read=_read,
)
