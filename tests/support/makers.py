"""Invented output in the formats of AMD's, Ascend's, Cambricon's and Gaudi's tools, and stand-ins that print it."""

import json
from dataclasses import dataclass

from tests.support.programs import write_program

RULE, DOUBLE_RULE = "+" + "-" * 78 + "+", "+" + "=" * 78 + "+"


@dataclass
class Chip:
    """Memory is in MiB. `process` is an id and a command."""

    used: object = 0
    busy: object = 0
    process: tuple | None = None
    health: str = "OK"
    errors: int = 0


def _row(*cells):
    return "| " + " | ".join(f"{cell:24}" for cell in cells) + " |"


def _box(*lines):
    return "\n".join([RULE, *lines, ""])


def npu_smi(*chips, name="910B3", total=65536, per_card=1, first_card=0, has_hbm=True, has_processes=True):
    lines = [
        _row("npu-smi 24.1.0     Version: 24.1.0"),
        RULE,
        _row("NPU   Name", "Health", "Power(W)  Temp(C)  Hugepages-Usage(page)"),
        _row("Chip  Device", "Bus-Id", "AICore(%)  Memory-Usage(MB)" + ("  HBM-Usage(MB)" if has_hbm else "")),
        DOUBLE_RULE,
    ]
    processes = {}
    for position, chip in enumerate(chips):
        card, on_card = first_card + position // per_card, position % per_card
        memory = f"{'0    / 0     ' if has_hbm else ''}{chip.used:<5}/ {total}"
        lines += [
            _row(f"{card}     {name}", chip.health, "-     41     77   / 77"),
            _row(f"{on_card}     {position if per_card > 1 else ''}", "0000:C1:00.0", f"{chip.busy}     {memory}"),
            RULE if on_card + 1 < per_card else DOUBLE_RULE,
        ]
        rows = processes.setdefault(card, [])
        if chip.process:
            rows.append(_row(f"{card}       {on_card}", *map(str, chip.process), "900"))
    if has_processes:
        lines += [RULE, _row("NPU     Chip", "Process id", "Process name", "Process memory(MB)"), DOUBLE_RULE]
        for card, rows in processes.items():
            lines += [*(rows or [_row(f"No running processes found in NPU {card}")]), DOUBLE_RULE]
    return _box(*lines)


def cnmon(*chips):
    lines = [
        _row("CNMON v5.10.22          Driver v5.10.22"),
        RULE,
        _row("Card  VF  Name       Firmware", "Bus-Id", "Util        Ecc-Error"),
        _row("Fan   Temp      Pwr:Usage/Cap", "Memory-Usage", "SR-IOV   Compute-Mode"),
        DOUBLE_RULE,
    ]
    processes = []
    for index, chip in enumerate(chips):
        lines += [
            _row(f"{index}     /   MLU370-S4    v1.1.4", "0000:1A:00.0", f"{chip.busy}%       {chip.errors}"),
            _row("35%   40C    20 W/ 75 W", f"{chip.used} MiB/ 23308 MiB", "N/A     Default"),
            RULE,
        ]
        if chip.process:
            processes.append(_row(f" {index}     /   {chip.process[0]}   {chip.process[1]}      900 MiB"))
    lines += ["", RULE, _row("Processes:"), _row(" Card  MI  PID   Command Line   MLU Memory Usage"), DOUBLE_RULE]
    return _box(*lines, *(processes or [_row(" No running processes found")]), RULE)


def hl_smi(*chips, name="HL-225"):
    lines = [
        _row("HL-SMI Version:      hl-1.20.0-fw-58.1.1.1"),
        RULE,
        _row("AIP  Name        Persistence-M", "Bus-Id        Disp.A", "Volatile Uncor-Events"),
        _row("Fan  Temp  Perf  Pwr:Usage/Cap", "Memory-Usage", "AIP-Util  Compute M."),
        DOUBLE_RULE,
    ]
    processes = []
    for index, chip in enumerate(chips):
        lines += [
            _row(f"  {index}  {name}       N/A", "0000:1a:00.0     N/A", str(chip.errors)),
            _row("N/A   30C   P0   80W /  600W", f"{chip.used}MiB /  98304MiB", f"{chip.busy}%      0%"),
            RULE,
        ]
        holder = "{}    C    {}      900MiB".format(*chip.process) if chip.process else "N/A   N/A    N/A     N/A"
        processes.append(_row(f"  {index}      {holder}"))
    lines += [_row("Compute Processes:     AIP Memory"), _row(" AIP  PID  Type  Process name  Usage"), DOUBLE_RULE]
    return _box(*lines, *processes, DOUBLE_RULE)


def amd_smi(*chips, rocm=7, name="AMD Instinct MI300X"):
    """Returns each subcommand's output. The runtime numbers the GPUs the other way round."""

    def amount(value, unit="MB"):
        return {"value": value, "unit": unit}

    def process(chip):
        if not chip.process:
            return "No running processes detected"
        return {"name": chip.process[1], "pid": chip.process[0], "mem_usage": amount(chip.used * 2**20, "B")}

    sections = {
        "static": lambda _, chip: {"asic": {"market_name": name}, "vram": {"size": amount(196592)}},
        "metric": lambda _, chip: {
            "usage": {"gfx_activity": amount(chip.busy, "%")},
            "ecc": {"total_uncorrectable_count": chip.errors},
            "mem_usage": {"total_vram": amount(196592), "used_vram": amount(chip.used), "used_gtt": amount(90000)},
        },
        "process": lambda _, chip: {"process_list": [{"process_info": process(chip)}]},
        "list": lambda index, _: {
            "bdf": f"0000:1{index}:00.0",
            "uuid": "00ff74a1-0000-1000-8000-000000000000",
            "node_id": 9 - index,
        },
    }
    outputs = {}
    for section, describe in sections.items():
        entries = [{"gpu": index, **describe(index, chip)} for index, chip in enumerate(chips)]
        is_wrapped = rocm == 7 and section in ("static", "metric")
        outputs[section] = json.dumps({"gpu_data": entries} if is_wrapped else entries, indent=4) + "\n"
    return outputs


def rocm_smi(*chips, addresses=None):
    document = {
        f"card{index}": {
            "GPU use (%)": str(chip.busy),
            "VRAM Total Memory (B)": str(65520 * 2**20),
            "VRAM Total Used Memory (B)": str(chip.used * 2**20),
            "Card series": "Aldebaran/MI200 [Instinct MI210]",
            "Unique ID": f"0xabcdef01234567{index}",
            "PCI Bus": addresses[index] if addresses else f"0000:1{index}:00.0",
        }
        for index, chip in enumerate(chips)
    }
    if processes := [chip.process for chip in chips if chip.process]:
        document["system"] = {f"PID{pid}": f"{command}, 1, 900, 0, 0" for pid, command in processes}
    return json.dumps(document) + "\n"


def stand_in(path, answers):
    """`answers` has the output for each shell pattern of the arguments."""
    cases = ""
    for position, (pattern, text) in enumerate(answers.items()):
        (answer := path.with_name(f"{path.name}.{position}")).write_text(text)
        cases += f"{pattern}) cat '{answer}' ;;\n"
    write_program(path, f'case "$*" in\n{cases}*) echo "unknown arguments"; exit 2 ;;\nesac')


def install(folder, tool, *chips, **options):
    if tool == "amd-smi":
        answers = {f"'{section} --json'": text for section, text in amd_smi(*chips, **options).items()}
    elif tool == "rocm-smi":
        placed = [(chip.process[0], index) for index, chip in enumerate(chips) if chip.process]
        placements = "".join(f"PID {pid} is using 1 DRM device(s):\n{index} \n" for pid, index in placed)
        answers = {"*--showpids*--json": rocm_smi(*chips), "--showpidgpus": placements}
    elif tool == "npu-smi":
        answers = {"info": npu_smi(*chips, **options)}
    elif tool == "cnmon":
        answers = {"''": cnmon(*chips)}
    else:
        modules = "".join(f"{index}, {7 - index}\n" for index in range(len(chips)))
        answers = {"''": hl_smi(*chips, **options), "'-Q index,module_id -f csv'": f"index, module_id\n{modules}"}
    stand_in(folder / tool, answers)
