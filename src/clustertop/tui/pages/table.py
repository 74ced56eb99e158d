"""A table with a selected row, a sort order, filters and a search, all of which survive a refresh."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from rich.text import Text
from textual import events
from textual.app import ComposeResult

from clustertop.answers.declarations import Context
from clustertop.answers.parameters import MINE, QUEUE, Typed
from clustertop.model import WAITING_STATES
from clustertop.render.freshness import stamps_of
from clustertop.render.table import Column
from clustertop.render.text import Look
from clustertop.text import some_of
from clustertop.tui.pages import details
from clustertop.tui.pages.base import MARGINS, JobName, Page, Shared
from clustertop.tui.pages.listing import Listing, Notes, notes_of, targets_of
from clustertop.tui.pages.parameters import TableParameters
from clustertop.tui.pages.text import TextPage, screen_rows
from clustertop.tui.rows.grid import Grid
from clustertop.tui.rows.row_index import Query, RowIndex
from clustertop.tui.timeline import ShownFleet
from clustertop.tui.widgets.fields import Asking
from clustertop.tui.widgets.lines import Lines, Rows

_LEAST_BELOW = 3


class TablePage(Page):
    window: Rows

    def __init__(self, shared: Shared, listing: Listing, below: TextPage | None = None) -> None:
        """`below` gets the lines that the rows leave."""
        super().__init__(shared, listing.title, Rows(shared.changed))
        self.listing, self._below, self.needs_room = listing, below, below is not None
        self.parameters = TableParameters(listing.table)
        self._remarks = Lines()
        self._query = Query()
        self._newest: RowIndex | None = None
        self._wanted: object = None
        """A stamp of all that the rows depend on. They are made again when it differs from `_made_for`."""
        self._made_for: object = None
        self._made_moment = shared.fleet.moment
        self._notes = Notes()
        self._index: RowIndex | None = None
        """The index on show, which stays until the newest one can answer the query."""
        self._shown_query = Query()
        self._picked: Sequence[int] = ()
        self._grid: Grid | None = None
        self._grid_for: object = None
        self._shift = 0
        self._chosen: Any = None
        """The row that the user moved to. Until they do, the selection stays on whatever is first."""
        self._seen_row = 0
        self._figure = listing.first_figure
        """The key of the column that Enter opens, in the rows where it leads somewhere."""

    def compose(self) -> ComposeResult:
        yield from (self.window, self._remarks)
        if self._below:
            self._below.can_focus = False
            yield self._below

    @property
    def rows(self) -> list[Any]:
        """Every row that passes the filters and the search, in order. Drawing never needs them all."""
        return [self._index.rows[number] for number in self._picked] if self._index else []

    @property
    def busy(self) -> bool:
        return self.background.busy or bool(self._below and self._below.busy)

    @property
    def selected(self) -> Any:
        has_rows = self._picked and self._is_current
        return self._index.rows[self._picked[self.window.row]] if self._index and has_rows else None

    @property
    def waiting_job(self) -> JobName | None:
        row = self.selected
        return JobName(row.cluster, row.id) if getattr(row, "state", None) in WAITING_STATES else None

    @property
    def typed(self) -> Typed:
        """The table's parameters as a command or the API would get them."""
        typed = {QUEUE.name: [self.shared.queue]} if self.shared.queue else {}
        if self._only_mine:
            typed[MINE.name] = ["true"]
        return {**typed, **self.parameters.values, **self.listing.fixed}

    def about_selected(self) -> list[str]:
        """Sentences to show under the rows while this one is selected."""
        return []

    def update(self, height: int) -> None:
        if self.window.row != self._seen_row:  # The wheel or the scroll bar has moved it.
            self._choose()
        self._start_work()
        look, window = self.shared.look, self.window
        if self._index and self._picked and self._is_current:
            about = screen_rows([line for text in self.about_selected() for line in _prose(text, look)], look)
            if len(about) > (most := height // 3):
                about[max(0, most - 1) :] = [Text.assemble((" and more: press Enter", "dim"))]
            remarks = about[:most] + _shortened(self._notes.beside_rows, height // 4 + 1, look)
            room = height - 1 - len(remarks)
            window.resize(len(self._picked), min(room, max(2, height // self.listing.share_of_page)))
            self._draw_rows(self._index)
        else:
            remarks = _shortened(self._in_place_of_rows(), height, look)
            window.show_strips([])
        self._seen_row = window.row
        if self._below:
            room = height - len(window.strips) - len(remarks) - 1
            self._below.display = room >= _LEAST_BELOW
            remarks += [Text.assemble(("─" * (look.width + MARGINS), "dim"))] if self._below.display else []
            self._below.update(max(1, room))
        self._remarks.show(remarks)

    def position(self) -> str:
        if self._index is None or self._shown_query != self._query or not self._is_current:
            return "working…"
        place = f"{self.window.row + 1:,}/{len(self._picked):,}" if self._picked else ""
        return f"updating… {place}" if self.background.slow and self._made_for != self._wanted else place

    def active_filters(self) -> list[str]:
        words = ["only mine"] if self._only_mine and MINE.name not in self.listing.fixed else []
        if self.shared.queue and self.typed.get(QUEUE.name) == [self.shared.queue]:
            words.append(f"in {self.shared.queue}")
        words += self.parameters.words
        return [*words, f"/{self._query.text}"] if self._query.text and not self._is_searching else words

    def conditions(self) -> dict[str, object]:
        return {
            "open": not self.waiting_job,
            "why": self.waiting_job,
            "figure": len(self._targets()) > 1,
            "details": self._below,
            "clear": self._query.text or self.parameters.words,
            "filter": self.parameters.names,
            "regroup": self.parameters.grouping,
        }

    def move(self, lines: int) -> None:
        """After a jump of several rows, the selection is still on the same line of the screen."""
        self.window.select(self.window.row + lines, self.window.line if abs(lines) > 1 else None)
        self._choose()

    def shift(self, columns: int) -> bool:
        if self._grid and self.shared.look.wide and (columns < 0 or self._grid.can_shift):
            self._shift = max(0, self._shift + columns)
        return self.shared.look.wide

    def on_mouse_down(self, event: events.MouseDown) -> None:
        window = self.window
        if event.button != 1 or not window.scrollable_content_region.contains(*event.screen_offset) or not self._grid:
            return
        x, y = event.screen_offset - window.region.offset
        column = self._grid.column_at(x - 1)
        if y == 0 and column and column.header:
            self._sort_by(column, again=column.key == self._query.sort)
        elif y - 1 == window.line:
            self._open(column if column and column.link and column.link(self.selected) else self._target())
        elif y:
            window.select(window.top + y - 1)
            self._choose()
        self.shared.changed()

    def action_open(self) -> None:
        self._open(self._target())

    action_why = action_open

    def action_figure(self, step: int) -> None:
        targets = self._targets()
        at = next(number for number, column in enumerate(targets) if column is self._target())
        self._figure = targets[(at + step) % len(targets)].key

    def action_details(self) -> None:
        if self._below:
            self.shared.open(TextPage(self.shared, "details", self._below.write))

    def action_describe(self) -> None:
        if self.selected:
            self._open_or_list_columns(self.listing.describe(self.shared, self.selected))

    def action_about(self) -> None:
        self.shared.open(TextPage(self.shared, "about", lambda _, look: self._about(look)))

    def action_search(self) -> None:
        self.shared.prompt.open(Asking("/", self._search, self._query.text, as_typed=True))

    def action_filter(self) -> None:
        self.shared.prompt.open(self.parameters.asking())

    def action_clear(self) -> None:
        if self._query.text:
            self._search("")
        else:
            self.parameters.clear()

    def action_regroup(self) -> None:
        self.parameters.next_grouping()
        self._chosen = None

    def action_sort(self, step: int) -> None:
        """Steps through the columns on show, and then back to the table's own order. A step of 0 reverses."""
        layout = self._grid.layout if self._grid else []
        columns: list[Column[Any] | None] = [column for column, _ in layout if column.header]
        at = next((n for n, column in enumerate(columns) if column and column.key == self._query.sort), None)
        if columns and at is None and not step:
            self._sort_by(columns[0], again=False)
            at = 0
        columns.append(None)
        self._sort_by(columns[((-1 if at is None else at) + step) % len(columns)], again=not step)

    @property
    def _only_mine(self) -> bool:
        return self.shared.mine and self.parameters.takes_mine

    @property
    def _is_searching(self) -> bool:
        return bool(self.shared.prompt.asking and self.shared.prompt.asking.as_typed)

    @property
    def _is_current(self) -> bool:
        """Rows of one moment must never stand under the title of another."""
        return self._made_moment == self.shared.fleet.moment

    def _search(self, text: str) -> None:
        self._query = self._query._replace(text=text.strip())

    def _start_work(self) -> None:
        fleet, table, index, query = self.shared.fleet, self.listing.table, self._newest, self._query
        reports = fleet.reports(self.listing.cluster)  # With `as`, the context has new copies of them each time.
        context = table.context(reports, self.typed)
        if table.measured_over and not fleet.moment:  # Prometheus is asked about the present only.
            context = self.shared.measuring.added_to(context, fleet.state, table.measured_over(context))
            reports = list(context.reports)
        measurements = [(name, id(found.cards), found.error) for name, found in context.measurements.items()]
        self._wanted = self.typed, stamps_of(reports), measurements, fleet.moment
        if index and index.can_answer(query) and (index is not self._index or query != self._shown_query):
            self._show(index, query)
        if self.background.busy:
            return
        if index and not index.can_answer(query):
            self.background.run(partial(index.prepare, query))
        elif self._made_for != self._wanted:
            make = partial(_make, self.listing, fleet, context, query, index)
            self.background.run(make, partial(self._take, self._wanted, fleet), fleet.moment)
        elif index and self.shared.attended and index.likely_queries():
            self.background.run(index.prefetch)

    def _take(self, made_for: object, fleet: ShownFleet, made: tuple[RowIndex, Notes]) -> None:
        if fleet.moment != self._made_moment:
            self._index, self._picked = None, ()
        self._made_for, self._made_moment = made_for, fleet.moment
        self._newest, self._notes = made

    def _targets(self) -> list[Column[Any]]:
        row = self.selected
        return targets_of([column for column, _ in self._grid.layout], row) if row and self._grid else []

    def _target(self) -> Column[Any] | None:
        targets = self._targets()
        return next((column for column in targets if column.key == self._figure), targets[0] if targets else None)

    def _open(self, column: Column[Any] | None) -> None:
        if row := self.selected:
            link = column.link(row) if column and column.link else None
            self._open_or_list_columns(self.listing.open(self.shared, row, link, self.typed))

    def _open_or_list_columns(self, page: Page | None) -> None:
        """A row that has no page of its own shows all its columns, also those that the screen has no room for."""
        self._choose()
        every_column = partial(details.row, self.listing.table, self.typed, self.selected)
        self.shared.open(page or TextPage(self.shared, getattr(self.selected, "name", None) or "row", every_column))

    def _about(self, look: Look) -> list[str]:
        table = self.listing.table
        filters = [
            f"{parameter.name}: {parameter.help}"
            for parameter in table.parameters_in("live")
            if parameter.name in self.parameters.names
        ]
        parts = [
            [table.about],
            [*self._notes.beside_rows, *self._errors()],
            ["Filters, after pressing :", *filters] if filters else [],
        ]
        paragraphs = [[line for text in part for line in _prose(text, look)] for part in parts if part]
        return [line for paragraph in paragraphs for line in (*paragraph, "")]

    def _show(self, index: RowIndex, query: Query) -> None:
        """The chosen row stays on its line of the screen. If it has left, the selection stays where it was."""
        window, is_new_query = self.window, query != self._shown_query
        if self._index and self._index is not index:
            self._index.discard()
        self._index, self._shown_query, self._picked = index, query, index.pick(query)
        row = 0 if is_new_query else window.row
        line, at_top = window.line, is_new_query or not window.top
        if self._chosen and (position := index.position(self._chosen)) is not None:
            with suppress(ValueError):
                row = self._picked.index(position)
        window.resize(len(self._picked), window.room)
        window.select(row, row if at_top and row < window.room else line)
        if self._chosen and not is_new_query:
            self._choose()

    def _choose(self) -> None:
        self._chosen = self.selected or self._chosen

    def _sort_by(self, column: Column[Any] | None, *, again: bool) -> None:
        """Amounts start with the largest, and words with A."""
        if column is None or self._index is None:
            self._query = Query(text=self._query.text)
        elif again:
            self._query = Query(column.key, not self._query.descending, self._query.text)
        else:
            value = self._index.table.sort_values()[column.key]
            is_amount = column.right or any(isinstance(value(row), int) for row in self._index.widest)
            self._query = Query(column.key, is_amount, self._query.text)
        self._chosen = None

    def _draw_rows(self, index: RowIndex) -> None:
        look, window = self.shared.look, self.window
        stale = frozenset(report.cluster for report in self.shared.fleet.reports() if report.status == "stale")
        # Columns keep still while a search is typed, and then close up around the rows that it leaves.
        text = "" if self._is_searching else self._shown_query.text
        if self._grid is None or self._grid_for != (index, look, self._shift, text, stale):
            self._grid_for = index, look, self._shift, text, stale
            self._grid = Grid(index, index.widest_of(self._picked) if text else index.widest, look, self._shift, stale)
        lines = self._grid.lines([index.rows[number] for number in self._picked[window.top : window.top + window.room]])
        lines[window.line] = self._grid.line(self.selected, selected=True, target=self._target())
        window.show_strips([self._grid.heading(self._shown_query), *lines])

    def _errors(self) -> list[str]:
        reports = self.shared.fleet.reports(self.listing.cluster)
        return [f"{report.cluster}: {report.error}" for report in reports if report.status == "down"]

    def _in_place_of_rows(self) -> list[str]:
        state, notes = self.shared.fleet.state, self._notes
        if self._index and self._index.rows and self._is_current:
            doubt = f", but rows may be missing for {some_of(notes.incomplete)}" if notes.incomplete else ""
            return [f"Nothing matches /{self._shown_query.text}{doubt}; Esc clears the search.", *self._errors()]
        if state.problem:
            return [state.problem]
        if self._made_for != self._wanted or self._index is None or (state.first_reads and not self.listing.cluster):
            return ["Waiting for an answer…" if state.first_reads else "Working…", *self._errors()]
        if not self.shared.fleet.reports(self.listing.cluster):
            return [f"{self.listing.cluster} is no longer listed."]
        if self.listing.when_empty and not notes.incomplete and self.typed == self.listing.fixed:
            return [self.listing.when_empty, *notes.remarks]
        return [*notes.why_empty, *notes.remarks, *self._errors()]


def _make(
    listing: Listing, fleet: ShownFleet, context: Context, query: Query, before: RowIndex | None
) -> tuple[RowIndex, Notes]:
    context = fleet.with_past(listing.table, context)
    index = RowIndex(listing.table, context, by_cluster=listing.by_cluster, before=before)
    index.prepare(query)
    return index, notes_of(listing.table, context, index.rows)


def _prose(sentence: str, look: Look) -> list[str]:
    return replace(look, wide=False, colour=False).wrap(sentence)


def _shortened(sentences: Sequence[str], most: int, look: Look) -> list[Text]:
    """Draws the sentences in at most so many lines, and says where to find the rest."""
    lines = screen_rows([line for sentence in sentences[: most + 1] for line in _prose(sentence, look)], look)
    if len(lines) > most > 1:
        lines[most - 1 :] = [Text(" and more: press i")]
    for line in lines:
        line.stylize("dim")
    return lines[: max(1, most)]
