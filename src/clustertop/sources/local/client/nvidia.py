"""Asks the NVIDIA driver, card by card if one of them is lost or hangs."""

import shlex
from contextlib import suppress

from clustertop.model import SourceError
from clustertop.sources.local.client.probe import KILLED, Answer, Answers, Probe, cards_unknown, failed, no_tool
from clustertop.sources.local.wire import Gpu, Host, nvidia_xml

DRIVER_CARDS = "/proc/driver/nvidia/gpus"
MAX_CARDS = 64
# A sign in what nvidia-smi printed, and our words for it.
_COMPLAINTS = {
    "<nvidia_smi_log": "its XML is broken",
    "version mismatch": "a version mismatch between the driver and its library",
    "couldn't communicate with the NVIDIA driver": "the driver is not loaded",
    "Driver Not Loaded": "the driver is not loaded",
    "couldn't find libnvidia-ml": "the driver's library is missing",
    "Insufficient Permissions": "you may not use the cards",
    "blocked by the operating system": "you may not use the cards",
    "Failed to initialize NVML": "the driver's library did not start",
    "Unable to determine the device handle": "a card is lost",
    "No devices were found": "it finds none of the installed cards",
}

_SCRIPT = r"""
ask_each() { [ "$1" -ge "$count" ] || ask_each $(($1 + 1)) | { ask "$1" nvidia-smi -q -x -i "$1"; cat; }; }
lines() { printf '%s\n' "$cards" | grep -acE "$1"; }

installed=0
for card in "$driver"/*; do [ -e "$card" ] && installed=$((installed + 1)); done
printf '\n=end installed %s\n' "$installed"
if command -v nvidia-smi >/dev/null; then
  cards=$(ask list nvidia-smi -L | { ask all nvidia-smi -q -x; cat; })
  count=$(lines '^(GPU [0-9]+:|Unable to determine the device handle for gpu)')
  [ "$count" -gt 0 ] && [ "$(lines '^=end list 137')" = 0 ] || count=$installed
  [ "$count" -le "$most" ] || count=$most
  if [ "$(lines '</nvidia_smi_log>')" = 0 ] || [ "$(lines '</gpu>')" -lt "$count" ]; then
    cards=$(printf '%s\n' "$cards"; ask_each 0)
  fi
  printf '%s\n' "$cards"
fi
"""


def _script() -> str:
    return f"driver={shlex.quote(DRIVER_CARDS)} most={MAX_CARDS}{_SCRIPT}"


def _read(answers: Answers, _is_on_bus: bool) -> Host:
    """The driver's own count of its cards serves in place of the bus."""
    if "installed" not in answers:
        raise cards_unknown("the shell could not ask the driver", "check /bin/sh")
    installed = answers["installed"].status
    if not answers.keys() >= {"all", "list"}:
        if installed:
            raise no_tool("NVIDIA", "nvidia-smi")
        return Host(name="")
    whole, listing = answers["all"], answers["list"].text
    singles = {int(label): answer for label, answer in answers.items() if label.isdecimal()}
    host = _card_by_card(singles, listing) or _described(whole.text, with_lost=True)
    if host is not None:
        nvidia_xml.name_slices(host.gpus or (), listing)
        return host
    if _finds_none(whole.text) and not installed:
        return Host(name="")
    raise failed("nvidia-smi", whole, _COMPLAINTS)


def _card_by_card(singles: dict[int, Answer], listing: str) -> Host | None:
    """Returns `None` if no card was told of, since a driver that is slow or stuck as a whole has not lost them."""
    listed = nvidia_xml.listed_cards(listing)
    gpus, version, told = [], None, False
    for index, answer in singles.items():
        single, lost = _described(answer.text), nvidia_xml.lost_cards(answer.text)
        gpu = listed.get(index, Gpu())
        if single and single.gpus:
            gpu, version, told = single.gpus[0], single.driver_version, True
        elif lost and index not in listed:  # some drivers blame a lost card whichever one is asked for
            gpu, told = lost[0], True
        elif answer.status == KILLED:
            gpu.fault = "it does not answer"
        elif index not in listed and _finds_none(answer.text):  # installed, but kept from us by a cgroup
            continue
        gpu.index = index
        gpus.append(gpu)
    return Host(name="", driver_version=version, attached_gpus=len(gpus), gpus=gpus) if told else None


def _described(text: str, *, with_lost: bool = False) -> Host | None:
    with suppress(SourceError):
        host = nvidia_xml.parse_logs(text, "", "nvidia-smi's answer")[-1].host
        if with_lost:
            nvidia_xml.add_lost(host, text)
        return host
    return None


def _finds_none(text: str) -> bool:
    return "No devices were found" in text and not nvidia_xml.lost_cards(text)


PROBE = Probe(
    maker="nvidia",
    programs=("nvidia-smi",),
    script=_script,
    process_ids=(r"^[[:space:]]*<pid>\([0-9]*\)<.*",),
    read=_read,
)
