"""Help in sections: a command's options stand under headings once they are too many to take in at a glance."""

from collections.abc import Sequence
from typing import Any

import click

Section = tuple[str, Sequence[tuple[str, str]]]
"""A heading, with its terms and what each means."""

OWN = "Options"
FILTERS, OUTPUT, PAST, SOURCES, OTHER = "Filters", "Output", "The past", "Which clusters to read", "Other options"
_LAST = FILTERS, OUTPUT, PAST, SOURCES, OTHER
"""The headings that commands share. They follow a command's own, in this order."""
_MOST_WITHOUT_HEADINGS = 12


class Option(click.Option):
    def __init__(self, *args: Any, heading: str | None = None, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.heading = heading or OWN


class Command(click.Command):
    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        write_sections(formatter, option_sections(ctx))


class Group(Command, click.Group):
    """Its commands come before its options, because they are what a newcomer looks for."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        self.format_commands(ctx, formatter)
        super().format_options(ctx, formatter)


def option_sections(context: click.Context) -> list[Section]:
    records = [
        (_heading(option), record)
        for option in context.command.get_params(context)
        if isinstance(option, click.Option) and (record := option.get_help_record(context))
    ]
    if len(records) <= _MOST_WITHOUT_HEADINGS:
        return [(OWN, [record for _, record in records])] if records else []
    own = [heading for heading, _ in records if heading not in _LAST]
    sections = {heading: list[tuple[str, str]]() for heading in (*own, *_LAST)}
    for heading, record in records:
        sections[heading].append(record)
    return [section for section in sections.items() if section[1]]


def _heading(option: click.Option) -> str:
    if isinstance(option, Option):
        return option.heading
    return OTHER if option.is_eager else OWN  # --help and --version are the eager ones.


def write_sections(formatter: click.HelpFormatter, sections: Sequence[Section], widest: int = 24) -> None:
    """The meanings of all sections start in one column. A term that is wider than `widest` gets a line to itself."""
    width = max((len(term) for _, rows in sections for term, _ in rows if len(term) <= widest), default=0)
    for heading, rows in sections:
        formatter.write_paragraph()
        formatter.write(f"{heading}\n" if heading.endswith("?") else f"{heading}:\n")
        with formatter.indentation():
            formatter.write_dl([(term.ljust(width), meaning) for term, meaning in rows], col_max=width)
