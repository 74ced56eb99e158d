"""Keeps one list up to date by watching it, and knows up to which moment that is proven.

A quiet stream looks exactly like a dead one, and a quiet kind gets no bookmarks. So each watch asks the server to end
it just before the next round or half way there, and an end that comes on time is the proof. The next watch resumes from
the last version on the same connection. This costs two small requests a round, where polling costs a whole list.

Watches are served from the API server's memory, and go on as if nothing happened when it has lost its etcd. So once a
round, one stream also asks for a list of one, which the server cannot answer without etcd.
"""

import logging
import math
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal, NamedTuple

from msgspec import Struct, field

from clustertop.model import SourceError
from clustertop.model.errors import reading_reply
from clustertop.model.units import now
from clustertop.sources.kubernetes.client import identity
from clustertop.sources.kubernetes.client.api import Api, accepted_types, with_query
from clustertop.sources.kubernetes.client.cache import Cache, after_changes, as_listing
from clustertop.sources.kubernetes.client.refusals import refusal
from clustertop.sources.kubernetes.client.routes import Direct
from clustertop.sources.kubernetes.wire.events import Bookmark, Change, EventDecoder
from clustertop.sources.kubernetes.wire.lists import MAX_OBJECTS, Listing, ListMeta
from clustertop.transport.deadline import CONNECT_SECONDS, Deadline, in_background
from clustertop.transport.http import Response
from clustertop.transport.interruption import Interruption
from clustertop.transport.retry import RetryPolicy

log = logging.getLogger(__name__)

GRACE_SECONDS = 2.0
"""How late the end of a watch may be before the stream counts as silent."""
LONGEST_WATCH = 50.0
"""Many load balancers drop a connection that has been idle for a minute."""
_AHEAD_OF_ROUND = 0.2
_LEAST_PROVING_SECONDS = 0.5
"""A watch that ends sooner was cut short, because we never ask for less than a second."""
_LEAST_SHARE_OF_WATCH = 0.95
"""A server that ends a watch before its time is shutting down, or has lost track of the changes itself."""
_LATE_SECONDS = 0.5
"""If events keep coming for this long after a watch should have ended, we have fallen behind."""
_DRAINED_SECONDS = 0.05
"""If the server has had nothing to send for this long, no backlog is left."""
_NO_WAIT_SECONDS = 0.002
_BATCH_SECONDS = 0.2
"""After an event that had to be waited for, the next ones may gather. Waking for each costs more than decoding it."""
_SECONDS_FOR_BOOKMARK = 4
"""The server sends a bookmark about two seconds before a watch ends."""
_MOST_PENDING = 2000
_RETRIES = RetryPolicy(first=0.25, longest=10)
_LOGIN_PAUSE = 300.0
"""A login that has failed may run a plugin at each try, so the streams leave further tries to the reads."""
_NO_WATCH_STATUSES = 400, 403, 405, 422, 501
_NEEDS_LIST_STATUSES = 404, 410

State = Literal["watching", "expired", "polled"]


class Target(NamedTuple):
    path: str
    kind: str
    selector: str


@dataclass
class Pace:
    """When the rounds of reads come. All streams of a cluster share it."""

    interval: float
    next_round_at: float
    """By the monotonic clock. Later rounds are taken to follow at the interval."""
    wants_changes: bool
    """Whether a change is also read between two rounds."""
    storage_witness: str = "Node"
    """The kind whose stream checks that the server still reaches etcd."""


class _Head(Struct):
    metadata: ListMeta = field(default_factory=ListMeta)


class Stream:
    """It holds a list from the start, and follows it after `watch`. Any thread may call it."""

    def __init__(self, target: Target, cache: Cache, listed_at: datetime, pace: Pace, on_news: Callable[[], None]):
        self.target, self._pace, self._on_news = target, pace, on_news
        self.state: State = "polled"
        self.proven_at = listed_at
        """The cache holds every change up to this moment, and perhaps later ones."""
        self.was_proven = False
        """Whether any watch has worked."""
        self.failure: SourceError | None = None
        """Why the last watch broke, until another has worked."""
        self._cache, self._pending = cache, list[Change]()
        self._listed: tuple[Cache, Listing] | None = None
        self._lock = threading.Lock()
        self._heard_at = self._proof_heard_at = self._storage_checked_at = time.monotonic()
        self._version = ""
        self._has_backlog = True
        self._interruption, self._retry_now, self._is_closed = Interruption(), threading.Event(), False

    def watch(self, route: Direct, version: str, decoder: EventDecoder) -> None:
        self._version, self.state = version, "watching"
        following = in_background(lambda: self._follow(route, decoder))
        following.add_done_callback(lambda done: self._ended(done.exception() or done.result()))

    def close(self) -> None:
        self._is_closed = True
        self._retry_now.set()
        self._interruption.interrupt()

    def retry_now(self) -> None:
        self._retry_now.set()

    @property
    def trusted_seconds(self) -> float:
        """How much longer it counts as current without a new proof. A polled list is read anew at every round."""
        if self.state == "polled":
            return math.inf
        allowed = max(self._pace.interval, math.ceil(self._period) + GRACE_SECONDS)
        # Events show that it is alive, but not that it has caught up. They only win it the time to get a bookmark.
        return min(self._heard_at, self._proof_heard_at + _SECONDS_FOR_BOOKMARK) + allowed - time.monotonic()

    def cache(self) -> Cache:
        with self._lock:
            self._cache, self._pending = after_changes(self._cache, self._pending), []
            return self._cache

    def listing(self) -> tuple[Cache, Listing]:
        cache, listed = self.cache(), self._listed
        if listed is None or listed[0] is not cache:
            listed = self._listed = cache, as_listing(cache, self.target.kind)
        return listed

    @property
    def _period(self) -> float:
        """There are at least two proofs a round, so that a stream which is cut off shows within one interval."""
        interval = self._pace.interval
        return max(1.0, interval / max(2, math.ceil(interval / LONGEST_WATCH)))

    def _ended(self, outcome: State | BaseException) -> None:
        if isinstance(outcome, BaseException):
            log.debug("watching %s failed", self.target.path, exc_info=outcome)
        self.state = "polled" if isinstance(outcome, BaseException) else outcome
        self._on_news()

    def _follow(self, route: Direct, decoder: EventDecoder) -> State:
        failures, is_resuming = 0, True
        while not self._is_closed:
            try:
                if (failures or self._is_storage_check_due()) and self._server_went_back(route):
                    return "expired"
                self._watch_once(route, decoder, 1 if is_resuming else self._seconds_until_proof())
            except SourceError as error:
                log.debug("the watch of %s broke: %s", self.target.path, error)
                self.failure, self._has_backlog, failures, is_resuming = error, True, failures + 1, True
                identity.forget(route)  # Another cluster may answer at this address next.
                if error.failure.http_status in _NEEDS_LIST_STATUSES:
                    return "expired"
                if error.failure.http_status in _NO_WATCH_STATUSES:
                    return "polled"
                if error.code == "timeout":  # The idle connections have probably gone silent too.
                    route.drop_idle_connections()
                self._retry_now.wait(_LOGIN_PAUSE if error.code == "unauthorized" else _RETRIES.pause(failures))
                self._retry_now.clear()
            else:
                failures, is_resuming = 0, False
        return "expired"

    def _seconds_until_proof(self) -> int:
        """The server takes only whole seconds, so the watch ends within the last second before its proof is due."""
        if self._has_backlog:
            return _SECONDS_FOR_BOOKMARK
        left = (self._pace.next_round_at - _AHEAD_OF_ROUND - time.monotonic()) % self._period
        return int(left if left >= 1 else left + self._period)

    def _is_storage_check_due(self) -> bool:
        since_check = time.monotonic() - self._storage_checked_at
        return self.target.kind == self._pace.storage_witness and since_check >= self._pace.interval - self._period / 2

    def _server_went_back(self, route: Direct) -> bool:
        """After etcd was restored from a backup, a watch from our version would be accepted, and then stay quiet."""
        route.log_in()
        head = Api(route, Deadline(CONNECT_SECONDS)).object(f"{self.target.path}?limit=1", _Head)
        self._storage_checked_at = time.monotonic()
        theirs, ours = head.metadata.resource_version, self._version
        return theirs.isdecimal() and ours.isdecimal() and int(theirs) < int(ours)

    def _watch_once(self, route: Direct, decoder: EventDecoder, seconds: int) -> None:
        query = {"watch": 1, "allowWatchBookmarks": "true", "resourceVersion": self._version, "timeoutSeconds": seconds}
        path = with_query(self.target.path, query | {"fieldSelector": self.target.selector})
        self._interruption = Interruption()
        if self._is_closed:
            return
        route.log_in()
        decoder.begin_stream()
        opened_at, opened = now(), time.monotonic()
        waiting_since = opened

        def note_pause() -> None:
            if time.monotonic() - waiting_since >= _DRAINED_SECONDS and not decoder.is_within_event:
                self._has_backlog = False

        def receive(chunk: bytes) -> None:
            nonlocal waiting_since
            has_waited = time.monotonic() - waiting_since > _NO_WAIT_SECONDS
            if waiting_since != opened:  # The wait for the first chunk includes connecting.
                note_pause()
            with reading_reply():
                self._take_in(decoder, chunk, opened_at)
            if has_waited and not self._has_backlog:
                time.sleep(_BATCH_SECONDS)
            waiting_since = time.monotonic()

        accept = accepted_types(self.target.kind)
        response = route.stream(path, accept, seconds + GRACE_SECONDS, receive, self._interruption)
        if response.status != 200:
            raise refusal(response)
        lasted = time.monotonic() - opened
        if decoder.is_within_event or lasted < _LEAST_PROVING_SECONDS:
            raise SourceError("bad_reply", f"{response.server} cut a watch short", "check its health, and any proxy")
        if lasted > seconds + _LATE_SECONDS:
            self._has_backlog = True
        note_pause()
        if not self._has_backlog and lasted >= seconds * _LEAST_SHARE_OF_WATCH:
            # The clock is not asked again, because this process may have been suspended since the server's last word.
            self._prove(opened_at + timedelta(seconds=min(lasted, seconds)))

    def _take_in(self, decoder: EventDecoder, chunk: bytes, opened_at: datetime) -> None:
        for event in decoder.feed(chunk):
            if isinstance(event, Change):
                with self._lock:
                    self._pending.append(event)
                if len(self._pending) >= _MOST_PENDING and len(self.cache().keys) > MAX_OBJECTS:
                    raise Response("the API server", 410).refusal()  # The next list names the limit.
                self._heard_at = time.monotonic()
                if self._pace.wants_changes:
                    self._on_news()
            elif isinstance(event, Bookmark):  # It comes after all that had happened when the watch began.
                self._has_backlog = False
                self._prove(opened_at)
            else:
                raise Response("the API server", event.status).refusal()
            self._version = event.version

    def _prove(self, moment: datetime) -> None:
        was_cut_off = self.trusted_seconds <= 0
        self.proven_at, self.was_proven, self.failure = max(moment, self.proven_at), True, None
        self._heard_at = self._proof_heard_at = time.monotonic()
        if was_cut_off:
            self._on_news()
