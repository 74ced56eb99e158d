"""`/api/v1`: a route for each table and question of the catalog, and one for the whole snapshot."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Generic

from msgspec import Struct, defstruct, structs

from clustertop.analysis.status import ClusterStatus
from clustertop.answers import catalog
from clustertop.answers.declarations import Answer, Question, Table
from clustertop.answers.idle import WINDOW
from clustertop.answers.parameters import STATE, FrontEnd, Parameter
from clustertop.answers.past.common import PastTable
from clustertop.model import FORMAT, SnapshotFile
from clustertop.render.data import TableDocument
from clustertop.render.table import Row
from clustertop.server.published import PublishedState
from clustertop.server.query import AT, CLUSTER, LIMIT, OFFSET, SEARCH, SORT, ZONE, Query


@dataclass(frozen=True)
class Endpoint:
    path: str
    summary: str
    parameters: Sequence[Parameter]
    reply_type: Any
    answer: Callable[[PublishedState, Query], Struct]
    """It runs on a worker thread, and may raise ConfigError or ApiError."""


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


def api_endpoints() -> list[Endpoint]:
    endpoints = [
        Endpoint("/api/v1/snapshot", "All that is known of every cluster.", [CLUSTER], SnapshotFile, _snapshot)
    ]
    for name, entry in catalog.entries("api").items():
        declared = entry.load()
        if isinstance(declared, Table):
            parameters, reply_type = table_parameters(declared, "api"), _page_type(declared)
            answer = partial(_table_page, name, reply_type)
        else:
            parameters, reply_type = [CLUSTER, *declared.parameters_in("api")], declared.answer_type
            answer = partial(answer_question, declared)
        endpoints.append(Endpoint(f"/api/v1/{name}", declared.about, parameters, reply_type, answer))
    return list(map(with_past, endpoints))


def answer_question(question: Question[Answer], state: PublishedState, query: Query) -> Answer:
    context = question.context(state.fleet.chosen_reports(query), query.typed, is_served=True)
    return question.answer(state.fleet.with_past(question, context))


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


def _snapshot(state: PublishedState, query: Query) -> SnapshotFile:
    return SnapshotFile(FORMAT, tuple(state.fleet.chosen_reports(query)))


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
    rows = built.found(query.value(SEARCH))
    document = built.table.document(built.context, rows[offset : offset + limit])
    return page_type(**structs.asdict(document), total=len(rows), offset=offset, limit=limit)
