"""Reading a cluster from slurmrestd, over HTTP or its Unix socket."""

import math
import os
import re
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TypeVar

from msgspec.json import Decoder

from clustertop.model import ConfigError, SourceError
from clustertop.model.units import now
from clustertop.sources.accounting import LazyRunReader, RunReader
from clustertop.sources.address import Address
from clustertop.sources.address.auth_options import TokenOptions
from clustertop.sources.base import Attempt, SingleSource
from clustertop.sources.slurm import wire
from clustertop.sources.slurm.client import kept_jobs, private_data, survey, tokens
from clustertop.sources.slurm.client.rest_limits import RestLimits
from clustertop.sources.slurm.wire.replies import Reply, decode_reply
from clustertop.sources.slurm.wire.reply_limits import LimitsReply
from clustertop.transport.deadline import Deadline
from clustertop.transport.decoding import decode_json
from clustertop.transport.http import KeptClient, Response
from clustertop.transport.identity import local_viewer
from clustertop.transport.proxy import proxy_from_environment

T = TypeVar("T")

VERSIONS = tuple(f"v0.0.{number}" for number in range(45, 36, -1))
_NOTHING_FOUND = re.compile(rb'"error_number"\s*:\s*9003\b')
_NEW_TOKEN = "get one with `scontrol token`, and name it with the option token_file, or token_env=SLURM_JWT"


class Options(TokenOptions, frozen=True):
    user: str | None = None


@dataclass(frozen=True)
class Login:
    user: str | None
    token: str | None = field(repr=False)

    @property
    def headers(self) -> dict[str, str]:
        given = {"X-SLURM-USER-TOKEN": self.token, "X-SLURM-USER-NAME": self.token and self.user}
        return {"Accept": "application/json"} | {name: value for name, value in given.items() if value}


class RestSource(SingleSource):
    def __init__(self, address: Address) -> None:
        self._address, self._options = address, address.read_options(Options)
        self._socket: str | None = None
        if address.transport == "unix":
            if address.host or not (path := address.path or address.target):
                raise ConfigError("a slurm+unix address is the path of a socket; write slurm+unix:///PATH")
            self._socket, self._url, self.name = path, "http://localhost", Path(path).stem
        elif address.host:
            self._url = f"{address.transport}://{address.host}{address.path.rstrip('/')}"
            self.name = address.host if address.host.endswith("]") else address.host.rsplit(":", 1)[0]
        else:
            raise ConfigError(f"a {address.scheme} address needs a host; write {address.scheme}://HOST:6820")
        proxy = None if self._socket else proxy_from_environment(self._url)
        self._client = KeptClient(unix_socket=self._socket, proxy=proxy)
        self._versions = dict.fromkeys(("slurm", "slurmdb"), VERSIONS[0])
        self._server = self.name
        self._cluster: str | None = None
        self._limits = RestLimits()
        self._kept: kept_jobs.KeptJobs | None = None

    def read(self, attempt: Attempt) -> wire.Records:
        login = self._login()
        records = wire.Records(observed_at=now(), user=login.user)
        if self._socket and not login.token:
            viewer = local_viewer()
            records.user, records.groups = viewer.user, viewer.groups

        def fetch(what: str, read: Callable[[Reply, list[wire.Unreadable]], T | None]) -> T:
            attempt.progress(what)
            return self._listed(what, _checked(self._get(what, login, attempt.deadline), login), read, records)

        survey.fill(
            records,
            attempt,
            partial(fetch, "nodes", Reply.read_nodes),
            partial(self._follow_jobs, records, login, attempt)
            if attempt.following
            else partial(fetch, "jobs", Reply.read_jobs),
            partial(fetch, "partitions", Reply.read_partitions),
        )
        if attempt.limits.whose != "nobody":
            self._limits.fill(records, attempt, partial(self._get_limits, login), self._cluster)
        return records

    def _listed(
        self, what: str, reply: Reply, read: Callable[[Reply, list[wire.Unreadable]], T | None], records: wire.Records
    ) -> T:
        records.version = reply.release or records.version
        with suppress(SourceError):
            self._cluster = reply.cluster or self._cluster
        if (found := read(reply, records.unreadable)) is None:
            advice = "check that the address is slurmrestd's"
            raise SourceError("bad_reply", f"the reply from {self._server} lists no {what}", advice, reached=True)
        return found

    def _follow_jobs(self, records: wire.Records, login: Login, attempt: Attempt) -> list[wire.Job]:
        """Lists the jobs, unless the controller confirms the last list. `kept_jobs.py` says when that is enough."""
        attempt.progress("jobs")
        kept, self._kept = self._kept, None
        circumstances = login, self._versions["slurm"], kept_jobs.allocations(records.nodes or ())
        since = kept and kept.update_time(circumstances)
        asked_at = time.monotonic()
        response = self._get(f"jobs?update_time={since}" if since else "jobs", login, attempt.deadline)
        reply = None if since and response.status == 304 else _checked(response, login)
        if kept and since and (reply is None or reply.says_no_change):
            self._kept = kept
            return list(kept.jobs)
        if reply is None or (since and not reply.jobs):  # An empty list may be another way to say "no change".
            reply = _checked(self._get("jobs", login, attempt.deadline), login)
        jobs = self._listed("jobs", reply, Reply.read_jobs, records)
        can_keep = records.nodes and not records.unreadable and self._versions["slurm"] != kept_jobs.UNSAFE_VERSION
        if can_keep and jobs and kept_jobs.are_settled(jobs):
            listed_at = reply.written_at or self._controller_time(asked_at, login, attempt.deadline)
            self._kept = kept_jobs.KeptJobs(tuple(jobs), listed_at, circumstances) if listed_at else None
        return jobs

    def _controller_time(self, moment: float, login: Login, deadline: Deadline) -> int | None:
        """What the controller's clock showed at a moment of `time.monotonic`, or a little less.

        Before 23.11, a list does not say when it was written.
        """
        try:
            told = _checked(self._get("diag", login, deadline.within(deadline.left / 4)), login).written_at
        except SourceError:
            return None
        return told and told - math.ceil(time.monotonic() - moment)

    def _get_limits(self, login: Login, api: str, path: str, deadline: Deadline) -> LimitsReply | None:
        client = self._client.using(self._options.tls() if self._address.transport == "https" else None)
        response = client.request(
            f"{self._url}/{api}/{self._versions['slurm']}/{path}", deadline, headers=login.headers
        )
        if response.status == 404:
            return None
        _checked(response, login)
        return decode_json(response.body, Decoder(LimitsReply), f"the reply from {response.server}")

    def accounting(self) -> RunReader:
        def load() -> RunReader:
            from clustertop.sources.slurm.client.rest_accounting import RestAccounting

            return RestAccounting(self.read, self._get_past, self._user, lambda: self._cluster)

        return LazyRunReader(load)

    def _user(self) -> str | None:
        login = self._login()
        return local_viewer().user if self._socket and not login.token else login.user

    def _get_past(self, path: str, deadline: Deadline) -> bytes | None:
        """Returns `None` for old versions' way of saying that a list is empty, which is an error."""
        login = self._login()
        response = self._in_any_version("slurmdb", path, login, deadline)
        if response is None:
            advice = "ask its administrator to load the slurmdbd plugin, or use slurm+ssh:// with a login node"
            raise SourceError("not_found", f"{self._server} offers no accounting", advice, reached=True)
        if _NOTHING_FOUND.search(response.body, 0, 4096):
            return None
        _checked(response, login, asked="slurmdbd")
        return response.body

    def close(self) -> None:
        self._client.close()

    def _get(self, what: str, login: Login, deadline: Deadline) -> Response:
        if (response := self._in_any_version("slurm", what, login, deadline)) is None:
            problem = f"offers no Slurm API from {VERSIONS[-1]} to {VERSIONS[0]}"
            raise SourceError("not_found", f"{self._server} {problem}", "check the address, or use slurm+ssh://")
        return response

    def _in_any_version(self, api: str, path: str, login: Login, deadline: Deadline) -> Response | None:
        """Asks in the API version that worked last time, else in the newest that the server has."""
        client = self._client.using(self._options.tls() if self._address.transport == "https" else None)
        for version in dict.fromkeys((self._versions[api], *VERSIONS)):
            response = client.request(f"{self._url}/{api}/{version}/{path}", deadline, headers=login.headers)
            self._server = response.server
            if response.status != 404 or _NOTHING_FOUND.search(response.body, 0, 4096):
                self._versions[api] = version
                return response
        return None

    def _login(self) -> Login:
        options = self._options
        token = options.token() or self._address.password
        if not token and self._socket:  # never unasked to another host, which may belong to another site
            token = os.environ.get("SLURM_JWT")
        token = (token or "").strip().removeprefix("SLURM_JWT=")
        return Login(options.user or self._address.user or tokens.user_of(token), token or None)


def _checked(response: Response, login: Login, asked: str = "the controller") -> Reply:
    server, complaint = response.server, ""
    try:
        reply = decode_reply(response.body, f"the reply from {server}")
        complaint = response.without_secrets(reply.complaint)
        if response.status == 200 and not complaint:
            return reply
    except SourceError as error:
        if response.status == 200:
            raise error.amended(reached=True) from None
    # The controller checks the token, and old versions of slurmrestd report its refusal as any other failure.
    answered = partial(SourceError, http_status=response.status, reached=True)
    if login.token and tokens.has_expired(login.token):
        raise answered("unauthorized", f"the token for {server} has expired", _NEW_TOKEN)
    if response.status in (401, 511) or "authentication" in complaint:
        problem = "did not accept the token or its user" if login.token else "needs a token"
        raise answered("unauthorized", f"{server} {problem}", _NEW_TOKEN)
    if "permission denied" in complaint:
        advice = "the site's PrivateData setting hides this"
        raise private_data.hidden(answered("forbidden", f"{server} refused ({complaint})", advice))
    if complaint:
        advice = f"check that {asked} is up and that the token is for this cluster"
        raise answered("refused", f"{server} got no answer from {asked} ({complaint})", advice, step="connection")
    raise response.refusal()
