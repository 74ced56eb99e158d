"""Runs slow work on another thread, so that it never delays a key press."""

import asyncio
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import nullcontext
from contextvars import copy_context
from datetime import datetime
from functools import partial
from typing import Any, TypeVar

from textual.dom import DOMNode

from clustertop.model.units import as_if_at

_SLOW_SECONDS = 0.3
_FREED_AT_ONCE = 2000

T = TypeVar("T")


class Background:
    """Runs one worker at a time. There is no queue: the owner asks again when it ends, so outdated work never runs."""

    def __init__(self, app: DOMNode, on_end: Callable[[], object]) -> None:
        self._app, self._on_end = app, on_end
        self.busy = False
        self._started_at = 0.0

    @property
    def slow(self) -> bool:
        """Whether the work has run for long enough that the user should be told."""
        return self.busy and time.monotonic() - self._started_at > _SLOW_SECONDS

    def run(
        self, work: Callable[[], T], done: Callable[[T], object] = lambda result: None, at: datetime | None = None
    ) -> None:
        """`done` runs on the drawing thread. With `at`, the work reckons every age from that moment."""

        async def worker() -> None:
            # Textual's thread workers are waited for at the exit, so a store that hangs would keep `q` from quitting.
            result: Future[T] = Future()
            fulfil = partial(copy_context().run, _fulfil, result, work, at)  # The context has the viewer's time zone.
            threading.Thread(target=fulfil, daemon=True, name="clustertop-view").start()
            done(await asyncio.wrap_future(result))
            self.busy = False
            self._on_end()

        self.busy, self._started_at = True, time.monotonic()
        self._app.run_worker(worker)  # type: ignore[arg-type]


def _fulfil(result: Future[T], work: Callable[[], T], at: datetime | None) -> None:
    if result.set_running_or_notify_cancel():
        try:
            with as_if_at(at) if at else nullcontext():
                result.set_result(work())
        except Exception as error:
            result.set_exception(error)


def free_later(*lists: list[Any]) -> None:
    """Empties the lists on another thread, a slice at a time. Freeing many objects at once would stop every thread."""

    def empty() -> None:
        for items in lists:
            while items:
                del items[-_FREED_AT_ONCE:]

    if any(len(items) > _FREED_AT_ONCE for items in lists):
        threading.Thread(target=empty, daemon=True, name="clustertop-view").start()
