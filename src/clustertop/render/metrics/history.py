"""The series of a server that records history."""

from clustertop.model.recording import RecordingHealth
from clustertop.render.metrics.fleet_families import HISTORY_LOST, HISTORY_STORED, HISTORY_UP
from clustertop.render.metrics.page import Page


def history_page(health: RecordingHealth | None) -> bytes:
    page = Page()
    if health:
        page.add(HISTORY_UP, int(health.is_writing))
        page.add(HISTORY_STORED, health.stored_reads)
        page.add(HISTORY_LOST, health.lost_reads)
    return page.render()
