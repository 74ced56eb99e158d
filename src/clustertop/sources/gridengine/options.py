"""qsub's options, as a script's `#$` lines and the cluster's `sge_request` file give them."""

import re
import shlex
from collections.abc import Iterable, Iterator, Mapping

from clustertop.model import ConfigError
from clustertop.model.part import Part
from clustertop.model.request import NativeOption
from clustertop.model.units import CORE
from clustertop.sources.gridengine.settings import MEMORY_NAMES
from clustertop.sources.gridengine.values import finite, items, pairs, ranges, rounded_up

SYNTAX = "sge"
DIRECTIVE = "#$"
NOT_JUDGED = "-hold_jid", "-hold_jid_ad", "-a", "-masterq", "-ar", "-ckpt", "-jsv", "-dl", "-p"
"""Only some users may give a deadline (`-dl`) or a priority above 0 (`-p`)."""
_KEPT = "-pe", "-q", "-P", "-t", "-tc", "-h", *NOT_JUDGED
_FLAGS = "-clear -cwd -h -hard -notify -soft -terse -V -verify"
_WITH_A_VALUE = """
    -A -ac -b -c -C -dc -display -dl -e -i -j -js -m -M -N -o -p -r -R -S -sc -shell -sync -tc -v -w -wd -now
    -l -q -P -t -hold_jid -hold_jid_ad -a -masterq -ar -ckpt -jsv -binding
"""
_VALUES = dict.fromkeys(_FLAGS.split(), 0) | dict.fromkeys(_WITH_A_VALUE.split(), 1) | {"-pe": 2}
UNKNOWN = "unknown"


def directives(text: str) -> Iterator[tuple[int, str]]:
    """Unlike other schedulers, Grid Engine reads them wherever they stand in the script."""
    for position, line in enumerate(text.split("\n"), 1):
        if line.startswith(DIRECTIVE):
            yield position, line.removeprefix(DIRECTIVE)


def read_options(lines: Iterable[tuple[int, str]]) -> list[NativeOption]:
    """Returns the options that bear on placement, with each resource as one of its own, such as `-l gpu`.

    The values of the others may be secrets, so they are not kept. Soft requests never keep a job from starting.
    """
    options: list[NativeOption] = []
    for number, line in lines:
        is_soft = False  # -soft lasts only to the end of its line.
        for name, value in _options_on(line, number):
            is_soft = name == "-soft" or (is_soft and name != "-hard")
            if name == "-clear":
                options = [NativeOption(name, line=number)]
            elif (is_soft and name in ("-l", "-q")) or (name == "-p" and (finite(value) or 0) <= 0):
                continue
            elif name == "-N" and re.search(r"^[0-9]|[\s/:@\\*?]", value):
                rule = "start it with a letter, and leave out blanks and the marks / : @ \\ * ?"
                raise ConfigError(f"qsub refuses the name after -N on line {number}; {rule}")
            elif name == "-l":
                options += [NativeOption(f"-l {key}", amount, number) for key, amount in pairs(value).items()]
            elif name in (*_KEPT, UNKNOWN):
                earlier = [option.value for option in options if option.name == name == "-q"]
                options.append(NativeOption(name, ",".join([*earlier[-1:], value]), number))
    return options


def _options_on(line: str, number: int) -> Iterator[tuple[str, str]]:
    if re.search(r"""(?<!\S)-pe\s+["']""", line):
        raise ConfigError(f"qsub refuses the quotes after -pe on line {number}; leave them out")
    try:
        words = shlex.split(line, comments=True)
    except ValueError:
        raise ConfigError(f"line {number} has a quote that is not closed; close it") from None
    while words:
        name = words.pop(0)
        if name not in _VALUES:
            yield UNKNOWN, name if name.startswith("-") and name[1:].isidentifier() else "word"
            while words and not words[0].startswith("-"):
                del words[0]
            continue
        count = _VALUES[name] + (name == "-binding" and words[:1] in (["env"], ["pe"], ["set"]))
        if len(words) < count:
            raise ConfigError(f"{name} on line {number} lacks its value; add it")
        yield name, " ".join(words[:count])
        del words[:count]


def requests_in(options: Mapping[str, str]) -> dict[str, str]:
    return {name.removeprefix("-l "): value for name, value in options.items() if name.startswith("-l ")}


def queue_names(options: Mapping[str, str]) -> tuple[str, ...]:
    """The queues of `-q`, without their hosts."""
    names = dict.fromkeys(pattern.partition("@")[0] or "*" for pattern in items(options.get("-q")))
    return () if "*" in names else tuple(names)


def usual_part(options: Mapping[str, str]) -> Part:
    """The amounts by the usual names, for where no cluster says what the options mean."""
    pe, _, wanted = options.get("-pe", " 1").partition(" ")
    slots, requests = min(span.start for span in ranges(wanted)), requests_in(options)
    memory = next(filter(None, (finite(requests.get(name)) for name in MEMORY_NAMES)), 0)
    tasks = slots if re.search("mpi|orte", pe) else 1
    per_slot = {"cpu": CORE, "gpu": finite(requests.get("gpu")) or 0, "memory": memory}
    amounts = {key: rounded_up(amount * slots / tasks) for key, amount in per_slot.items() if amount > 0}
    return Part(tasks=tasks, per_task=amounts)
