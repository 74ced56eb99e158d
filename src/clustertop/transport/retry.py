"""How long to wait before trying again. Everything that repeats after a failure takes its pauses from here."""

import time
from collections.abc import Callable
from typing import TypeVar

from msgspec import Struct

from clustertop.transport.deadline import Deadline

T = TypeVar("T")

_MAX_EXPONENT = 64
"""Far beyond any longest pause, and low enough that a long outage cannot overflow a float."""


class RetryPolicy(Struct, frozen=True, kw_only=True):
    """Pauses that start at `first` seconds and grow by `factor` with each failure, up to `longest`."""

    first: float
    longest: float
    factor: float = 2.0

    def pause(self, failures: int) -> float:
        """The seconds to wait after this many failures in a row, counting from 1."""
        return min(self.first * self.factor ** min(failures - 1, _MAX_EXPONENT), self.longest)

    def call(
        self,
        request: Callable[[], T],
        deadline: Deadline,
        *,
        tries: int,
        should_retry: Callable[[T], bool],
        asked_pause: Callable[[T], float | None] = lambda reply: None,
    ) -> T:
        """Repeats `request` while its reply calls for that and the deadline leaves time, and returns the last reply.

        A pause that the reply asks for, as HTTP's Retry-After does, takes the place of the policy's own.
        """
        reply = request()
        for failures in range(1, tries):
            if not should_retry(reply):
                break
            asked = asked_pause(reply)
            pause = self.pause(failures) if asked is None else asked
            if pause >= deadline.left:
                break
            time.sleep(pause)
            reply = request()
        return reply
