"""Records a running Monitor's readings in the background. Whatever happens to the store, it never holds a read up."""

import logging
import threading
import time
from collections.abc import Callable
from typing import Self

from clustertop.fleet.reading import Reading
from clustertop.history.recorder import Recorder, complaint_about
from clustertop.history.writer import REFUSALS, Outcome
from clustertop.model import ClustertopError, SourceError
from clustertop.model.recording import RecordingHealth

log = logging.getLogger(__name__)

MOST_WAITING = 3
"""How many readings of one cluster may wait to be stored. Each holds a whole snapshot, so older ones are dropped."""
STOP_SECONDS = 5.0
_LOOK_AT_ACCOUNTING_SECONDS = 300.0
_RETRY_MISSING_ACCOUNTING_SECONDS = 86_400.0

Route = tuple[str, str]


class RecordingSubscriber:
    """Subscribe it to a Monitor, and use it in a `with` block. It says each trouble once, and again when it is over."""

    def __init__(self, recorder: Recorder, say: Callable[[str], object]) -> None:
        self._recorder, self._say = recorder, say
        self._changed = threading.Condition()
        self._waiting: list[Reading] = []
        self._to_account: dict[Route, Reading] = {}
        self._account_at: dict[Route, float] = {}
        self._troubles: dict[object, str] = {}
        self._is_stopping = False
        self._is_writing, self._stored, self._lost = True, 0, 0
        self._storing = threading.Thread(target=self._keep_storing, daemon=True, name="clustertop-recorder")

    def __enter__(self) -> Self:
        self._storing.start()
        threading.Thread(target=self._keep_accounting, daemon=True, name="clustertop-accounting").start()
        return self

    def __exit__(self, *error: object) -> None:
        with self._changed:
            self._is_stopping = True
            self._changed.notify_all()
        self._storing.join(STOP_SECONDS)

    def __call__(self, reading: Reading) -> None:
        with self._changed:
            same = [position for position, other in enumerate(self._waiting) if _route(other) == _route(reading)]
            if len(same) >= MOST_WAITING:
                self._lose(self._waiting.pop(same[0]))
            self._waiting.append(reading)
            self._changed.notify_all()

    @property
    def health(self) -> RecordingHealth:
        return RecordingHealth(self._is_writing, self._stored, self._lost)

    def _lose(self, reading: Reading) -> None:
        with self._changed:
            self._is_writing = False
            if reading.report.snapshot:
                self._lost += 1

    def _keep_storing(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._waiting or self._is_stopping)
                if not self._waiting:
                    break
                reading = self._waiting.pop(0)
            self._store(reading)
        self._recorder.close()

    def _store(self, reading: Reading) -> None:
        name, route = reading.report.cluster, _route(reading)
        try:
            outcome = self._recorder.store(reading)
        except Exception as error:
            self._lose(reading)
            self._trouble(None, f"history is not being recorded: {_told(error)}")
            return
        if outcome is None or outcome == Outcome.FAILED:
            return
        if complaint := complaint_about(outcome):
            self._trouble(route, f"{name} is not recorded here: {complaint}")
        elif outcome == Outcome.STORED:
            self._mended(route, f"{name} is recorded here from now on")
        if outcome in REFUSALS:
            self._lose(reading)
            return
        self._mended(None, "history is being recorded again")
        with self._changed:
            self._is_writing = True
            if outcome == Outcome.STORED:
                self._stored += 1
            if not complaint and time.monotonic() >= self._account_at.get(route, 0):
                self._account_at[route] = time.monotonic() + _LOOK_AT_ACCOUNTING_SECONDS
                self._to_account[route] = reading
                self._changed.notify_all()

    def _keep_accounting(self) -> None:
        """It has its own thread, because a scheduler may take minutes to answer."""
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._to_account or self._is_stopping)
                if self._is_stopping:
                    return
                route, reading = self._to_account.popitem()
            try:
                self._recorder.import_accounting(reading)
            except Exception as error:
                if isinstance(error, SourceError) and error.code == "not_found":
                    self._account_at[route] = time.monotonic() + _RETRY_MISSING_ACCOUNTING_SECONDS
                trouble = f"{route[1]}: jobs that are too short to see are not recorded: {_told(error)}"
                self._trouble(("accounting", route), trouble)
            else:
                self._mended(("accounting", route), f"{route[1]}: its accounting is recorded again")

    def _trouble(self, subject: object, sentence: str) -> None:
        if self._troubles.get(subject) != sentence:
            self._troubles[subject] = sentence
            self._say(sentence)

    def _mended(self, subject: object, sentence: str) -> None:
        if self._troubles.pop(subject, None):
            self._say(sentence)


def _route(reading: Reading) -> Route:
    return reading.entry.name, reading.report.cluster


def _told(error: Exception) -> str:
    if isinstance(error, ClustertopError):
        return str(error)
    log.debug("recording failed", exc_info=error)
    return f"clustertop failed ({type(error).__name__}); please report it, with --debug's output"
