"""The JSON of `amd-smi` (ROCm 6 and 7) and of the older `rocm-smi`. Any value or section can be `N/A`."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from clustertop.model import SourceError
from clustertop.model.units import GIB, KIB, MIB
from clustertop.sources.local.wire.program_names import program_name
from clustertop.sources.local.wire.records import Gpu, Host, Process
from clustertop.sources.local.wire.text_table import number

Entry = dict[str, Any]
Sections = dict[str, dict[int, Entry]]
"""By amd-smi's subcommand, what it says of each GPU."""

_SECTION_KEYS = {
    "static": ("asic", "vram"),
    "metric": ("mem_usage", "usage"),
    "process": ("process_list", "process_info"),
    "list": ("uuid", "bdf"),
}
_UNITS = {"B": 1, "KB": KIB, "MB": MIB, "GB": GIB}
_START = re.compile(r'^[ \t]*(?=\[\s*[{\]]|\{\s*")', re.MULTILINE)
_PLACED = re.compile(r"PID ([0-9]{1,15}) is using [0-9]{1,4} DRM device\(s\):?((?:\s+[0-9]{1,4}\b)*)")
_RUNTIME_UUID = re.compile(r"GPU-(?!0{16})[0-9a-f]{16}")


def documents(text: str, what: str) -> Iterator[Any]:
    """Yields each JSON document. Both tools print their warnings among them."""
    position = 0
    while start := _START.search(text, position):
        try:
            document, position = json.JSONDecoder(strict=False).raw_decode(text, start.end())
        except (ValueError, RecursionError):
            raise SourceError("bad_reply", f"{what} is broken or cut-off JSON", "run the tool again") from None
        yield document
        text, position = text[position:], 0


def sections_of(document: object) -> Sections:
    """Tells by its keys which of amd-smi's answers a document is. It is empty for any other document."""
    entries = document.get("gpu_data", [document]) if isinstance(document, dict) else document
    if not isinstance(entries, list) or not all(isinstance(_at(entry, "gpu"), int) for entry in entries):
        return {}
    return {
        section: {entry["gpu"]: entry for entry in entries}
        for section, keys in _SECTION_KEYS.items()
        if any(key in entry for entry in entries for key in keys)
    }


def amd_smi_cards(sections: Sections) -> list[Gpu]:
    indexes = sorted({index for entries in sections.values() for index in entries})
    gpus, listings = [], [sections.get("list", {}).get(index) for index in indexes]
    for index, listing in zip(indexes, listings, strict=True):
        static, metric, process = (sections.get(name, {}).get(index) for name in ("static", "metric", "process"))
        uuid = _text(_at(listing, "uuid"))
        gpu = Gpu(
            maker="amd",
            index=index,
            product_name=_model(_at(static, "asic", "market_name")) or _model(_at(static, "board", "product_name")),
            # Without a serial number at its end, every card of a model has the same UUID.
            uuid=uuid if uuid and not re.search(r"-(0+|f+)$", uuid) else None,
            memory_total=_size(_at(metric, "mem_usage", "total_vram")) or _size(_at(static, "vram", "size")) or None,
            memory_used=_size(_at(metric, "mem_usage", "used_vram")),
            gpu_util=_count(_at(metric, "usage", "gfx_activity")),
            uncorrected_errors=_count(_at(metric, "ecc", "total_uncorrectable_count")),
            processes=_processes(process),
        )
        gpus.append(gpu)
    _drop_onlookers(gpus)
    _mark_partitions(gpus, [_at(listing, "bdf") for listing in listings])
    _select(gpus, [_at(listing, "hip_uuid") for listing in listings], [_at(listing, "node_id") for listing in listings])
    return gpus


def _processes(entry: Entry | None) -> list[Process] | None:
    listed = _at(entry, "process_list")
    if not isinstance(listed, list):
        # Before ROCm 6.2 an entry held only one process.
        listed = [entry] if entry and "process_info" in entry else None
    if listed is None:
        return None
    processes = []
    for info in (_at(item, "process_info") for item in listed):
        if pid := _count(_at(info, "pid")):
            sizes = _size(_at(info, "memory_usage", "vram_mem"), 1), _size(_at(info, "mem_usage"), 1)
            used = max((size for size in sizes if size is not None), default=None)
            name = program_name(_text(_at(info, "name")) or "")
            processes.append(Process(pid=pid, type="C", process_name=name, used_memory=used))
        elif info != "No running processes detected":
            return processes or None
    return processes


def _drop_onlookers(gpus: Sequence[Gpu]) -> None:
    """Some releases list a process under every GPU. It holds those on which it has memory, if there are any."""
    listings = Counter(process.pid for gpu in gpus for process in gpu.processes or ())
    with_memory = {process.pid for gpu in gpus for process in gpu.processes or () if process.used_memory}
    everywhere = {pid for pid in with_memory if listings[pid] == len(gpus)}
    for gpu in gpus:
        if gpu.processes:
            gpu.processes = [item for item in gpu.processes if item.pid not in everywhere or item.used_memory != 0]


def is_rocm_smi(document: object) -> bool:
    return isinstance(document, dict) and any(re.fullmatch(r"card[0-9]{1,4}", key) for key in document)


def rocm_smi_host(document: Entry, name: str, *, asked_for_processes: bool, placements: str = "") -> Host:
    """The JSON has no sign of an empty process list, and says on how many GPUs a process is, but not on which.

    `placements` is the text of `rocm-smi --showpidgpus`, which does.
    """
    cards = {
        int(key[4:]): {field.lower(): value for field, value in card.items()} if isinstance(card, dict) else {}
        for key, card in document.items()
        if re.fullmatch(r"card[0-9]{1,4}", key)
    }
    cards = dict(sorted(cards.items()))
    system = document.get("system")
    rows = {key: row for key, row in system.items() if key.startswith("PID")} if isinstance(system, dict) else {}
    gpus = {
        index: Gpu(
            maker="amd",
            index=index,
            product_name=_model(card.get("card series")) or _model(card.get("device name")),
            memory_total=_count(card.get("vram total memory (b)")) or None,
            memory_used=_count(card.get("vram total used memory (b)")),
            gpu_util=_count(card.get("gpu use (%)")),
            processes=[] if rows or asked_for_processes else None,
        )
        for index, card in cards.items()
    }
    placed = {int(pid): [int(word) for word in on.split()] for pid, on in _PLACED.findall(placements)}
    unplaced = []
    for key, row in rows.items():
        command, *figures = str(row).rsplit(",", 4)
        process = Process(pid=number(key[3:].strip()), type="C", process_name=program_name(command))
        count = number(figures[0].strip()) if len(figures) == 4 else None
        indexes = placed.get(process.pid or 0) or (list(gpus) if count == len(gpus) else [])
        if indexes and gpus.keys() >= set(indexes):
            for index in indexes:
                gpus[index].processes = [*(gpus[index].processes or ()), process]
        elif count != 0:
            process.device_count = count
            unplaced.append(process)
    for gpu in gpus.values():
        if unplaced and not gpu.processes:
            gpu.doubt = "rocm-smi does not say which GPUs a process uses"
    devices = list(gpus.values())
    for partition in _mark_partitions(devices, [card.get("pci bus") for card in cards.values()]):
        partition.memory_total = None  # rocm-smi has given each partition the whole board's.
    unique_ids = [f"GPU-{str(card.get('unique id')).removeprefix('0x'):0>16}" for card in cards.values()]
    node_ids = [card.get("node id") for card in cards.values()]
    # Releases that give the node ids have given unique ids that are not the runtime's.
    _select(devices, [None] * len(devices) if all(node_ids) else unique_ids, node_ids)
    return Host(name=name, gpus=devices, unplaced_processes=unplaced)


def _mark_partitions(gpus: Sequence[Gpu], addresses: Sequence[object]) -> list[Gpu]:
    """The partitions of one board differ only in the function of their PCI address. Returns them, renamed."""
    boards = [(_text(address) or "").rpartition(".")[0] for address in addresses]
    partitions = [gpu for gpu, board in zip(gpus, boards, strict=True) if board and boards.count(board) > 1]
    for gpu in partitions:
        gpu.product_name = f"{gpu.product_name or ''} partition".lstrip()
    return partitions


def _select(gpus: Sequence[Gpu], uuids: Sequence[object], node_ids: Sequence[object]) -> None:
    """The runtime takes its own UUIDs, or numbers the GPUs in the order of their KFD nodes, unlike both tools."""
    nodes = [node for node in map(_count, node_ids) if node is not None]
    selectors: Sequence[str | None] = ["0"] if len(gpus) == 1 else [None] * len(gpus)
    if len({uuid for uuid in map(str, uuids) if _RUNTIME_UUID.fullmatch(uuid)}) == len(gpus):
        selectors = list(map(str, uuids))
    elif len(set(nodes)) == len(gpus):
        selectors = [str(sorted(nodes).index(node)) for node in nodes]
    for gpu, selector in zip(gpus, selectors, strict=True):
        gpu.selector = selector


def _model(name: object) -> str | None:
    """`Arcturus GL-XL [Instinct MI100]` is an `Instinct MI100`, even without its last bracket. A hex id is no model."""
    text = _text(name)
    if not text or re.fullmatch(r"0x[0-9a-fA-F]+", text):
        return None
    return text.partition("[")[2].partition("]")[0].strip() or text


def _at(value: object, *path: str) -> Any:
    for key in path:
        value = value.get(key) if isinstance(value, Mapping) else None
    return value


def _text(value: object) -> str | None:
    return value.strip() or None if isinstance(value, str) and value != "N/A" else None


def _count(value: object) -> int | None:
    return number(str(value.get("value") if isinstance(value, Mapping) else value))


def _size(value: object, default_unit: int = MIB) -> int | None:
    """An amount is `{"value", "unit"}`, or in ROCm 6.0 a bare number or a text such as `65520 MB`."""
    text = f"{value.get('value')} {value.get('unit')}" if isinstance(value, Mapping) else str(value)
    found = re.fullmatch(r"([0-9]{1,15}(?:\.[0-9]+)?)(?: ?([KMG]?B))?", text)
    return round(float(found[1]) * _UNITS.get(found[2], default_unit)) if found else None
