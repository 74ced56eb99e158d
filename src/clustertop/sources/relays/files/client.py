"""Reads a path and hands its content to whoever recognises it."""

import os
import threading
from collections.abc import Sequence
from datetime import UTC, datetime, tzinfo
from pathlib import Path

from clustertop.model import ConfigError, SourceError
from clustertop.model.units import now
from clustertop.sources.address import Address
from clustertop.sources.base import Attempt, Cluster, Options, Source
from clustertop.sources.relays.files import capture, recognise, snapshot, unusable
from clustertop.text import valid_unicode
from clustertop.transport.deadline import Deadline
from clustertop.transport.document import Document
from clustertop.transport.files import read_descriptor, read_file, typed_path, unreadable
from clustertop.transport.limits import MAX_FILE_BYTES, too_large

STDIN = "-"
MAX_FILES = 20_000


class FileOptions(Options, frozen=True):
    timezone: str | None = None


def open_source(address: Address) -> Source:
    zone_name = address.read_options(FileOptions).timezone
    return FileSource(address.target or address.path, _zone(zone_name) if zone_name else None)


def _zone(name: str) -> tzinfo:
    from zoneinfo import ZoneInfo, ZoneInfoNotFoundError  # It is slow to import, and seldom needed.

    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise ConfigError(f"there is no time zone {name!r}; give a name such as UTC or Europe/Berlin") from None


class FileSource(Source):
    least_interval = 0.5

    def __init__(self, path: str, timezone: tzinfo | None = None) -> None:
        self._timezone = timezone
        self._path = None if path == STDIN else typed_path(path)
        self.name = "stdin" if self._path is None else valid_unicode(Path(os.path.abspath(self._path)).name or path)  # noqa: PTH100
        self._once: tuple[bytes, datetime] | None = None
        self._lock = threading.Lock()

    def clusters(self, attempt: Attempt) -> Sequence[Cluster]:
        try:
            if self._path is not None and self._path.is_dir():
                return [self._native(self._folder(self._path, attempt.deadline))]
            content, modified_at = self._content(attempt.deadline)
        except OSError as error:
            raise unreadable(self.name, error) from None
        if capture.recognises(content):
            return capture.read(content, self.name)
        if packed := unusable.explain_archive(content, self.name):
            raise packed
        if snapshot.is_as_written(content):
            document = Document(self.name, content, modified_at, timezone=self._timezone)
        else:
            document = Document.of(self.name, content, modified_at, self._timezone)
        return (
            snapshot.read(document, attempt.deadline) if snapshot.recognises(document) else [self._native([document])]
        )

    def _native(self, documents: Sequence[Document]) -> Cluster:
        return Cluster(
            self.name, lambda attempt: recognise.read(documents, self.name), accounting=recognise.accounting(documents)
        )

    def _content(self, deadline: Deadline) -> tuple[bytes, datetime]:
        if self._path is not None and self._path.is_file():
            return read_file(self._path, deadline), _modified_at(self._path)
        with self._lock:  # a pipe can be read only once, but a source is read many times
            if self._once is None:
                content = (
                    read_descriptor(0, "stdin", deadline) if self._path is None else read_file(self._path, deadline)
                )
                self._once = content, now()
            return self._once

    def _folder(self, folder: Path, deadline: Deadline) -> list[Document]:
        paths = sorted(path for path in folder.iterdir() if path.is_file() and not path.name.startswith("."))
        if not 0 < len(paths) <= MAX_FILES:
            raise SourceError(
                "unreadable",
                f"{self.name} holds {len(paths):,} files, leaving its subfolders aside",
                f"give a folder with 1 to {MAX_FILES:,} saved outputs of one cluster",
            )
        if sum(path.stat().st_size for path in paths) > MAX_FILE_BYTES:
            raise too_large(self.name, MAX_FILE_BYTES)
        documents, size = [], 0
        for path in paths:
            content = read_file(path, deadline)
            if (size := size + len(content)) > MAX_FILE_BYTES:
                raise too_large(self.name, MAX_FILE_BYTES)
            documents.append(Document.of(valid_unicode(path.name), content, _modified_at(path), self._timezone))
        return documents


def _modified_at(path: Path) -> datetime:
    return datetime.fromtimestamp(int(path.stat().st_mtime), UTC)
