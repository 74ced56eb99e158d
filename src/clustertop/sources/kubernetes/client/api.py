"""Whole lists from an API server, page by page, through expiry and throttling."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import TypeVar
from urllib.parse import urlencode

from msgspec import json

from clustertop.model import SourceError
from clustertop.model.errors import reading_reply
from clustertop.sources.kubernetes.client.refusals import refusal
from clustertop.sources.kubernetes.client.routes import Route
from clustertop.sources.kubernetes.wire.common import PROTOBUF_TYPE
from clustertop.sources.kubernetes.wire.lists import Listing
from clustertop.transport.deadline import Deadline, in_background
from clustertop.transport.decoding import decode_json
from clustertop.transport.http import Response
from clustertop.transport.retry import RetryPolicy

PAGE_SIZE = 2000
MAX_RESTARTS = 3
MAX_TRIES = 8
_JSON = "application/json"
_ACCEPT = {"Pod": f"{PROTOBUF_TYPE}, {_JSON}"}
_RETRIES = RetryPolicy(first=1, longest=1)

T = TypeVar("T")


class Api:
    def __init__(self, route: Route, deadline: Deadline) -> None:
        self._route = route
        self._deadline = deadline

    def object(self, path: str, shape: type[T]) -> T:
        response = self._get(path)
        if response.status != 200:
            raise refusal(response)
        with reading_reply():
            return decode_json(response.body, json.Decoder(shape), f"the reply from {response.server}")

    def once_a_round(self, key: str, request: Callable[[], T]) -> T:
        """Makes the request. Whoever also reads between rounds repeats the round's answer instead."""
        return request()

    def list(self, path: str, kind: str, selector: str = "", progress: Callable[[int], None] | None = None) -> Listing:
        return self._list(path, kind, selector, progress)

    def _list(
        self, path: str, kind: str, selector: str, progress: Callable[[int], None] | None, *, with_uids: bool = False
    ) -> Listing:
        for _ in range(MAX_RESTARTS + 1):
            # After a 410 the token that the server offers would give a list of mixed ages, so all starts again.
            if listing := self._try_list(path, Listing(kind, with_uids=with_uids), selector, progress):
                return listing
        raise SourceError(
            "refused", f"the {kind} list expired {MAX_RESTARTS + 1} times while it was read", "try again", reached=True
        )

    def _try_list(
        self, path: str, listing: Listing, selector: str, progress: Callable[[int], None] | None
    ) -> Listing | None:
        kind = listing.kind

        def fetch(token: str) -> Response:
            query = {"limit": PAGE_SIZE, "fieldSelector": selector, "continue": token}
            return self._get(with_query(path, query), accepted_types(kind))

        seen, response = set(), fetch("")
        while response.status == 200:
            server = response.server
            with reading_reply():
                token, fold = listing.open_page(response.pieces(), f"the reply from {server}")
            if token in seen:
                raise SourceError(
                    "bad_reply", f"{server} repeats a page of the {kind} list", "check its proxy", reached=True
                )
            seen.add(token)
            # The server prepares the next page while we take this one in, and no third is in memory.
            following = in_background(partial(fetch, token)) if token else None
            del response
            with reading_reply():
                fold()
            del fold
            if following is None:
                return listing
            if progress:
                progress(len(listing.objects))
            response = self._deadline.result(following, server)
            del following
        if response.status == 410:
            return None
        raise refusal(response)

    def _get(self, path: str, accept: str = _JSON) -> Response:
        request = partial(self._route.get, path, accept, self._deadline)
        return _RETRIES.call(request, self._deadline, tries=MAX_TRIES, should_retry=_is_busy, asked_pause=_retry_after)


def without_frames(error: SourceError) -> SourceError:
    """For an error that a read survives, such as the 404 of an add-on that is not installed.

    Its traceback and its Future would form a cycle, which keeps all that was read until the next garbage collection.
    """
    return error.with_traceback(None)


def accepted_types(kind: str = "") -> str:
    return _ACCEPT.get(kind, _JSON)


def with_query(path: str, query: Mapping[str, object]) -> str:
    """Leaves out what is empty."""
    return f"{path}?{urlencode({key: value for key, value in query.items() if value})}"


def _is_busy(response: Response) -> bool:
    return response.status == 429 or (response.status >= 500 and bool(response.headers.get("retry-after")))


def _retry_after(response: Response) -> float | None:
    asked = response.headers.get("retry-after", "")
    return float(asked) if asked.isdecimal() else None
