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
from clustertop.sources.gridengine.options import (
    NOT_JUDGED,
    SYNTAX,
    UNKNOWN,
    directives,
    queue_names,
    read_options,
    usual_part,
)
from clustertop.sources.gridengine.values import number, ranges, seconds
from clustertop.transport.document import Document

DESCRIPTION = "a script with #$ lines"

_EXAMPLES = {"-l h_rt": "01:30:00", "-l s_rt": "01:30:00", "-l gpu": "2", "-l h_vmem": "4G", "-l mem_free": "4G"}


def recognises(document: Document) -> bool:
    return bool(re.search(r"^#\$[ \t]*-[A-Za-z]", document.text, re.MULTILINE))


def read(document: Document) -> Request:
    options = read_options(directives(document.text))
    values = {option.name: option.value for option in options}
    for option in options:
        _check(option, is_array="-t" in values)
    array = JobArray.of(ranges(values["-t"]), int(values.get("-tc", 0))) if "-t" in values else None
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


def _check(option: NativeOption, *, is_array: bool) -> None:
    name, value = option.name, option.value
    try:
        if name == "-t" and "," in value:
            raise ValueError("qsub takes only one range of tasks")
        if name == "-tc" and not is_array:
            raise ValueError("qsub takes it only together with -t")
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
        if option.name in (*NOT_JUDGED, UNKNOWN):
            name = option.value if option.name == UNKNOWN else option.name
            yield NotJudged(what=f"the script's {name}", line=option.line, may_help=name in ("-ar", "-jsv", "-masterq"))
