"""Helpers for tests that read plain machines."""

from clustertop import collect


def read(address, **options):
    (report,) = collect(address, **options)
    assert report.snapshot, report.error
    return report.snapshot


def figures(resources):
    """Returns (total, allocated, unavailable, free) of each kind of card."""
    return {
        key: (ledger.total, ledger.allocated, ledger.unavailable, ledger.free)
        for key, ledger in resources.items()
        if key.startswith(("gpu", "npu", "mlu"))
    }


def warned(snapshot):
    return " | ".join(warning.message for warning in snapshot.warnings)
