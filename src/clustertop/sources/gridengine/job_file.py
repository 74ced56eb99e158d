"""The request in a batch script's `#$` lines.

Only a cluster knows what its resources and parallel environments mean, so its policy judges the options themselves.
The amounts here go by the usual names, and serve the headline and the clusters of other schedulers.
"""

import re
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from clustertop.model import ConfigError
from clustertop.model.job_array import JobArray
from clustertop.model.request import JobFile, NativeOption, NotJudged, Request
from clustertop.sources.gridengine.options import SYNTAX, UNKNOWN, directives, queue_names, read_options, usual_part
from clustertop.sources.gridengine.values import number, ranges, seconds
from clustertop.transport.document import Document

DESCRIPTION = "a script with #$ lines"

_HOLDS = "-h", "-hold_jid", "-hold_jid_ad", "-a"
_EXAMPLES = {"-l h_rt": "01:30:00", "-l s_rt": "01:30:00", "-l gpu": "2", "-l h_vmem": "4G", "-l mem_free": "4G"}
_NOT_JUDGED = "-masterq", "-ar", "-ckpt", "-jsv", UNKNOWN


def recognises(document: Document) -> bool:
    return bool(re.search(r"^#\$[ \t]*-[A-Za-z]", document.text, re.MULTILINE))


def read(document: Document) -> Request:
    options = read_options(directives(document.text))
    for option in options:
        _check(option)
    values = {option.name: option.value for option in options}
    array = JobArray.of(ranges(values["-t"])[:1], int(values.get("-tc", 0))) if "-t" in values else None
    return replace(
        Request.of_parts([usual_part(values)]),
        time_limit_seconds=seconds(values.get("-l h_rt")),
        queues=queue_names(values),
        account=values.get("-P"),
        job_file=JobFile(SYNTAX, tuple(options)),
        not_now=next(
            (f"the script's {found.name} (line {found.line})" for found in options if found.name == "-h"), None
        ),
        not_judged=tuple(_not_judged(options)),
        array=array,
        copies=array.at_once if array else None,
    )


def _check(option: NativeOption) -> None:
    name, value = option.name, option.value
    try:
        if name in ("-pe", "-t"):
            ranges(value.rpartition(" ")[2])
        elif name == "-tc" and not re.fullmatch("[0-9]{1,9}", value):
            raise ValueError(f"{value[:40]!r} is not a number")
        elif name in _EXAMPLES and (number(value) is None or value.startswith("-")):
            raise ValueError(f"{value[:40]!r} is not a value such as {_EXAMPLES[name]}")
    except ValueError as error:
        raise ConfigError(f"{name} on line {option.line}: {error}; correct it") from None


def _not_judged(options: Sequence[NativeOption]) -> Iterator[NotJudged]:
    """A start time may have passed, and a job that is waited for may have ended."""
    for option in options:
        if option.name in (*_NOT_JUDGED, *_HOLDS) and option.name != "-h":
            name = option.value if option.name == UNKNOWN else option.name
            yield NotJudged(what=f"the script's {name}", line=option.line, may_help=name in ("-ar", "-jsv", "-masterq"))
