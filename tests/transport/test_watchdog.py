"""One thread guards every deadline."""

import threading
import time

from clustertop.transport.watchdog import Watchdog
from tests.support.programs import wait_for

HOUR = 3600


def test_a_nearer_deadline_does_not_wait_for_a_later_one():
    watchdog, late, soon = Watchdog(), threading.Event(), threading.Event()
    with watchdog.guarding(time.monotonic() + HOUR, late.set):
        for _ in range(3):
            soon.clear()
            with watchdog.guarding(time.monotonic() + 0.01, soon.set):
                assert soon.wait(60)
    assert not late.is_set()


def test_a_block_that_has_ended_is_not_interrupted():
    watchdog, ended, later = Watchdog(), threading.Event(), threading.Event()
    due_at = time.monotonic() + 0.5
    with watchdog.guarding(due_at + 0.01, later.set):
        with watchdog.guarding(due_at, ended.set):
            pass
        assert later.wait(60)
    assert not ended.is_set()


def test_an_interruption_that_fails_spares_the_others():
    watchdog, second = Watchdog(), threading.Event()
    with watchdog.guarding(0, lambda: 1 / 0), watchdog.guarding(time.monotonic() + 0.01, second.set):
        assert second.wait(60)


def test_the_thread_ends_with_the_last_block_and_starts_again():
    watchdog, before, due = Watchdog(), set(threading.enumerate()), threading.Event()
    with watchdog.guarding(time.monotonic() + HOUR, due.set):
        (thread,) = (thread for thread in set(threading.enumerate()) - before if "watchdog" in thread.name)
    wait_for("the thread to end", lambda: not thread.is_alive())
    with watchdog.guarding(0, due.set):
        assert due.wait(60)
