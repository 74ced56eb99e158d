"""Runs one statement for each of many rows."""

from collections.abc import Sequence
from operator import itemgetter
from typing import Any

from sqlalchemy import Connection, Delete, Insert, TextClause, Update
from sqlalchemy.dialects import sqlite


class ForEachRow:
    """SQLAlchemy takes longer to prepare a row's values than SQLite takes to store them, so SQLite gets them directly.

    That is right for our types of column, none of which needs a conversion.
    """

    def __init__(self, statement: Insert | Update | Delete | TextClause, names: Sequence[str]) -> None:
        """`names` are all of the statement's parameters, in the order in which a row has their values."""
        self._statement, self._names = statement, names
        compiled = statement.compile(dialect=sqlite.dialect())
        self._for_sqlite = compiled.string
        self._in_sqlites_order = itemgetter(*map(names.index, compiled.positiontup or ()))

    def execute(self, connection: Connection, rows: Sequence[tuple[Any, ...]]) -> None:
        if not rows:
            return
        if connection.dialect.name == "sqlite":
            connection.exec_driver_sql(self._for_sqlite, list(map(self._in_sqlites_order, rows)))
        else:
            connection.execute(self._statement, [dict(zip(self._names, row, strict=True)) for row in rows])
