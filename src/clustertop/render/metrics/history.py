"""The series of a server that records history."""

from clustertop.model.recording import RecordingHealth
from clustertop.render.metrics.family import Family
from clustertop.render.metrics.page import Page

UP = Family("clustertop_history_up", "gauge", "0 if the latest read could not be stored, else 1.")
STORED = Family("clustertop_history_stored_reads_total", "counter", "Reads that this process has stored.")
LOST = Family("clustertop_history_lost_reads_total", "counter", "Good reads that it could not store.")


def history_page(health: RecordingHealth | None) -> bytes:
    page = Page()
    if health:
        page.add(UP, int(health.is_writing))
        page.add(STORED, health.stored_reads)
        page.add(LOST, health.lost_reads)
    return page.render()
