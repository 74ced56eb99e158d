"""Spares a cluster that is read again and again the requests whose answers cannot have changed.

A read asks for the server's version, and for each add-on whether it is there. One request for `/apis` tells whether
any add-on has come or gone, so the other answers are kept for as long as that one stays the same.
"""

import math
import re
import time
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from msgspec import Raw, Struct

from clustertop.model import SourceError
from clustertop.sources.kubernetes.client.api import Api

KEEP_SECONDS = 300.0
"""An upgrade behind a load balancer can change the version, and neither the groups nor any stream."""
_PATHS = re.compile(r"/version|/apis/[^/]+")
_NO_GROUP_LIST = "not_found", "forbidden", "refused", "bad_reply"

T = TypeVar("T")


class _GroupList(Struct):
    groups: Raw


class _Kept(NamedTuple):
    outcome: Any
    """The answer, or the error that says that there is no such thing."""
    until: float


def is_discovery(path: str) -> bool:
    return bool(_PATHS.fullmatch(path))


class Discovery:
    def __init__(self) -> None:
        self._groups: Raw | None = None
        self._kept: dict[str, _Kept] = {}
        self._kept_until = 0.0

    def check_groups(self, api: Api) -> None:
        """Call it once a round, before `answer`."""
        try:
            groups = api.object("/apis", _GroupList).groups
        except SourceError as error:
            if error.code not in _NO_GROUP_LIST:
                raise
            groups = None
        if groups is None or groups != self._groups:
            # This round's answers are not kept either, since another of the cluster's servers may still lag behind.
            self._groups, self._kept, self._kept_until = groups, {}, 0.0
        elif time.monotonic() >= self._kept_until:
            self._kept, self._kept_until = {}, time.monotonic() + KEEP_SECONDS

    def answer(self, path: str, request: Callable[[], T], seconds: float = math.inf) -> T:
        """Repeats an answer for at most so many `seconds`. Of the errors, only a 404 is repeated."""
        answers = self._kept
        if (kept := answers.get(path)) is None or time.monotonic() >= kept.until:
            until = time.monotonic() + seconds
            try:
                kept = _Kept(request(), until)
            except SourceError as error:
                if error.code != "not_found":
                    raise
                kept = _Kept(error.amended(), math.inf)
            answers[path] = kept
        if isinstance(kept.outcome, SourceError):
            raise kept.outcome.amended()  # A copy, because each raise makes an error's traceback longer.
        answer: T = kept.outcome
        return answer
