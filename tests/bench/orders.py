"""The 11-column table that most workloads use, the changes made to it, and the proof that a copy of it is equal."""

import hashlib
import random
from collections.abc import Iterator

from harness import Database, Seam
from harness.destinations import SqliteDestination

COLUMNS = (
    "id bigint PRIMARY KEY, customer int, quantity smallint, price decimal(12, 2), weight double precision,"
    " paid boolean, status varchar(16), sku varchar(32), note text, created {timestamp}, due date"
)
# As text, these are the same in every engine.
PRINTED = ["id", "customer", "quantity", "price", "{weight}", "{paid}", "status", "sku", "note", "{created}", "due"]


def create(source: Database, rows: int) -> None:
    source.execute(
        f"CREATE TABLE orders ({COLUMNS.format(timestamp='timestamp' if source.is_postgres else 'datetime')})"
    )
    source.execute(*(insert(source, first, min(first + 99_999, rows)) for first in range(1, rows + 1, 100_000)))
    source.execute("VACUUM ANALYZE orders" if source.is_postgres else "ANALYZE TABLE orders")


def insert(source: Database, first: int, last: int) -> str:
    if source.is_postgres:
        times = "timestamp '2024-01-01' + n * interval '1 second', date '2024-01-01' + n % 365"
    else:
        times = "timestamp '2024-01-01 00:00:00' + INTERVAL n SECOND, date '2024-01-01' + INTERVAL n % 365 DAY"
    return (
        "INSERT INTO orders SELECT n, n % 50021 * 31 % 50021, n % 9 + 1, n % 99991 / 100.0, n % 4001 / 4.0, n % 3 = 0,"
        " CASE n % 3 WHEN 0 THEN 'paid' WHEN 1 THEN 'new' ELSE 'shipped' END, md5(concat(n)),"
        " concat('leave parcel ', n, ' with the neighbour at ', left(md5(concat(-n)), 12)),"
        f" {times} FROM {source.series(first, last)}"
    )


def change(source: Database, existing: int, changes: int) -> None:
    """Transactions of 50 inserts, 40 updates of rows anywhere in the table, and 10 deletes of the oldest."""

    def statements() -> Iterator[str]:
        chance = random.Random(existing)
        for number in range(changes // 100):
            oldest, newest = number * 10 + 1, existing + number * 50
            updated = ", ".join(map(str, chance.sample(range(oldest + 10, newest + 1), 40)))
            yield "BEGIN"
            yield insert(source, newest + 1, newest + 50)
            yield f"UPDATE orders SET quantity = 10, price = price + 1, status = 'held' WHERE id IN ({updated})"
            yield f"DELETE FROM orders WHERE id BETWEEN {oldest} AND {oldest + 9}"
            yield "COMMIT"

    source.execute(*statements())


def fingerprint(database: Database, table: str = "orders", where: str = "true") -> tuple[int, int]:
    if database.is_postgres:
        row = ", ".join(PRINTED).format(weight="(weight * 4)::int", paid="paid::int", created="created::timestamp")
        digest = f"('x' || left(md5(concat_ws('|', {row})), 8))::bit(32)::bigint"
    else:
        row = ", ".join(PRINTED).format(weight="CAST(weight * 4 AS SIGNED)", paid="paid", created="created")
        digest = f"CAST(conv(left(md5(concat_ws('|', {row})), 8), 16, 10) AS UNSIGNED)"
    [(count, total)] = database.query(f"SELECT count(*), sum({digest}) FROM {table} WHERE {where}")
    return count, int(total or 0)


def _sqlite_fingerprint(destination: SqliteDestination) -> tuple[int, int]:
    row = " || '|' || ".join(PRINTED).format(weight="CAST(weight * 4 AS int)", paid="paid", created="created")
    count = total = 0
    with destination.connect() as connection:
        for (text,) in connection.execute(f"SELECT {row} FROM shop_orders WHERE _weld_deleted_at IS NULL"):
            count, total = count + 1, total + int(hashlib.md5(text.encode()).hexdigest()[:8], 16)
    return count, total


def check(source: Database, *copies: Seam | tuple[Database, str]) -> None:
    """Each copy is seam's, or a peer's database and table."""
    wanted = fingerprint(source)
    for copy in copies:
        if not isinstance(copy, Seam):
            who, found = "the peer", fingerprint(*copy)
        elif isinstance(copy.destination, SqliteDestination):
            who, found = "seam", _sqlite_fingerprint(copy.destination)
        else:
            who, found = "seam", fingerprint(copy.destination.database, "shop.orders", "_weld_deleted_at IS NULL")
        assert found == wanted, f"the source has (rows, checksum) {wanted}, but {who} wrote {found}"
