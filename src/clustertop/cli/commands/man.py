"""`clustertop man`, which makes man pages of the commands' own help.

click-man is not used, because it misses commands that are loaded on demand, and leaves out the examples.
"""

import inspect
from collections.abc import Iterator, Sequence
from pathlib import Path

import click

from clustertop import __version__
from clustertop.cli.help import OWN, Section, option_sections
from clustertop.cli.main import command_sections
from clustertop.cli.terminal import tell
from clustertop.model import ConfigError


@click.command(
    "man",
    epilog="""\b
Examples:
  clustertop man ~/.local/share/man/man1
  sudo clustertop man /usr/local/share/man/man1""",
)
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@click.pass_context
def command(context: click.Context, folder: Path) -> None:
    """Write a man page for each command into FOLDER, which is made if need be."""
    root = context.find_root().command
    pages = dict(_pages(click.Context(root, info_name="clustertop", **root.context_settings)))
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name, text in pages.items():
            (folder / f"{name}.1").write_text(text, encoding="utf-8")
    except OSError as error:
        raise ConfigError(f"cannot write to {folder} ({error.strerror}); choose a folder of your own") from None
    tell(f"Wrote {len(pages)} pages to {folder}.")


def _pages(context: click.Context) -> Iterator[tuple[str, str]]:
    group, children = context.command, []
    if isinstance(group, click.Group):
        for name in group.list_commands(context):
            if (child := group.get_command(context, name)) and not child.hidden:
                children.append(click.Context(child, info_name=name, parent=context))
    yield _page_name(context), "\n".join(_lines(context, children)) + "\n"
    for child_context in children:
        yield from _pages(child_context)


def _lines(context: click.Context, children: list[click.Context]) -> Iterator[str]:
    described, name = context.command, _page_name(context)
    yield f'.TH {name.upper()} 1 "" "clustertop {__version__}" "clustertop manual"'
    yield from (".nh", ".ad l")  # A flag that is hyphenated cannot be copied.
    yield from (".SH NAME", f"{name} \\- {_escaped(_summary(context))}")
    yield from (".SH SYNOPSIS", f".B {_escaped(context.command_path)}")
    yield _escaped(" ".join(described.collect_usage_pieces(context)))
    yield from (".SH DESCRIPTION", *_paragraphs(described.help))
    subcommands = [(child.info_name or "", _summary(child)) for child in children]
    yield from _list("COMMANDS", [("", subcommands)] if context.parent else command_sections())
    yield from _list("OPTIONS", option_sections(context))
    if described.epilog:
        yield from (".SH USAGE", *_paragraphs(described.epilog))
    related = [context.parent, *children] if context.parent else children
    yield from (".SH SEE ALSO", ",\n".join(f".BR {_escaped(_page_name(other))} (1)" for other in related))


def _page_name(context: click.Context) -> str:
    return context.command_path.replace(" ", "-")


def _summary(context: click.Context) -> str:
    return context.command.get_short_help_str(limit=200)


def _list(title: str, sections: Sequence[Section]) -> Iterator[str]:
    if any(entries for _, entries in sections):
        yield f".SH {title}"
    for position, (heading, entries) in enumerate(sections):
        if heading and (position or heading != OWN):
            yield f".SS {_escaped(heading)}"
        for term, meaning in entries:
            yield from (".TP", f"\\fB{_escaped(term)}\\fR", _escaped(meaning))


def _paragraphs(text: str | None) -> Iterator[str]:
    """click marks a paragraph whose lines must stay as they are with a backspace."""
    for paragraph in filter(None, inspect.cleandoc(text or "").split("\n\n")):
        lines = [_escaped(line) for line in paragraph.removeprefix("\b\n").splitlines()]
        yield from (".PP", ".nf", *lines, ".fi") if paragraph.startswith("\b") else (".PP", *lines)


def _escaped(line: str) -> str:
    """Keeps roff from taking the text for its own commands, and from printing quotes and dashes that no shell takes."""
    for character, spelling in ("\\", "\\e"), ("-", "\\-"), ("'", "\\(aq"), ("`", "\\(ga"), ("~", "\\(ti"):
        line = line.replace(character, spelling)
    return f"\\&{line}" if line.startswith(".") else line
