"""Declares UnifyOps as a source."""

from clustertop.sources.folder import Folder
from clustertop.sources.source_type import SchedulerType

FOLDER = Folder(__name__)

SOURCE_TYPE = SchedulerType(
    name="unifyops",
    schemes=("unifyops+http", "unifyops+https"),
    schedulers=("unifyops",),
    open=FOLDER.function("client.opening:open_source"),
    advice=FOLDER.value("advice:ADVICE"),
    records=FOLDER.records("wire:Records", convert="convert:convert", rules="anonymize:rules"),
    lists_centres=True,
)
