"""The routes. None of them reads a scheduler, and nothing slow runs on the event loop."""

import logging
from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import replace
from datetime import UTC
from functools import partial
from hashlib import sha256
from importlib.resources import files
from importlib.resources.abc import Traversable
from pathlib import PurePath
from typing import cast

from msgspec import json
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route, Router
from starlette.types import ASGIApp, Receive, Scope, Send

from clustertop.answers.parameters import AT, SEARCH
from clustertop.history.location import StoreError
from clustertop.model import ConfigError
from clustertop.model.units import as_if_at, now, times_shown_in
from clustertop.parsing.times import parse_past_moment, parse_zone
from clustertop.render.metrics import Payload, accepts_gzip
from clustertop.server.api import SNAPSHOT_PATH, Endpoint, api_endpoints, with_past
from clustertop.server.finished import FinishedJobs
from clustertop.server.guard import SEES_NAMES, Guard, Rules
from clustertop.server.openapi import openapi_document
from clustertop.server.page_answers import page_endpoints
from clustertop.server.page_catalog import catalog_module
from clustertop.server.past import unavailable
from clustertop.server.posted import read_job_file
from clustertop.server.published import PublishedState
from clustertop.server.publisher import Publisher
from clustertop.server.query import ZONE, Query
from clustertop.server.replies import JSON, TEXT, ApiError, Reply, bug_message
from clustertop.server.reply_cache import Turns
from clustertop.sources.relays.hub import changes
from clustertop.text import one_line, suggestion

log = logging.getLogger(__name__)

_FILE_TYPES = {
    ".html": "text/html; charset=utf-8",
    ".css": "text/css; charset=utf-8",
    ".js": "text/javascript; charset=utf-8",
    ".svg": "image/svg+xml",
}

Handler = Callable[[Request], Awaitable[Reply]]


def make_app(publisher: Publisher, rules: Rules, finished: FinishedJobs | None = None) -> ASGIApp:
    turns, api = Turns(), api_endpoints(finished)

    async def metrics(request: Request) -> Reply:
        if request.query_params:
            message = "/metrics takes no parameters; pick series in Prometheus, or start serve with --cluster"
            return Reply.error(400, "bad_request", message)
        page = publisher.state.metrics if request.scope[SEES_NAMES] else publisher.state.nameless_metrics
        return Reply(*page.negotiate(request.headers.get("accept-encoding")))

    handlers: dict[str, Handler] = {
        "/metrics": metrics,
        "/healthz": _constant(b"ok\n", TEXT),
        "/openapi.json": _constant(json.encode(openapi_document(api, rules.token is not None)), JSON),
        **{
            endpoint.path: partial(_answer, endpoint, publisher, turns)
            for endpoint in (*api, *map(with_past, page_endpoints()))
        },
        **dict(_page_files(files(__package__) / "page", "/static")),
        "/static/catalog.js": _constant(catalog_module(), _FILE_TYPES[".js"]),
    }
    handlers["/"] = handlers.pop("/static/index.html")
    # A Reply is an ASGI application, which is all that starlette asks of a Response.
    posted = [endpoint.path for endpoint in api if endpoint.takes_job_file]
    routes = [
        Route(path, cast(Callable[[Request], Response], handler), methods=["GET", "POST"] if path in posted else None)
        for path, handler in handlers.items()
    ]
    return Guard(Router(routes, redirect_slashes=False, default=partial(_not_found, api)), rules, posted)


async def _answer(endpoint: Endpoint, publisher: Publisher, turns: Turns, request: Request) -> Reply:
    try:
        job_file = await read_job_file(request) if request.method == "POST" else None
        query = replace(Query.checked(request.query_params.multi_items(), endpoint.parameters), job_file=job_file)
    except ApiError as error:
        return error.reply
    except ConfigError as error:
        return Reply.error(400, "bad_request", str(error))
    state = publisher.state
    if job_file is None and (unchanged := _unchanged(request, state.etag)):
        return unchanged
    encoding = "gzip" if accepts_gzip(request.headers.get("accept-encoding")) else None
    if endpoint.path == SNAPSHOT_PATH and not query.pairs and changes.HEADER in request.headers:
        since = publisher.change_log.since(request.headers[changes.HEADER])
        work = partial(_changes, endpoint, publisher, state, since, encoding)
        return await state.replies.get((changes.HEADER, since, encoding), work, turns.questions)
    work = partial(_work_out, endpoint, publisher, state, query, encoding)
    workers = turns.line_for(endpoint.path, is_search=bool(query.value(SEARCH)))
    return await state.replies.get((endpoint.path, query.key, encoding), work, workers)


def _changes(
    snapshot: Endpoint, publisher: Publisher, state: PublishedState, since: int, encoding: str | None
) -> Reply:
    """The reply suits only a reader with that mark, so it has no ETag and no cache may keep it."""

    def answer(state: PublishedState, query: Query) -> changes.Changes:
        return publisher.change_log.changes(state.fleet.chosen_reports(query), since)

    reply = _work_out(replace(snapshot, answer=answer), publisher, state, Query(), encoding)
    headers = {name: value for name, value in reply.headers.items() if name != "ETag"}
    return replace(reply, headers=headers | {"Cache-Control": "no-store", "Vary": f"Accept-Encoding, {changes.HEADER}"})


def _reply_body(endpoint: Endpoint, publisher: Publisher, state: PublishedState, query: Query) -> tuple[bytes, str]:
    if not (at := query.value(AT)):
        return endpoint.reply(state, query)
    moment = parse_past_moment(at, now(), parse_zone(query.value(ZONE)))
    with as_if_at(moment):
        return endpoint.reply(publisher.state_at(moment), query)


def _work_out(
    endpoint: Endpoint, publisher: Publisher, state: PublishedState, query: Query, encoding: str | None
) -> Reply:
    try:
        with times_shown_in(UTC):  # The page turns UTC into its reader's zone, and knows no other.
            body, media_type = _reply_body(endpoint, publisher, state, query)
        return Reply.of(Payload(body), media_type, state.etag, encoding)
    except ApiError as error:
        return error.reply
    except StoreError as error:
        log.debug("answering %s failed: %s", endpoint.path, error)
        return unavailable(error).reply
    except ConfigError as error:
        return Reply.error(400, "bad_request", str(error))
    except Exception as error:
        log.debug("answering %s failed", endpoint.path, exc_info=error)
        return Reply.error(500, "internal", bug_message(error))


def _unchanged(request: Request, etag: str) -> Reply | None:
    known = {tag.strip().removeprefix("W/") for tag in request.headers.get("if-none-match", "").split(",")}
    if etag.removeprefix("W/") in known or "*" in known:
        return Reply(headers={"ETag": etag, "Vary": "Accept-Encoding"}, status=304)
    return None


def _constant(content: bytes, content_type: str) -> Handler:
    payload, etag = Payload(content), f'W/"{sha256(content).hexdigest()[:16]}"'

    async def handler(request: Request) -> Reply:
        encoding = request.headers.get("accept-encoding")
        return _unchanged(request, etag) or Reply.of(payload, content_type, etag, encoding)

    return handler


def _page_files(folder: Traversable, path: str) -> Iterator[tuple[str, Handler]]:
    """The files are read once, at the start, so that no request ever names a file."""
    for entry in folder.iterdir():
        if entry.is_dir():
            yield from _page_files(entry, f"{path}/{entry.name}")
        else:
            content_type = _FILE_TYPES.get(PurePath(entry.name).suffix, TEXT)
            yield f"{path}/{entry.name}", _constant(entry.read_bytes(), content_type)


async def _not_found(api: Sequence[Endpoint], scope: Scope, receive: Receive, send: Send) -> None:
    path = one_line(scope["path"], 100)
    advice = suggestion(path, ["/metrics", "/healthz", "/openapi.json", *(endpoint.path for endpoint in api)])
    await Reply.error(404, "not_found", f"there is nothing at {path}; {advice}")(scope, receive, send)
