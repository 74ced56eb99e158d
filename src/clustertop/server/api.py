"""`/api/v1`: a route for each table and question of the catalog, and one for the whole snapshot."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Generic

from msgspec import Struct, defstruct, structs

from clustertop.analysis.status import ClusterStatus
from clustertop.answers import catalog
from clustertop.answers.caveats import caveats_of
from clustertop.answers.declarations import Answer, Context, Question, Table
from clustertop.answers.idle import WINDOW
from clustertop.answers.parameters import AT, CLUSTER, SEARCH, SORT, STATE, FrontEnd, Parameter
from clustertop.answers.past.common import PastTable
from clustertop.model import ConfigError, SnapshotFile
from clustertop.render.data import TableDocument
from clustertop.render.table import Row
from clustertop.render.text import Look
from clustertop.server.fields import picked, select_fields
from clustertop.server.finished import FINISHED, FinishedJobs
from clustertop.server.published import PublishedState
from clustertop.server.query import FIELDS, LIMIT, OFFSET, REPLY_FORMAT, ZONE, Query
from clustertop.server.replies import JSON, TEXT, json_bytes
from clustertop.sources.job_files import job_file_of_text

SNAPSHOT_PATH = "/api/v1/snapshot"
_LOOK = Look(width=120, widen_with="format=json")


@dataclass(frozen=True)
class Endpoint:
    path: str
    summary: str
    parameters: Sequence[Parameter]
    reply_type: Any
    answer: Callable[[PublishedState, Query], Struct]
    """It runs on a worker thread, and may raise ConfigError or ApiError."""
    text: Callable[[PublishedState, Query], list[str]] | None = None
    """The same for people. A route that has it takes `format` and `fields`."""
    fields_of: str | None = None
    """The key of the reply within which `fields` chooses, if that is not the reply itself."""
    takes_job_file: bool = False
    """Whether it also answers POST, with a job file as the body."""

    def reply(self, state: PublishedState, query: Query) -> tuple[bytes, str]:
        """The body and its media type."""
        fields = query.value(FIELDS)
        if self.text and query.value(REPLY_FORMAT) == "text":
            if fields:
                raise ConfigError("fields chooses keys of the JSON; leave it out, or leave out format=text")
            return "".join(f"{line}\n" for line in self.text(state, query)).encode(), TEXT
        if not fields:
            return json_bytes(self.answer(state, query)), JSON
        selection = select_fields(self.reply_type, fields, within=self.fields_of)
        return json_bytes(picked(self.answer(state, query), selection)), JSON


class TablePage(Struct, Generic[Row]):
    """Some of a table's rows, with the status of every cluster, so that a dead one never looks empty."""

    clusters: list[ClusterStatus]
    rows: Sequence[Row]
    total: int
    offset: int
    limit: int


def with_past(endpoint: Endpoint) -> Endpoint:
    """Every answer can be had as of a past moment. `app.py` then hands it that moment's state."""
    own = {parameter.name for parameter in endpoint.parameters}
    added = [parameter for parameter in (AT, ZONE) if parameter.name not in own]
    return replace(endpoint, parameters=[*endpoint.parameters, *added])


def api_endpoints(finished: FinishedJobs | None = None) -> list[Endpoint]:
    about, snapshot = "All that is known of every cluster.", (finished or FinishedJobs()).snapshot
    endpoints = [Endpoint(SNAPSHOT_PATH, about, [CLUSTER, FINISHED], SnapshotFile, snapshot)]
    for name, entry in catalog.entries("api").items():
        declared = entry.load()
        endpoint = _of_table(name, declared) if isinstance(declared, Table) else _of_question(name, declared)
        endpoints.append(replace(endpoint, parameters=[*endpoint.parameters, FIELDS, REPLY_FORMAT]))
    return list(map(with_past, endpoints))


def _of_table(name: str, table: Table[Any]) -> Endpoint:
    parameters, page_type = table_parameters(table, "api"), _page_type(table)
    answer, text = partial(_table_page, name, page_type), partial(_table_text, name)
    return Endpoint(f"/api/v1/{name}", table.about, parameters, page_type, answer, text, fields_of="rows")


def _of_question(name: str, question: Question[Any]) -> Endpoint:
    return Endpoint(
        f"/api/v1/{name}",
        question.about,
        [CLUSTER, *question.parameters_in("api")],
        question.answer_type,
        partial(answer_question, question),
        partial(_question_text, question),
        takes_job_file=question.takes_job_file,
    )


def answer_question(question: Question[Answer], state: PublishedState, query: Query) -> Answer:
    return question.answer(_context(question, state, query))


def _context(question: Question[Any], state: PublishedState, query: Query) -> Context:
    request = None if query.job_file is None else job_file_of_text(query.job_file).request
    context = question.context(state.fleet.chosen_reports(query), query.typed, request=request, is_served=True)
    return state.fleet.with_past(question, context)


def _question_text(question: Question[Any], state: PublishedState, query: Query) -> list[str]:
    context = _context(question, state, query)
    return [*question.layout(question.answer(context), _LOOK), *caveats_of(question, context)]


def _table_text(name: str, state: PublishedState, query: Query) -> list[str]:
    offset, limit = query.value(OFFSET), query.value(LIMIT)
    built = state.table(name, query)
    rows = built.found(query.value(SEARCH))
    page = rows[offset : offset + limit]
    lines = built.table.lines_of_some(built.context, page, rows, _LOOK) if page or not built.rows else []
    if len(page) < len(rows):
        lines.append(f"This shows {len(page):,} of {len(rows):,} rows; offset and limit give the others.")
    if not rows:
        lines.append(_LOOK.spell("No row has these words." if built.rows else built.table.why_empty(built.context)))
    return [*lines, *caveats_of(built.table, built.context)]


def served_states(table: Table[Any]) -> list[str]:
    """The values of a table's state filter, but for finished jobs, which only a history keeps."""
    return [state for state in table.states if state != "finished" or isinstance(table, PastTable)]


def table_parameters(table: Table[Any], front_end: FrontEnd) -> list[Parameter]:
    """The table's own parameters and those that every table takes, described as they work in a server."""
    parameters = []
    for parameter in table.parameters_in(front_end):
        if parameter.name == STATE.name:
            parameters.append(parameter._replace(help=f"{parameter.help} They are: {', '.join(served_states(table))}."))
        elif parameter is WINDOW:
            parameters.append(parameter._replace(help=f"{parameter.help} Only the server's --idle-for.", default=None))
        else:
            parameters.append(parameter)
    sort = SORT._replace(help=f"{SORT.help} They are: {', '.join(sorted(table.sort_values()))}.")
    return [CLUSTER, *parameters, SEARCH, sort, OFFSET, LIMIT]


def _page_type(table: Table[Any]) -> Any:
    """The type of the document that the table's command gives, with the fields of a page added."""
    if table.document_class is TableDocument:
        generic: Any = TablePage
        return generic[table.row_type]
    paging = [("total", int), ("offset", int), ("limit", int)]
    return defstruct(f"{table.document_class.__name__}Page", paging, bases=(table.document_class,))


def _table_page(name: str, page_type: Callable[..., Struct], state: PublishedState, query: Query) -> Struct:
    offset, limit = query.value(OFFSET), query.value(LIMIT)
    built = state.table(name, query)
    rows, total = built.page(query.value(SEARCH), offset, limit)
    document = built.table.document(built.context, rows)
    return page_type(**structs.asdict(document), total=total, offset=offset, limit=limit)
