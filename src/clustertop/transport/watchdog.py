"""Calls functions at their deadlines, unless they are withdrawn first, as nearly all are.

One thread serves them all. A thread for each would cost about as much as the small request that it guards.
"""

import logging
import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from clustertop.transport.limits import out_of_threads

log = logging.getLogger(__name__)


class _Alarm(NamedTuple):
    due_at: float
    interrupt: Callable[[], None]


class Watchdog:
    """Its thread ends when it wakes and finds nothing to guard."""

    def __init__(self) -> None:
        self._changed = threading.Condition(threading.Lock())
        self._alarms: dict[object, _Alarm] = {}
        self._thread: threading.Thread | None = None
        self._wakes_at = math.inf

    @contextmanager
    def guarding(self, due_at: float, interrupt: Callable[[], None]) -> Iterator[None]:
        """Calls `interrupt`, which must not block, if the block still runs at that time of the monotonic clock."""
        key = object()
        with self._changed:
            if self._thread is None or not self._thread.is_alive():  # A forked process has lost the thread.
                self._thread = _started(self._keep_watch)
            self._alarms[key] = _Alarm(due_at, interrupt)
            if due_at < self._wakes_at:
                self._changed.notify()
        try:
            yield
        finally:
            with self._changed:
                self._alarms.pop(key, None)
                if not self._alarms:
                    self._changed.notify()

    def _keep_watch(self) -> None:
        while alarm := self._next_due():
            try:
                alarm.interrupt()
            except Exception:
                log.exception("interrupting at a deadline failed")

    def _next_due(self) -> _Alarm | None:
        with self._changed:
            while self._alarms:
                key = min(self._alarms, key=lambda key: self._alarms[key].due_at)
                self._wakes_at = self._alarms[key].due_at
                if (seconds := self._wakes_at - time.monotonic()) <= 0:
                    return self._alarms.pop(key)
                self._changed.wait(min(seconds, threading.TIMEOUT_MAX))
            self._thread = None
            return None


def _started(work: Callable[[], None]) -> threading.Thread:
    thread = threading.Thread(target=work, name="clustertop-watchdog", daemon=True)
    try:
        thread.start()
    except RuntimeError:
        raise out_of_threads() from None
    return thread
