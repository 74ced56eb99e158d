"""A Monitor that follows one cluster."""

from contextlib import contextmanager

from msgspec.structs import replace

from clustertop.config.file import load_config
from clustertop.config.resolver import Resolver
from clustertop.fleet.monitor import Monitor


def entries_of(address, timeout=30):
    return Resolver(load_config("/dev/null"), timeout).entries([address])


@contextmanager
def following(address, interval, **options):
    with Monitor(entries_of(address), interval, **options) as monitor:
        monitor.wait()
        yield monitor


def report_when(monitor, holds, seconds=60):
    (report,) = monitor.wait(lambda state: holds(state.reports[0]), seconds).reports
    assert holds(report), (report.status, report.error)
    return report


def at_time_of(snapshot, other):
    return replace(snapshot, observed_at=other.observed_at)
