"""Decides which sources to read: those given, else those configured, else those found, else this machine."""

import logging
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from clustertop.config.file import Config, read_resources, read_timeout
from clustertop.config.unavailable import RefusedSource, needing_files
from clustertop.model import ConfigError
from clustertop.sources.address import FILE, SECRETS, SHARED_OPTIONS, Address, SharedOptions, UnusedPartError
from clustertop.sources.address.option_text import named_option
from clustertop.sources.address.unused_parts import refuse_unused_prometheus_parts
from clustertop.sources.base import Found, Source
from clustertop.sources.registry import BY_SCHEME, open_source, reads_live
from clustertop.sources.schedulers import SCHEDULER_TYPES, contexts
from clustertop.text import safe, suggestion, valid_unicode

DEFAULT_TIMEOUT = 60.0
GIVEN = "the command line"
FALLBACK = "no cluster is set up"
_NAMED = re.compile(r"([^\s=:/?]+)=(.+)", re.DOTALL)

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ConfiguredSource:
    """A source with the settings that apply to all its clusters."""

    address: Address
    source: Source
    origin: str
    given_name: str | None = None
    timeout: float = DEFAULT_TIMEOUT
    resource_names: Mapping[str, str] = field(default_factory=dict)
    shared: SharedOptions = field(default_factory=SharedOptions, repr=False)
    ignored: tuple[str, ...] = ()
    """A sentence for each setting in the config that another one overrides."""
    min_interval: float = 0
    """The config's floor on the seconds between two rounds of reads."""

    @property
    def name(self) -> str:
        return self.given_name or self.source.name


@dataclass(frozen=True)
class Resolver:
    config: Config
    timeout: float | None = None
    """The time-out from the command line, which wins over every one in the config."""
    flags: Mapping[str, object] = field(default_factory=dict)

    def entries(self, addresses: Sequence[str]) -> list[ConfiguredSource]:
        if addresses:
            return [self.given(text) for text in dict.fromkeys(addresses)]
        if self.config.clusters:
            return [self._configured_or_down(name) for name in self.config.clusters]
        found = discover() or [Found("local:", FALLBACK)]
        return [self._opened(Address.parse(cluster.address), cluster.origin) for cluster in found]

    def with_all_contexts(self, entries: Sequence[ConfiguredSource]) -> list[ConfiguredSource]:
        """Adds each kubeconfig context that none of the sources reads yet."""
        kept = [entry for entry in entries if entry.origin != FALLBACK]
        found = contexts().others([entry.source for entry in kept], str(self.flags.get("kubeconfig", "")) or None)
        return kept + [self._opened(Address.parse(cluster.address), cluster.origin) for cluster in found]

    def given(self, text: str) -> ConfiguredSource:
        """Resolves `[NAME=]ADDRESS`, or the name of a configured cluster."""
        name = None
        if text in self.config.clusters:
            return self._configured_or_down(text)
        if not _exists(text) and (named := _NAMED.fullmatch(text)):
            name, text = valid_unicode(named[1]), named[2]
        address = Address.parse(text)
        if address.scheme not in BY_SCHEME and _exists(text):
            address = Address.of_file(text)
        if address.scheme == FILE and text != "-" and not _exists(address.target or address.path):
            raise ConfigError(self._no_such_path(text))
        return self._opened(address, GIVEN, name)

    def configured(self, name: str) -> ConfiguredSource:
        table = dict(self.config.clusters[name])
        file = self.config.origins[name]
        folder, place = file.absolute().parent, f"{file}: [clusters.{name}]"
        try:
            if not isinstance(url := table.pop("url", None), str) or not url:
                typed = next((f" (found {key!r})" for key in table if key not in SHARED_OPTIONS), "")
                raise ConfigError(f'the key url is missing{typed}; add url = "ADDRESS"')
            address = Address.parse(url)
            if address.scheme == FILE and "?" in address.target and not _exists(_beside(folder, url)):
                raise UnusedPartError(self._no_such_path(url))
            # A path in a file means the same from every working directory.
            if address.scheme == FILE and url != "-":
                address = replace(address, target=_beside(folder, address.target or address.path))
            options, ignored = _merged(_with_paths_beside(folder, address.options), _with_paths_beside(folder, table))
            source = self._opened(replace(address, options=options), str(file), name)
        except ConfigError as error:
            raise type(error)(f"{place}: {error}") from None
        return replace(source, ignored=tuple(f"{place}: {sentence}" for sentence in ignored))

    def _configured_or_down(self, name: str) -> ConfiguredSource:
        """A config that an earlier release accepted still opens, so an unused part costs only its own cluster."""
        try:
            source = self.configured(name)
        except UnusedPartError as error:
            # The address is not kept, because a secret could be any part of one that is wrong.
            return ConfiguredSource(Address(""), RefusedSource(name, error), str(self.config.origins[name]), name)
        for sentence in source.ignored:
            log.warning("warning: %s", safe(sentence))
        return source

    def _opened(self, address: Address, origin: str, name: str | None = None) -> ConfiguredSource:
        options = dict(address.options)
        timeout = read_timeout(options.pop("timeout", None))
        resource_names = {**self.config.resources, **read_resources(options.pop("resources", None))}
        shared_values = {key: options.pop(key) for key in SharedOptions.__struct_fields__ if key in options}
        shared = Address(address.scheme, options=shared_values).read_options(SharedOptions)
        refuse_unused_prometheus_parts(shared)
        address = replace(address, options=options, defaults=self.flags)
        paths = {key: value for key, value in options.items() if is_path_option(key) and isinstance(value, str)}
        return ConfiguredSource(
            address,
            needing_files(open_source(address), paths),
            origin,
            given_name=name,
            timeout=self.timeout or timeout or self.config.timeout or DEFAULT_TIMEOUT,
            resource_names=resource_names,
            shared=shared,
            min_interval=self.config.min_interval if reads_live(address.scheme) else 0,
        )

    def _no_such_path(self, text: str) -> str:
        if "@" in text:  # It may be an address that lost its scheme but not its password.
            return "the address has no scheme and is no file; start it with one, such as k8s:"
        if text.lower() in BY_SCHEME:
            return f"no file or folder {text!r}; did you mean '{text.lower()}:', with a colon?"
        if "?" in text:  # What follows is meant as options, and may hold a secret.
            start = valid_unicode(text.partition("?")[0])
            return (
                f"no file or folder {start + '?...'!r}; check the path, which takes options as file:PATH?OPTION=VALUE"
            )
        known = f" or configured cluster ({suggestion(text, self.config.clusters)})" if self.config.clusters else ""
        return f"no file or folder {valid_unicode(text)!r}{known}; check the path, or give an address such as k8s:"


def discover() -> list[Found]:
    return [found for scheduler in SCHEDULER_TYPES if scheduler.discover for found in scheduler.discover()]


def is_path_option(key: str) -> bool:
    return key.endswith("_file") or any(key in scheduler.path_options for scheduler in SCHEDULER_TYPES)


def _merged(in_url: Mapping[str, object], in_table: Mapping[str, object]) -> tuple[dict[str, object], list[str]]:
    """Returns a cluster's options, and a sentence for each that is ignored.

    The url wins over the table, and a secret's file over its variable. Stored configs rely on both.
    """
    options = {**in_table, **in_url}
    ignored = [
        f"the option {named_option(key, value)} is ignored, because the url sets it too; keep one of the two"
        for key, value in in_table.items()
        if key in in_url and in_url[key] != _as_in_query(value)
    ]
    for secret in SECRETS:
        if options.get(f"{secret}_file") and options.pop(f"{secret}_env", None):
            ignored.append(f"{secret}_env is ignored, because {secret}_file is given too; keep one of the two")
    return options, ignored


def _as_in_query(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def _exists(path: str) -> bool:
    return os.path.exists(os.path.expanduser(path))  # noqa: PTH110, PTH111  (pathlib raises on odd names)


def _with_paths_beside(folder: Path, options: Mapping[str, object]) -> dict[str, object]:
    return {
        key: _beside(folder, value) if value and isinstance(value, str) and is_path_option(key) else value
        for key, value in options.items()
    }


def _beside(folder: Path, path: str) -> str:
    return str(folder / os.path.expanduser(path))  # noqa: PTH111
