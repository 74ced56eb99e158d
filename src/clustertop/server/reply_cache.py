"""How readers who ask the same question share one answer, and how different questions take turns."""

import asyncio
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field

from clustertop.answers import catalog
from clustertop.model import SourceError
from clustertop.model.units import MIB
from clustertop.server.replies import Reply
from clustertop.transport.deadline import in_background

WORKERS = 3
"""More threads would only share one interpreter, and slow down scrapes and collection."""
LONGEST_WAIT = 30.0
_MOST_KEPT, _MOST_KEPT_BYTES = 256, 128 * MIB


class Turns:
    """A search that is typed asks anew at every key. So searches wait in a line of their own, and hold up nobody else.

    They go one at a time, because the first makes the texts that the others look in. The catalog's slow tables, which
    could otherwise take every worker for many seconds, have such a line too.
    """

    def __init__(self) -> None:
        self.questions = asyncio.Semaphore(WORKERS)
        self._searches, self._slow = asyncio.Semaphore(1), asyncio.Semaphore(1)
        self._slow_names = {name for name, entry in catalog.entries().items() if entry.is_slow}

    def line_for(self, path: str, *, is_search: bool) -> asyncio.Semaphore:
        """The API's and the page's routes of a table all end with its name."""
        if path.rpartition("/")[2] in self._slow_names:
            return self._slow
        return self._searches if is_search else self.questions


@dataclass
class _PendingReply:
    task: asyncio.Task[Reply] = field(init=False)
    readers: int = 0
    begun: bool = False
    """A thread cannot be stopped, so from then on the answer is finished and kept for whoever asks next."""


class ReplyCache:
    """The replies that are being worked out, and those asked for last. Only the event loop's thread uses it."""

    def __init__(self) -> None:
        self._pending: dict[Hashable, _PendingReply] = {}
        self._kept: dict[Hashable, Reply] = {}

    async def get(self, key: Hashable, work: Callable[[], Reply], workers: asyncio.Semaphore) -> Reply:
        """If every reader is cancelled before the question's turn comes, `work` is never called."""
        if kept := self._kept.pop(key, None):
            self._kept[key] = kept
            return kept
        if (pending := self._pending.get(key)) is None:
            pending = self._pending[key] = _PendingReply()
            pending.task = asyncio.create_task(self._answer(key, pending, work, workers))
        pending.readers += 1
        try:
            return await asyncio.shield(pending.task)
        finally:
            pending.readers -= 1
            if not pending.readers and not pending.begun and pending.task.cancel():
                del self._pending[key]

    async def _answer(
        self, key: Hashable, pending: _PendingReply, work: Callable[[], Reply], workers: asyncio.Semaphore
    ) -> Reply:
        try:
            async with asyncio.timeout(LONGEST_WAIT):
                await workers.acquire()
        except TimeoutError:
            del self._pending[key]
            return _busy("too many different questions are waiting")
        pending.begun = True
        try:
            reply = await asyncio.shield(asyncio.wrap_future(in_background(work)))
        except SourceError:
            return _busy("the system allows no further thread")
        finally:
            workers.release()
            del self._pending[key]
        if reply.status < 500:
            self._keep(key, reply)
        return reply

    def _keep(self, key: Hashable, reply: Reply) -> None:
        """Makes room by dropping the oldest replies. The new one is kept whatever its size."""
        size = sum(len(kept.body) for kept in self._kept.values())
        while len(self._kept) >= _MOST_KEPT or size > _MOST_KEPT_BYTES:
            size -= len(self._kept.pop(next(iter(self._kept))).body)
        self._kept[key] = reply


def _busy(cause: str) -> Reply:
    return Reply.error(503, "busy", f"{cause}; try again", {"Retry-After": "10"})
