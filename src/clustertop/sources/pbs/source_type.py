"""Declares Torque and OpenPBS as a source. Each part is imported when it is first needed."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from clustertop.sources.address import Address
from clustertop.sources.base import Found, Source
from clustertop.sources.source_type import (
    JobFileFormat,
    RecordFormat,
    SchedulerType,
    record_format,
)

if TYPE_CHECKING:
    from clustertop.policy import Policy
    from clustertop.privacy.names import Names
    from clustertop.privacy.rules import Fields
    from clustertop.sources.diagnosis import Advice
    from clustertop.sources.pbs import wire
    from clustertop.sources.saved_output import SavedOutput

_PUBLIC_WORDS = """
    acl afterany afteranyarray afternotok afternotokarray afterok afterokarray afterstart afterstartarray alt arguments
    assigned batch beforeany beforenotok beforeok begun chunk complete concurrent confirmed disallowed enable excl
    exclhost exiting expired fault features force ghost hasnodes hibernate history id ignore interactive intolerant
    logic mem mom multinode ncpus neednodes ngpus nonrerunable off offline other pack pbs place provision provisioning
    qsub query queuable required rerunable res reserve resv roots router scatter scheduling sequence shared sharing size
    sleep sloppy soft stale standby suspend syncwith terminating threshold tolerant transit types unallocated
    unresolvable various version vscatter wait walltime
"""


def _open(address: Address) -> Source:
    from clustertop.sources.pbs.client.opening import open_source

    return open_source(address)


def _advice() -> Advice:
    from clustertop.sources.pbs.advice import ADVICE

    return ADVICE


def _records() -> RecordFormat:
    from clustertop.sources.pbs.convert.snapshot import convert
    from clustertop.sources.pbs.identity import evidence_in
    from clustertop.sources.pbs.wire import Records

    return record_format(Records, convert=convert, anonymizing_rules=_anonymizing_rules, evidence=evidence_in)


def _anonymizing_rules(names: Names, records: wire.Records) -> Fields:
    from clustertop.sources.pbs.anonymize import rules

    return rules(names, records)


def _discover() -> Sequence[Found]:
    from clustertop.sources.pbs.client.opening import discover

    return discover()


def _saved_output() -> SavedOutput:
    from clustertop.sources.pbs.saved import SAVED_OUTPUT

    return SAVED_OUTPUT


def _policies() -> Mapping[str, Policy]:
    from clustertop.sources.pbs.policy import OpenPbs, Torque

    return {"openpbs": OpenPbs(), "torque": Torque()}


def _job_file() -> JobFileFormat:
    from clustertop.sources.pbs.job_file import DESCRIPTION, read, recognises
    from clustertop.sources.pbs.rewrite import rewrite

    return JobFileFormat(DESCRIPTION, recognises, read, is_batch_script=True, rewrite=rewrite)


PBS = SchedulerType(
    name="pbs",
    schemes=("pbs", "pbs+ssh"),
    schedulers=("torque", "openpbs"),
    open=_open,
    advice=_advice,
    records=_records,
    discover=_discover,
    saved_output=_saved_output,
    policies=_policies,
    job_file=_job_file,
    public_words=_PUBLIC_WORDS,
)
