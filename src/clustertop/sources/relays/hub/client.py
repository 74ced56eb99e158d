"""The `clustertop+http(s)://` source."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from clustertop.model import ConfigError, Notice, Report, Snapshot, SourceError, Viewer, hops
from clustertop.privacy.credentials import report_without_credentials
from clustertop.sources.address import Address
from clustertop.sources.address.auth_options import TokenOptions
from clustertop.sources.base import Attempt, Cluster, Source
from clustertop.sources.relays.files.snapshot import decode_reports, relayed
from clustertop.sources.relays.hub import changes
from clustertop.transport.deadline import Deadline
from clustertop.transport.http import KeptClient, Response
from clustertop.transport.identity import local_viewer
from clustertop.transport.pieces import decode_in_pieces
from clustertop.transport.proxy import proxy_from_environment

MAX_CLUSTERS = 5_000
_NO_FINISHED = Notice("finished_unavailable", "this hub keeps no finished jobs; read the scheduler itself for those")


class Options(TokenOptions, frozen=True):
    user: str | None = None
    """Whose jobs are "mine", in place of the login name."""
    namespace: str | None = None
    """Whose jobs are "mine" where jobs have no user."""


@dataclass(frozen=True)
class _Answer:
    etag: str | None
    reports: Sequence[Report]
    mark: str = changes.NO_MARK
    held: changes.Held = field(default_factory=dict)


def open_source(address: Address) -> Source:
    if not address.host or "," in address.host:
        raise ConfigError(f"a hub's address names one host; write {address.scheme}://HOST:PORT")
    if address.user and address.password is None:
        raise ConfigError("a hub takes a token, not a user; give it with the option token_file or token_env")
    return HubSource(address, address.read_options(Options))


class HubSource(Source):
    many = True
    is_hub = True
    has_cheap_finished_jobs = False  # With them, every reply is a whole snapshot.

    def __init__(self, address: Address, options: Options) -> None:
        self.name = address.host + address.path.rstrip("/")
        self._url = f"{address.transport}://{self.name}/api/v1/snapshot"
        self._options, self._password = options, address.password
        self._client = KeptClient(proxy=proxy_from_environment(self._url), connections=1)
        self._last: dict[str, _Answer] = {}
        """By the address that was asked."""

    def clusters(self, attempt: Attempt) -> Sequence[Cluster]:
        reports = self._with_finished_jobs(attempt) if attempt.finished_jobs else self._fetch(self._url, attempt)
        return [relayed(report) for report in reports]

    def close(self) -> None:
        self._client.close()

    def _with_finished_jobs(self, attempt: Attempt) -> Sequence[Report]:
        try:
            return self._fetch(f"{self._url}?finished=true", attempt)
        except SourceError as error:
            if error.failure.http_status != 400:  # That is how an older hub refuses the parameter.
                raise
        return [without_finished_jobs(report) for report in self._fetch(self._url, attempt)]

    def _fetch(self, url: str, attempt: Attempt) -> Sequence[Report]:
        try:
            self._last[url] = answer = self._ask(url, self._last.get(url), attempt.deadline, attempt.hub_id)
        except changes.OutOfStepError:
            self._last.pop(url, None)
            problem = f"{self.name} sent changes that do not fit its earlier reply"
            raise SourceError("bad_reply", problem, "check that no proxy caches its replies", reached=True) from None
        return answer.reports

    def _ask(self, url: str, last: _Answer | None, deadline: Deadline, own_id: str | None) -> _Answer:
        token = self._options.token() or self._password
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        headers[changes.HEADER] = last.mark if last else changes.NO_MARK
        if last and last.etag:
            headers["If-None-Match"] = last.etag
        tls = self._options.tls() if self._url.startswith("https:") else None
        response = self._client.using(tls).request(url, deadline, headers=headers)
        if response.status == 304 and last and last.etag:
            return last
        if response.status != 200:
            raise _refusal(response, sent_token=bool(token))
        try:
            sent = self._decoded(response, last, deadline)
        except SourceError as error:
            # A reply in a newer format is `unreadable`, which elsewhere means a file of the user's own.
            raise error.amended(reached=True, step="data" if error.code == "unreadable" else None) from None
        reports = self._relayed(sent.reports, response, own_id)
        # Front ends keep their work while a report is the same object.
        return _Answer(sent.etag, last.reports if last and reports == last.reports else reports, sent.mark, sent.held)

    def _decoded(self, response: Response, last: _Answer | None, deadline: Deadline) -> _Answer:
        what = f"the reply from {self.name}"
        if not response.body.startswith(changes.START_OF_REPLY):
            return _Answer(response.headers.get("etag"), decode_reports(response.body, what, deadline))
        sent = decode_in_pieces(response.body, changes.Changes, what, deadline, strict=False)
        if not re.fullmatch(r"[-\w]{1,64}", sent.mark, re.ASCII):
            raise changes.OutOfStepError
        cleaned = [report_without_credentials(report) for report in sent.changed]
        reports, held = changes.completed(sent, cleaned, last.held if last else {})
        return _Answer(None, reports, sent.mark, held)

    def _relayed(self, sent: Sequence[Report], response: Response, own_id: str | None) -> list[Report]:
        if len(sent) > MAX_CLUSTERS:
            raise SourceError(
                "too_large", f"{self.name} lists over {MAX_CLUSTERS:,} clusters", "split it into several", reached=True
            )
        # A proxy may drop the header. Then only the limit on hops ends a loop.
        hub_id = response.headers.get(hops.HEADER.lower(), "")
        hop = hops.hop(self.name, hub_id if re.fullmatch(r"\w{1,64}", hub_id) else self.name)
        reports = [
            replace(
                report, via=(*report.via, hop), snapshot=report.snapshot and self._as_seen_from_here(report.snapshot)
            )
            for report in sent
            if not hops.has_looped((*report.via, hop), own_id)
        ]
        if sent and not reports:
            raise SourceError(
                "config", f"{self.name} has only clusters that it got from this hub", "take it out of this hub's config"
            )
        return reports

    def _as_seen_from_here(self, snapshot: Snapshot) -> Snapshot:
        """The hub's own account is nobody's "mine"."""
        if snapshot.names_hidden:
            return replace(snapshot, viewer=None)  # no real name would match
        has_users = not snapshot.jobs or any(job.user for job in snapshot.jobs)
        local = local_viewer()
        user = (self._options.user or local.user) if has_users else None
        # This machine's groups say nothing of somebody who has another name on the cluster.
        groups = local.groups if user and user == local.user else None
        queue = self._options.namespace
        return replace(snapshot, viewer=Viewer(user=user, groups=groups, queue=queue) if user or queue else None)


def without_finished_jobs(report: Report) -> Report:
    """Marks a report that lacks the finished jobs which were asked for."""
    snapshot = report.snapshot
    return replace(report, snapshot=snapshot and replace(snapshot, warnings=(*snapshot.warnings, _NO_FINISHED)))


def _refusal(response: Response, *, sent_token: bool) -> SourceError:
    server, refusal = response.server, response.refusal()
    if response.status == 401 and sent_token:
        return refusal.amended(what=f"{server} did not accept the token", advice="ask for its present one")
    if response.status == 401:
        return refusal.amended(what=f"{server} needs a token", advice="give it with the option token_file or token_env")
    if response.status == 421:
        return refusal.amended(
            what=f"{server} does not answer to that name",
            advice="start its `serve` with --allow-host",
            step="connection",
        )
    return refusal
