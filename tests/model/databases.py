"""Running exported SQL in each database, and a throwaway PostgreSQL server."""

import sqlite3
from contextlib import closing, contextmanager
from datetime import date, datetime

import pytest

from scripts.postgresql import programs, server

TYPES = {bool: "boolean", int: "bigint", float: "float8", str: "text", datetime: "timestamp", date: "date"}


@contextmanager
def connected(dialect):
    if dialect == "postgresql":
        if not programs():
            pytest.skip("needs PostgreSQL's initdb, on PATH or in /usr/lib/postgresql")
        pytest.importorskip("psycopg")
        with server() as database:
            yield database
    else:
        with closing(
            (sqlite3 if dialect == "sqlite" else pytest.importorskip("duckdb")).connect(":memory:")
        ) as database:
            yield database


def load(database, rows, types=(), table="data"):
    """Make a table of dicts. Unless `types` says otherwise, a column has the type of its first cell."""
    is_sqlite, columns = isinstance(database, sqlite3.Connection), []
    for name in rows[0]:
        kind = next((TYPES.get(type(row[name]), "float8") for row in rows if row[name] is not None), "text")
        columns.append('"' + name.replace('"', '""') + '" ' + ("" if is_sqlite else dict(types).get(name, kind)))
    database.execute(f"DROP TABLE IF EXISTS {table}")
    database.execute(f"CREATE TABLE {table} ({', '.join(columns)})")
    if type(database).__module__.startswith("psycopg"):
        with database.cursor().copy(f"COPY {table} FROM STDIN") as copy:
            for row in rows:
                copy.write_row(list(row.values()))
    else:
        marks = ", ".join([f"({', '.join('?' * len(columns))})"] * len(rows))
        database.execute(f"INSERT INTO {table} VALUES {marks}", [cell for row in rows for cell in row.values()])


def query(database, source, rows, types=()):
    """Return the names of the result's columns, and its rows without their identifiers."""
    load(database, rows, types)
    cursor = database.execute(source)
    result = cursor.fetchall()
    assert [row[0] for row in result] == list(range(1, len(rows) + 1))
    return [column[0] for column in cursor.description[1:]], [row[1:] for row in result]
