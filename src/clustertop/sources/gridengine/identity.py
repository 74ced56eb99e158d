"""A Grid Engine cell has no id, so its oldest jobs tell it from others."""

from heapq import nsmallest

from clustertop.sources.gridengine.wire import Records
from clustertop.sources.identity import OLDEST_EVENTS, Evidence, fingerprints_of_oldest


def evidence_in(records: Records) -> Evidence:
    events = nsmallest(OLDEST_EVENTS, ((job.at, job.number) for job in records.jobs or () if job.at))
    return Evidence(fingerprints=fingerprints_of_oldest(records.source_name, events))
