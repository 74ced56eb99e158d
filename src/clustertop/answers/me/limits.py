"""The rows of `limits` for the person. A namespace narrows them only on the clusters that have namespaces."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from clustertop.analysis.limits import LimitRow
from clustertop.answers.declarations import Context, Table
from clustertop.answers.limits import LIMITS
from clustertop.answers.me.viewer import PARAMETERS, left_out_warnings, not_current, own_clusters
from clustertop.model.limit import WITHIN_ONE_JOB


def _rows(context: Context) -> list[LimitRow]:
    """Those that jobs use up come before those that bound a single job."""
    rows = [row for cluster in own_clusters(context) for row in LIMITS.rows(cluster.context)]
    return sorted(rows, key=lambda row: row.per in WITHIN_ONE_JOB)


def _unsure(context: Context) -> Iterator[str]:
    yield from not_current(context)
    yield from (name for cluster in own_clusters(context) for name in LIMITS.incomplete(cluster.context))


def _warnings(context: Context) -> list[str]:
    own = [warning for cluster in own_clusters(context) for warning in LIMITS.warnings(cluster.context)]
    return [*left_out_warnings(context), *own]


def _footnotes(context: Context, rows: Sequence[LimitRow]) -> list[str]:
    notes = (
        note
        for cluster in own_clusters(context)
        for note in LIMITS.footnotes(cluster.context, [row for row in rows if row.cluster == cluster.name])
    )
    return list(dict.fromkeys(notes))


MY_LIMITS: Table[LimitRow] = replace(
    LIMITS,
    title="Your limits",
    parameters=PARAMETERS,
    rows_of=_rows,
    unsure=_unsure,
    warnings=_warnings,
    footnotes=_footnotes,
    when_empty="There are no limits to show.",
)
