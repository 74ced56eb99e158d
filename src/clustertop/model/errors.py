"""Two kinds of error: the user's set-up is wrong, or a cluster could not be read.

Why a cluster could not be read is a record, `Failure`. Its sentence is made last, and no code reads it back. The
place that raises knows what happened, so it states whatever `doctor` or a caller needs to know:

    raise SourceError(
        "forbidden",
        f"{server} refused to list its jobs",
        "ask its administrator for access",
        reached=True,
        logged_in=True,
        fix=Fix("ask the administrator to run this", 'qmgr -c "set server query_other_jobs = True"'),
    )

A caller that knows more adds it, and keeps the rest:

    except SourceError as error:
        if error.failure.http_status == 404:
            raise error.amended(advice="check the version of the API") from None
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from enum import Enum
from typing import Any, Literal

from msgspec import Struct

ErrorCode = Literal[
    "unreachable",
    "timeout",
    "tls",
    "unauthorized",
    "forbidden",
    "not_found",
    "refused",
    "bad_reply",
    "too_large",
    "unreadable",
    "command_failed",
    "config",
    "internal",
]

StepName = Literal["config", "connection", "login", "permissions", "data", "version", "time", "prometheus"]
"""The steps of a read, in the order in which `doctor` reports them."""


class Fix(Struct, frozen=True):
    """A longer remedy than fits into an error's sentence. Only `doctor` shows it."""

    text: str
    snippet: str | None = None
    """What `text` says to run or apply, exactly as it must be."""


@dataclass(frozen=True, kw_only=True)
class Failure:
    """Why a cluster, or a part of one, could not be read. Only its code and its sentence enter a Report."""

    code: ErrorCode
    what: str
    """What failed, such as "head:6820 answered HTTP 401"."""
    advice: str
    """What to try next, such as "renew the token"."""
    step: StepName | None = None
    """The step that failed, where it is not the usual one for the code."""
    cause: Enum | None = None
    """Tells apart failures that share a code. Each transport and source has its own enum."""
    http_status: int | None = None
    reached: bool = False
    """Whether the cluster's own server answered. An answer from a proxy or a login service does not count."""
    logged_in: bool = False
    """Whether the server knew who asked."""
    user: str | None = None
    """The name by which the server knew the user, if it said so."""
    fix: Fix | None = None
    output: str | None = field(default=None, repr=False)
    """What a helper program printed. It can hold a secret, so it is shown only on the user's own stderr."""

    def __str__(self) -> str:
        return f"{self.what}; {self.advice}" if self.advice else self.what


class ClustertopError(Exception):
    """Base of every error that clustertop raises. Its text says what failed and what to try."""


class ConfigError(ClustertopError):
    """An address, option or config file is wrong."""


class SourceError(ClustertopError):
    """Raises a `Failure`, whose fields are its arguments. `collect` turns it into a Report."""

    def __init__(
        self,
        code: ErrorCode,
        what: str,
        advice: str,
        *,
        step: StepName | None = None,
        cause: Enum | None = None,
        http_status: int | None = None,
        reached: bool = False,
        logged_in: bool = False,
        user: str | None = None,
        fix: Fix | None = None,
        output: str | None = None,
    ) -> None:
        self.failure = Failure(
            code=code,
            what=what,
            advice=advice,
            step=step,
            cause=cause,
            http_status=http_status,
            reached=reached,
            logged_in=logged_in,
            user=user,
            fix=fix,
            output=output,
        )
        super().__init__(str(self.failure))

    def amended(self, **changes: Any) -> "SourceError":
        """Returns a plain SourceError whose failure differs from this one's in the given fields."""
        return SourceError(**vars(replace(self.failure, **changes)))

    @property
    def code(self) -> ErrorCode:
        return self.failure.code

    @property
    def what(self) -> str:
        return self.failure.what

    @property
    def advice(self) -> str:
        return self.failure.advice

    @property
    def output(self) -> str | None:
        return self.failure.output


@contextmanager
def reading_reply() -> Iterator[None]:
    """Surrounds the reading of what a cluster's server sent. A failure in it proves that the server was reached."""
    try:
        yield
    except SourceError as error:
        error.failure = replace(error.failure, reached=True)
        raise
