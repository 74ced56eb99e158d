"""The only two ways in which anything leaves a store: `--keep`, and forgetting a person."""

import os
import re
import zlib
from collections.abc import Callable, Collection, Mapping
from datetime import datetime
from typing import Any

from msgspec import json, msgpack
from sqlalchemy import ColumnElement, Connection, func, select, union

from clustertop.history.clusters import stored_clusters
from clustertop.history.kinds import JOBS, LIMITS, MEMBERSHIPS, NODES
from clustertop.history.levels import drop_levels_before
from clustertop.history.runs import by_key
from clustertop.history.schema import coverage, events, mappings, reads, runs, samples, shapes, spans, to_microseconds
from clustertop.history.shared import batches
from clustertop.history.spans import OPEN
from clustertop.history.writer import Writer

FORGOTTEN = "(forgotten)"
_RUNS_AT_ONCE = 5000
_FIELDS_THAT_NAME_PEOPLE = frozenset(
    {
        *("user", "users", "denied_users", "other_users", "only_user", "groups", "denied_groups"),
        *("message", "source", "rules"),
    }
)
"""In the records that are not a person's own. Most people have a Unix group of their name."""


def drop_before(writer: Writer, cluster_id: int, moment: datetime) -> None:
    """Deletes what ended before the moment. The read that stood then stays, and so every later moment is whole."""
    cutoff = to_microseconds(moment)
    with writer.changing(cluster_id) as (connection, _):
        old_reads = reads.c.cluster_id == cluster_id, reads.c.at <= cutoff
        standing = connection.execute(select(reads).where(*old_reads).order_by(reads.c.at.desc()).limit(1)).first()
        if standing:
            connection.execute(reads.delete().where(reads.c.cluster_id == cluster_id, reads.c.at < standing.at))
            _drop_spans_and_samples(connection, cluster_id, standing.number)
        periods = coverage.c.cluster_id == cluster_id, coverage.c.since < cutoff
        connection.execute(coverage.delete().where(*periods, coverage.c.until < cutoff))
        connection.execute(coverage.update().where(*periods).values(since=cutoff))
        drop_levels_before(connection, cluster_id, cutoff)
        connection.execute(events.delete().where(events.c.cluster_id == cluster_id, events.c.at < cutoff))
    # The runs go after their coverage, so that a period never counts as known while a part of them is gone.
    # Where every read is partial, no run ever ends, so one also goes once it was last seen before the moment.
    labels: set[int | None] = set()
    for is_old in runs.c.ended_at < cutoff, runs.c.ended_at.is_(None) & (runs.c.seen_at < cutoff):
        old_runs = select(runs).where(runs.c.cluster_id == cluster_id, is_old).limit(_RUNS_AT_ONCE)
        while True:
            with writer.changing(cluster_id) as (connection, cluster):
                rows = by_key(connection.execute(old_runs)).values()
                writer.change_runs(connection, cluster, [(row, None) for row in rows])
            labels.update(row.labels_id for row in rows)
            if len(rows) < _RUNS_AT_ONCE:
                break
    with writer.changing(cluster_id) as (connection, cluster):
        _drop_unused(connection, cluster_id, labels)
        writer.outdate_memories(connection, cluster)


def _drop_spans_and_samples(connection: Connection, cluster_id: int, first_read: int) -> None:
    ended = spans.c.length_class.in_(range(OPEN)), spans.c.until_read <= first_read
    connection.execute(spans.delete().where(spans.c.cluster_id == cluster_id, *ended))
    earlier = samples.c.cluster_id == cluster_id, samples.c.read <= first_read
    if latest := connection.scalar(select(func.max(samples.c.read)).where(*earlier)):
        connection.execute(samples.delete().where(*earlier, samples.c.read < latest))


def forget_user(writer: Writer, user: str, patterns: Collection[str] = ()) -> dict[str, int]:
    """Erases a person's jobs, limits and sums, and blanks their name elsewhere. It counts the runs by cluster."""
    with writer.store.transaction() as connection:
        chosen = stored_clusters(connection, list(patterns))
    # `ana-maria`, `ana.b` and `ana_2` are other people, but a sentence may end with `ana.` and a list deny `-ana`.
    erased, word = {}, re.compile(rf"(?<!\w)(?<!\w[.-]){re.escape(user)}(?![.-]?\w)")
    for cluster_id in (cluster.id for cluster in chosen):
        with writer.changing(cluster_id) as (connection, cluster):
            theirs = select(runs).where(runs.c.cluster_id == cluster_id, runs.c.user_name == user)
            rows = by_key(connection.execute(theirs)).values()
            writer.change_runs(connection, cluster, [(row, None) for row in rows])
            _forget_in_spans(connection, cluster_id, user, word)
            _forget_in_events(connection, cluster_id, word)
            _drop_unused(connection, cluster_id, {row.labels_id for row in rows})
            writer.outdate_memories(connection, cluster)
        erased[cluster.name] = len(rows)
    with writer.store.explaining():
        writer.store.backend.scrub()
    return erased


def _forget_in_events(connection: Connection, cluster_id: int, word: re.Pattern[str]) -> None:
    for reason in connection.scalars(select(events.c.reason).filter_by(cluster_id=cluster_id).distinct()).all():
        if reason and word.search(reason):
            naming = events.update().filter_by(cluster_id=cluster_id, reason=reason)
            connection.execute(naming.values(reason=word.sub(FORGOTTEN, reason)))


def _forget_in_spans(connection: Connection, cluster_id: int, user: str, word: re.Pattern[str]) -> None:
    naming = {}
    for shape_id, body in connection.execute(select(shapes.c.id, shapes.c.body).filter_by(cluster_id=cluster_id)):
        if json.encode(user)[1:-1] in (text := zlib.decompress(body)):
            naming[shape_id] = json.decode(text)
    their_own = [shape_id for shape_id, shape in naming.items() if _is_own_record(shape, user)]
    kinds = spans.c.kind.in_([JOBS.code, LIMITS.code, MEMBERSHIPS.code])
    named_jobs: set[str] = set()
    for batch in batches(their_own, 10_000):
        theirs = spans.c.cluster_id == cluster_id, kinds, spans.c.shape_id.in_(batch)
        packed = connection.scalars(select(spans.c.own).where(*theirs, spans.c.kind == JOBS.code)).all()
        named_jobs.update(own[0] for own, _ in map(msgpack.decode, packed) if user in own[0])
        connection.execute(spans.delete().where(*theirs))
    for shape_id, shape in naming.items():
        if (blanked := _blanked(shape, lambda text: word.sub(FORGOTTEN, text))) != shape:
            # The old digest would let somebody check a guess of the name.
            values = {"body": zlib.compress(json.encode(blanked)), "digest": os.urandom(16)}
            connection.execute(shapes.update().filter_by(id=shape_id).values(values))
    if named_jobs:
        _blank_holders_of_cards(connection, cluster_id, {job: job.replace(user, FORGOTTEN) for job in named_jobs})


def _is_own_record(shape: dict[str, Any], user: str) -> bool:
    """Whether a job, a limit or a membership is this person's."""
    is_their_limit = (shape.get("per"), shape.get("subject")) == ("user", user)
    return is_their_limit or shape.get("user") == user or (shape.get("scope"), shape.get("owner")) == ("user", user)


def _blanked(value: Any, blank: Callable[[str], str], names_people: bool = False) -> Any:
    if isinstance(value, dict):
        return {
            key: _blanked(item, blank, names_people or key in _FIELDS_THAT_NAME_PEOPLE) for key, item in value.items()
        }
    if isinstance(value, list):
        return [_blanked(item, blank, names_people) for item in value]
    return blank(value) if names_people and isinstance(value, str) else value


def _blank_holders_of_cards(connection: Connection, cluster_id: int, blank_ids: Mapping[str, str]) -> None:
    """A node says which jobs hold its cards, and on some schedulers a job's id has its user's name in it."""
    key = spans.primary_key.columns
    changed = []
    for *values, packed in connection.execute(
        select(*key, spans.c.own).filter_by(cluster_id=cluster_id, kind=NODES.code)
    ):
        (since, allocated, holdings, pointers), figures = msgpack.decode(packed)
        blanked = [[state, ids and [blank_ids.get(job_id, job_id) for job_id in ids]] for state, ids in holdings]
        if blanked != holdings:
            changed.append((values, msgpack.encode([[since, allocated, blanked, pointers], figures])))
    for values, own in changed:
        same: list[ColumnElement[bool]] = [column == value for column, value in zip(key, values, strict=True)]
        connection.execute(spans.update().where(*same).values(own=own))


def _drop_unused(connection: Connection, cluster_id: int, labels: set[int | None]) -> None:
    """Deletes the shapes, and those of these labels, that no row points to any more."""
    pointing = [select(table.c.shape_id).filter_by(cluster_id=cluster_id) for table in (spans, reads)]
    unused = set(connection.scalars(select(shapes.c.id).filter_by(cluster_id=cluster_id)))
    for batch in batches(unused.difference(connection.scalars(union(*pointing)))):
        connection.execute(shapes.delete().where(shapes.c.id.in_(batch)))
    if labels - {None}:
        in_use = connection.scalars(select(runs.c.labels_id).filter_by(cluster_id=cluster_id).distinct())
        for some in batches(labels.difference(in_use) - {None}):
            connection.execute(mappings.delete().where(mappings.c.id.in_(some)))
