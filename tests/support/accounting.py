"""Reading a source's accounting as the history does."""

from contextlib import contextmanager

from clustertop.config.file import load_config
from clustertop.config.resolver import Resolver
from clustertop.fleet.accounting import accountings_of


@contextmanager
def accounting_at(address, timeout=60):
    (entry,) = Resolver(load_config(None), timeout).entries([str(address)])
    try:
        (accounting,) = accountings_of(entry).values()
        yield accounting
    finally:
        entry.source.close()


def periods_at(address, since=None, until=None):
    with accounting_at(address) as accounting:
        return list(accounting.periods(since, until))


def runs_at(address, since=None, until=None):
    """Each run once, as the last period has it."""
    return list({run.key: run for period in periods_at(address, since, until) for run in period.runs}.values())
