"""How a source's declaration, and each of its parts, is imported only when it is needed."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from importlib import import_module
from typing import Any, TypeVar

from clustertop.sources.identity import evidence_from_client
from clustertop.sources.source_type import RecordFormat, SourceType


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


DeclaredT = TypeVar("DeclaredT", bound=SourceType)


class Declarations(Mapping[str, DeclaredT]):
    """Declarations by their names, schemes or schedulers. Looking one up imports no other."""

    def __init__(self, table: Mapping[str, Sequence[str]], keys_of: Callable[[DeclaredT], Iterable[str]]) -> None:
        """For each folder in `sources/`, the table has the words other than its name that a key can start with."""
        self._table, self._keys_of = table, keys_of

    def _declared_in(self, folder: str) -> DeclaredT:
        declared: DeclaredT = import_module(f"{__package__}.{folder}.source_type").SOURCE_TYPE
        return declared

    def __getitem__(self, key: str) -> DeclaredT:
        word = key.partition("+")[0]
        for folder, words in self._table.items():
            if word in (folder, *words) and key in self._keys_of(declared := self._declared_in(folder)):
                return declared
        raise KeyError(key)

    def __iter__(self) -> Iterator[str]:
        return (key for folder in self._table for key in self._keys_of(self._declared_in(folder)))

    def __len__(self) -> int:
        return sum(1 for _ in self)
