"""`me` in the live view: the jobs as rows that open, and its other parts as text under them."""

from dataclasses import replace
from functools import partial

from clustertop.answers.me.jobs import MY_JOBS
from clustertop.answers.me.limits import MY_LIMITS
from clustertop.answers.me.question import ME, answer_of, lines_of
from clustertop.answers.me.starts import MY_STARTS
from clustertop.answers.parameters import QUEUE
from clustertop.render.text import Look
from clustertop.tui.pages.base import Page, Shared
from clustertop.tui.pages.listing import Listing
from clustertop.tui.pages.table import TablePage
from clustertop.tui.pages.text import TextPage
from clustertop.tui.timeline import ShownFleet

_BELOW = MY_STARTS, MY_LIMITS
# The user can type no parameter here, because it would change whose jobs these are, but not the text under them.
_JOBS = replace(MY_JOBS, parameters=[QUEUE._replace(front_ends=())])


def page(shared: Shared, jobs_tab: Listing) -> Page:
    jobs = replace(jobs_tab, title=ME.name, table=_JOBS, by_cluster=False, share_of_page=5)
    return TablePage(shared, jobs, below=TextPage(shared, ME.name, partial(_lines, shared.queue)))


def _lines(queue: str | None, fleet: ShownFleet, look: Look) -> list[str]:
    context = ME.context(fleet.reports(), {QUEUE.name: [queue]} if queue else {})
    return lines_of(_BELOW, answer_of(_BELOW, context), look)
