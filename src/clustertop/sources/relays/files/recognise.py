"""Finds the one scheduler whose output some files are."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache

from clustertop.model import Notice, SourceError
from clustertop.sources.accounting import RunReader
from clustertop.sources.base import Records
from clustertop.sources.relays.files import unusable
from clustertop.sources.saved_output import SavedOutput
from clustertop.sources.schedulers import SCHEDULER_TYPES
from clustertop.text import some_of
from clustertop.transport.decoding import json_documents
from clustertop.transport.document import Document

_MOST_EXPLAINED = 5


def read(documents: Sequence[Document], name: str) -> Records:
    by_scheduler: defaultdict[str | None, list[Document]] = defaultdict(list)
    for document in documents:
        by_scheduler[_scheduler_of(document)].append(document)
    unrecognised = by_scheduler.pop(None, [])
    found = [scheduler for scheduler in _readers() if scheduler in by_scheduler]
    if not found:
        raise _nothing_recognised(documents, name)
    if len(found) > 1:
        mix = " and ".join(f"{scheduler} ({by_scheduler[scheduler][0].name})" for scheduler in found)
        raise SourceError("unreadable", f"{name} mixes the output of {mix}", "keep one cluster in a folder")
    records = _readers()[found[0]].read(by_scheduler[found[0]], unrecognised)
    records.notices += [Notice("file_skipped", message) for message in _why_skipped(unrecognised)]
    return records


def accounting(documents: Sequence[Document]) -> RunReader | None:
    """The reader of the past jobs in some files, if they can hold any."""
    for reader in _readers().values():
        if reader.accounting and (own := list(filter(reader.recognises, documents))):
            return reader.accounting(own)
    return None


@cache
def _readers() -> dict[str, SavedOutput]:
    return {scheduler.name: scheduler.saved_output() for scheduler in SCHEDULER_TYPES if scheduler.saved_output}


def _scheduler_of(document: Document) -> str | None:
    return next((scheduler for scheduler, reader in _readers().items() if reader.recognises(document)), None)


def _explanations(documents: Sequence[Document]) -> dict[str, SourceError]:
    """By its name, what each of the first few files is, where we can tell."""
    explanations = {}
    for document in documents[:_MOST_EXPLAINED]:
        if explanation := unusable.explain(document, _readers().values()):
            explanations[document.name] = explanation
    return explanations


def _why_skipped(documents: Sequence[Document]) -> list[str]:
    explained = _explanations(documents)
    others = [document.name for document in documents if document.name not in explained]
    rest = [f"skipped {some_of(others)}: empty, cut off, or no scheduler's output"] if others else []
    return [*map(str, explained.values()), *rest]


def _nothing_recognised(documents: Sequence[Document], name: str) -> SourceError:
    if explained := list(_explanations(documents).values()):
        return explained[0]
    problem = "holds nothing that clustertop recognises"
    if not any(document.head for document in documents):
        problem = "is empty"
    elif len(documents) == 1 and documents[0].head.startswith("{"):
        json_documents(documents[0].data, documents[0].name)  # If the JSON is broken, this raises a better error.
    commands = ", ".join(f"`{reader.command}`" for reader in _readers().values())
    return SourceError(
        "unreadable", f"{name} {problem}", f"save the output of one of {commands}, or of `clustertop snapshot`"
    )
