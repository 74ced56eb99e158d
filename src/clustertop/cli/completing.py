"""What the shell offers after Tab. It reads the config and the names that earlier commands saw, but never a cluster.

Every option refers to these functions, so `--help` imports this module, and each function imports what it needs.
"""

from collections.abc import Callable, Iterable
from functools import partial
from typing import TYPE_CHECKING, Any

import click
from click.shell_completion import CompletionItem

from clustertop.answers import catalog

if TYPE_CHECKING:
    from clustertop.cli.seen_names import Kind

Completer = Callable[[click.Context, click.Parameter, str], list[CompletionItem]]

_KINDS: "dict[str, Kind]" = {
    "job": "jobs",
    "node": "nodes",
    "queue": "queues",
    **dict.fromkeys(("model", "gpu", "npu", "mlu", "tpu"), "models"),
}
"""What the catalog's parameters name."""


def for_parameter(name: str) -> Completer | None:
    if name in _KINDS:
        return partial(_seen, _KINDS[name])
    return {"state": states, "name": row_names}.get(name)


def row_names(context: click.Context, parameter: click.Parameter, start: str) -> list[CompletionItem]:
    return _seen(_table(context).lists, context, parameter, start)


def _seen(kind: "Kind", context: click.Context, parameter: click.Parameter, start: str) -> list[CompletionItem]:
    from clustertop.cli.seen_names import recall

    chosen = context.find_root().obj
    names = recall(chosen.source_words if chosen else (), kind)
    if kind == "jobs" and start:  # A job is also known by its id without the namespace.
        names = list(dict.fromkeys([*names, *(name.rpartition("/")[2] for name in names)]))
    return _last_of_list(names, start)


def addresses(context: click.Context, parameter: click.Parameter, start: str) -> list[CompletionItem]:
    from clustertop.sources.address import FILE
    from clustertop.sources.registry import BY_SCHEME

    schemes = [f"{scheme}://" if "+" in scheme else f"{scheme}:" for scheme in BY_SCHEME if scheme != FILE]
    return clusters(context, parameter, start) + _starting(schemes, start) or [CompletionItem(start, type="file")]


def clusters(context: click.Context, parameter: click.Parameter, start: str) -> list[CompletionItem]:
    from clustertop.config.file import load_config
    from clustertop.model import ClustertopError

    chosen = context.find_root().obj
    try:
        return _starting(load_config(chosen.config if chosen else None).clusters, start)
    except ClustertopError:
        return []


def sort_keys(context: click.Context, parameter: click.Parameter, start: str) -> list[CompletionItem]:
    return _last_of_list(_table(context).sort_values(), start)


def states(context: click.Context, parameter: click.Parameter, start: str) -> list[CompletionItem]:
    return _last_of_list(_table(context).states, start)


def _table(context: click.Context) -> Any:
    """The table of a `TableCommand`, or else the summary, which the root command shows."""
    return getattr(context.command, "table", None) or catalog.entries()["summary"].table()


def _last_of_list(words: Iterable[str], start: str) -> list[CompletionItem]:
    """Completes the word after the last comma, and after the `-` that reverses a sort key."""
    last_word = start.rpartition(",")[2].lstrip("-")
    return _starting([start.removesuffix(last_word) + word for word in words], start)


def _starting(words: Iterable[str], start: str) -> list[CompletionItem]:
    return [CompletionItem(word) for word in words if word.startswith(start)]
