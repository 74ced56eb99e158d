"""Declares files, folders and stdin as a source."""

from clustertop.sources.address import FILE, Address
from clustertop.sources.folder import Folder
from clustertop.sources.source_type import SourceType


def _unused_host(address: Address) -> str | None:
    if address.host not in ("", "localhost") or address.user or address.password:
        return "a file's address has no host or user; write file:PATH or file:///PATH"
    return None


FOLDER = Folder(__name__)

SOURCE_TYPE = SourceType(
    name="files",
    schemes=(FILE,),
    is_live=False,
    open=FOLDER.function("client:open_source"),
    address_checks=(_unused_host,),
    advice=FOLDER.value("advice:ADVICE"),
)
