"""One moment by which a whole read must end, however many steps it has."""

import math
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import AbstractContextManager
from typing import TypeVar

from clustertop.model import SourceError
from clustertop.transport.limits import out_of_threads
from clustertop.transport.watchdog import Watchdog

CONNECT_SECONDS = 5.0
_SLICE_SECONDS = 0.25
_WATCHDOG = Watchdog()

T = TypeVar("T")


class Deadline:
    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self._end = time.monotonic() + seconds

    @property
    def left(self) -> float:
        return max(0.0, self._end - time.monotonic())

    def check(self, what: str) -> float:
        """Returns the seconds that are left, or raises the time-out of `what` if there are none."""
        if not (left := self.left):
            raise self.error(what)
        return left

    def error(self, what: str) -> SourceError:
        return SourceError(
            "timeout", f"{what} did not answer in full within {self.seconds:g} s", "check it, or raise --timeout"
        )

    def within(self, seconds: float) -> "Deadline":
        """Returns a deadline for one step, which never outlasts this one."""
        return Deadline(seconds) if seconds < self.left else self

    def watchdog(self, interrupt: Callable[[], None]) -> AbstractContextManager[None]:
        """Calls `interrupt` if the block is still running at the deadline.

        A socket's time-out starts again with every byte, so it cannot end a reply that drips.
        """
        return _WATCHDOG.guarding(self._end, interrupt)

    def result(self, future: Future[T], what: str, grace: float = 0.25) -> T:
        """Waits for work that has this deadline too. The grace lets its own, more exact, error win."""
        try:
            return outcome(future, self._end + grace - time.monotonic())
        except TimeoutError:
            raise self.error(what) from None


def in_slices(wait: Callable[[float], object], seconds: float | None = None) -> None:
    """Calls `wait` until it is true or the time is up.

    Python notices a signal that came just before a wait, or to another thread, only when that wait ends. So one long
    wait could ignore Ctrl-C.
    """
    end = time.monotonic() + (math.inf if seconds is None else seconds)
    while not wait(max(0.0, min(_SLICE_SECONDS, end - time.monotonic()))) and time.monotonic() < end:
        pass


def outcome(future: Future[T], seconds: float | None = None) -> T:
    """Waits as `future.result` does, in a way that Ctrl-C can interrupt."""
    if not future.done():
        done = threading.Event()
        future.add_done_callback(lambda _: done.set())
        in_slices(done.wait, seconds)
    return future.result(0)


def in_background(work: Callable[[], T]) -> Future[T]:
    """Runs `work` on a daemon thread. An executor's threads would keep the process from ending on Ctrl-C."""
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except Exception as error:
            future.set_exception(error)

    try:
        threading.Thread(target=run, name="clustertop", daemon=True).start()
    except RuntimeError:
        future.set_exception(out_of_threads())
    return future
