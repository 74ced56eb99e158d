"""Declares the demo as a source."""

from clustertop.sources.folder import Folder
from clustertop.sources.source_type import SourceType

FOLDER = Folder(__name__)

SOURCE_TYPE = SourceType(
    name="demo",
    schemes=("demo",),
    is_live=False,
    open=FOLDER.function("client:open_source"),
    advice=FOLDER.value("advice:ADVICE"),
)
