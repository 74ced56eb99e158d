"""The `pbs:`, `pbs://` and `pbs+ssh://` sources."""

import grp
import os
from abc import abstractmethod
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, TypeVar

from clustertop import pbs
from clustertop.model import ConfigError, Notice, SourceError, Viewer
from clustertop.model.units import now
from clustertop.pbs.auth import current_user
from clustertop.pbs.settings import parse_servers
from clustertop.sources import base
from clustertop.sources.address import Address
from clustertop.sources.base import Attempt, Found, SingleSource, Source
from clustertop.sources.pbs import saved, wire
from clustertop.sources.pbs.client import commands, live
from clustertop.sources.pbs.client.commands import Answers, NoSuchObjectError, Question
from clustertop.sources.pbs.wire.output import KINDS, Kind, Output
from clustertop.sources.remote import SshOptions, ssh_target
from clustertop.transport.deadline import Deadline
from clustertop.transport.ssh import Target

T = TypeVar("T")


class Options(base.Options, frozen=True):
    auth_socket: str | None = None
    """Where Torque's trqauthd listens."""


def open_source(address: Address) -> Source:
    if address.transport == "ssh":
        return RemoteSource(ssh_target(address, address.read_options(SshOptions)))
    if address.user or address.password or address.path.strip("/") or address.target:
        raise ConfigError("a PBS address is pbs: or pbs://HOST[:PORT]; to log in somewhere, use pbs+ssh://USER@HOST")
    return ServerSource(address.host or None, address.read_options(Options).auth_socket)


def discover() -> list[Found]:
    return [Found("pbs:", "the default PBS server")] if pbs.default_server() else []


@dataclass(frozen=True)
class Query:
    """For raw attributes."""

    kind: Kind | Literal["reservations"]
    name: str | None = None
    attributes: Sequence[str] = ()
    finished: bool = False

    def question(self) -> Question:
        if self.kind == "reservations":
            raise SourceError("refused", "reservations cannot be read through qstat; run pbs_rstat -f instead")
        return Question(self.kind, self.name, self.finished)


@dataclass(frozen=True)
class Raw:
    records: list[pbs.Record]
    notices: Sequence[Notice] = ()


class PbsSource(SingleSource):
    @abstractmethod
    def raw(self, query: Query, deadline: Deadline) -> Raw:
        """The records as they come, which may be with more attributes than were asked for."""


class ServerSource(PbsSource):
    """A connection lasts for one read: servers drop idle ones, and have few to give."""

    def __init__(self, server: str | None, auth_socket: str | None) -> None:
        self._server, self._auth_socket = server, auth_socket and os.path.expanduser(auth_socket)  # noqa: PTH111
        self._flavor: pbs.Flavor | None = None
        self.name = "pbs"
        try:
            if named := server or pbs.default_server():
                self.name = parse_servers(named)[0].host
        except pbs.PbsError as error:
            if server:
                raise ConfigError(str(error)) from None

    def read(self, attempt: Attempt) -> wire.Records:
        def by_commands(server: str | None, notice: Notice) -> wire.Records:
            observed_at, answers = now(), commands.ask_here(_questions(attempt), server, attempt.deadline)
            records = _records(answers, observed_at, Viewer(user=current_user(), groups=_groups()))
            records.notices.append(notice)
            return records

        return self._either(lambda connection: live.read(connection, attempt, _groups()), by_commands, attempt.deadline)

    def raw(self, query: Query, deadline: Deadline) -> Raw:
        def by_commands(server: str | None, notice: Notice) -> Raw:
            return Raw(_only(commands.ask_here([query.question()], server, deadline)), [notice])

        def by_protocol(connection: pbs.Connection) -> Raw:
            try:
                return Raw(_stat(connection, query))
            except pbs.UnknownAttributeError as error:
                raise ConfigError(str(error)) from None
            except (pbs.UnknownObjectError, pbs.PermissionDeniedError) as error:
                if query.name or isinstance(error, pbs.UnknownObjectError):  # another user's job is hidden, not down
                    raise NoSuchObjectError("not_found", str(error)) from None
                raise

        return self._either(by_protocol, by_commands, deadline)

    def _either(
        self,
        by_protocol: Callable[[pbs.Connection], T],
        by_commands: Callable[[str | None, Notice], T],
        deadline: Deadline,
    ) -> T:
        cause: pbs.PbsError
        if not (self._server or pbs.default_server()):  # Torque's commands may know a place that we do not
            cause = pbs.PbsError("this host has no default PBS server; use pbs://HOST, or set PBS_SERVER")
        else:
            try:
                return self._speak(by_protocol, deadline)
            except (pbs.AuthenticationError, pbs.UnsupportedError) as error:
                cause = error
            except pbs.PbsError as error:
                raise live.as_source_error(error, deadline) from None
        said, _, advice = str(cause).rpartition("; ")
        notice = Notice("used_commands", f"read with pbsnodes and qstat, because {said}")
        failures = []
        for server in self._server.split(",") if self._server else [None]:
            try:
                return by_commands(server and server.strip(), notice)
            except NoSuchObjectError:
                raise
            except SourceError as error:
                failures.append(error)
        if failures[0].code != "not_found":
            raise SourceError(failures[0].code, f"{said}, and {failures[0]}")
        if isinstance(cause, pbs.UnsupportedError):
            advice = "add it to PATH, or use pbs+ssh://LOGIN_NODE"
        code = "config" if type(cause) is pbs.PbsError else live.as_source_error(cause, deadline).code
        raise SourceError(code, f"{said}, and {str(failures[0]).rpartition('; ')[0]}; {advice}")

    def _speak(self, work: Callable[[pbs.Connection], T], deadline: Deadline) -> T:
        # Finding out the family leaves a refusal in the server's log, so it is done again only after a failure.
        flavor, self._flavor = self._flavor, None
        with pbs.connect(
            self._server or ",".join(pbs.default_servers()),
            timeout=deadline.left,
            auth_socket=self._auth_socket,
            flavor=flavor,
        ) as connection:
            connection.timeout = deadline.left
            result = work(connection)
        self._flavor = connection.flavor
        return result


class RemoteSource(PbsSource):
    def __init__(self, target: Target) -> None:
        self._target = target
        self.name = target.host

    def read(self, attempt: Attempt) -> wire.Records:
        observed_at = now()
        answers, viewer = commands.ask_there(_questions(attempt), self._target, attempt.deadline)
        records = _records(answers, observed_at, viewer)
        records.login = self._target.command()
        return records

    def raw(self, query: Query, deadline: Deadline) -> Raw:
        return Raw(_only(commands.ask_there([query.question()], self._target, deadline)[0]))


def _questions(attempt: Attempt) -> list[Question]:
    return [Question(kind, finished=attempt.finished_jobs) for kind in KINDS]


def _records(answers: Answers, observed_at: datetime, viewer: Viewer) -> wire.Records:
    by_kind = dict(zip(KINDS, answers, strict=True))
    failures = {kind: answer for kind, answer in by_kind.items() if isinstance(answer, SourceError)}
    if "nodes" in failures and "jobs" in failures:
        raise failures["nodes"]
    outputs = {f"the list of {kind}": answer for kind, answer in by_kind.items() if isinstance(answer, Output)}
    records = saved.assemble(outputs, observed_at)
    records.viewer, records.live = viewer, True
    records.notices += [live.missing(kind, error) for kind, error in failures.items()]
    return records


def _only(answers: Answers) -> list[pbs.Record]:
    return [record for each in answers if isinstance(each, Output) for part in each.records.values() for record in part]


def _stat(connection: pbs.Connection, query: Query) -> list[pbs.Record]:
    name, attributes = query.name, query.attributes
    if query.kind == "server":
        return [connection.stat_server(attributes=attributes)]
    if query.kind == "reservations" and connection.flavor == "torque":
        raise pbs.UnknownObjectError("Torque keeps no reservations; ask its scheduler, with showres")
    if query.kind != "jobs":
        stat = {"queues": connection.stat_queues, "nodes": connection.stat_nodes}.get(query.kind)
        return (stat or connection.stat_reservations)(name, attributes=attributes)
    if connection.flavor == "openpbs":
        history = query.finished and connection.stat_server().get("job_history_enable") == "True"
        return connection.stat_jobs(name, attributes=attributes, extend="xt" if history else "t")
    if name and name[0].isdigit() and "." not in name:  # as qstat does, since Torque knows only full ids
        name = f"{name}.{connection.stat_server(attributes=['pbs_version']).name}"
    return connection.stat_jobs(name, attributes=attributes)


def _groups() -> tuple[str, ...] | None:
    names = []
    for number in dict.fromkeys([os.getgid(), *os.getgroups()]):
        with suppress(KeyError):
            names.append(grp.getgrgid(number).gr_name)
    return tuple(names) or None
