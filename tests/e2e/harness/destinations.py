"""One way to read every kind of destination. A new kind is a class here and a line in DESTINATIONS."""

import contextlib
import shutil
import sqlite3
import subprocess
from collections.abc import Callable
from datetime import datetime, timezone
from pathlib import Path
from typing import Any, ClassVar

import psycopg2
import pymysql

from .servers import Database, quote

# What a query raises when, say, its table is not there yet.
QUERY_ERRORS = (psycopg2.Error, pymysql.Error, sqlite3.Error)


class Destination:
    """Tables are named as in seam's commands: `orders` or `sales.orders`, of the source `source`."""

    kind: str
    url: str
    source = "shop"
    # By kind of value (see mirror.py), the SQL that reads a column in a form that can be compared.
    readers: ClassVar[dict[str, str]] = {}

    def query(self, sql: str) -> list[tuple]:
        raise NotImplementedError

    def place(self, schema: str, table: str) -> str:
        """The SQL name of a table, given the schema that it has where there are schemas."""
        return f"{self.quote(schema)}.{self.quote(table)}"

    def create_schema(self, schema: str) -> None:
        self.query(f"CREATE SCHEMA IF NOT EXISTS {self.quote(schema)}")

    def tables(self) -> list[str]:
        """The SQL names of all tables, seam's own too."""
        raise NotImplementedError

    def describe(self, sql_name: str) -> list[str]:
        """The names of a table's columns."""
        raise NotImplementedError

    def backup(self) -> Callable[[], None]:
        """Saves everything, and returns what puts it back. seam must not be running for either."""
        raise NotImplementedError

    def reject(self, name: str, column: str, value: str) -> Callable[[], object]:
        """Makes writes of this text to a table fail, and returns what lifts that."""
        self.query(f"ALTER TABLE {self.table(name)} ADD CONSTRAINT picky CHECK ({column} <> '{value}')")
        return lambda: self.query(f"ALTER TABLE {self.table(name)} DROP CONSTRAINT picky")

    def quote(self, name: str) -> str:
        return quote(name)

    def table(self, name: str, source: str | None = None) -> str:
        schema, _, table = name.rpartition(".")
        return self.place("_".join(filter(None, (source or self.source, schema))), table)

    def has(self, name: str) -> bool:
        return self.table(name) in self.tables()

    def columns(self, name: str) -> list[str]:
        return self.describe(self.table(name))

    def value(self, sql: str) -> Any:
        [(value,)] = self.query(sql)
        return value

    def rows(self, name: str, columns: str, where: str = "1 = 1", order: str = "1") -> list[tuple]:
        """Deleted rows too."""
        return self.query(f"SELECT {columns} FROM {self.table(name)} WHERE {where} ORDER BY {order}")

    def live(self, name: str, columns: str) -> list[tuple]:
        return self.rows(name, columns, "_weld_deleted_at IS NULL")

    def deleted(self, name: str, columns: str) -> list[tuple]:
        return self.rows(name, columns, "_weld_deleted_at IS NOT NULL")

    def history(self, name: str, columns: str, key: str = "id") -> list[tuple]:
        """By key, oldest first."""
        return self.rows(f"{name}__history", columns, order=f"{key}, _weld_valid_from, _weld_seq")

    def find(self, text: str) -> set[tuple[str, str]]:
        """The tables and columns that hold this value, for names that the destination had to change."""
        return {
            (table, column)
            for table in self.tables()
            for row in self.query(f"SELECT * FROM {table}")
            if text in row
            for column, value in zip(self.describe(table), row, strict=True)
            if value == text
        }

    def dump(self) -> str:
        """Everything that a reader could find, as text."""
        rows = (row for table in self.tables() for row in self.query(f"SELECT * FROM {table}"))
        return "\n".join(repr([bytes(v) if isinstance(v, memoryview) else v for v in row]) for row in rows)


def moment(value: Any) -> datetime | None:
    """A timestamp from any destination or source, as UTC."""
    if isinstance(value, str):
        text = value.removesuffix("+00:00")
        value = datetime.strptime(text, "%Y-%m-%d %H:%M:%S.%f" if "." in text else "%Y-%m-%d %H:%M:%S")
    return value and (value if value.tzinfo else value.replace(tzinfo=timezone.utc))


class PostgresDestination(Destination):
    kind = "postgres"
    readers: ClassVar = {
        "text": "CASE num_nulls({0}) WHEN 0 THEN format('%s', {0}) END",
        "instant": "{0}::text",
        "number": "{0}::numeric::text",
        "float": "{0}::float8",
        "float4": "{0}::float8",
        "json": "{0}::text",
        "moment": "to_char({0}::timestamp, 'YYYY-MM-DD HH24:MI:SS.US')",
        "seconds": "extract(epoch FROM {0})::text",
    }

    def __init__(self, database: Database):
        self.database = database
        self.url = database.url

    def query(self, sql: str) -> list[tuple]:
        return self.database.query(sql)

    def tables(self) -> list[str]:
        found = self.query("SELECT schemaname, tablename FROM pg_tables WHERE schemaname !~ '^(pg_|information_s)'")
        return [self.place(*names) for names in found]

    def describe(self, sql_name: str) -> list[str]:
        columns = "SELECT attname FROM pg_attribute WHERE attrelid = %s::regclass AND attnum > 0 AND NOT attisdropped"
        return [name for (name,) in self.database.query(f"{columns} ORDER BY attnum", (sql_name,))]

    def backup(self) -> Callable[[], None]:
        server = self.database.server
        saved = subprocess.check_output([server.tool("pg_dump"), self.url], text=True)

        def restore() -> None:
            server.drop(self.database)
            server.admin.query(f"CREATE DATABASE {self.database.name}")
            self.database.script(saved)

        return restore


class SqliteDestination(Destination):
    kind = "sqlite"

    def __init__(self, path: Path):
        self.path = path
        self.url = f"sqlite:{path}"

    def connect(self) -> contextlib.closing[sqlite3.Connection]:
        return contextlib.closing(sqlite3.connect(self.path, timeout=30, isolation_level=None))

    def query(self, sql: str) -> list[tuple]:
        with self.connect() as connection:
            return connection.execute(sql).fetchall()

    def quote(self, name: str) -> str:
        # In double quotes, the name of a missing column would be read as a string.
        return quote(name, "`")

    def place(self, schema: str, table: str) -> str:
        return self.quote(f"{schema}_{table}")

    def create_schema(self, schema: str) -> None:
        pass

    def reject(self, name: str, column: str, value: str) -> Callable[[], object]:
        events = ("INSERT", "UPDATE")
        for event in events:
            self.query(
                f"CREATE TRIGGER picky_{event} BEFORE {event} ON {self.table(name)} WHEN NEW.{column} = '{value}'"
                " BEGIN SELECT RAISE(ABORT, 'picky'); END"
            )
        return lambda: [self.query(f"DROP TRIGGER picky_{event}") for event in events]

    def tables(self) -> list[str]:
        return [self.quote(name) for (name,) in self.query("SELECT name FROM sqlite_master WHERE type = 'table'")]

    def describe(self, sql_name: str) -> list[str]:
        return [column[1] for column in self.query(f"PRAGMA table_info({sql_name})")]

    def backup(self) -> Callable[[], None]:
        saved = self.path.with_suffix(".backup")
        self.query(f"VACUUM INTO '{saved}'")

        def restore() -> None:
            for file in self.path.parent.glob(f"{self.path.name}*"):
                file.unlink()
            shutil.copy(saved, self.path)

        return restore


class MysqlDestination(Destination):
    """It takes up a whole server, since each source is a database there."""

    errors = (pymysql.Error,)
    readers: ClassVar = {
        "float4": "{0} * 1e0",
        "seconds": "CAST({0} AS CHAR)",
        "instant": "CAST({0} AS CHAR)",
    }

    def __init__(self, database: Database):
        self.database, self.kind = database, database.kind
        self.url = database.url.removesuffix(database.name)

    def query(self, sql: str) -> list[tuple]:
        with self.database.session() as session:
            session.query("SET sql_mode = concat(@@sql_mode, ',PIPES_AS_CONCAT')")
            return session.query(sql)

    def quote(self, name: str) -> str:
        return quote(name, "`")

    def tables(self) -> list[str]:
        found = self.query("SELECT table_schema, table_name FROM information_schema.tables WHERE engine = 'InnoDB'")
        schemas = self.database.server.others()
        return [self.place(*names) for names in found if names[0] in schemas]

    def describe(self, sql_name: str) -> list[str]:
        return [column[0] for column in self.query(f"SHOW COLUMNS FROM {sql_name}")]

    def backup(self) -> Callable[[], None]:
        server = self.database.server
        dump = ["mariadb-dump", "--no-defaults", "-h127.0.0.1", f"-P{server.port}", "-uroot", "--hex-blob", "-B"]
        saved = subprocess.check_output([*dump, *server.others()], text=True)

        def restore() -> None:
            server.drop_others()
            self.database.script(saved)

        return restore


# How to make an empty one, given a function that makes a database on a kind of server, and a path that is free.
# The contract suite runs on each.
DESTINATIONS: dict[str, Callable[[Callable[..., Database], Path], Destination]] = {
    "postgres": lambda database, path: PostgresDestination(database("postgres")),
    "sqlite": lambda database, path: SqliteDestination(path.with_suffix(".db")),
    "mariadb": lambda database, path: MysqlDestination(database("mariadb", alone=True)),
}
# These share their code with one of the above, so only a part of the suite runs on them.
VARIANTS = {"mysql": lambda database, path: MysqlDestination(database("mysql", alone=True))}
