"""A cluster's figures over time, kept so that their mean over any period costs two look-ups.

There is a row for each read that changed the figures, and one with no figures where a gap begins. Each quarter of an
hour in which anything changed also starts with a row that has the running totals: every figure summed over all time
until then. The sum over a period is the difference of the totals at its ends. Every time zone's hours begin on such a
quarter, so the edges of a chart's steps seldom need more than that one row.
"""

import zlib
from collections.abc import Sequence
from itertools import pairwise

from msgspec import json
from sqlalchemy import Connection, bindparam, func, select

from clustertop.analysis.past.levels import added, integrated
from clustertop.history.schema import SECOND, levels, to_microseconds
from clustertop.model.past import Figure, Integral, Integrals, Levels
from clustertop.model.period import Period

_QUARTER = 15 * 60 * SECOND

_UP_TO = levels.c.cluster_id == bindparam("cluster"), levels.c.at <= bindparam("moment")
_LATEST = select(levels.c.at, levels.c.figures).where(*_UP_TO).order_by(levels.c.at.desc()).limit(1)
_LATEST_TOTALS = select(levels.c.at).where(*_UP_TO, levels.c.totals.is_not(None)).order_by(levels.c.at.desc()).limit(1)
_SINCE_TOTALS = (
    select(levels.c.at, levels.c.figures, levels.c.totals)
    .where(*_UP_TO, levels.c.at >= _LATEST_TOTALS.correlate(None).scalar_subquery())
    .order_by(levels.c.at)
)
_REPLACE = levels.update().where(levels.c.cluster_id == bindparam("cluster"), levels.c.at == bindparam("moment"))
_INSERT = levels.insert()
_decode_figures = json.Decoder(dict[Figure, dict[str, int | None]]).decode
_decode_totals = json.Decoder(dict[Figure, tuple[int, dict[str, int], dict[str, int]]]).decode


def store_levels(connection: Connection, cluster_id: int, at: int, figures: Levels) -> None:
    """The figures stand from `at` until others are stored, which are never for an earlier time."""
    where, packed = {"cluster": cluster_id, "moment": at}, _packed(figures)
    latest = connection.execute(_LATEST, where).first()
    if latest and latest.figures == packed:
        return
    latest_at, quarter = latest.at if latest else None, at - at % _QUARTER
    if latest_at is None or latest_at < quarter:
        totals, standing = _totals_at(connection, cluster_id, quarter), latest.figures if latest else _packed({})
        connection.execute(
            _INSERT, {"cluster_id": cluster_id, "at": quarter, "figures": standing, "totals": _packed_totals(totals)}
        )
        latest_at = quarter
    if latest_at == at:
        connection.execute(_REPLACE, {**where, "figures": packed})
    else:
        connection.execute(_INSERT, {"cluster_id": cluster_id, "at": at, "figures": packed, "totals": None})


def summed_levels(connection: Connection, cluster_id: int, steps: Sequence[Period], end: int) -> list[Integrals]:
    """The sums over each step. The newest figures stand until `end`."""
    edges = [[min(to_microseconds(edge), end) for edge in (step.start, step.end)] for step in steps]
    totals = {edge: _totals_at(connection, cluster_id, edge) for edge in {edge for pair in edges for edge in pair}}
    return [added([totals[until]], less=totals[since]) for since, until in edges]


def drop_levels_before(connection: Connection, cluster_id: int, moment: int) -> None:
    """A row at the moment itself takes over the totals and the figures that stood then."""
    where = {"cluster": cluster_id, "moment": moment}
    if standing := connection.execute(_LATEST, where).first():
        totals = _packed_totals(_totals_at(connection, cluster_id, moment))
        connection.execute(levels.delete().where(*_UP_TO), where)
        connection.execute(
            _INSERT, {"cluster_id": cluster_id, "at": moment, "figures": standing.figures, "totals": totals}
        )


def _totals_at(connection: Connection, cluster_id: int, moment: int) -> Integrals:
    rows = connection.execute(_SINCE_TOTALS, {"cluster": cluster_id, "moment": moment}).all()
    if not rows:
        # The totals stood still before the first row, which is not at zero if older rows were dropped.
        first = select(func.min(levels.c.at)).where(levels.c.cluster_id == cluster_id)
        return {} if (at := connection.scalar(first)) is None else _totals_at(connection, cluster_id, at)
    lengths = (until - since for since, until in pairwise([*(row.at for row in rows), moment]))
    since_then = [
        integrated(_decode_figures(zlib.decompress(row.figures)), length)
        for row, length in zip(rows, lengths, strict=True)
        if length
    ]
    totals = {
        figure: Integral(known=known, sums=sums, unknown=unknown)
        for figure, (known, sums, unknown) in _decode_totals(zlib.decompress(rows[0].totals)).items()
    }
    return added([totals, *since_then]) if since_then else totals


def _packed_totals(totals: Integrals) -> bytes:
    """The order of the three values is a stored format, so it does not follow the model's."""
    return _packed({figure: (total.known, total.sums, total.unknown) for figure, total in totals.items()})


def _packed(value: object) -> bytes:
    """JSON, because the totals outgrow 64 bits."""
    return zlib.compress(json.encode(value, order="deterministic"))
