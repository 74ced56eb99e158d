"""The one wrapper around every source: it times a read, converts it, and turns any failure into a Report."""

import logging
import traceback
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime

from msgspec import structs

from clustertop.config.resolver import ConfiguredSource
from clustertop.fleet.clock import Stopwatch
from clustertop.fleet.naming import lasting_name
from clustertop.model import ClustertopError, ConfigError, Failure, Notice, Report, Snapshot, SourceError
from clustertop.privacy.secrets import without_secrets
from clustertop.sources.base import Attempt, Cluster, Records
from clustertop.sources.identity import Evidence
from clustertop.sources.logins import login_for
from clustertop.sources.registry import reads_live
from clustertop.sources.schedulers import format_of
from clustertop.text import one_line
from clustertop.transport.limits import out_of_memory

log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class Reading:
    """The outcome of one try at one cluster, or of a listing that failed. Subscribers get one for every try.

    Only the report may be saved or served. The rest is for the user's own process.
    """

    entry: ConfiguredSource
    key: str
    """Names the cluster across reads and restarts: its identity where it has one, and otherwise `lasting_name`."""
    report: Report
    records: Records | None = None
    failure: Failure | None = None
    """Why this try failed. A relayed report that is down has none, since that try was somebody else's."""
    causes: Mapping[Notice, Failure] = field(default_factory=dict)
    """The failures that cost only a part of the read, by the warning that each became."""
    listing_seconds: float | None = None
    """How long the source took to list its clusters, or None if it could not."""
    next_try_at: datetime | None = None
    """When a cluster whose try failed will be tried again, if it will."""

    @property
    def outputs(self) -> tuple[str, ...]:
        """What helper programs printed as they failed. It can hold a secret, so it is only for stderr and logs."""
        failures = self.failure, *self.causes.values()
        return tuple(dict.fromkeys(failure.output for failure in failures if failure and failure.output))


def list_clusters(entry: ConfiguredSource, attempt: Attempt) -> list[Cluster]:
    """May raise anything that `failed_reading` then explains."""
    clusters = list(entry.source.clusters(attempt))
    if not clusters:
        raise SourceError(
            "not_found",
            f"{entry.address.shown} lists no cluster",
            "check that it is the right source",
            step="data",
            reached=True,
            logged_in=True,
        )
    if entry.given_name and len(clusters) == 1 and not entry.source.many:
        return [replace(clusters[0], name=entry.given_name)]
    return clusters


def read_cluster(entry: ConfiguredSource, cluster: Cluster, attempt: Attempt, watch: Stopwatch) -> Reading:
    try:
        found = cluster.read(attempt)
        if isinstance(found, Report):
            snapshot = found.snapshot and _as_asked(found.snapshot, attempt)
            # What was saved is of another moment, so no hub that serves it may take it for the live cluster.
            fingerprints = found.fingerprints if is_live(entry) else ()
            report = structs.replace(
                found, cluster=cluster.name, login=None, fingerprints=fingerprints, snapshot=snapshot
            )
            return Reading(entry=entry, key=_key(entry, report), report=report)
        found = structs.replace(found, resource_names={**found.resource_names, **entry.resource_names})
        evidence = format_of(found).evidence(found) if is_live(entry) else Evidence()
        found.identity = evidence.identity or found.identity
        convert = cluster.convert if cluster.convert and attempt.following else format_of(found).convert
        snapshot = _as_asked(convert(found), attempt)
    except Exception as error:
        return failed_reading(entry, cluster, error, watch)
    report = Report(
        cluster=cluster.name,
        source=entry.address.shown,
        login=login_for(entry.address, found),
        native_id=cluster.native_id,
        identity=found.identity,
        fingerprints=tuple(filter(None, (evidence.identity, *evidence.fingerprints))),
        status="partial" if snapshot.partial else "ok",
        attempted_at=watch.started_at,
        duration_seconds=watch.seconds,
        snapshot=snapshot,
    )
    # The causes are copied first, because a step that outlived its deadline may still add one.
    causes = {notice: failure_of(entry, cluster.name, error) for notice, error in attempt.causes.copy().items()}
    return Reading(entry=entry, key=_key(entry, report), report=report, records=found, causes=causes)


def failed_reading(entry: ConfiguredSource, cluster: Cluster | None, error: Exception, watch: Stopwatch) -> Reading:
    """The reading of a cluster that could not be read, or of a source that could not list any."""
    name = cluster.name if cluster else entry.name
    failure = failure_of(entry, name, error)
    report = Report(
        cluster=name,
        source=entry.address.shown,
        native_id=cluster.native_id if cluster else None,
        status="down",
        error=one_line(str(failure), 1000),
        error_code=failure.code,
        attempted_at=watch.started_at,
        duration_seconds=watch.seconds,
    )
    return Reading(entry=entry, key=_key(entry, report), report=report, failure=failure)


def is_live(entry: ConfiguredSource) -> bool:
    """Whether the entry reads a real cluster as it is now, itself or through a hub."""
    return reads_live(entry.address.scheme)


def _key(entry: ConfiguredSource, report: Report) -> str:
    return report.identity or lasting_name(entry, report.cluster)


def failure_of(entry: ConfiguredSource, name: str, error: Exception) -> Failure:
    """Makes a record of any error, without secrets. Unlike the error, it keeps no frames and no reply alive."""
    if isinstance(error, SourceError):
        failure = error.failure
    elif isinstance(error, MemoryError):
        traceback.clear_frames(error.__traceback__)  # They hold what filled the memory.
        failure = out_of_memory(name).failure
    elif isinstance(error, RecursionError):  # Later Pythons decode deeper values than our own code can walk.
        what = f"what {entry.name} gave is nested too deeply"
        failure = Failure(code="bad_reply", what=what, advice="check where it came from")
    elif isinstance(error, ClustertopError):
        failure = Failure(code="config" if isinstance(error, ConfigError) else "refused", what=str(error), advice="")
    else:
        log.debug("reading %s failed", entry.name, exc_info=error)
        # Only the type is told, because the text of an error that nobody foresaw could hold a secret.
        what = f"clustertop failed ({type(error).__name__})"
        failure = Failure(code="internal", what=what, advice="please report it, with --debug's output")
    password = entry.address.password
    return replace(
        failure,
        what=without_secrets(failure.what, password),
        advice=without_secrets(failure.advice, password),
        output=failure.output and without_secrets(failure.output, password),
    )


def _as_asked(snapshot: Snapshot, attempt: Attempt) -> Snapshot:
    if attempt.finished_jobs or not snapshot.jobs:
        return snapshot
    unfinished = [job for job in snapshot.jobs if job.state != "finished"]
    return snapshot if len(unfinished) == len(snapshot.jobs) else structs.replace(snapshot, jobs=tuple(unfinished))
