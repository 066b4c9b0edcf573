"""Each engine, with its own time zone far from UTC. One that is absent is skipped, except in CI."""

import importlib.util
import io
import itertools
import os
import shutil
from dataclasses import dataclass
from typing import Any

import duckdb
import pyarrow as pa
import pyarrow.csv
import pytest

from tests.warehouse import servers

ZONE = "America/Los_Angeles"
_NUMBERS = itertools.count()


def need(present, what):
    if not present:
        stop = pytest.fail if os.environ.get("DIGLINE_LAB_REQUIRE_ENGINES") else pytest.skip
        stop(f"{what} is not installed, so its tests did not run.")


@dataclass
class Warehouse:
    """A connection, and a way to put a table behind it."""

    name: str
    connection: Any
    create: Any

    def store(self, rows, name=None):
        name = name or f"scores_{next(_NUMBERS)}"
        is_arrow = isinstance(rows, pa.Table)
        self.create(name, rows if is_arrow else pa.Table.from_pandas(rows, preserve_index=False))
        return name


def quoted(name):
    return '"' + name.replace('"', '""') + '"'


@pytest.fixture
def duck():
    with duckdb.connect(config={"threads": 1}) as connection:
        connection.execute(f"set TimeZone = '{ZONE}'")
        yield Warehouse(
            "duck", connection, lambda name, rows: connection.from_arrow(rows).create(quoted(name))
        )


@pytest.fixture(scope="session")
def postgres_folder():
    need(importlib.util.find_spec("psycopg"), "psycopg")
    need(servers.postgres_programs(), "A PostgreSQL server")
    with servers.postgres_server() as folder:
        yield folder


def postgres_type(kind):
    if pa.types.is_timestamp(kind):
        return "timestamptz" if kind.tz else "timestamp"
    names = {"int64": "bigint", "double": "float8", "float": "real", "bool": "boolean"}
    return "date" if pa.types.is_date(kind) else names.get(str(kind), "text")


@pytest.fixture
def postgres(postgres_folder):
    """The connection is that of a user who can only read."""
    import psycopg

    where = {"host": postgres_folder, "dbname": "postgres"}
    with psycopg.connect(**where, user="owner", autocommit=True) as owner:
        if not owner.execute("select from pg_roles where rolname = 'reader'").fetchall():
            owner.execute("create role reader login password 'only-reads' in role pg_read_all_data")
            owner.execute("revoke temporary on database postgres from public")

        def create(name, rows):
            fields = ", ".join(f"{quoted(f.name)} {postgres_type(f.type)}" for f in rows.schema)
            owner.execute(f"create table {quoted(name)} ({fields})")
            text = io.BytesIO()
            pyarrow.csv.write_csv(rows, text, pyarrow.csv.WriteOptions(include_header=False))
            with owner.cursor().copy(f"copy {quoted(name)} from stdin (format csv)") as copy:
                copy.write(text.getvalue())

        login = {"user": "reader", "password": "only-reads", "options": f"-c TimeZone={ZONE}"}
        with psycopg.connect(**where, **login) as reader:
            yield Warehouse("postgres", reader, create)


@pytest.fixture(scope="session")
def spark():
    need(importlib.util.find_spec("pyspark"), "pyspark")
    need(shutil.which("java"), "Java")
    from pyspark.sql.pandas.types import from_arrow_schema

    # On so few rows, compiling and planning again would take longer than the queries.
    quick = {
        "spark.sql.session.timeZone": ZONE,
        "spark.sql.codegen.wholeStage": "false",
        "spark.sql.codegen.factoryMode": "NO_CODEGEN",
        "spark.sql.adaptive.enabled": "false",
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
    }
    with servers.spark_session(quick) as session:

        def create(name, rows):
            schema = from_arrow_schema(rows.schema, prefer_timestamp_ntz=True)
            frame = session.createDataFrame(rows, schema).localCheckpoint()
            frame.createOrReplaceTempView("`" + name.replace("`", "``") + "`")

        yield Warehouse("spark", session, create)


@pytest.fixture(
    params=["duck", "postgres", pytest.param("spark", marks=pytest.mark.xdist_group("spark"))]
)
def warehouse(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(params=["duck", "postgres"])
def database(request):
    """The engines that answer a small query at once."""
    return request.getfixturevalue(request.param)
