"""What differs between DuckDB, PostgreSQL and Spark: one module for each."""

from __future__ import annotations

import os
from typing import Any

import duckdb

from digline_lab.errors import ArgumentError
from digline_lab.warehouse.engines.base import Engine
from digline_lab.warehouse.engines.duck import DuckDB
from digline_lab.warehouse.engines.postgres import PostgreSQL
from digline_lab.warehouse.engines.spark import Spark

__all__ = ["Engine", "engine_of"]


def engine_of(given: Any) -> Engine:
    """Wrap a connection or a SparkSession, or open a DuckDB file or a PostgreSQL URL."""
    packages = {kind.__module__.partition(".")[0] for kind in type(given).__mro__}
    if isinstance(given, duckdb.DuckDBPyConnection):
        return DuckDB(given)
    if "pyspark" in packages and hasattr(given, "sql"):
        return Spark(given)
    if packages & {"psycopg", "psycopg2"} and hasattr(given, "cursor"):
        return PostgreSQL(given)
    if isinstance(given, str) and given.startswith(("postgresql://", "postgres://")):
        return PostgreSQL.at(given)
    is_address = isinstance(given, str) and ("://" in given or "password" in given.lower())
    if isinstance(given, str | os.PathLike) and not is_address:
        return DuckDB.at(given)
    raise ArgumentError(
        "The engine is a DuckDB connection or file, a psycopg connection or postgresql:// URL, or "
        f"a SparkSession; got {'another address' if is_address else type(given).__name__}."
    )
