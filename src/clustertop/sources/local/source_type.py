"""Declares plain machines as a source."""

from clustertop.sources.folder import Folder
from clustertop.sources.source_type import SchedulerType

_PUBLIC_WORDS = """
    action compute errors mode prohibited recovery repeated thread
"""


FOLDER = Folder(__name__)

SOURCE_TYPE = SchedulerType(
    name="local",
    schemes=("local", "local+ssh"),
    schedulers=("local",),
    open=FOLDER.function("client.opening:open_source"),
    advice=FOLDER.value("advice:ADVICE"),
    records=FOLDER.records(
        "wire:Records", convert="convert.snapshot:convert", rules="anonymize:rules", evidence="identity:evidence_in"
    ),
    saved_output=FOLDER.value("saved:SAVED_OUTPUT"),
    policies=FOLDER.value("policy:POLICIES"),
    public_words=_PUBLIC_WORDS,
)
