"""The request in a user's job file. Each scheduler declares how its own kind is read."""

import re
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from clustertop.model import ConfigError, SourceError
from clustertop.model.request import Request
from clustertop.model.units import MIB, now
from clustertop.policy import Submit
from clustertop.sources.schedulers import SCHEDULER_TYPES
from clustertop.sources.source_type import JobFileFormat
from clustertop.text import one_line, valid_unicode
from clustertop.transport.deadline import Deadline
from clustertop.transport.document import Document, with_plain_line_ends
from clustertop.transport.encoding import decode_text, not_text
from clustertop.transport.files import read_descriptor, read_file
from clustertop.transport.limits import MAX_SETTINGS_BYTES

MAX_SENT_BYTES = MIB
"""The largest job file that the API and the MCP server take."""
_READ_SECONDS = 30
_MARK_WITHIN_LINE = re.compile(rb"[^\n]\xef\xbb\xbf")
"""Decoding drops every byte order mark. Within a line, one is there on purpose, as in a pattern for `sed`."""
# After any comments comes what starts YAML or JSON, and no shell command: `---`, a key, or a brace and a key.
_STARTS_AS_DATA = re.compile(r"""(?:\s*+#.*+)*+\s*+(?:---|\{\s*["\w]+:|(?:- +)?["']?[\w.-]+["']?:\s)""")


class UserFile(NamedTuple):
    name: str
    text: str
    format: JobFileFormat
    request: Request
    has_lost_bytes: bool = False
    """The text lacks some of what the file says. That may do for judging it, but not for printing it."""

    def with_text(self, text: str) -> "UserFile":
        return job_file_of(self.name, text.encode())

    def rewritten(self, request: Request, submit: Submit) -> str | None:
        if self.format.rewrite is None:
            raise ConfigError(f"{self.format.description} cannot be rewritten; leave out --emit, and use the lines")
        if self.has_lost_bytes:
            raise ConfigError(
                f"{self.name} has bytes that are not plain UTF-8, and printing it would change them; "
                "save it as UTF-8, or leave out --emit and use the lines"
            )
        return self.format.rewrite(self.text, request, submit)


def read_request(path: str) -> Request:
    return read_job_file(path).request


def read_job_file(path: str) -> UserFile:
    """From a pod's manifest or a batch script, told apart by content. `-` is stdin."""
    name, deadline = "stdin" if path == "-" else path, Deadline(_READ_SECONDS)
    try:
        if path == "-":
            content = read_descriptor(0, name, deadline, MAX_SETTINGS_BYTES)
        else:
            content = read_file(Path(path), deadline, MAX_SETTINGS_BYTES)
        return job_file_of(name, content)
    except SourceError as error:  # the user's file is at fault, not a cluster
        raise ConfigError(str(error)) from None


def job_file_of_text(text: str | bytes) -> UserFile:
    """For a job file that a caller hands over itself. Whatever it says, nothing is opened."""
    try:
        return job_file_of("the job file", valid_unicode(text).encode() if isinstance(text, str) else text)
    except SourceError as error:
        raise ConfigError(str(error)) from None


def job_file_of(name: str, content: bytes) -> UserFile:
    """A document drops what looks like a terminal's prompt, but that may be a comment or a script's last line.

    So the text is the user's whole text wherever that asks for the same.
    """
    document = Document.of(name, content, now())
    job_format, request = _format_of(document), request_in(document)
    text = with_plain_line_ends(decode_text(content))
    if text != document.text and not _asks_for(request, job_format, replace(document, data=text.encode())):
        text = document.text
    has_lost_bytes = decode_text(content, "ignore") != decode_text(content) or bool(_MARK_WITHIN_LINE.search(content))
    return UserFile(name, text.lstrip("\n"), job_format, request, has_lost_bytes)


def _asks_for(request: Request, job_format: JobFileFormat, document: Document) -> bool:
    try:
        return job_format.read(document) == request
    except (ConfigError, SourceError, ValueError):
        return False


def request_in(document: Document) -> Request:
    reader = _format_of(document)
    try:
        return reader.read(document)
    except ConfigError as error:
        raise ConfigError(f"{document.name}: {error}") from None
    except (ValueError, RecursionError) as error:
        raise ConfigError(f"{document.name} cannot be read ({one_line(str(error))}); correct it") from None


def _format_of(document: Document) -> JobFileFormat:
    """A manifest may quote directives in its comments, and a script may write a manifest. Its start tells them apart.

    A script with the directives of two schedulers is refused, since each would take only its own.
    """
    formats = [scheduler.job_file() for scheduler in SCHEDULER_TYPES if scheduler.job_file]
    recognised = [job_format for job_format in formats if job_format.recognises(document)]
    scripts = [job_format for job_format in recognised if job_format.is_batch_script]
    manifests = [job_format for job_format in recognised if not job_format.is_batch_script]
    candidates = manifests if _STARTS_AS_DATA.match(document.text) else scripts or manifests
    if len(candidates) == 1:
        return candidates[0]
    if candidates:
        kinds = " and ".join(job_format.description for job_format in candidates)
        raise ConfigError(f"{document.name} is of two kinds, {kinds}; give a copy with the lines of only one")
    if "\0" in document.head:
        raise ConfigError(str(not_text(document.name)))
    kinds = ", ".join(job_format.description for job_format in formats)
    raise ConfigError(f"{document.name} asks for nothing that clustertop can read; give one of: {kinds}")
