"""Splits `sacct -P` text into records by its header. sacct quotes nothing, so a name can hold `|` and line ends.

A spreadsheet that has saved the text does quote, so such a file is read as CSV.
"""

import csv
import io
import re
from collections.abc import Iterator, Sequence

_FREE_TEXT = frozenset(
    {"JobName", "Comment", "AdminComment", "SystemComment", "Constraints", "WorkDir", "SubmitLine", "Extra"}
    | {"Container", "Licenses", "StdOut", "StdErr", "StdIn", "WCKey"}
)
_ID = re.compile(r"[0-9]{1,10}(?:_[0-9]{1,10}|_\[[0-9a-fA-Fx,:%.-]+\]?|\+[0-9]{1,5})?(?:\.[\w+]{1,40})?")
_TIME = re.compile(r"[0-9][0-9T :+.Z-]*|Unknown|None|")
_NUMBER, _TRES = re.compile(r"[0-9.]*[KMG]?"), re.compile(r"(?:\S+=\S+)?")
_DURATION = re.compile(r"[0-9-]+:[0-9:.]+|INVALID")
_DELIMITER = re.compile(r'JobID(?:Raw)?"?([|;,\t])|([|;,\t])"?JobID')
_SHAPES = {
    **dict.fromkeys(("JobID", "JobIDRaw"), _ID),
    **dict.fromkeys(("Submit", "Eligible", "Start", "End"), _TIME),
    **dict.fromkeys(("ElapsedRaw", "NNodes", "NCPUS", "AllocCPUS", "NTasks", "UID", "GID", "CPUTimeRAW"), _NUMBER),
    **dict.fromkeys(("Elapsed", "Suspended", "CPUTime", "TotalCPU", "SystemCPU", "UserCPU"), _DURATION),
    **dict.fromkeys(("ReqTRES", "AllocTRES"), _TRES),
    "State": re.compile(r"[A-Z_]+(?: by \S+)?"),
    "ExitCode": re.compile(r"(?:[0-9]+:[0-9]+)?"),
}
_MOST_LINES = 1100
"""Of one record. A job's name has at most 1,024 characters."""
_MOST_DELIMITERS = 1100
"""In the free text of one record."""
_MOST_TRIES = 20
"""The further lines that are tried once a record has enough values, but not of the right shapes."""


class Table:
    """Yields each record as a map from the header's names. A header further down starts another output."""

    def __init__(self, text: str, delimiter: str | None = None) -> None:
        header = _DELIMITER.search(text, 0, 65_536)
        self._text, self._delimiter = text, delimiter or (header[1] or header[2] if header else "|")
        self._is_csv = not delimiter and header is not None and (self._delimiter == "," or '"' in header[0])
        self._lines = [] if self._is_csv else text.split("\n")
        self._columns: list[str] = []
        self._id_column = 0
        self.unreadable: list[int] = []
        """The numbers of the lines that were left out."""

    def __iter__(self) -> Iterator[dict[str, str]]:
        return self._quoted_records() if self._is_csv else self._plain_records()

    def _quoted_records(self) -> Iterator[dict[str, str]]:
        reader = csv.reader(io.StringIO(self._text), delimiter=self._delimiter)
        try:
            for values in reader:
                if self._is_record(values):
                    yield dict(zip(self._columns, values, strict=True))
                elif any(values) and not self._take_header(values) and self._columns:
                    self.unreadable.append(reader.line_num)
        except csv.Error:  # A quote is never closed, so the rest of the file is one value.
            self.unreadable += range(reader.line_num, self._text.count("\n") + 2)

    def _plain_records(self) -> Iterator[dict[str, str]]:
        position, may_go_on = 0, False
        while position < len(self._lines):
            line = self._lines[position]
            position += 1
            values = line.split(self._delimiter)
            if not self._is_record(values):
                if not line.strip() or self._take_header(values) or not self._columns:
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
        first_free = next((place for place, name in enumerate(self._columns) if name in _FREE_TEXT), None)
        if first_free is None or len(values) <= first_free:
            return None
        tries = 0
        while tries < _MOST_TRIES and len(values) - len(self._columns) <= _MOST_DELIMITERS:
            if len(values) >= len(self._columns):
                tries += 1
                if (agreed := _agreed_values(self._columns, values, self._delimiter)) and self._is_record(agreed):
                    return agreed, end
            if end == len(self._lines) or end - start > _MOST_LINES:
                break
            more = self._lines[end].split(self._delimiter)
            if self._is_record(more) or (self._id_column < first_free and self._is_whole(more)):
                break
            values[-1:] = f"{values[-1]}\n{more[0]}", *more[1:]
            end += 1
        return None

    def _is_whole(self, values: Sequence[str]) -> bool:
        return len(values) >= len(self._columns) and self._starts_record(values)


def _agreed_values(columns: Sequence[str], pieces: Sequence[str], delimiter: str) -> list[str] | None:
    """Shares out the pieces so that each column gets a value of its shape, and only free text gets several.

    Where the ways of doing that disagree about a column, its value is unknown. It finds where each column can start,
    going forwards, and then keeps those starts from which the last column ends at the last piece.
    """
    spare = len(pieces) - len(columns)

    def fits(name: str, piece: str) -> bool:
        return "\n" not in piece and (name not in _SHAPES or _SHAPES[name].fullmatch(piece) is not None)

    starts = [{0}]
    for place, name in enumerate(columns):
        if name in _FREE_TEXT:
            starts.append(set(range(min(starts[-1]) + 1, place + spare + 2)))
        else:
            starts.append({start + 1 for start in starts[-1] if fits(name, pieces[start])})
        if not starts[-1]:
            return None
    if len(pieces) not in starts[-1]:
        return None
    values, ends = [], {len(pieces)}
    for name, possible in zip(columns[::-1], starts[-2::-1], strict=True):
        if name in _FREE_TEXT:
            last = max(ends)
            begins = {start for start in possible if start < last}
            values.append(delimiter.join(pieces[min(begins) : last]) if len(begins) == len(ends) == 1 else "")
        else:
            begins = {end - 1 for end in ends}
            values.append(pieces[min(begins)] if len({pieces[start] for start in begins}) == 1 else "")
        ends = begins
    return values[::-1]
