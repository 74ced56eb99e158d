"""An address taken apart, with its options checked and its password kept aside."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self, TypeVar
from urllib.parse import unquote

import msgspec

from clustertop.model import ConfigError, SourceError
from clustertop.model.text import suggestion, valid_unicode
from clustertop.sources.base import Options
from clustertop.sources.document import as_utf8
from clustertop.transport.files import read_settings, typed_path

FILE = "file"
_SCHEME = re.compile(r"([A-Za-z][A-Za-z0-9+]*):")

_HOSTS = re.compile(r"(?:(?:\[[^]]*\]|[^:,]*+)(?::[0-9]*)?(?:,|$))*+")
_LOGIN = re.compile(r"(//|%2F%2F)[^&]*(?:@|%40)", re.IGNORECASE)
_YES_AND_NO = {"yes": True, "on": True, "no": False, "off": False}
_WANTED = {
    "`int": "a whole number",
    "`bool": "true or false",
    "`str": "text, in quotes",
    "datetime": "a time such as 2026-01-05T10:00:00Z",
}

OptionsT = TypeVar("OptionsT", bound=Options)


@dataclass(frozen=True)
class Address:
    """`scheme:target?options` or `scheme://user:password@host/path?options`. A file's `target` is its path."""

    scheme: str
    target: str = ""
    host: str = ""
    """With its port, and several if the user gave a comma list."""
    path: str = ""
    user: str | None = None
    password: str | None = field(default=None, repr=False)
    options: Mapping[str, object] = field(default_factory=dict)
    defaults: Mapping[str, object] = field(default_factory=dict)
    """Command-line flags such as --context, for whichever source has an option of that name."""
    shown: str = ""
    """The address without its password, for output."""

    @classmethod
    def parse(cls, text: str) -> Self:
        if not (match := _SCHEME.match(text)):
            return cls.of_file(text)
        scheme, rest = match[1].lower(), text[match.end() :]
        rest, mark, query = rest.partition("?")
        pairs = (pair.partition("=") for pair in query.split("&") if pair)
        options = {unquote(key): unquote(value) if equals else "true" for key, equals, value in pairs}
        query = _LOGIN.sub(r"\1", query)  # an option can be a URL with its own password
        if not rest.startswith("//"):
            shown = valid_unicode(f"{match[0]}{rest}{mark}{query}")
            return cls(scheme, target=unquote(rest), options=options, shown=shown)
        authority, slash, path = rest[2:].partition("/")
        login, _, host = authority.rpartition("@")
        if not _HOSTS.fullmatch(host) or (":" in authority and "@" in path):
            # Not quoted, because the likely cause is a password that ended the host early.
            raise ConfigError(
                f"the {scheme} address needs HOST or HOST:PORT; in a password, write / as %2F and ? as %3F"
            )
        user, colon, password = login.partition(":")
        return cls(
            scheme,
            host=host,
            path=slash + path,
            user=unquote(user) or None,
            password=unquote(password) if colon else None,
            options=options,
            shown=valid_unicode(f"{scheme}://{user}{'@' if user else ''}{host}{slash}{path}{mark}{query}"),
        )

    @classmethod
    def of_file(cls, path: str) -> Self:
        return cls(FILE, target=path, shown=valid_unicode(path))

    @property
    def transport(self) -> str:
        """`https` in `mesos+https`."""
        return self.scheme.partition("+")[2]

    def read_options(self, kind: type[OptionsT], also: Sequence[str] | None = None) -> OptionsT:
        """`also` are the options that somebody else has taken out, to suggest: by default every cluster's."""
        known = kind.__struct_fields__
        for key in self.options:
            if key not in known:
                if "@" in key:  # not quoted: it is probably the end of a password
                    raise ConfigError("an option has a password with & in it; write that as %26")
                raise ConfigError(
                    f"unknown option {key!r}; {suggestion(key, (*known, *(SHARED_OPTIONS if also is None else also)))}"
                )
        values = {key: value for key, value in self.defaults.items() if key in known} | dict(self.options)
        for option in msgspec.structs.fields(kind) if values else ():
            if option.type is bool and (word := str(values.get(option.name)).lower()) in _YES_AND_NO:
                values[option.name] = _YES_AND_NO[word]
        try:
            return msgspec.convert(values, kind, strict=False)
        except msgspec.ValidationError as error:
            raise _wrong_value(str(error)) from None


def _wrong_value(complaint: str) -> ConfigError:
    """From msgspec's words. The value is not quoted, since it may be a secret in the wrong place."""
    name = complaint.partition("`$.")[2].removesuffix("`")
    wanted = next((words for mark, words in _WANTED.items() if mark in complaint.partition(", got")[0]), "another")
    bound = re.search(r" [<>]= [0-9]+", complaint)
    return ConfigError(f"the option {name} has a wrong value; give {wanted}{bound[0] if bound else ''}")


class SharedOptions(Options, frozen=True):
    """What any cluster can have, for the parts of clustertop that are not its source."""

    jointcloud_id: int | None = None
    prometheus: str | None = None
    prometheus_selector: str | None = None
    prometheus_token_file: str | None = None
    prometheus_token_env: str | None = None
    prometheus_ca_file: str | None = None


SHARED_OPTIONS = ("url", "timeout", "resources", *SharedOptions.__struct_fields__)
"""`fleet` takes these out before a source sees the rest."""


def read_secret(option: str, file: str | None, variable: str | None) -> str | None:
    """The secret behind a pair of options such as `token_file` and `token_env`. Call it per read: secrets rotate."""
    if file:
        return as_utf8(read_settings(typed_path(file))).decode().strip()
    if variable and not os.environ.get(variable):
        raise SourceError("config", f"{option}_env names a variable that is not set; set it, or use {option}_file")
    return os.environ[variable].strip() if variable else None
