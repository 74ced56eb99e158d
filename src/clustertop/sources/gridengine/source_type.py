"""Declares Grid Engine as a source."""

from clustertop.sources.folder import Folder
from clustertop.sources.source_type import JobFileFormat, SchedulerType


def _job_file() -> JobFileFormat:
    from clustertop.sources.gridengine.job_file import DESCRIPTION, read, recognises
    from clustertop.sources.gridengine.rewrite import rewrite

    return JobFileFormat(DESCRIPTION, recognises, read, is_batch_script=True, rewrite=rewrite)


FOLDER = Folder(__name__)

SOURCE_TYPE = SchedulerType(
    name="gridengine",
    schemes=("gridengine", "gridengine+ssh"),
    schedulers=("gridengine",),
    open=FOLDER.function("client:open_source"),
    advice=FOLDER.value("advice:ADVICE"),
    records=FOLDER.records(
        "wire:Records", convert="convert.snapshot:convert", rules="anonymize:rules", evidence="identity:evidence_in"
    ),
    discover=FOLDER.function("discovery:discover"),
    saved_output=FOLDER.value("saved:SAVED_OUTPUT"),
    policies=FOLDER.value("policy.policy:POLICIES"),
    job_file=_job_file,
    public_words="details dr dt eqw hqw hr qw rq rr rs rt slots ts",
)
