"""The saved output of the makers' tools. Each file is a machine, named after the file."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from clustertop.model import Gap, Notice, SourceError
from clustertop.sources.local import wire
from clustertop.sources.local.wire import saved_reports
from clustertop.sources.local.wire.saved_reports import SAVE_AMD
from clustertop.sources.saved_output import SavedOutput, Unusable, too_little
from clustertop.text import some_of
from clustertop.transport.document import Document

_SAVE = "save `nvidia-smi -q -x`"
_SAVE_ROCM = "save `rocm-smi --showproductname --showuse --showmeminfo vram --showpids --json`"
_AMD_SMI_WORDS = re.compile(
    r"(?<![a-z0-9])(?:amd[-_]?smi|static|metrics?|process(?:es)?|list)(?![a-z0-9])[-_. ]?", re.I
)


class _Log(NamedTuple):
    host: wire.Host
    at: datetime
    document: Document


def recognises(document: Document) -> bool:
    return _is_nvidia(document) or saved_reports.recognises(document)


def _is_nvidia(document: Document) -> bool:
    return not document.is_json and "<nvidia_smi_log>" in document.head


def read(documents: Sequence[Document], unrecognised: Sequence[Document] = ()) -> wire.Records:
    from clustertop.sources.local.wire.nvidia_xml import add_lost  # recognising a file needs no XML parser

    logs: list[_Log] = []
    notices: list[Notice] = []
    errors = []
    for name, files in _by_machine(documents).items():
        try:
            logs += _logs(name, files, notices)
        except SourceError as error:
            errors.append(error)
    if not logs:
        raise errors[0]
    kept = _latest_of_each_machine(logs)
    machines_in = Counter(log.document.name for log in kept)
    numbers: Counter[str] = Counter()
    for host, _, document in kept:
        if machines_in[document.name] == 1:
            add_lost(host, document.text)
        else:
            numbers[document.name] += 1
            host.name += f"-{numbers[document.name]}"
    notices += [Gap.NODES_INCOMPLETE.notice(str(error)) for error in errors]
    if skipped := sorted({log.document.name for log in logs} - machines_in.keys()):
        notices.append(Notice("file_skipped", f"skipped {some_of(skipped)}: a later file has the same cards"))
    return wire.Records(observed_at=min(log.at for log in kept), hosts=[log.host for log in kept], notices=notices)


def _logs(name: str, files: Sequence[Document], notices: list[Notice]) -> list[_Log]:
    """Only NVIDIA's reports tell which machine they are of, so only of those can a file hold several machines'."""
    from clustertop.sources.local.wire.nvidia_xml import parse_logs

    first, modified_at = files[0], min(file.modified_at for file in files)
    others = saved_reports.reports_by_maker(files)
    logs = [_Log(wire.Host(name=name), modified_at, first)]
    if not others or "<nvidia_smi_log>" in first.text:
        parsed = parse_logs(first.text, name, first.name)
        logs = [_Log(host, taken_at or modified_at, first) for host, taken_at in parsed]
    if others and len(logs) > 1:
        raise SourceError("unreadable", f"{first.name} mixes machines and makers", "save each machine in its own file")
    for reports in others:
        logs[0].host.add_devices_of(reports[-1])
        if len(reports) > 1:
            problem = f"{first.name} holds {len(reports)} reports that may be of several machines"
            notices.append(Gap.NODES_INCOMPLETE.notice(f"{problem}, and only the last counts; save each by itself"))
    return logs


def _by_machine(documents: Sequence[Document]) -> dict[str, list[Document]]:
    """Files of amd-smi whose names differ only in its subcommands, as `gpu1-static` and `gpu1-metric`, are joined."""
    groups: defaultdict[tuple[str, str | None], list[Document]] = defaultdict(list)
    for document in documents:
        stem = re.sub(r"\.(?:xml|txt|json)$", "", document.name.removesuffix(".gz"))
        if len(documents) > 1 and saved_reports.is_amd_smi(document) and _AMD_SMI_WORDS.search(stem):
            groups[_AMD_SMI_WORDS.sub("", stem).strip("-_. ") or "amd", None].append(document)
        else:
            groups[stem, document.name].append(document)
    uses = Counter(stem for stem, _ in groups)
    return {stem if uses[stem] == 1 else files[0].name: files for (stem, _), files in groups.items()}


def _latest_of_each_machine(logs: Sequence[_Log]) -> list[_Log]:
    """Logs that have a card in common are of one machine, which may have lost another card between them."""
    cards = [{gpu.uuid for gpu in log.host.gpus or () if gpu.uuid} for log in logs]
    oldest_first = sorted(range(len(logs)), key=lambda number: logs[number].at)
    latest = {uuid: number for number in oldest_first for uuid in cards[number]}
    return [log for number, log in enumerate(logs) if all(latest[uuid] == number for uuid in cards[number])]


SAVED_OUTPUT = SavedOutput(
    command="nvidia-smi -q -x",
    recognises=recognises,
    read=read,
    unusable=(
        too_little(r"^\| *NVIDIA-SMI \d", "nvidia-smi", _SAVE),
        Unusable(r"^=+NVSMI LOG=+|\AGPU \d+: .*\(UUID: ", "the output of `nvidia-smi` as text", _SAVE),
        too_little(r"\A.*\b(?:memory\.\w+ \[MiB\]|utilization\.gpu \[%\])", "nvidia-smi --query-gpu", _SAVE),
        Unusable(r"^=+ ROCm System Management Interface =+", "the output of `rocm-smi` as text", _SAVE_ROCM),
        Unusable(r"^\| *AMD-SMI \d|^GPU: \d+\n +[A-Z_]+:", "the output of `amd-smi` as text", SAVE_AMD),
        too_little(r"\ANPU ID +Chip ID +Chip Logic ID", "npu-smi info -m", "save `npu-smi info`"),
        too_little(r"\Aindex, .*(?:module_id|utilization\.aip)", "hl-smi -Q", "save `hl-smi`"),
    ),
    programs={
        "nvidia-smi": _SAVE,
        "amd-smi": SAVE_AMD,
        "rocm-smi": _SAVE_ROCM,
        "npu-smi": "save `npu-smi info`",
        "cnmon": "save `cnmon`, without arguments",
        "hl-smi": "save `hl-smi`, without arguments",
    },
)
