"""`when`, as the library has it."""

import os
from collections.abc import Iterable

from clustertop.analysis.when.answer import WhenAnswer
from clustertop.answers.when import answer_when, wanted_past
from clustertop.config.file import load_config
from clustertop.history.location import locate
from clustertop.history.past import read_stored_past, store_if_any
from clustertop.model import Report
from clustertop.model.request import Request
from clustertop.model.units import now


def when(reports: Iterable[Report], job: Request | str, *, history: str | os.PathLike[str] | None = None) -> WhenAnswer:
    """When a new job would start, soonest place first, or when the waiting job with this id or name will.

    It judges the reports that `collect` gave, and contacts no scheduler. The forecast learns from the store that
    `history` names, or else from the config's or the default one. Without any, the rows have only the plan.
    """
    reports, present = list(reports), now()
    with store_if_any(locate(history or load_config(None).history)) as store:
        pasts = read_stored_past(wanted_past(present), store, reports, present) if store else []
    return answer_when(reports, job, pasts)
