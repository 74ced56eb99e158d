"""Reads one cluster again and again, from lists that streams keep up to date.

`ClusterReader` still decides what to ask for and what a refusal means, and gets its answers from here. Only reads make
lists, so a failure is reported as a one-off read would report it. What cannot be watched is asked for once a round.
"""

import math
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import Any, TypeVar

from clustertop.model import SourceError
from clustertop.model.units import now
from clustertop.sources.base import Attempt, Following
from clustertop.sources.kubernetes import wire
from clustertop.sources.kubernetes.client import identity
from clustertop.sources.kubernetes.client.api import Api, accepted_types
from clustertop.sources.kubernetes.client.cache import Cache, after_list
from clustertop.sources.kubernetes.client.discovery import Discovery, is_discovery
from clustertop.sources.kubernetes.client.reader import EXTRAS_SECONDS, ClusterReader
from clustertop.sources.kubernetes.client.refusals import refusal
from clustertop.sources.kubernetes.client.routes import Direct, Route
from clustertop.sources.kubernetes.client.stream import GRACE_SECONDS, Pace, Stream, Target
from clustertop.sources.kubernetes.wire.events import EventDecoder
from clustertop.sources.kubernetes.wire.lists import Listing
from clustertop.transport.deadline import CONNECT_SECONDS, Deadline, in_background, in_slices
from clustertop.transport.interruption import Interruption

POLL_SECONDS = 300.0
"""How long a list that could not be watched is polled, before a watch is tried again."""
USE_SECONDS = 10.0
"""How long measured use is kept. A metrics server has new figures only every 15 to 60 seconds."""
_MOST_FRUITLESS_LISTS = 3
_NEVER_WATCHED = "NodeMetrics", "PodMetrics"
_DECIDE_WHAT_IS_FREE = "Node", "Pod", "ResourceSlice", "ResourceClaim"
_GATHER_SECONDS = 0.1
"""Changes come in bursts, such as a claim and then its pod, and one read should have them all."""
_SERVER = "the API server"

T = TypeVar("T")


@dataclass
class _Followed:
    stream: Stream
    round_number: int
    """The round in which it was listed."""
    fruitless_lists: int = 0
    """How many lists in a row, before this one, were followed by no watch that worked."""
    polled_until: float = 0.0
    was_watched: bool = False
    has_told_expiry: bool = False
    last_read: Cache | None = None


class Follower:
    """One read may run at a time. `close` may be called at any time, and ends every stream."""

    def __init__(self, route: Route, following: Following) -> None:
        self.route, self._following = route, following
        self._pace = Pace(following.interval, time.monotonic() + following.next_round_in, following.wants_changes)
        self._lock = threading.Lock()
        self._followed: dict[Target, _Followed] = {}
        self._answers: dict[object, Future[Any]] = {}
        """The outcome of each request of this round."""
        self._round_number, self._round_began_at = 0, now()
        self._identity: str | None = None
        self._discovery = Discovery()
        self._has_failed = self._has_said_cut_off = self._has_woken = self._is_closed = False
        self._news = threading.Event()
        in_background(self._tell_news)

    def close(self) -> None:
        self._is_closed = True
        self._news.set()
        self._drop(lambda target: True)

    def read(self, attempt: Attempt, following: Following, namespace: str, context: str | None) -> wire.Records:
        self._following, self._has_woken = following, False
        self._pace.next_round_at = time.monotonic() + following.next_round_in
        if self._has_failed:  # A failure is not to be repeated from memory, and the server may have been replaced.
            self._discovery = Discovery()
        if following.is_round or self._has_failed:
            self._begin_round()
        self._has_failed = True
        try:
            self._check_streams(attempt.deadline)
            records = self._read_lists(attempt, namespace, context)
            if self._identity and records.identity and records.identity != self._identity:
                self._drop(lambda target: True)  # Another cluster answers at this address now.
                self._discovery = Discovery()
                self._begin_round()
                records = self._read_lists(attempt, namespace, context)
            self._identity, self._has_failed = records.identity or self._identity, False
            return records
        finally:
            self._news.set()

    def _begin_round(self) -> None:
        with self._lock:
            self._round_number, self._round_began_at = self._round_number + 1, now()
            # A long list that is still on its way is not asked for a second time.
            self._answers = {
                key: answer for key, answer in self._answers.items() if isinstance(key, Target) and not answer.done()
            }

    def _check_streams(self, deadline: Deadline) -> None:
        """The first read after a stream was cut off fails at once. Later ones let it resume, or else list again."""
        self._raise_if_newly_cut_off()
        if self._cut_off() and isinstance(self.route, Direct):
            response = self.route.stream("/version", accepted_types(), CONNECT_SECONDS, len, Interruption())
            if response.status == 401:
                raise refusal(response)
            for stream in self._cut_off():
                stream.retry_now()
            patience = deadline.within(min(1 + GRACE_SECONDS, deadline.left / 2))
            while patience.left and any(stream.state == "watching" for stream in self._cut_off()):
                time.sleep(_GATHER_SECONDS)
        self._has_said_cut_off = bool(self._cut_off())

    def _raise_if_newly_cut_off(self) -> None:
        if self._has_said_cut_off or not (streams := self._cut_off()):
            return
        self._has_said_cut_off = True
        identity.forget(self.route)
        what = f"the watch of {streams[0].target.path.rpartition('/')[2]} is cut off"
        if cause := streams[0].failure:
            advice = "check the network" if cause.code == "timeout" else cause.failure.advice
            raise cause.amended(what=f"{what}: {cause.failure.what}", advice=advice)
        raise SourceError("timeout", f"{what}: {_SERVER} has gone silent", "check the network")

    def _read_lists(self, attempt: Attempt, namespace: str, context: str | None) -> wire.Records:
        api = _FollowedApi(self, attempt.deadline)
        reading = in_background(partial(ClusterReader(self.route, attempt, namespace, api).read, context))

        def has_ended(seconds: float) -> bool:
            """A request to a silent server lasts until the deadline, and the old figures must not pass for new."""
            self._raise_if_newly_cut_off()
            return not wait([reading], seconds).not_done

        in_slices(has_ended)
        records, proven = reading.result(), api.proven.copy()
        self._drop(lambda target: target not in proven and target not in api.under_way)
        self._has_said_cut_off = False
        self._pace.storage_witness = "Pod" if records.nodes is None else "Node"  # Nodes are fewer, and so cheaper.
        records.observed_at = min([self._round_began_at, *proven.values()])
        return records

    def once_a_round(self, key: object, request: Callable[[], T], deadline: Deadline) -> T:
        """Repeats this round's answer or failure, so that a read between two rounds asks the server nothing."""
        with self._lock:
            if is_new := key not in self._answers:
                self._answers[key] = Future()
            answer: Future[T] = self._answers[key]
        if is_new:
            try:
                answer.set_result(request())
            except Exception as error:
                answer.set_exception(error)
        elif not answer.done() and not isinstance(key, Target):  # The round has already waited for it in vain.
            raise Deadline(EXTRAS_SECONDS).error(_SERVER)
        try:
            return deadline.result(answer, _SERVER)
        except SourceError as error:
            raise error.amended() from None  # A copy, because each raise makes an error's traceback longer.

    def discovered(self, path: str, request: Callable[[], T], deadline: Deadline, seconds: float = math.inf) -> T:
        """Also repeats an earlier round's answer, if the server still has the same API groups."""
        discovery = self._discovery
        self.once_a_round("/apis", partial(discovery.check_groups, Api(self.route, deadline)), deadline)
        return self.once_a_round(path, partial(discovery.answer, path, request, seconds), deadline)

    def current(self, target: Target, list_anew: Callable[[], Listing], deadline: Deadline) -> tuple[Listing, datetime]:
        """Returns the objects, and the moment up to which they are known to be right."""
        followed = self._followed.get(target)
        if followed is None or self._needs_list(followed):
            with self._lock:
                if (answer := self._answers.get(target)) and answer.done() and not answer.exception():
                    del self._answers[target]
            followed = self.once_a_round(target, partial(self._list, target, list_anew), deadline)
        proven_at = followed.stream.proven_at  # It goes first, so that it claims nothing that the listing lacks.
        followed.last_read, listing = followed.stream.listing()
        return listing, proven_at

    def _needs_list(self, followed: _Followed) -> bool:
        if followed.stream.state == "polled":
            return followed.round_number != self._round_number
        return followed.stream.state == "expired" or followed.stream.trusted_seconds <= 0

    def _list(self, target: Target, list_anew: Callable[[], Listing]) -> _Followed:
        listed_at, round_number, listing = now(), self._round_number, list_anew()
        before = self._followed.get(target)
        cache = after_list(before.stream.cache() if before else Cache(), listing)
        followed = _Followed(Stream(target, cache, listed_at, self._pace, self._note_news), round_number)
        if before and before.was_watched:
            followed.fruitless_lists = 0 if before.stream.was_proven else before.fruitless_lists + 1
            if before.stream.state == "polled" or followed.fruitless_lists >= _MOST_FRUITLESS_LISTS:
                followed.polled_until = time.monotonic() + POLL_SECONDS
        elif before:
            followed.polled_until = before.polled_until
        with self._lock:
            if replaced := self._followed.get(target):
                replaced.stream.close()
            self._followed[target] = followed
            may_watch = listing.version and time.monotonic() >= followed.polled_until and not self._is_closed
            if may_watch and isinstance(self.route, Direct):
                followed.was_watched = True
                listing.forget_objects()
                followed.stream.watch(self.route, listing.version, EventDecoder(listing))
        self._news.set()
        return followed

    def _drop(self, is_unwanted: Callable[[Target], bool]) -> None:
        with self._lock:
            for target in [target for target in self._followed if is_unwanted(target)]:
                self._followed.pop(target).stream.close()

    def _all_followed(self) -> list[_Followed]:
        with self._lock:
            return list(self._followed.values())

    def _cut_off(self) -> list[Stream]:
        return [followed.stream for followed in self._all_followed() if followed.stream.trusted_seconds <= 0]

    def _note_news(self) -> None:
        if not self._has_woken and not self._news.is_set():
            self._news.set()

    def _tell_news(self) -> None:
        """Asks for a read whenever one would show something that should not wait for the next round."""
        while not self._is_closed:
            trusted = [followed.stream.trusted_seconds for followed in self._all_followed()]
            self._news.wait(min([seconds for seconds in trusted if 0 < seconds < math.inf], default=None))
            time.sleep(_GATHER_SECONDS)
            self._news.clear()
            if not self._has_woken and not self._is_closed and self._has_news():
                self._has_woken = True
                self._following.wake()

    def _has_news(self) -> bool:
        if bool(self._cut_off()) != self._has_said_cut_off:
            return True
        everything = [followed for followed in self._all_followed() if followed.last_read is not None]
        expired = [followed for followed in everything if followed.stream.state == "expired"]
        if not all(followed.has_told_expiry for followed in expired):
            for followed in expired:
                followed.has_told_expiry = True  # If this read cannot list it, the rounds go on trying.
            return True
        if self._has_said_cut_off:
            return False
        # A new node beside the pods of the last round would look empty.
        polled = {followed.stream.target.kind for followed in everything if followed.stream.state == "polled"}
        if not self._following.wants_changes or not polled.isdisjoint(_DECIDE_WHAT_IS_FREE):
            return False
        return any(followed.stream.cache() is not followed.last_read for followed in everything)


class _FollowedApi(Api):
    """The API as one read sees it."""

    def __init__(self, follower: Follower, deadline: Deadline) -> None:
        super().__init__(follower.route, deadline)
        self._follower = follower
        self.proven: dict[Target, datetime] = {}
        self.under_way: set[Target] = set()

    def once_a_round(self, key: str, request: Callable[[], T]) -> T:
        return self._follower.once_a_round(key, request, self._deadline)

    def object(self, path: str, shape: type[T]) -> T:
        ask = self._follower.discovered if is_discovery(path) else self._follower.once_a_round
        return ask(path, partial(super().object, path, shape), self._deadline)

    def list(self, path: str, kind: str, selector: str = "", progress: Callable[[int], None] | None = None) -> Listing:
        if kind in _NEVER_WATCHED:
            return self._follower.discovered(path, partial(super().list, path, kind), self._deadline, USE_SECONDS)
        target = Target(path, kind, selector)
        list_anew = partial(self._list, path, kind, selector, progress, with_uids=True)
        self.under_way.add(target)
        try:
            listing, self.proven[target] = self._follower.current(target, list_anew, self._deadline)
        finally:
            self.under_way.discard(target)
        return listing
