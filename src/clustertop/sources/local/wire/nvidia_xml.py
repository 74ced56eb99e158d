"""The output of `nvidia-smi -q -x` and `nvidia-smi -L`. `N/A` and every other non-number is unknown."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from html import escape, unescape
from typing import NamedTuple
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from clustertop.model import SourceError
from clustertop.model.units import MIB
from clustertop.sources.local.wire.program_names import program_name
from clustertop.sources.local.wire.records import Gpu, Host, MigDevice, Process

_OPEN, _CLOSE = "<nvidia_smi_log>", "</nvidia_smi_log>"
_FAULT = re.compile(r"GPU is lost|GPU requires reset|Unknown Error|ERR!", re.IGNORECASE)
# Single sensors fail on healthy cards too, so only these say that a card itself is gone.
_VITAL = "product_name", "uuid", "fb_memory_usage/total", "fb_memory_usage/used", "utilization/gpu_util"
# A row holds a field, a pattern for its value in lower case, and our words for that. The first row that fits counts.
_CANNOT_START_WORK = (
    ("gpu_recovery_action", ".*reboot", "the machine needs a reboot"),
    ("gpu_recovery_action", ".*(reset|drain)", "GPU requires reset"),
    ("gpu_reset_status/reset_required", "yes", "GPU requires reset"),
    ("gpu_reset_status/drain_and_reset_recommended", "yes", "GPU requires reset"),
    ("fabric/state", "(in.progress|not.started)", "it has not joined its NVSwitch fabric; check Fabric Manager"),
)
_MAY_NOT_START_WORK = (
    ("gpu_recovery_action", "(?!none|requested functionality)", "the driver asks for a recovery action"),
    ("fabric/state", "(?!completed)", "its NVSwitch fabric is in a state that clustertop does not know"),
    ("fabric/status", "(?!(nvml_)?success)", "it failed to join its NVSwitch fabric"),
    ("vgpu_software_licensed_product/license_status", "unlicensed", "its vGPU has no licence"),
    ("compute_mode", "(?!default|exclusive|prohibited)", "it is in a compute mode that clustertop does not know"),
)
_NO_VALUE = "", "N/A", "Insufficient Permissions", "Not Supported", "Not Found"
_NAME = re.compile(r"(?<=<process_name>).{0,8192}?(?=</process_name>)", re.DOTALL)
_NOT_XML = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|&(?!#?\w+;)")
# Drivers spell the card `GPU 0000:3B:00.0`, `GPU0000:3B:00.0`, `gpu 0000:3B:00.0` or `GPU1: 0000:3B:00.0`.
_LOST = re.compile(r"^Unable to de\w+ the device handle for gpu ?(?:\d+: )?([\w:.]+): +([^.\n]*)", re.I | re.MULTILINE)
_LISTED_CARD = re.compile(r"^GPU (\d{1,4}): (.*) \(UUID: ([^)]+)\)((?:\n +MIG .*)*)", re.MULTILINE)
_LISTED_SLICE = re.compile(r"MIG (\S+) +Device +(\d{1,4}): \(UUID: ([^)]+)\)")


class Log(NamedTuple):
    host: Host
    taken_at: datetime | None


def parse_logs(text: str, name: str, what: str) -> list[Log]:
    """Returns the last log of each set of cards, since a file can hold the output of a loop or of several machines.

    Only root elements are parsed: that skips the driver's warnings around them, and any entity declarations.
    """
    bodies = [piece.partition(_CLOSE)[0] for piece in text.split(_OPEN)[1:] if _CLOSE in piece]
    if not bodies:
        raise SourceError("bad_reply", f"{what} is not whole output of `nvidia-smi -q -x`", "run it again")
    latest = {tuple(re.findall(r"<uuid>(GPU-[^<]*)", body)): body for body in bodies}
    return [_log(body, name, what) for body in latest.values()]


def lost_cards(text: str) -> list[Gpu]:
    """Returns the cards that have fallen off the bus. Each gets a line of plain text instead of a description."""
    # Only a phrase that we know is kept, not the whole line.
    faults = map(_FAULT.search, dict(_LOST.findall(text)).values())
    return [Gpu(fault=fault[0] if fault else "lost") for fault in faults]


def add_lost(host: Host, text: str) -> None:
    """Adds the lost cards to a host. With any lost, the order no longer tells the cards' numbers."""
    if lost := lost_cards(text):
        host.gpus = [*(host.gpus or ()), *lost]
        for gpu in host.gpus:
            gpu.index = None


def listed_cards(listing: str) -> dict[int, Gpu]:
    cards = _LISTED_CARD.findall(listing)
    return {int(index): Gpu(product_name=product, uuid=uuid) for index, product, uuid, _ in cards}


def name_slices(gpus: Sequence[Gpu], listing: str) -> None:
    """Fills in each MIG slice's profile and UUID, which only `nvidia-smi -L` gives."""
    cards = {uuid: slices for _, _, uuid, slices in _LISTED_CARD.findall(listing)}
    for gpu in gpus:
        listed = {
            int(index): (profile, uuid) for profile, index, uuid in _LISTED_SLICE.findall(cards.get(gpu.uuid, ""))
        }
        for piece in gpu.mig_devices:
            if piece.index in listed:
                piece.profile, piece.uuid = listed[piece.index]


def _log(body: str, name: str, what: str) -> Log:
    # A process chooses its own name, and not every driver escapes it.
    body = _NAME.sub(lambda match: escape(unescape(match[0])), body)
    try:
        root = ElementTree.fromstring(_OPEN + _NOT_XML.sub("?", body) + _CLOSE)
    except ElementTree.ParseError as error:
        raise SourceError("bad_reply", f"{what} is broken XML ({error})", "run `nvidia-smi -q -x` again") from None
    cards = {card.get("id", card): card for card in root.iterfind("gpu")}.values()  # A repeated card counts once.
    attached = _number(root, "attached_gpus")
    # The file's order is the driver's numbering only when no card is left out.
    gpus = [_gpu(card, index if len(cards) == attached else None) for index, card in enumerate(cards)]
    taken_at = None
    with suppress(ValueError, OverflowError):  # The timestamp has no zone, so it is taken as local time.
        taken_at = datetime.strptime(_text(root, "timestamp") or "", "%a %b %d %H:%M:%S %Y").astimezone(UTC)
    host = Host(name=name, driver_version=_text(root, "driver_version"), attached_gpus=attached, gpus=gpus)
    return Log(host, taken_at)


def _gpu(card: Element, index: int | None) -> Gpu:
    processes = card.find("processes")
    listed = processes is not None and not (processes.text or "").strip()
    return Gpu(
        index=index,
        product_name=_text(card, "product_name"),
        product_architecture=_text(card, "product_architecture"),
        uuid=_text(card, "uuid"),
        fault=_fault(card),
        doubt=_first_sign(card, _MAY_NOT_START_WORK),
        compute_mode=_text(card, "compute_mode"),
        driver_model=_text(card, "driver_model/current_dm"),
        mig_enabled=_text(card, "mig_mode/current_mig") == "Enabled",
        mig_devices=[_mig_device(piece) for piece in card.iterfind("mig_devices/mig_device")],
        memory_total=_size(card, "fb_memory_usage/total"),
        memory_used=_size(card, "fb_memory_usage/used"),
        gpu_util=_number(card, "utilization/gpu_util"),
        processes=[_process(process) for process in card.iterfind("processes/process_info")] if listed else None,
    )


def _first_sign(card: Element, signs: Sequence[tuple[str, str, str]]) -> str | None:
    for path, pattern, words in signs:
        value = (card.findtext(path) or "").strip().strip("[]")
        if value not in (*_NO_VALUE, "Unknown Error") and re.match(pattern, value.lower()):
            return words
    return None


def _fault(card: Element) -> str | None:
    if cause := _first_sign(card, _CANNOT_START_WORK):
        return cause
    return next((match[0] for path in _VITAL if (match := _FAULT.search(card.findtext(path) or ""))), None)


def _mig_device(piece: Element) -> MigDevice:
    return MigDevice(
        index=_number(piece, "index"),
        gpu_instance_id=_number(piece, "gpu_instance_id"),
        compute_instance_id=_number(piece, "compute_instance_id"),
        multiprocessor_count=_number(piece, "device_attributes/shared/multiprocessor_count"),
        copy_engine_count=_number(piece, "device_attributes/shared/copy_engine_count"),
        memory_total=_size(piece, "fb_memory_usage/total"),
        memory_used=_size(piece, "fb_memory_usage/used"),
    )


def _process(process: Element) -> Process:
    return Process(
        pid=_number(process, "pid"),
        type=_text(process, "type") or "C",
        process_name=program_name(_text(process, "process_name") or ""),
        used_memory=_size(process, "used_memory"),
        gpu_instance_id=_number(process, "gpu_instance_id"),
        compute_instance_id=_number(process, "compute_instance_id"),
    )


def _text(element: Element, path: str) -> str | None:
    text = (element.findtext(path) or "").strip()
    return None if text in _NO_VALUE or text.startswith("[") or _FAULT.search(text) else text


def _number(element: Element, path: str) -> int | None:
    match = re.fullmatch(r"([0-9]{1,15})(?: ?(?:%|MiB|MB))?", _text(element, path) or "")
    return int(match[1]) if match else None


def _size(element: Element, path: str) -> int | None:
    mebibytes = _number(element, path)
    return None if mebibytes is None else mebibytes * MIB
