"""Makes a command from each table and question of the catalog."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import click

from clustertop.answers import catalog
from clustertop.answers.declarations import Declaration, Question, Table
from clustertop.answers.parameters import COMMON_FILTERS, NAME, Parameter, Typed
from clustertop.cli import completing
from clustertop.cli.exit_status import EXIT_BY_VERDICT
from clustertop.cli.fleet import read_fleet, resolve_entries, tell_problems
from clustertop.cli.help import Command
from clustertop.cli.options import (
    Decorator,
    F,
    TableCommand,
    option_for,
    output_option,
    past_options,
    settings,
    source_options,
    stacked,
    table_options_for,
)
from clustertop.cli.output import show_answer
from clustertop.cli.tables import past_added, show_table
from clustertop.model.units import now

answer_options = stacked(output_option("table", "wide", "json", "yaml"), past_options, source_options)
"""The options that every question's command ends with."""


def command_for(entry: catalog.Entry, arguments: Sequence[str] | None = None) -> click.Command:
    """`arguments` is the command line that is about to run, if one is.

    A table's variants, such as `jobs --since`, are slow to import. So they are left out if no argument can mean one.
    """
    variants = [other for other in catalog.entries("command").values() if other.flags and other.command == entry.name]
    if variants and arguments is not None:
        plain = _command(entry, ())
        known = {spelling for parameter in plain.params for spelling in parameter.opts}
        if all(word.partition("=")[0] in known for word in arguments if word.startswith("-")):
            return plain
    return _command(entry, variants)


def _command(entry: catalog.Entry, variants: Sequence[catalog.Entry]) -> click.Command:
    declared = entry.load()
    if isinstance(declared, Question):
        options: Decorator = answer_options
        run = partial(_ask, declared)
    else:
        choosers = [option for variant in variants for option in _choosing_options(declared, variant)]
        formats = ["html"] if declared.page else []
        options = stacked(*choosers, table_options_for(declared.parameters, *formats), source_options)
        run = partial(_show, declared, variants)

    @own_options(declared)
    @options
    def callback(**values: Any) -> None:
        run(values)

    command: click.Command = click.command(entry.name, **described(declared))(callback)
    return command


def described(declared: Declaration) -> dict[str, Any]:
    """The arguments of `click.command` that give a command its help."""
    paragraphs = []
    if declared.examples:
        paragraphs.append("\n".join(["\b", "Examples:", *(f"  clustertop {line}" for line in declared.examples)]))
    if isinstance(declared, Question):
        paragraphs.append(f"Exit status: {declared.exit_help}")
    kind = {"cls": TableCommand, "table": declared} if isinstance(declared, Table) else {"cls": Command}
    return {"help": declared.help, "epilog": "\n\n".join(paragraphs), **kind}


def own_options(declared: Declaration) -> Callable[[F], F]:
    """The arguments and flags of a command, but for the filters that may also precede it."""
    options = list(map(_own_option, _own_parameters(declared)))
    if isinstance(declared, Table) and declared.names_metavar:
        metavar = f"[{declared.names_metavar}]..."
        options.insert(0, click.argument("patterns", metavar=metavar, nargs=-1, shell_complete=completing.row_names))
    return stacked(*options)


def _own_option(parameter: Parameter) -> Decorator:
    """A parameter with a parser takes more than its choices, so those are only offered to the shell."""
    if not (parameter.choices and parameter.parse):
        return option_for(parameter, _identifier(parameter.name))
    return option_for(
        parameter._replace(choices=()),
        _identifier(parameter.name),
        shell_complete=lambda _, __, typed: [word for word in parameter.choices if word.startswith(typed)],
    )


def typed_values(declared: Declaration, values: Mapping[str, Any]) -> Typed:
    """Turns what click parsed for `own_options` back into the texts that the catalog's parsers take."""
    typed = {parameter.name: _texts(values[_identifier(parameter.name)]) for parameter in _own_parameters(declared)}
    return {NAME.name: values.get("patterns", ()), **typed}


def show_declared_table(table: Table[Any], values: Mapping[str, Any]) -> None:
    show_table(table, settings(), typed_values(table, values))


def _own_parameters(declared: Declaration) -> list[Parameter]:
    """Every command has `--queue` among its source options, because that also says what to read, and `--timezone`."""
    parameters, shared = declared.parameters_in("command"), ("queue", "timezone")
    return [parameter for parameter in parameters if parameter not in COMMON_FILTERS and parameter.name not in shared]


def _choosing_parameters(table: Declaration, variant: catalog.Entry) -> list[Parameter]:
    """The parameters that only a variant has. Giving any of them chooses it."""
    known = {parameter.name for parameter in table.parameters}
    return [parameter for parameter in _own_parameters(variant.load()) if parameter.name not in known]


def _choosing_options(table: Declaration, variant: catalog.Entry) -> list[Decorator]:
    """A variant's flag is a plain switch, unless it is one of the variant's own parameters."""
    parameters = _choosing_parameters(table, variant)
    options = [
        option_for(
            parameter._replace(help=variant.line, default_help=None) if parameter.flags == variant.flags else parameter,
            _identifier(parameter.name),
        )
        for parameter in parameters
    ]
    if any(parameter.flags == variant.flags for parameter in parameters):
        return options
    return [click.option(*variant.flags, _identifier(variant.name), is_flag=True, help=variant.line), *options]


def _identifier(name: str) -> str:
    return name.replace("-", "_")


def _texts(value: str | bool | Sequence[str] | None) -> Sequence[str]:
    if isinstance(value, str):
        return [value]
    if isinstance(value, bool):
        return ["true"] if value else []
    return value or []


def _show(table: Table[Any], variants: Sequence[catalog.Entry], values: Mapping[str, Any]) -> None:
    def is_chosen(variant: catalog.Entry) -> bool:
        names = [variant.name, *(parameter.name for parameter in _choosing_parameters(table, variant))]
        return any(values.get(_identifier(name)) for name in names)

    picked = list(filter(is_chosen, variants))
    if len(picked) > 1:
        flags = " and ".join(variant.flags[0] for variant in picked)
        raise click.UsageError(f"{flags} are different tables; give one of them")
    typed = dict(typed_values(table, values))
    for variant in picked:
        taken = {parameter.name for parameter in variant.load().parameters}
        for parameter in _own_parameters(table):
            if parameter.field and typed[parameter.name] and parameter.name not in taken:
                raise click.UsageError(f"{parameter.flags[-1]} does not apply to {variant.flags[0]}; leave it out")
    for parameter in _choosing_parameters(table, picked[0]) if picked else ():
        typed[parameter.name] = _texts(values[_identifier(parameter.name)])
    show_table(picked[0].table() if picked else table, settings(), typed)


def _ask(question: Question[Any], values: Mapping[str, Any]) -> None:
    asked = question.context((), settings().with_filters(typed_values(question, values)), as_flags=True)
    readings = read_fleet(resolve_entries(), question.needs_finished_jobs(asked), limits=question.needs_limits(asked))
    reports = [reading.report for reading in readings]
    context = replace(asked, reports=reports, now=now())
    answer = question.answer(past_added(question, context, [reading.entry for reading in readings]))
    show_answer(answer, partial(question.layout, answer))
    tell_problems(reports)
    click.get_current_context().exit(EXIT_BY_VERDICT[question.verdict(answer)])
