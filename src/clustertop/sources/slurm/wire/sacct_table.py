"""Splits `sacct -P` text into records by its header. sacct quotes nothing, so a name can hold `|` and line ends."""

import re
from collections.abc import Iterator, Sequence
from itertools import combinations_with_replacement, islice

_FREE_TEXT = frozenset(
    {"JobName", "Comment", "AdminComment", "SystemComment", "Constraints", "WorkDir", "SubmitLine", "Extra"}
    | {"Container", "Licenses", "StdOut", "StdErr", "StdIn", "WCKey"}
)
_ID = re.compile(r"[0-9]{1,10}(?:_[0-9]{1,10}|_\[[0-9a-fA-Fx,:%.-]+\]?|\+[0-9]{1,5})?(?:\.[\w+]{1,40})?")
_TIME = re.compile(r"[0-9][0-9T :+.Z-]*|Unknown|None|")
_NUMBER, _TRES = re.compile(r"[0-9.]*[KMG]?"), re.compile(r"(?:\S+=\S+)?")
_SHAPES = {
    **dict.fromkeys(("JobID", "JobIDRaw"), _ID),
    **dict.fromkeys(("Submit", "Eligible", "Start", "End"), _TIME),
    **dict.fromkeys(("ElapsedRaw", "NNodes", "NCPUS", "AllocCPUS", "NTasks"), _NUMBER),
    **dict.fromkeys(("ReqTRES", "AllocTRES"), _TRES),
    "State": re.compile(r"[A-Z_]+(?: by \S+)?"),
    "ExitCode": re.compile(r"(?:[0-9]+:[0-9]+)?"),
}
_MOST_LINES = 1100
"""Of one record. A job's name has at most 1,024 characters."""
_MOST_VALUES = 50_000
"""In all the ways of splitting one record that are tried."""


class Table:
    """Yields each record as a map from the header's names. A header further down starts another output."""

    def __init__(self, text: str, delimiter: str = "|") -> None:
        self._lines, self._delimiter = text.split("\n"), delimiter
        self._columns: list[str] = []
        self._id_column = 0
        self.unreadable: list[int] = []
        """The numbers of the lines that were left out."""

    def __iter__(self) -> Iterator[dict[str, str]]:
        position, may_go_on = 0, False
        while position < len(self._lines):
            line = self._lines[position]
            position += 1
            values = line.split(self._delimiter)
            if not self._is_record(values):
                if not line.strip() or self._take_header(values):
                    continue
                if not (mended := self._mended(position - 1)):
                    if not (may_go_on and len(values) < len(self._columns) and not self._starts_record(values)):
                        self.unreadable.append(position)
                    continue
                values, position = mended
            if position == len(self._lines) and self._is_cut_in_last_column(values):
                self.unreadable.append(position)
                continue
            may_go_on = self._columns[-1] in _FREE_TEXT
            yield dict(zip(self._columns, values, strict=True))

    def _is_record(self, values: Sequence[str]) -> bool:
        return len(values) == len(self._columns) and _ID.fullmatch(values[self._id_column]) is not None

    def _starts_record(self, values: Sequence[str]) -> bool:
        return len(values) > self._id_column + 1 and _ID.fullmatch(values[self._id_column]) is not None

    def _take_header(self, values: Sequence[str]) -> bool:
        names = [value.strip() for value in values]
        id_name = next((name for name in ("JobID", "JobIDRaw") if name in names), None)
        if id_name is None or len(names) < 2 or not all(name.isalpha() for name in names if name):
            return False
        self._columns, self._id_column = names, names.index(id_name)
        return True

    def _is_cut_in_last_column(self, values: Sequence[str]) -> bool:
        """A whole list of TRES ends with its nodes. Other columns give no sign."""
        return self._columns[-1] in ("ReqTRES", "AllocTRES") and values[-1] != "" and "node=" not in values[-1]

    def _mended(self, start: int) -> tuple[list[str], int] | None:
        """Reads a record that has too many delimiters or several lines. Also returns the place of the next line."""
        values, end = self._lines[start].split(self._delimiter), start + 1
        free = [place for place, name in enumerate(self._columns) if name in _FREE_TEXT]
        if not free:
            return None
        while len(values) < len(self._columns):
            if end == len(self._lines) or end - start > _MOST_LINES or len(values) <= free[0]:
                return None
            more = self._lines[end].split(self._delimiter)
            if self._is_record(more):
                return None
            values[-1:] = f"{values[-1]}\n{more[0]}", *more[1:]
            end += 1
        shares = combinations_with_replacement(free, len(values) - len(self._columns))
        splits = [self._joined(values, owners) for owners in islice(shares, max(2, _MOST_VALUES // len(values)))]
        if next(shares, None) is not None or not (fitting := list(filter(self._fits, splits))):
            return None
        # Where the ways to split it disagree, the value is unknown.
        agreed = [column[0] if len(set(column)) == 1 else "" for column in zip(*fitting, strict=True)]
        return (agreed, end) if self._is_record(agreed) else None

    def _joined(self, values: Sequence[str], owners: Sequence[int]) -> list[str]:
        """`owners` has a column's place once for each delimiter that is part of its text."""
        pieces = iter(values)
        return [self._delimiter.join(islice(pieces, 1 + owners.count(place))) for place in range(len(self._columns))]

    def _fits(self, values: Sequence[str]) -> bool:
        return all(
            name in _FREE_TEXT or ("\n" not in value and (name not in _SHAPES or _SHAPES[name].fullmatch(value)))
            for name, value in zip(self._columns, values, strict=True)
        )
