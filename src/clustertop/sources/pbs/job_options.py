"""The options in a batch script's `#PBS` lines, and what becomes of each.

The letters are those that `qsub` takes in OpenPBS 23.06 or Torque 6.1. Whatever is neither judged nor known to be
harmless makes the verdict unknown.
"""

import re
import shlex
from collections.abc import Iterator, Sequence

from clustertop.model import ConfigError
from clustertop.model.request import NativeOption
from clustertop.sources.pbs.wire.chunks import split_unquoted

SYNTAX = "qsub"
DIRECTIVE = "#PBS"
MAX_LINE = 1_000_000

JUDGED = {
    *("-q", "-A", "-P", "-n", "-h", "-a", "-I", "-J", "-t", "-r", "-W group_list", "-W max_run_subjobs"),
    *(f"-l {name}" for name in ("select", "place", "nodes", "procs", "ncpus", "mem", "pmem", "ngpus", "gpus")),
    *(f"-l {name}" for name in ("walltime", "host", "arch", "feature", "naccesspolicy")),
}
"""Options are named `-q`, and those within `-l` and `-W` are named `-l mem`."""
ONLY_BOUNDED = {f"-l {name}" for name in ("cput", "pcput", "file", "vmem", "pvmem", "soft_walltime")}
"""These restrain the running job. They decide only through a queue's bounds on them."""
HARMLESS = {
    # Names, paths, mail, checkpoints, the environment and the order among waiting jobs.
    *(f"-{letter}" for letter in "CDEFGKMNRSTVXbcdefijkmopvwxz"),
    *(f"-l {name}" for name in ("nice", "prologue", "epilogue")),
    *(f"-W {name}" for name in ("umask", "block", "sandbox", "stagein", "stageout", "run_count")),
    *(f"-W {name}" for name in ("release_nodes_on_stageout", "tolerate_node_failures", "pwd")),
}
_LONG_NAMES = {"-q": "queue", "-A": "account", "-J": "array", "-t": "array", "-n": "node_exclusive"}
_WITHOUT_VALUE = "EGIVXfhnxz"
_NAME = re.compile(r"[A-Za-z][\w.-]*", re.ASCII)
_OTHER_DASH = re.compile("[\u2010-\u2015\u2212\ufe58\ufe63\uff0d]")
_MISTYPED_DIRECTIVE = re.compile(r"#(?:pbs|psb|bps|pb)\s+-", re.IGNORECASE)


def long_name(option: str) -> str:
    """qsub has only letters, so a letter goes by the attribute that it sets, and a resource by its own name."""
    return _LONG_NAMES.get(option) or option.partition(" ")[2]


def words_of(option: str, value: str) -> list[str]:
    flag, _, setting = option.partition(" ")
    return [flag, f"{setting}={value}"] if setting else [flag, value] if value else [flag]


def read_options(text: str) -> list[NativeOption]:
    """As qsub reads them: only until the first command. A word that is no option is kept under its own text."""
    options: list[NativeOption] = []
    for number, line in _lines(text):
        if line and not line.startswith(("#", ":")):
            break
        if line.startswith(DIRECTIVE):
            options += _options_of(_arguments(line, number), number)
        elif _MISTYPED_DIRECTIVE.match(line):
            options.append(NativeOption(f"{line.split()[0]}, which is not {DIRECTIVE}", line=number))
    return options


def _lines(text: str) -> Iterator[tuple[int, str]]:
    """Joins a line that ends in a backslash to the next, under the number of the first."""
    pieces: list[str] = []
    for number, line in enumerate([*text.split("\n"), ""], 1):
        pieces.append(line.removesuffix("\\"))
        if not line.endswith("\\"):
            yield number - len(pieces) + 1, "".join(pieces).strip()
            pieces = []


def _arguments(line: str, number: int) -> list[str]:
    if len(line) > MAX_LINE:
        raise ConfigError(f"line {number} is longer than {MAX_LINE:,} characters; shorten it")
    lexer = shlex.shlex(re.sub(r"\s#.*", "", line.removeprefix(DIRECTIVE)), posix=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    try:
        return list(lexer)
    except ValueError:
        raise ConfigError(f"line {number} has an open quote; close it") from None


def _options_of(arguments: Sequence[str], number: int) -> Iterator[NativeOption]:
    remaining = iter(arguments)
    for word in remaining:
        if _OTHER_DASH.match(word):
            raise ConfigError(f"line {number} has {word[:40]!r}, whose dash is not a plain one; type it again as -")
        if not re.match("-[A-Za-z]", word):
            if "=" in word:
                raise ConfigError(f"line {number} has {word[:40]!r} where an option belongs; correct it")
            yield NativeOption(f"word {word[:40]!r}", line=number)
            continue
        rest = word[1:].lstrip(_WITHOUT_VALUE)
        yield from (NativeOption(f"-{letter}", line=number) for letter in word[1 : len(word) - len(rest)])
        if not rest:
            continue
        flag, value = f"-{rest[0]}", rest[1:] or next(remaining, "")
        if flag in ("-l", "-W"):
            yield from _settings(flag, value, number)
        elif flag in JUDGED and not value:
            raise ConfigError(f"line {number} has {flag} without a value; give one")
        else:
            # The values of harmless options are dropped, since those of -v can be secrets.
            yield NativeOption(flag, value if flag in JUDGED else "", number)


def _settings(flag: str, text: str, number: int) -> Iterator[NativeOption]:
    """From `a=1,b=2`. Within -W, a value can be a list, whose commas are followed by no `name=`."""
    items = split_unquoted(text, ",") if flag == "-l" else re.split(r",(?=\w+=)", text)
    for item in items or [""]:
        name, _, value = item.strip(" ").partition("=")
        if not (_NAME.fullmatch(name) and value) or (flag == "-l" and not value.isascii()):
            raise ConfigError(f"line {number} has {item[:40]!r} after {flag}, which is not NAME=VALUE; type it again")
        option = f"{flag} {name}"
        yield NativeOption(option, value if flag == "-l" or option in JUDGED else "", number)
