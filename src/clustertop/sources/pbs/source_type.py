"""Declares Torque and OpenPBS as a source."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

from clustertop.sources.folder import Folder
from clustertop.sources.source_type import JobFileFormat, SchedulerType

if TYPE_CHECKING:
    from clustertop.policy import Policy

_PUBLIC_WORDS = """
    acl afterany afteranyarray afternotok afternotokarray afterok afterokarray afterstart afterstartarray alt arguments
    assigned batch beforeany beforenotok beforeok begun chunk complete concurrent confirmed disallowed enable excl
    exclhost exiting expired fault features force ghost hasnodes hibernate history id ignore interactive intolerant
    logic mem mom multinode ncpus neednodes ngpus nonrerunable off offline other pack pbs place provision provisioning
    qsub query queuable required rerunable res reserve resv roots router scatter scheduling sequence shared sharing size
    sleep sloppy soft stagein stale standby suspend syncwith terminating threshold tolerant transit types unallocated
    unresolvable various version vscatter wait walltime
"""


def _policies() -> Mapping[str, Policy]:
    from clustertop.sources.pbs.policy import OpenPbs, Torque

    return {"openpbs": OpenPbs(), "torque": Torque()}


def _job_file() -> JobFileFormat:
    from clustertop.sources.pbs.job_file import DESCRIPTION, read, recognises
    from clustertop.sources.pbs.rewrite import rewrite

    return JobFileFormat(DESCRIPTION, recognises, read, is_batch_script=True, rewrite=rewrite)


FOLDER = Folder(__name__)

SOURCE_TYPE = SchedulerType(
    name="pbs",
    schemes=("pbs", "pbs+ssh"),
    schedulers=("torque", "openpbs"),
    open=FOLDER.function("client.opening:open_source"),
    advice=FOLDER.value("advice:ADVICE"),
    records=FOLDER.records(
        "wire:Records", convert="convert.snapshot:convert", rules="anonymize:rules", evidence="identity:evidence_in"
    ),
    discover=FOLDER.function("client.opening:discover"),
    saved_output=FOLDER.value("saved:SAVED_OUTPUT"),
    policies=_policies,
    job_file=_job_file,
    public_words=_PUBLIC_WORDS,
)
