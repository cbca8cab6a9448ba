"""Reading the stream: with fastavro, `seam tail` and `seam log`."""

import json
import re
from datetime import UTC, date, datetime, time
from decimal import Decimal
from pathlib import Path
from uuid import UUID

import fastavro
import pytest

from harness import USAGE, destinations, moment

DOCS = Path(__file__).resolve().parents[2] / "docs"


def lines(seam, *args):
    return [json.loads(line) for line in seam(*args, "--json").stdout.splitlines()]


def avro_rows(seam):
    for path in sorted(seam.state_dir.glob("stream/shop/*.avro")):
        with open(path, "rb") as file:
            yield from (record for record in fastavro.reader(file) if "op" in record)


def test_fastavro_reads_typed_rows(seam, source):
    values = """true, 0.5, -1234567890123456789012.34, 1.50, 'é', '\\x00ff', '2024-02-29', '12:30:00.25',
        '2024-02-29 12:30', '2024-02-29 12:30+02', '1 mon 2 days 3 s', 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11',
        '{1,2}', 'infinity', NULL"""
    source.execute(
        """CREATE TABLE "9 odd" (id int PRIMARY KEY, b bool, f float4, d numeric(30,2), n numeric, "a b" text,
           a_b bytea, day date, clock time, wall timestamp, instant timestamptz, span interval, u uuid, list int[],
           never date, big text)""",
        'ALTER TABLE "9 odd" ALTER big SET STORAGE EXTERNAL',
        f'INSERT INTO "9 odd" VALUES (1, {values})',
    )
    seam.once()
    source.execute(
        f'INSERT INTO "9 odd" VALUES (2, {values})',
        """UPDATE "9 odd" SET big = repeat('x', 10000) WHERE id = 2""",
        'UPDATE "9 odd" SET b = false WHERE id = 2',
    )
    seam.once()
    expected = {
        "b": True,
        "f": 0.5,
        "d": Decimal("-1234567890123456789012.34"),
        "n": "1.50",
        "a_b_6": "é",
        "a_b": b"\x00\xff",
        "day": date(2024, 2, 29),
        "clock": time(12, 30, 0, 250000),
        "wall": datetime.fromisoformat("2024-02-29 12:30"),
        "instant": datetime(2024, 2, 29, 10, 30, tzinfo=UTC),
        "span": {"months": 1, "days": 2, "microseconds": 3_000_000},
        "u": UUID("a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"),
        "list": "{1,2}",
        "never": "infinity",
        "big": None,
    }
    rows = {record["op"]: record["after"] for record in avro_rows(seam)}
    assert rows["copy"] == expected | {"id": 1}
    assert rows["insert"] == expected | {"id": 2}
    assert rows["update"] == expected | {"id": 2, "b": False, "big": {}}


def test_the_documented_hashes(seam, source, destination):
    page = (DOCS / "values.md").read_text(encoding="utf-8")
    vectors = re.findall(r"^\| `(.+?)` \| `(.+?)` \| `.+?` \| `([0-9a-f]{64})` \|$", page, re.MULTILINE)
    assert len(vectors) > 10
    names = [f"c{number}" for number in range(len(vectors))]
    columns = ", ".join(f"{name} {kind}" for name, (kind, _, _) in zip(names, vectors, strict=True))
    source.execute(f"CREATE TABLE t (id int PRIMARY KEY, {columns})")
    seam.config["hash_key"] = re.search(r"for the key `(.+?)`", page)[1]
    seam.tables["t"] = {"hash": names}
    for key in (1, 2):
        source.execute(f"INSERT INTO t VALUES ({key}, {', '.join(value for _, value, _ in vectors)})")
        seam.once()
    assert destination.live("t", ", ".join(names)) == [tuple(digest for _, _, digest in vectors)] * 2


def test_tail_shows_and_filters(orders, seam, source):
    source.execute("CREATE TABLE other (id int PRIMARY KEY)", "INSERT INTO other VALUES (1)")
    seam.once()
    source.execute("UPDATE orders SET id = 9, item = E'a\\n\\x1b\"' WHERE id = 1")
    middle = source.value("SELECT clock_timestamp()").isoformat()
    source.transaction("DELETE FROM orders WHERE id = 2", "INSERT INTO orders VALUES (4, NULL, 40)")
    source.execute("TRUNCATE orders")
    seam.once()

    events = lines(seam, "tail", "shop.orders", "--op", "copy,update,delete", "--op", "insert,truncate")
    assert [event["op"] for event in events] == ["copy"] * 3 + ["update", "delete", "insert", "truncate"]
    update, delete, insert = events[3:6]
    assert (update["before"], update["after"]) == ({"id": 1}, {"id": 9, "item": 'a\n\x1b"', "amount": 10})
    assert insert["after"] == {"id": 4, "item": None, "amount": 40}
    assert update["transaction"] != delete["transaction"] == insert["transaction"]
    assert lines(seam, "tail", "orders", "--since", middle) == events[4:]
    assert lines(seam, "tail", "orders", "--until", middle, "--op", "update,delete") == [update]
    assert {event["table"] for event in lines(seam, "tail", "--since", "1h")} == {"shop.orders", "shop.other"}
    [line] = seam("tail", "--op", "update").stdout.splitlines()
    assert line.startswith(f"{update['time']}  {update['position']}  {update['transaction']}  update  shop.orders")
    assert line.endswith(r'id=1->9 item="a\n\u001B\"" amount=10')

    assert '"soon" is not a time' in seam("tail", "--since", "soon", expect=USAGE).stderr
    assert '"delete"' in seam("tail", "--op", "delte", expect=USAGE).stderr
    assert '"shop.orders"' in seam("tail", "shop.ordrs", expect=USAGE).stderr


def test_tail_follows(orders, seam, source):
    seam.start()
    tail = seam.start("tail", "--follow", "--op", "insert")
    for key, change in ((4, "SELECT 1"), (5, "ALTER TABLE orders ADD note text")):
        source.execute(change, f"INSERT INTO orders VALUES ({key}, 'fig', 1)")
        seam.wait_until(lambda key=key: f'id={key} item="fig"' in tail.log)
    tail.stop()


def test_a_column_blocked_later_is_not_shown(orders, seam):
    assert "apple" in seam("tail").stdout + seam("log", "orders", "1").stdout
    seam.tables["orders"] = {"block": ["item"]}
    seam.once()
    shown = seam("tail").stdout + seam("log", "orders", "1").stdout
    assert "amount" in shown
    assert "apple" not in shown


@destinations("postgres", "sqlite")
@pytest.mark.parametrize("history", [True, False])
def test_log_tells_a_life(seam, source, destination, history):
    source.execute("CREATE TABLE t (id int PRIMARY KEY, item text, n int)", "INSERT INTO t VALUES (1, 'a', 1)")
    seam.tables["t"] = {"history": history}
    seam.once()
    source.execute(
        "INSERT INTO t VALUES (2, 'other', 0)",
        "UPDATE t SET n = 2",
        "UPDATE t SET item = NULL WHERE id = 1",
        "UPDATE t SET id = 3 WHERE id = 1",
        "INSERT INTO t VALUES (1, 'b', 2)",
    )
    seam.once()
    life = lines(seam, "log", "shop.t", "1")
    assert [(version["op"], version["changes"]) for version in life] == [
        ("snapshot" if history else "copy", {"id": {"new": 1}, "item": {"new": "a"}, "n": {"new": 1}}),
        ("update", {"n": {"old": 1, "new": 2}}),
        ("update", {"item": {"old": "a", "new": None}}),
        ("delete", {}),
        ("insert", {"id": {"new": 1}, "item": {"new": "b"}, "n": {"new": 2}}),
    ]
    assert destination.rows("t", "_weld_lsn", "id = 1") == [(life[-1]["position"],)]
    assert '    item: "a" -> NULL\n' in seam("log", "t", "1").stdout
    assert "no version" in seam("log", "t", "7").stderr
    assert 'column "id"' in seam("log", "t", "seven", expect=USAGE).stderr
    if history:
        stored = destination.rows("t__history", "_weld_valid_from", "id = 1")
        assert [version["time"] for version in life] == [f"{moment(value):%FT%T.%fZ}" for (value,) in stored]


def test_log_takes_the_clear_values_of_a_hashed_key(seam, source, destination):
    source.execute("CREATE TABLE t (shop int, email text, n int, PRIMARY KEY (shop, email))")
    seam.config["hash_key"] = "0123456789abcdef0123456789abcdef"
    seam.tables["t"] = {"hash": ["email"]}
    seam.once()
    source.execute("INSERT INTO t VALUES (1, 'ada@example.com', 1), (2, 'ada@example.com', 2)", "TRUNCATE t")
    seam.once()
    life = lines(seam, "log", "t", "2", "ada@example.com")
    assert [version["op"] for version in life] == ["insert", "truncate"]
    assert life[0]["changes"]["n"] == {"new": 2}
    assert lines(seam, "log", "t", "2", life[0]["changes"]["email"]["new"]) == life
    assert "shop, email" in seam("log", "t", "2", expect=USAGE).stderr
    assert "ada@" not in seam.log + seam.stored()


@pytest.mark.orders(history=True)
def test_the_documented_as_of_query(orders, seam, source, destination):
    source.execute("UPDATE orders SET amount = 11 WHERE id = 1", "DELETE FROM orders WHERE id = 2")
    then = source.value("SELECT clock_timestamp()")
    expected = source.query("SELECT * FROM orders ORDER BY id")
    source.execute("UPDATE orders SET amount = 0", "INSERT INTO orders VALUES (2, 'fig', 5)")
    seam.once()
    query = re.search(r"```sql\n(.+?)```", (DOCS / "audit.md").read_text(encoding="utf-8"), re.DOTALL)[1]
    found = destination.query(query.replace("2025-03-01 12:00:00+00", then.isoformat()))
    assert sorted(row[:3] for row in found) == expected
