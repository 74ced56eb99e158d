"""How a source's declaration names its parts without importing them."""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

from clustertop.sources.identity import evidence_from_client
from clustertop.sources.source_type import RecordFormat


class Folder:
    """Gives a declaration its parts, each named as `MODULE:NAME` within the folder and imported when it is called."""

    def __init__(self, declaration: str) -> None:
        """It takes the declaration's `__name__`."""
        self._package = declaration.rpartition(".")[0]
        self.named: list[str] = []
        """Every part, so that a test can prove that each exists."""

    def load(self, part: str) -> Any:
        module, _, name = part.partition(":")
        return getattr(import_module(f"{self._package}.{module}"), name)

    def value(self, part: str) -> Callable[[], Any]:
        self.named.append(part)
        return partial(self.load, part)

    def function(self, part: str) -> Callable[..., Any]:
        load = self.value(part)
        return lambda *arguments: load()(*arguments)

    def records(
        self, records_type: str, *, convert: str, rules: str, evidence: str | None = None
    ) -> Callable[[], RecordFormat]:
        load, others = self.value(records_type), (self.function(convert), self.function(rules))
        evidence_in = self.function(evidence) if evidence else evidence_from_client
        return lambda: RecordFormat(load(), *others, evidence_in)
