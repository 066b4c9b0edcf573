"""DuckDB connections, set up the same way everywhere."""

from __future__ import annotations

import os
import tempfile
import uuid
from collections.abc import Mapping
from functools import cache

import duckdb
import pyarrow as pa


def connect() -> duckdb.DuckDBPyConnection:
    """Open a fresh in-memory database that works in UTC and installs no extension by itself.

    A query that outgrows memory spills to a folder of its own, which DuckDB makes and removes.
    """
    connection = duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "python_enable_replacements": False,
            "temp_directory": os.path.join(
                tempfile.gettempdir(), f"digline_lab-{uuid.uuid4().hex}"
            ),
        }
    )
    connection.execute("set global TimeZone = 'UTC'; set enable_progress_bar = false")
    return connection


@cache
def _database(process: int) -> duckdb.DuckDBPyConnection:
    """Opening a database costs more than a small query, so each process keeps one."""
    return connect()


def cursor() -> duckdb.DuckDBPyConnection:
    """Return a connection of its own to the database that the library's queries share."""
    return _database(os.getpid()).cursor()


def query(sql: str, values: Mapping[str, float] | None = None, /, **tables: pa.Table) -> pa.Table:
    """Run one of the library's queries over Arrow tables, binding `values` to ``$name``."""
    with cursor() as connection:
        for name, table in tables.items():
            connection.register(name, table)
        return connection.sql(sql, params=dict(values) if values else None).to_arrow_table()
