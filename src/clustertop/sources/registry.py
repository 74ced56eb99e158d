"""Every kind of address, and the way from an address to its source."""

from clustertop.model import ConfigError
from clustertop.sources.address import FILE, Address
from clustertop.sources.address.unused_parts import refuse_unused_parts
from clustertop.sources.base import Source
from clustertop.sources.folder import Declarations
from clustertop.sources.schedulers import FOLDERS
from clustertop.sources.source_type import SourceType
from clustertop.text import suggestion

_FOLDERS = FOLDERS | {"relays.hub": ("hub", "clustertop"), "relays.demo": ("demo",), "relays.files": ("files", FILE)}
SOURCE_TYPES = Declarations[SourceType](_FOLDERS, lambda source_type: [source_type.name]).values()
BY_SCHEME = Declarations[SourceType](_FOLDERS, lambda source_type: source_type.schemes)


def open_source(address: Address) -> Source:
    if address.scheme not in BY_SCHEME:
        return _open_plugin(address)
    source = BY_SCHEME[address.scheme].open(address)
    # The source's own objections come first, because they are more exact.
    refuse_unused_parts(address, BY_SCHEME[address.scheme].address_checks)
    return source


def _open_plugin(address: Address) -> Source:
    """Only an unknown scheme leads here, so plug-ins cost a plain run nothing and cannot replace a built-in source."""
    from clustertop.sources.plugins.client import PluginSource
    from clustertop.sources.plugins.installed import installed_plugins

    plugins = installed_plugins()
    if address.scheme not in plugins:
        advice = suggestion(f"{address.scheme}:", (f"{scheme}:" for scheme in (*BY_SCHEME, *plugins) if scheme != FILE))
        raise ConfigError(f"unknown kind of address {address.scheme + ':'!r}; {advice}")
    return PluginSource(address, plugins[address.scheme])


def reads_live(scheme: str) -> bool:
    """Whether such an address reads a real cluster as it is now, itself or through a hub."""
    return scheme not in BY_SCHEME or BY_SCHEME[scheme].is_live
