"""Past jobs from slurmrestd's slurmdb API. It lists every run, whole, unless a query sets one of its flags."""

from collections.abc import Callable
from contextlib import suppress
from urllib.parse import quote, urlencode

from msgspec import Struct
from msgspec.json import Decoder

from clustertop.model import SourceError
from clustertop.sources.base import Attempt
from clustertop.sources.slurm import wire
from clustertop.sources.slurm.client.live_accounting import NO_DATABASE, Database, LiveAccounting, Rows
from clustertop.sources.slurm.wire import sacct_json
from clustertop.sources.slurm.wire.replies import decode_reply
from clustertop.sources.slurm.wire.shapes import Words, as_words
from clustertop.text import some_of
from clustertop.transport.deadline import Deadline
from clustertop.transport.decoding import decode_json

_WHAT = "the reply from slurmrestd"


class _User(Struct):
    administrator_level: Words = None
    coordinators: list[object] | None = None


class _Description(Struct):
    TRES: list[sacct_json.Tres] | None = None
    tres: list[sacct_json.Tres] | None = None
    users: list[_User] | None = None


class RestAccounting(LiveAccounting):
    origin = "slurmrestd"

    def __init__(
        self,
        read_controller: Callable[[Attempt], wire.Records],
        get: Callable[[str, Deadline], bytes | None],
        user: Callable[[], str | None],
        cluster: Callable[[], str | None],
    ) -> None:
        """`get` takes a path under /slurmdb/VERSION, and returns `None` if the database has no such record."""
        super().__init__(read_controller)
        self._get, self._user, self._cluster = get, user, cluster

    def describe(self, deadline: Deadline) -> Database:
        """The API does not show slurmdbd's PrivateData."""
        listed, user = self._described("tres", deadline), self._user()
        if not (counted := listed.TRES or listed.tres):
            raise SourceError("not_found", "this Slurm keeps no accounting of past jobs", NO_DATABASE, reached=True)
        reader = self._reader(user, deadline) if user else _User()
        is_privileged = user == "root" or bool({"Operator", "Administrator"} & {*as_words(reader.administrator_level)})
        return Database(
            shows_all_users=is_privileged or None,
            counts_gpus=any(tres.label.partition(":")[0] == "gres/gpu" for tres in counted),
            is_coordinator=bool(reader.coordinators),
        )

    def rows_between(self, since: str, until: str, deadline: Deadline) -> Rows:
        query = {"start_time": since, "end_time": until, "cluster": self._cluster()}
        return self._rows(f"jobs?{urlencode({key: value for key, value in query.items() if value})}", deadline)

    def rows_of(self, job: str, deadline: Deadline) -> Rows:
        """Old versions take only a plain number here, and answer with all of that array's tasks."""
        number = job.replace("+", "_").partition("_")[0]
        rows, unreadable = self._rows(f"job/{number}", deadline)
        return [row for row in rows if job in (number, row.id)], unreadable

    def _reader(self, user: str, deadline: Deadline) -> _User:
        """New versions name a user's coordinated accounts only when asked, and old ones refuse that question."""
        for query in "?with_coords=true", "":
            with suppress(SourceError):
                return (self._described(f"user/{quote(user, safe='')}{query}", deadline).users or [_User()])[0]
        return _User()

    def _described(self, path: str, deadline: Deadline) -> _Description:
        body = self._get(path, deadline)
        return _Description() if body is None else decode_json(body, Decoder(_Description), _WHAT)

    def _rows(self, path: str, deadline: Deadline) -> Rows:
        if (body := self._get(path, deadline)) is None:
            return [], []
        if (jobs := decode_reply(body, _WHAT).jobs) is None:
            raise SourceError("bad_reply", f"{_WHAT} lists no jobs", "check that the address is slurmrestd's")
        rows, unreadable = sacct_json.read_rows(jobs)
        if cluster := self._cluster():
            return [row for row in rows if row.cluster in (cluster, "")], unreadable
        if len(clusters := sorted({row.cluster for row in rows})) > 1:
            problem = f"slurmrestd does not say which of the clusters {some_of(clusters)} is its own"
            raise SourceError("bad_reply", problem, "use slurm+ssh:// with a login node")
        return rows, unreadable
