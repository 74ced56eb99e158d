"""The records that declare a table or a question, and the context that they are answered from."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from operator import attrgetter
from typing import TYPE_CHECKING, Any, Generic, Literal, Self, TypeVar

from msgspec import structs

from clustertop.analysis.hidden import UNMATCHABLE, can_filter
from clustertop.analysis.selection import NO_FILTERS, Filters, may_miss_nodes
from clustertop.analysis.sorting import sorted_by
from clustertop.analysis.status import Measured
from clustertop.analysis.viewer import seen_by
from clustertop.answers.parameters import AS, AS_GROUP, COMMON_FILTERS, MINE_AS, STATE, FrontEnd, Parameter, Typed
from clustertop.answers.search import Search, search_texts
from clustertop.model import ConfigError, Report, Snapshot, units
from clustertop.model.limit import NO_LIMITS, WantedLimits
from clustertop.model.request import Request
from clustertop.render.data import TableDocument, cluster_statuses
from clustertop.render.table import Column, Row, usual_columns
from clustertop.render.text import Look, table_lines
from clustertop.text import some_of, suggestion

if TYPE_CHECKING:
    from clustertop.model.past import ClusterPast, WantedPast

Answer = TypeVar("Answer")
Result = TypeVar("Result")
Verdict = Literal["yes", "no", "unknown"]


@dataclass(frozen=True)
class Context:
    """All that an answer may depend on. Answering contacts no cluster and reads no clock."""

    reports: Sequence[Report]
    filters: Filters = NO_FILTERS
    sort: Sequence[str] = ()
    """Sort keys, each with `-` in front for the largest first."""
    parameters: Mapping[str, Any] = field(default_factory=dict)
    """The parsed values of the parameters that are not filters, by name."""
    request: Request | None = None
    """For a question that `takes_job_file`, the file's request, which the parameters override."""
    measurements: Mapping[str, Measured] = field(default_factory=dict)
    """By cluster. A cluster that has no Prometheus is left out."""
    past: "Sequence[ClusterPast]" = ()
    """What `needs_past` asked for. A cluster that only the history knows has a past here, but no report."""
    stored_past: "Callable[[WantedPast, Sequence[Report]], Sequence[ClusterPast]]" = lambda wanted, reports: ()
    """Reads the store, for a question that knows only from its own verdict whether it needs a past."""
    now: datetime = field(default_factory=units.now)
    is_served: bool = False
    """The reports are a server's last reads, and so are older than the question."""
    _results: dict[object, Any] = field(default_factory=dict, init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        """Front ends often put the reports in later, with `replace`, so this is where they get their viewer."""
        user, groups = self.parameters.get(AS.name), self.parameters.get(AS_GROUP.name, ())
        if user or groups:
            object.__setattr__(self, "reports", [seen_by(report, user, groups) for report in self.reports])

    @property
    def viewers_limits(self) -> WantedLimits:
        """What to fetch for an answer that concerns only the viewer."""
        return WantedLimits("user", self.parameters.get(AS.name))

    def snapshots(self) -> Iterator[tuple[str, Snapshot]]:
        """The name and the snapshot of each cluster that could be read."""
        return ((report.cluster, report.snapshot) for report in self.reports if report.snapshot)

    def value(self, parameter: Parameter) -> Any:
        """The value of a parameter that is not a filter, or else its default."""
        return self.parameters[parameter.name] if parameter.name in self.parameters else parameter.value(())

    def once(self, work: Callable[["Context"], Result]) -> Result:
        """Keeps the result of `work`, for a table whose rows, notes and document rest on one costly analysis."""
        if work not in self._results:
            self._results[work] = work(self)
        result: Result = self._results[work]
        return result


def per_cluster(rows_of: Callable[[str, Snapshot, Filters], Iterable[Row]]) -> Callable[[Context], Iterable[Row]]:
    """Adapts a function that needs only one cluster's name and snapshot, and the filters."""
    return lambda context: [
        row for cluster, snapshot in context.snapshots() for row in rows_of(cluster, snapshot, context.filters)
    ]


# Every command defines these three, and nothing prints or compares one, so they are spared those methods.
@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Declaration:
    """What tables and questions have in common."""

    name: str
    """What messages call it."""
    title: str
    help: str
    """Its first paragraph is meant for every front end, and the rest for the command's help."""
    examples: Sequence[str] = ()
    """Command lines, without the word `clustertop`."""
    parameters: Sequence[Parameter] = COMMON_FILTERS
    """Its filters and its own parameters."""
    needs_finished_jobs: Callable[[Context], bool] = lambda context: False
    needs_limits: Callable[[Context], WantedLimits] = lambda context: NO_LIMITS
    """Whose limits a command must fetch for it. What keeps reading for several tables fetches everybody's."""
    needs_past: "Callable[[Context], WantedPast | None]" = lambda context: None
    """What a front end must fetch into `Context.past`. It is asked before the context has any reports."""

    @property
    def about(self) -> str:
        return self.help.partition("\n\n")[0]

    def parameters_in(self, front_end: FrontEnd) -> list[Parameter]:
        return [parameter for parameter in self.parameters if front_end in parameter.front_ends]

    def context(
        self, reports: Sequence[Report], typed: Typed | None = None, *, as_flags: bool = False, **fields: Any
    ) -> Context:
        """Parses what the user typed. `fields` are further fields of the context, such as `sort`.

        To refuse wrong words before any cluster is read, call it without reports and `replace` them later.
        """
        filters, own = {}, {}
        for parameter in self.parameters:
            value = parameter.value((typed or {}).get(parameter.name, ()), as_flags)
            if parameter.field:
                filters[parameter.field] = value
            else:
                own[parameter.name] = value
        context = Context(reports, Filters(**filters), parameters=own, **fields)
        self.check(context)
        return context

    def check(self, context: Context) -> None:
        """Raises `ConfigError` if the context asks for something that cannot be answered."""


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Question(Declaration, Generic[Answer]):
    answer_type: type[Answer]
    answer: Callable[[Context], Answer]
    layout: Callable[[Answer, Look], list[str]]
    verdict: Callable[[Answer], Verdict]
    exit_help: str
    """What each verdict means, as the command's help says it."""
    takes_job_file: bool = False


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Table(Declaration, Generic[Row]):
    row_type: type[Row]
    """Its fields are the keys of JSON and CSV. One of them is `cluster`."""
    rows_of: Callable[[Context], Iterable[Row]]
    columns: Sequence[Column[Row]]
    columns_for: Callable[[Mapping[str, Any]], Sequence[Column[Row]]] | None = None
    """For a table whose columns depend on its parameters. `columns` are then those of the defaults."""
    identity: Sequence[str] = ("name",)
    """The fields that tell a row from the others of its cluster, from one read to the next."""
    searched: Sequence[str] = ("name",)
    """The fields that a search looks in, besides `cluster`."""
    quick_search_texts: Callable[[Sequence[Row]], list[str]] | None = None
    """For a table that can be very long, a quicker way to the texts that `search_texts` makes of those fields."""
    states: Sequence[str] = ()
    """What its state filter accepts."""
    names_metavar: str | None = None
    """If it is set, the command takes the name filter as positional arguments too."""

    lists: Literal["nodes", "jobs", "queues"] = "nodes"
    """The list of a snapshot that its rows are made from."""
    complete: Callable[[Snapshot], bool]
    """Whether a snapshot has all that the table lists. Only then do no rows mean none."""
    unsure: Callable[[Context], Iterable[str]] = lambda context: ()
    """Further clusters whose rows may be missing, for a reason that their snapshot does not show."""
    none_means: Callable[[Context], str | None] = lambda context: None
    """What no rows and no filters mean, where that is not simply that the cluster has nothing in that list."""
    lack: str | None = None
    """What an incomplete cluster failed to do, if that is more than listing every row."""
    when_empty: str | None = None
    """What no rows mean when all is known. A table that has such a sentence also takes no rows for a good answer."""
    warnings: Callable[[Context], Sequence[str]] = lambda context: ()
    """What must be said beside the rows, in whatever form they are shown."""
    footnotes: Callable[[Context, Sequence[Row]], Sequence[str]] = lambda context, rows: ()
    """Sentences for a front end to put under the plain columns. A `layout` includes them itself."""

    layout: Callable[[Context, Sequence[Row], Look], list[str]] | None = None
    """Its text, where that is more than the columns."""
    layout_tells: Sequence[Literal["errors", "warnings", "emptiness"]] = ()
    """What the layout says itself, so that the command does not say it again."""
    page: Callable[[Context, Sequence[Row]], str] | None = None
    """The table as an HTML page that stands alone, for `-o html`."""

    document_class: Any = TableDocument
    """A Struct with `clusters` and `rows`. A table that gives programs further fields has one of its own."""
    document_fields: Callable[[Context], Mapping[str, Any]] = lambda context: {}
    """The values of those further fields."""
    measured_over: Callable[[Context], int] | None = None
    """If it needs `Context.measurements`, the number of seconds that they must cover."""
    verdict: Callable[[Context, Sequence[Row]], Verdict | None] = lambda context, rows: None
    """Decides the command's exit status, where the user asked to have the rows checked."""
    follower: Callable[[Context], Callable[[Report], Sequence[Row]] | None] = lambda context: None
    """Where the user asked to follow the table, a function that is given each read in turn and returns its new rows."""

    def __post_init__(self) -> None:
        for setting in "identity", "searched":
            if missing := [name for name in getattr(self, setting) if name not in self.row_type.__struct_fields__]:
                raise TypeError(
                    f"the rows of {self.name} have no field {missing[0]!r}; give the table its own `{setting}`"
                )
        if not self.states:
            object.__setattr__(self, "parameters", [parameter for parameter in self.parameters if parameter != STATE])

    def rows(self, context: Context) -> list[Row]:
        self.check(context)
        # A test such as `!label` passes every row where the label is hidden, so those rows would be wrong.
        if (context.filters.labels or context.filters.holder) and (unmatchable := self.unmatchable(context)):
            context = replace(
                context, reports=[report for report in context.reports if report.cluster not in unmatchable]
            )
        return self.sorted(list(self.rows_of(context)), context.sort)

    def unmatchable(self, context: Context) -> set[str]:
        """The clusters that hide a text which the filters compare."""
        of_jobs = self.lists == "jobs"
        return {
            name for name, snapshot in context.snapshots() if not can_filter(snapshot, context.filters, of_jobs=of_jobs)
        }

    def given(self, parameters: Mapping[str, Any]) -> Self:
        """The table with the columns that these values of its parameters call for."""
        return replace(self, columns=self.columns_for(parameters)) if self.columns_for else self

    def check(self, context: Context) -> None:
        if MINE_AS in self.parameters and context.value(MINE_AS) and not context.filters.mine:
            raise ConfigError("--as only says whose jobs --mine picks; add --mine, or leave it out")
        for state in context.filters.states:
            if state not in self.states:
                raise ConfigError(f"{self.name} has no state {state!r}; {suggestion(state, self.states)}")
        self._order(context.sort)

    def sorted(self, rows: list[Row], sort: Sequence[str]) -> list[Row]:
        for value, descending in reversed(self._order(sort)):
            rows = sorted_by(rows, value, descending=descending)
        return rows

    def sort_values(self) -> dict[str, Callable[[Row], Any]]:
        """Each sort key, with the function that gives a row's value for it."""
        values: dict[str, Callable[[Row], Any]] = {name: attrgetter(name) for name in self.row_type.__struct_fields__}
        return values | {column.key: column.value for column in self.columns if column.value}

    def _order(self, sort: Sequence[str]) -> list[tuple[Callable[[Row], Any], bool]]:
        values, order = self.sort_values(), []
        for word in sort:
            key = word.lstrip("+-").lower().replace("-", "_")
            if key not in values:
                raise ConfigError(f"{self.name} cannot be sorted by {word!r}; {suggestion(key, values)}")
            order.append((values[key], word.startswith("-")))
        return order

    def search_texts(self, rows: Sequence[Row]) -> list[str]:
        """The text of each row that `Search` looks in. Keep it, to search the same rows again."""
        if self.quick_search_texts:
            return self.quick_search_texts(rows)
        return search_texts(rows, ("cluster", *self.searched))

    def found(self, rows: Sequence[Row], typed: str | None) -> Sequence[Row]:
        """The rows that a search finds."""
        search = Search.parse(typed or "")
        return [rows[position] for position in search.pick(self.search_texts(rows))] if search else rows

    def incomplete(self, context: Context) -> list[str]:
        """The clusters whose rows may be missing, including those that could not be read."""
        unsure = {*self.unsure(context), *self.unmatchable(context)}

        def is_complete(report: Report) -> bool:
            if report.snapshot is None or report.cluster in unsure:
                return False
            if self.lists == "nodes" and may_miss_nodes(report.snapshot, context.filters):
                return False
            return self.complete(report.snapshot) and (report.snapshot.viewer is not None or not context.filters.mine)

        return [report.cluster for report in context.reports if not is_complete(report)]

    def why_empty(self, context: Context) -> str:
        """What to say in place of rows, when there are none."""
        filters = context.filters
        if incomplete := self.incomplete(context):
            return f"Nothing to show, but there is no complete list from {some_of(incomplete)}."
        if self.when_empty:
            return self.when_empty
        if filters.names:
            others = "" if filters == Filters(filters.names) else " and passes the other filters"
            return f"Nothing is named {some_of(filters.names)}{others}."
        return (
            (self.none_means(context) or f"There are no {self.lists}.")
            if filters == NO_FILTERS
            else "Nothing passes these filters."
        )

    def lines(self, context: Context, rows: Sequence[Row], look: Look) -> list[str]:
        """The rows as text for people."""
        if self.layout:
            return self.layout(context, rows, look)
        lines = table_lines(self.given(context.parameters).columns, rows, look) if rows else []
        return lines + [line for note in self.footnotes(context, rows) for line in look.wrap(note, "dim")]

    def lines_of_some(self, context: Context, some: Sequence[Row], rows: Sequence[Row], look: Look) -> list[str]:
        """`lines` for `some` of the rows. Its columns and footnotes are those that all the rows call for."""
        if self.layout or not some:
            return self.lines(context, some, look)
        columns = self.given(context.parameters).columns
        if not look.wide:
            columns = [replace(column, needed=None) for column in usual_columns(columns, rows)]
        notes = [line for note in self.footnotes(context, rows) for line in look.wrap(note, "dim")]
        return table_lines(columns, some, look) + notes

    @property
    def document_type(self) -> Any:
        """The full type of what `document` gives, for a schema."""
        return self.document_class[self.row_type] if self.document_class is TableDocument else self.document_class

    def document(self, context: Context, rows: Sequence[Row]) -> Any:
        """The rows for programs, with the status of every cluster."""
        unmatchable = self.unmatchable(context)
        statuses = [
            structs.replace(status, warnings=(*status.warnings, UNMATCHABLE))
            if status.cluster in unmatchable
            else status
            for status in cluster_statuses(context.reports, context.now)
        ]
        return self.document_class(clusters=statuses, rows=rows, **self.document_fields(context))
