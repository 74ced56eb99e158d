"""The pages that are no tab. Each has a key, and lies over the tabs until Esc."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial

from clustertop.answers.questions import FIT
from clustertop.fleet.reading import Reading
from clustertop.tui.keys import help_lines
from clustertop.tui.pages import details
from clustertop.tui.pages.base import Page, Shared
from clustertop.tui.pages.form import FormPage
from clustertop.tui.pages.listing import Listing
from clustertop.tui.pages.me import MePage
from clustertop.tui.pages.text import TextPage

_FIT = "Say what the job needs on each node, and press Enter. Any field may stay empty."
_WHEN = "Name a job that waits, or say what a new one needs, and press Enter."


def covers(
    shared: Shared, tabs: Mapping[str, Listing], tries: Callable[[Reading], str]
) -> dict[str, Callable[[], Page]]:
    """Returns what makes each page, by its name. `when` and the history are imported only once they are opened."""

    def when() -> Page:
        from clustertop.answers.when import WHEN

        return FormPage(shared, WHEN, _WHEN)

    def history() -> Page:
        from clustertop.tui.pages.history import HistoryPage

        return HistoryPage(shared)

    described = [(f"{number}:{tab.title}", tab.table.about) for number, tab in enumerate(tabs.values(), start=1)]
    return {
        "me": partial(MePage, shared, tabs["jobs"]),
        "fit": partial(FormPage, shared, FIT, _FIT),
        "when": when,
        "history": history,
        "status": partial(TextPage, shared, "status", partial(details.status, None, tries), every_second=True),
        "keys": partial(TextPage, shared, "keys", lambda _, look: help_lines(described, replace(look, wide=False))),
    }
