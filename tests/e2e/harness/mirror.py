"""Compares every value of a source's tables with the live rows of their mirrors."""

import json
import math
import re
import struct
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from .destinations import Destination, PostgresDestination
from .servers import Database, quote


def _text(value: Any) -> str:
    return str(value).replace("\0", "\ufffd")


def _number(value: Any) -> Any:
    number = Decimal(value)
    return "NaN" if number.is_nan() else number


def _float(value: Any) -> Any:
    return "NaN" if math.isnan(float(value)) else float(value)


def _json(value: str) -> Any:
    def frozen(node: Any) -> Any:
        if isinstance(node, dict):
            return frozenset((_text(key), frozen(item)) for key, item in node.items())
        if isinstance(node, list):
            return tuple(map(frozen, node))
        return (type(node).__name__, _text(node) if isinstance(node, str) else node)

    return frozen(json.loads(value, parse_float=Decimal, parse_int=Decimal))


def _moment(value: Any) -> str:
    text = str(value).removesuffix("+00:00")
    return text + "0000-00-00 00:00:00.000000"[len(text) :]


def _instant(text: str) -> str:
    """Destinations differ in how they spell UTC, and in the zeros that end a fraction."""
    return re.sub(r"\.0+\b|(\.\d*[1-9])0+\b|\+00(:00)?", r"\1", text)


def _seconds(value: Any) -> Decimal:
    text = str(value)
    parts = reversed(text.lstrip("-").split(":"))
    return sum(Decimal(part) * 60**place for place, part in enumerate(parts)) * (-1 if text[0] == "-" else 1)


# The kinds of value, and what makes two readings of one comparable.
NORMAL_FORMS: dict[str, Callable[[Any], Any]] = {
    "text": _text,
    "number": _number,
    "float": _float,
    "float4": lambda value: _float(struct.unpack("f", struct.pack("f", float(value)))[0]),
    "bool": bool,
    "bytes": bytes,
    "json": _json,
    "moment": _moment,
    "instant": _instant,
    "seconds": _seconds,
}


def _by_name(kinds: dict[str, str]) -> dict[str, str]:
    return {name: kind for kind, names in kinds.items() for name in names.split()}


POSTGRES_KINDS = _by_name(
    {
        "number": "numeric money",
        "float": "float8",
        "float4": "float4",
        "bool": "bool",
        "bytes": "bytea",
        "instant": "time timestamp timestamptz",
    }
)
MYSQL_KINDS = _by_name(
    {
        "number": "tinyint smallint mediumint int bigint year decimal bit",
        "float": "double",
        "float4": "float",
        "moment": "date datetime timestamp",
        "seconds": "time",
        "json": "json",
        "bytes": "binary varbinary tinyblob blob mediumblob longblob vector geometry point linestring polygon"
        " multipoint multilinestring multipolygon geomcollection geometrycollection",
    }
)
_UNLESS_ZERO = "IF(MONTH({0}) = 0 OR DAYOFMONTH({0}) = 0, NULL, DATE_FORMAT({0}, '%Y-%m-%d %H:%i:%s.%f'))"
MYSQL_READERS = {
    "bit": "CAST({0} AS UNSIGNED)",
    "float": "CAST({0} AS DOUBLE)",
    "double": "CAST({0} AS DOUBLE)",  # a DOUBLE(M,D) is otherwise printed rounded
    "time": "CAST({0} AS CHAR)",
    "date": _UNLESS_ZERO,
    "datetime": _UNLESS_ZERO,
    "timestamp": _UNLESS_ZERO,
}


@dataclass
class Column:
    name: str
    kind: str
    reader: str


@dataclass
class Table:
    schema: str  # empty for the default one
    name: str
    sql_name: str
    columns: list[Column]


def _postgres_tables(source: Database) -> Iterator[Table]:
    for schema, name, partitioned, names, types in source.query(
        "SELECT nspname, relname, relkind = 'p', array_agg(attname::text), array_agg(typname::text)"
        " FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace"
        " JOIN pg_attribute ON attrelid = c.oid AND attnum > 0 AND NOT attisdropped JOIN pg_type t ON t.oid = atttypid"
        " WHERE relkind IN ('r', 'p') AND NOT relispartition AND nspname !~ '^(pg_|information_schema$)'"
        " GROUP BY 1, 2, 3"
    ):
        kinds = [POSTGRES_KINDS.get(type_name, "text") for type_name in types]
        columns = [Column(n, k, PostgresDestination.readers.get(k, "{0}")) for n, k in zip(names, kinds, strict=True)]
        sql_name = f"{'' if partitioned else 'ONLY '}{quote(schema)}.{quote(name)}"
        yield Table("" if schema == "public" else schema, name, sql_name, columns)


def _mysql_tables(source: Database) -> Iterator[Table]:
    for (name,) in source.query(
        "SELECT table_name FROM information_schema.tables"
        " WHERE table_schema = database() AND table_type IN ('BASE TABLE', 'SYSTEM VERSIONED')"
    ):
        found = source.query(
            "SELECT column_name, data_type FROM information_schema.columns"
            " WHERE table_schema = database() AND table_name = %s AND table_name = BINARY %s",
            (name, name),
        )
        columns = [Column(n, MYSQL_KINDS.get(t, "text"), MYSQL_READERS.get(t, "{0}")) for n, t in found]
        yield Table("", name, source.quote(name), columns)


def _tally(rows: list[tuple], columns: list[Column]) -> Counter:
    forms = [NORMAL_FORMS[column.kind] for column in columns]
    return Counter(tuple(v if v is None else form(v) for form, v in zip(forms, row, strict=True)) for row in rows)


def _compare_table(source: Database, destination: Destination, table: Table, name: str) -> None:
    columns = table.columns
    mirror = destination.place(f"{name}_{table.schema}" if table.schema else name, table.name)
    at_source = ", ".join(c.reader.format(source.quote(c.name)) for c in columns)
    at_mirror = ", ".join(destination.readers.get(c.kind, "{0}").format(destination.quote(c.name)) for c in columns)
    wanted = _tally(source.query(f"SELECT {at_source} FROM {table.sql_name}"), columns)
    found = _tally(destination.query(f"SELECT {at_mirror} FROM {mirror} WHERE _weld_deleted_at IS NULL"), columns)
    missing, extra = wanted - found, found - wanted
    if missing or extra:
        raise AssertionError(
            f"{mirror} {[c.name for c in columns]!r:.200} differs from its source\n"
            f"  {missing.total()} rows are missing, such as {list(missing)[:3]!r:.600}\n"
            f"  {extra.total()} are too many, such as {list(extra)[:3]!r:.600}"
        )


def compare(source: Database, destination: Destination, only: Iterable[str] = (), name: str | None = None) -> bool:
    """Fails unless the tables are equal: all of them, or `only` these. `name` is the source's in seam.yaml."""
    tables = list(_postgres_tables(source) if source.is_postgres else _mysql_tables(source))
    if only:
        by_name = {table.name: table for table in tables}
        tables = [by_name[table] for table in only]
    for table in tables:
        _compare_table(source, destination, table, name or destination.source)
    return True
