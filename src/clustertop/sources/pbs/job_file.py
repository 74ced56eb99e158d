"""The request in a batch script's `#PBS` lines, in either family's syntax."""

import re
from collections.abc import Iterator, Mapping, Sequence

from msgspec.structs import replace

from clustertop.model import ConfigError, Notice
from clustertop.model.keys import other_key
from clustertop.model.request import JobFile, NativeOption, NotJudged, Request
from clustertop.pbs.values import parse_duration, parse_size
from clustertop.sources.pbs.job_options import DIRECTIVE, HARMLESS, JUDGED, ONLY_BOUNDED, SYNTAX, read_options
from clustertop.sources.pbs.job_shape import WITHOUT_SELECT, array_of, request_for, shape_of
from clustertop.transport.document import Document

DESCRIPTION = "a script with #PBS lines"

_AMOUNT = re.compile(r"[0-9]{1,15}(?:[kmgtp]?b)?", re.IGNORECASE)
_TIMES = "-l min_walltime", "-l max_walltime"
_WITH_A_YEAR = re.compile(r"[0-9]{10}")


def recognises(document: Document) -> bool:
    return bool(re.search(rf"^{DIRECTIVE}\b", document.text, re.M))


def read(document: Document) -> Request:
    options = {option.name: option for option in read_options(document.text)}
    if not options:
        raise ConfigError("qsub finds no #PBS option before the first command; move them to the top")
    if "-L" in options:
        raise ConfigError("a request with Torque's -L cannot be read; give its amounts with --cpu, --gpu and --mem")
    values = {name: option.value for name, option in options.items()}
    _check_each_value(list(options.values()))
    counted = {name: value for name, value in values.items() if _is_site_amount(name, value)}
    queue, _, server = values.get("-q", "").partition("@")
    notes = [Notice("job_options", f"whether this is the script's server, {server}")] if server else []
    array = array_of(values)
    return replace(
        request_for(shape_of(values)),
        time_limit_seconds=parse_duration(values["-l walltime"]) if "-l walltime" in values else None,
        queues=(queue,) if queue else (),
        account=values.get("-A"),
        licences={other_key(name.removeprefix("-l ")): parse_size(value) for name, value in counted.items()},
        job_file=JobFile(SYNTAX, tuple(options.values())),
        not_now=next(filter(None, map(_delay, options.values())), None),
        not_judged=tuple(_not_judged(options)),
        unchecked=tuple(notes),
        array=array,
        copies=array.at_once if array else None,
    )


def _check_each_value(options: Sequence[NativeOption]) -> None:
    """Reads each option alone, so that a refusal can name its line."""
    for option in options:
        alone = {option.name: option.value}
        try:
            request_for(shape_of(alone))
            array_of(alone)
            parse_duration(alone.get("-l walltime", "0"))
        except (ValueError, ConfigError) as error:
            raise ConfigError(f"line {option.line} has a wrong {option.name}: {error}") from None


def _is_site_amount(name: str, value: str) -> bool:
    """Whether it may be something that the server counts, such as a licence. The policy looks that up."""
    is_known = name in JUDGED or name in HARMLESS or name in ONLY_BOUNDED or name in _TIMES
    return name.startswith("-l ") and not is_known and _AMOUNT.fullmatch(value) is not None


def _delay(option: NativeOption) -> str | None:
    """A start time without a year means its next occurrence, which is always ahead."""
    delays = option.name == "-h" or (option.name == "-a" and not _WITH_A_YEAR.match(option.value))
    return f"the script's {option.name} (line {option.line})" if delays else None


def _not_judged(options: Mapping[str, NativeOption]) -> Iterator[NotJudged]:
    for name, option in options.items():
        if name == "-a":
            is_judged = _delay(option) is not None
        elif name.removeprefix("-l ") in WITHOUT_SELECT:
            is_judged = "-l select" not in options
        elif name == "-l naccesspolicy":
            is_judged = option.value.lower() in ("shared", "singlejob", "singletask")
        else:
            is_judged = (
                name in JUDGED or name in HARMLESS or name in ONLY_BOUNDED or _is_site_amount(name, option.value)
            )
        if not is_judged:
            yield NotJudged(what=f"the script's {name}", line=option.line)
