"""`me` in the live view: the jobs as rows that open, and its other parts as text under them."""

from dataclasses import replace
from functools import partial

from clustertop.answers.me.jobs import MY_JOBS, waiting_text
from clustertop.answers.me.limits import MY_LIMITS
from clustertop.answers.me.question import ME, answer_of, lines_of
from clustertop.answers.me.starts import MY_STARTS
from clustertop.answers.parameters import Typed
from clustertop.render.text import Look
from clustertop.tui.advice import rewording, with_filters
from clustertop.tui.pages.base import Shared
from clustertop.tui.pages.listing import Listing
from clustertop.tui.pages.table import TablePage
from clustertop.tui.pages.text import TextPage
from clustertop.tui.timeline import ShownFleet

_BELOW = MY_STARTS, MY_LIMITS
# The text under the jobs already says which clusters are left out, and why.
_JOBS = replace(MY_JOBS, warnings=lambda context: ())


class MePage(TablePage):
    hints = ("filter",)

    def __init__(self, shared: Shared, jobs_tab: Listing) -> None:
        self._text = TextPage(shared, ME.name, partial(_lines, {}))
        self._text_for: Typed = {}
        jobs = replace(jobs_tab, title=ME.name, table=_JOBS, by_cluster=False, share_of_page=5)
        super().__init__(shared, jobs, below=self._text)

    def update(self, height: int) -> None:
        if self.typed != self._text_for:
            self._text_for, self._text.write = self.typed, partial(_lines, self.typed)
        super().update(height)

    def about_selected(self) -> list[str]:
        """Why a job waits is a sentence or two, which its column cuts."""
        return [f"{self.selected.id}: {waiting_text(self.selected)}"] if self.waiting_job else []


def _lines(typed: Typed, fleet: ShownFleet, look: Look) -> list[str]:
    answer = answer_of(_BELOW, ME.context(fleet.reports(), typed))
    # As on the other pages, nothing that may be out of date is green.
    look = replace(look, colour=look.colour and all(report.status != "stale" for report in fleet.reports()))
    return lines_of(_BELOW, answer, rewording(look, partial(with_filters, parameters=ME.parameters)))
