"""The one place that turns `-o FORMAT` into text for people or a document for programs."""

import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from clustertop.cli.options import Settings, settings
from clustertop.cli.terminal import look_of, tell, write_data, write_lines
from clustertop.render.data import as_document
from clustertop.render.names import as_names
from clustertop.render.text import Look
from clustertop.text import some_of

Layout = Callable[[Look], list[str]]


def formatted(
    chosen: Settings, look: Look, document: object, layout: Layout, csv: Callable[[], Iterator[str]] | None = None
) -> list[str] | str | Iterator[str]:
    """Lines for people, or text for programs, maybe in pieces. Under `--watch`, JSON is one line for each round."""
    if chosen.output in ("json", "yaml"):
        return as_document(document, chosen.output, indent=chosen.watch is None)
    if chosen.output == "csv" and csv:
        return csv()
    if chosen.output == "name":
        return as_names(_rows(document))
    return layout(look)


def show_answer(document: object, layout: Layout, csv: Callable[[], Iterator[str]] | None = None) -> None:
    chosen = settings()
    content = formatted(chosen, look_of(sys.stdout, wide=chosen.output == "wide"), document, layout, csv)
    if isinstance(content, list):
        write_lines(content)
    else:
        write_data(content)
    if chosen.output == "name":
        _warn_of_mixed_ids(_rows(document))


def _rows(document: Any) -> Sequence[Any]:
    rows: Sequence[Any] = document.rows
    return rows


def _warn_of_mixed_ids(rows: Sequence[Any]) -> None:
    """Such a list is often piped to a command that cancels jobs, and every batch cluster has a job 4711."""
    clusters = sorted({row.cluster for row in rows if hasattr(row, "id")})
    if len(clusters) > 1:
        tell(f"warning: these jobs are of several clusters ({some_of(clusters)}); pick one with --cluster", "warn")
