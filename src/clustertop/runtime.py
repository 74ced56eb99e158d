"""How our programs tune Python's garbage collector, its thread switching, its exit and the C allocator.

These settings hold for the whole process, so only a program makes them. The library leaves its host's as they are.
"""

import atexit
import gc
import os
import resource
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

_ALLOCATIONS_BETWEEN_COLLECTIONS = 50_000
_EXIT_OUTPUT_LOST = 120
"""The status with which Python itself ends when it cannot flush the output."""
_SWITCH_SECONDS = 0.001
_M_MMAP_THRESHOLD = -3
_M_ARENA_MAX = -8
_LARGE_BUFFER_BYTES = 128 * 1024


def collect_garbage_less_often() -> None:
    """A big cluster is very many small records with no cycles among them, so searching them often is wasted time."""
    gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS)


def exempt_existing_objects() -> None:
    """Keeps every object that exists now out of later searches for cycles, including the one that Python makes at exit.

    A search holds up all threads, and takes longer the more objects it has to look at.
    """
    gc.freeze()


@contextmanager
def quick_exit() -> Iterator[None]:
    """Wraps a whole program. Once that calls `sys.exit`, Python will not take every module and object apart.

    Threads are still waited for, the program's `atexit` functions run, and its output is flushed. If something else,
    such as a tool that measures coverage, has already registered such a function, Python ends as usual.
    """
    status: object = None

    def leave() -> None:
        if isinstance(status, int):
            os._exit(status if _flush_output() else _EXIT_OUTPUT_LOST)

    # The first to be registered is the last to run, so `leave` would cut off any that came before it.
    if not atexit._ncallbacks():
        atexit.register(leave)
    try:
        yield
    except SystemExit as end:
        status = end.code
        raise


def _flush_output() -> bool:
    """Whether all was written. A failure cannot be left for Python to report, since a second flush may not fail."""
    is_written = True
    for stream in sys.stdout, sys.stderr:
        try:
            if stream is not None and not stream.closed:
                stream.flush()
        except OSError as error:
            is_written = False
            with suppress(OSError):
                os.write(2, f"error: cannot write the output ({error.strerror})\n".encode())
    return is_written


def switch_threads_quickly() -> None:
    """Lets a key press or an HTTP request in sooner while another thread converts a big cluster.

    Either passes through several threads, and waits one switch interval for the interpreter's lock at each of them.
    """
    sys.setswitchinterval(_SWITCH_SECONDS)


def return_large_buffers_to_system() -> None:
    """Left alone, glibc learns that replies are large and keeps one reply's worth of memory for each thread."""
    _set_allocator_option(_M_MMAP_THRESHOLD, _LARGE_BUFFER_BYTES)


def spare_address_space() -> None:
    """glibc reserves 64 MiB for each thread, so a few clusters would use up a login node's `ulimit -v` of 1 GiB."""
    if resource.getrlimit(resource.RLIMIT_AS)[0] != resource.RLIM_INFINITY:
        _set_allocator_option(_M_ARENA_MAX, 1)


def _set_allocator_option(option: int, value: int) -> None:
    with suppress(ImportError, OSError, AttributeError):  # Only glibc has mallopt.
        import ctypes

        ctypes.CDLL(None).mallopt(option, value)


def free_failed_replies() -> float:
    """Searches for cycles now, and returns the seconds of CPU that this took.

    A failure's traceback can be a cycle that holds a whole reply. Python schedules its own searches by the number of
    objects and not by their size, so it would let hundreds of those pile up.
    """
    cpu_before = time.thread_time()
    gc.collect()
    return time.thread_time() - cpu_before
