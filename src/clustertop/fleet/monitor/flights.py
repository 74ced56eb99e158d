"""The threads and the one lock behind a Monitor."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeVar

from clustertop.fleet.collect import GRACE_SECONDS
from clustertop.transport import memory
from clustertop.transport.deadline import Deadline

T = TypeVar("T")


@dataclass(eq=False)
class Flight:
    """A listing or a read, on a thread of its own."""

    expires_at: float
    give_up: Callable[[], None]
    running: bool = True
    overdue: bool = False
    """It was given up at its deadline, and what it finds will be ignored."""
    note: str = ""


class Flights:
    """All of a Monitor's state changes inside `changing`, and so do all calls of the other methods here."""

    def __init__(self, clock: Callable[[], float]) -> None:
        self.clock = clock
        self.lock = threading.Condition()
        self.version = 0
        self._awaited: set[Flight] = set()
        self._afterwards: list[Callable[[], object]] = []

    @contextmanager
    def changing(self) -> Iterator[None]:
        with self.lock:
            yield
            calls, self._afterwards = self._afterwards, []
        for call in calls:
            call()

    def afterwards(self, call: Callable[[], object]) -> None:
        """For whatever can block or call back, which must not happen under the lock."""
        self._afterwards.append(call)

    def changed(self) -> None:
        """There is something new to show."""
        self.version += 1
        self.lock.notify_all()

    def launch(
        self, name: str, deadline: Deadline, work: Callable[[Flight], T], landed: Callable[[T | Exception], None]
    ) -> Flight:
        """`landed` is called once, inside `changing`: when `work` ends, or else at its deadline."""
        flight = Flight(self.clock() + deadline.left + GRACE_SECONDS, lambda: landed(deadline.error(name)))

        def end(outcome: T | Exception) -> None:
            with self.changing():
                flight.running = False
                if not flight.overdue:
                    self._awaited.remove(flight)
                    landed(outcome)
                flight.give_up = _nothing  # which lets go of the bytes that a read of a file holds

        def run() -> None:
            try:
                outcome = work(flight)
            except Exception as error:
                end(error)
            else:
                end(outcome)

        def start() -> None:
            memory.spare_address_space()
            try:
                threading.Thread(target=run, daemon=True, name="clustertop").start()
            except RuntimeError:
                end(memory.out_of_threads())

        self._awaited.add(flight)
        self.lock.notify_all()
        self.afterwards(start)
        return flight

    def expiries(self) -> list[float]:
        return [flight.expires_at for flight in self._awaited]

    def give_up_overdue(self) -> None:
        now = self.clock()
        for flight in [flight for flight in self._awaited if flight.expires_at <= now]:
            self._awaited.remove(flight)
            flight.overdue = True
            flight.give_up()


def _nothing() -> None:
    pass
