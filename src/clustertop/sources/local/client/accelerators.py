"""Runs every maker's probe at once, so that one which fails or hangs costs only its own devices."""

import re
import shlex
from collections.abc import Callable
from datetime import UTC, datetime
from typing import NamedTuple

from clustertop.model import SourceError
from clustertop.model.units import GIB, MIB
from clustertop.sources.local.client import amd, nvidia, table_probes
from clustertop.sources.local.client.probe import ASK, Probe, answers_in, cards_unknown, side_by_side
from clustertop.sources.local.wire import Failure, Host, MakerName
from clustertop.sources.local.wire.program_names import is_program, program_name
from clustertop.transport.process import Finished
from clustertop.transport.runner import Command

PROBES = nvidia.PROBE, amd.PROBE, table_probes.ASCEND, table_probes.CAMBRICON, table_probes.GAUDI
TOOL_FOLDERS = "/usr/local/bin", "/usr/local/sbin", "/opt/rocm/bin", "/usr/local/neuware/bin"
"""Where the makers install their tools. A login over ssh often has these not on its PATH."""
PCI_DEVICES = "/sys/bus/pci/devices"
MAX_SECONDS = 20
MAX_ANSWER_BYTES = 8 * MIB
_ROUND_SHARE = 0.35
"""The share of the time left for one round of questions. There may be two, and the other figures must still arrive."""
_INTEGRATED_MEMORY = 4 * GIB
"""An AMD device with no more than this is taken for a processor's own graphics, which few have a tool for."""
# A pattern for a device's vendor and class. NVIDIA's probe counts its cards itself.
_PCI_IDS: dict[MakerName, str] = {
    "amd": "0x1002 0x(?:03|12)",
    "ascend": "0x19e5 0x12",
    "cambricon": "0xcabc ",
    "gaudi": "0x1da3 ",
}
_VGA = "0x0300"

# A device that is bound to vfio belongs to a virtual machine.
_SURVEY = r"""
for program in $programs; do command -v "$program" >/dev/null && echo "program $program"; done
for device in "$bus"/*; do
  [ -r "$device/class" ] && [ ! -e "$device/driver/module/drivers/pci:vfio-pci" ] || continue
  read -r vendor <"$device/vendor"; read -r class <"$device/class"
  memory=; [ -r "$device/mem_info_vram_total" ] && read -r memory <"$device/mem_info_vram_total"
  echo "device $vendor $class $memory"
done
"""
# Of a command line only the program leaves the host.
_OWNERS = r"""
for pid in $(printf '%s\n' "$cards" | sed -n "$process_ids" | sort -u); do
  uid=$(sed -n 's/^Uid:[[:space:]]*\([0-9]*\).*/\1/p' "/proc/$pid/status") || continue
  started=$(sed -n '$s/.*) //p' "/proc/$pid/stat" | cut -d ' ' -f 20)
  program=$(tr '\000 \t' '\n\n\n' <"/proc/$pid/cmdline" | head -n 1)
  title=$(tr ' \t' '\n\n' <"/proc/$pid/comm" | head -n 1)
  user=$(id -nu "$uid") || user=$uid
  printf '=owner\t%s\t%s\t%s\t%s\t%s\t%s\n' "$pid" "$started" "$(getconf CLK_TCK)" "$user" "$title" "$program"
done
"""
_OWNER = re.compile(r"^=owner\t([0-9]{1,15})\t([0-9]{0,12})\t([0-9]{0,6})\t([^\t\n]+)\t([^\t\n]*)\t(.*)", re.MULTILINE)


class _Survey(NamedTuple):
    with_tool: set[MakerName]
    on_bus: set[MakerName]


def commands(seconds_left: float) -> tuple[Command, Command]:
    """Returns the survey, which calls no driver and so cannot hang, and then the probes."""
    programs = " ".join(program for probe in PROBES for program in probe.programs)
    survey = f"programs={shlex.quote(programs)} bus={shlex.quote(PCI_DEVICES)}{_SURVEY}"
    seconds = max(1, int(min(MAX_SECONDS, seconds_left * _ROUND_SHARE)))
    process_ids = ";".join(rf"s/{pattern}/\1/p" for probe in PROBES for pattern in probe.process_ids)
    script = [
        f"seconds={seconds} bytes={MAX_ANSWER_BYTES} process_ids={shlex.quote(process_ids)}{ASK}",
        *(f"probe_{probe.maker}() {{\nprintf '\\n=maker {probe.maker}\\n'\n{probe.script()}\n}}" for probe in PROBES),
        f"cards=$({side_by_side([f'probe_{probe.maker}' for probe in PROBES])})",
        r"""printf '%s\n=maker none\n' "$cards" """,
        _OWNERS,
    ]
    return Command("sh", script=survey), Command("the cards' tools", script="\n".join(script))


def add_devices(
    host: Host, surveyed: Callable[[], Finished], probed: Callable[[], Finished], booted_at: int | None
) -> None:
    """Takes the results of `commands`."""
    survey = _Survey({probe.maker for probe in PROBES}, set())
    try:
        survey = _survey(surveyed().stdout.decode(errors="replace"))
        output = probed().stdout.decode(errors="replace")
    except SourceError as error:
        problem = "does not answer" if error.code == "timeout" else f"could not be read ({error.code})"
        suspects = [probe for probe in PROBES if probe.maker in survey.with_tool | survey.on_bus] or PROBES[:1]
        for probe in suspects:
            host.failures.append(Failure(probe.maker, str(cards_unknown(f"{probe.programs[0]} {problem}"))))
        return
    parts = re.split(r"\n=maker (\w+)(?=\n)", output)
    by_maker = dict(zip(parts[1::2], parts[2::2], strict=True))
    for probe in PROBES:
        try:
            host.add_devices_of(_read(probe, by_maker.get(probe.maker), survey))
        except SourceError as error:
            host.failures.append(Failure(probe.maker, str(error)))
    _add_owners(host, by_maker.get("none", ""), booted_at)


def _read(probe: Probe, output: str | None, survey: _Survey) -> Host:
    if output is None:
        raise cards_unknown("the shell could not ask the driver", "check /bin/sh")
    if any(len(text.encode()) >= MAX_ANSWER_BYTES for text in output.split("\n=end ")):
        raise cards_unknown(f"{probe.programs[0]} prints too much")
    return probe.read(answers_in(output), probe.maker in survey.on_bus)


def _survey(output: str) -> _Survey:
    programs = set(re.findall(r"^program (\S+)", output, re.MULTILINE))
    devices = re.findall(r"^device (\S+ (\S+)) ([0-9]{0,18})$", output, re.MULTILINE)
    accelerators = [
        ids for ids, kind, memory in devices if (int(memory) > _INTEGRATED_MEMORY if memory else _VGA not in kind)
    ]
    return _Survey(
        with_tool={probe.maker for probe in PROBES if programs.intersection(probe.programs)},
        on_bus={maker for maker, pattern in _PCI_IDS.items() if any(re.match(pattern, ids) for ids in accelerators)},
    )


def _add_owners(host: Host, output: str, booted_at: int | None) -> None:
    owners = {int(pid): rest for pid, *rest in _OWNER.findall(output)}
    for process in host.processes:
        if process.pid not in owners:
            continue
        started, per_second, user, title, program = owners[process.pid]
        # amd-smi cannot name other users' processes. Outside a container their ids are ours all the same.
        if process.process_name is None and host.sees_all_processes:
            process.process_name = program_name(program)
        if is_program(process, program) or is_program(process, title):
            process.user = user
            if booted_at and started and int(per_second or 0):
                process.started_at = datetime.fromtimestamp(booted_at + int(started) // int(per_second), UTC)
