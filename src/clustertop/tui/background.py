"""Work that must not hold up a key."""

import threading
import time
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

_NOTICED_SECONDS = 0.3
_FREED_AT_ONCE = 2000

T = TypeVar("T")
Post = Callable[[Callable[[], object]], object]
"""Has the drawing thread make a call, and draw afterwards. Any thread may use it."""


class Background:
    """One piece of work at a time. Its owner asks again when that is done, so only the newest wish is worked on."""

    def __init__(self, post: Post) -> None:
        self._post = post
        self.busy = False
        self._started_at = 0.0

    @property
    def slow(self) -> bool:
        """Whether it has been busy for long enough to say so."""
        return self.busy and time.monotonic() - self._started_at > _NOTICED_SECONDS

    def run(self, work: Callable[[], T], done: Callable[[T], object] = lambda result: None) -> None:
        """`done` runs on the drawing thread, where an error of `work` is raised too."""

        def finish(result: T) -> None:
            self.busy = False
            done(result)

        def attempt() -> None:
            try:
                self._post(partial(finish, work()))
            except Exception as error:
                self._post(partial(_raise, error))

        self.busy, self._started_at = True, time.monotonic()
        threading.Thread(target=attempt, daemon=True, name="clustertop-view").start()


def let_go(*lists: list[Any]) -> None:
    """Empties them on another thread, a slice at a time. Freeing many objects at once would stop every thread."""

    def empty() -> None:
        for items in lists:
            while items:
                del items[-_FREED_AT_ONCE:]

    if any(len(items) > _FREED_AT_ONCE for items in lists):
        threading.Thread(target=empty, daemon=True, name="clustertop-view").start()


def _raise(error: Exception) -> None:
    raise error
