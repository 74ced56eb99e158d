"""Declares another clustertop's server as a source."""

from clustertop.sources.address import Address, unused_parts
from clustertop.sources.folder import Folder
from clustertop.sources.source_type import SourceType


def _unused_user(address: Address) -> str | None:
    return "a hub takes a token and no user; write ://:TOKEN@HOST, or use token_file" if address.user else None


FOLDER = Folder(__name__)

SOURCE_TYPE = SourceType(
    name="hub",
    schemes=("clustertop+http", "clustertop+https"),
    open=FOLDER.function("client:open_source"),
    address_checks=(
        _unused_user,
        unused_parts.certificate_without_tls,
    ),
    advice=FOLDER.value("advice:ADVICE"),
)
