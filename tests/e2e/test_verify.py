"""seam verify: it finds every difference, and nothing else."""

import contextlib
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import NEEDS_ATTENTION, destinations, sources

HASH_KEY = "0123456789abcdef0123456789abcdef"


def damage(destination, name, *statements):
    for statement in statements:
        destination.query(statement.format(t=destination.table(name)))


def differences(seam, *args):
    return [line.strip() for line in seam("verify", *args, expect=NEEDS_ATTENTION).stdout.splitlines()]


@sources("postgres", "mariadb")
@destinations("postgres", "sqlite")
def test_differences_are_named_and_only_they_are_repaired(orders, seam, source, destination):
    source.execute("INSERT INTO orders VALUES (4, 'fig', 40)")
    seam.once()
    untouched = destination.rows("orders", "_weld_synced", "id = 4")
    damage(
        destination,
        "orders",
        "UPDATE {t} SET item = NULL, amount = 0 WHERE id = 1",
        "UPDATE {t} SET id = 7 WHERE id = 2",
        "UPDATE {t} SET _weld_deleted_at = _weld_synced WHERE id = 3",
    )
    assert differences(seam)[:5] == [
        "shop.orders in warehouse: 4 rows, 4 differ",
        "id=1: differs in item, amount",
        "id=2: missing from the destination",
        "id=3: missing from the destination",
        "id=7: only in the destination",
    ]
    assert "repaired" in seam("verify", "shop.orders", "--repair").stdout
    seam.compare()
    assert destination.rows("orders", "_weld_synced", "id = 4") == untouched
    assert "shop.orders in warehouse: 4 rows, equal" in seam("verify").stdout


def test_lag_is_no_difference(orders, seam, source):
    source.execute("UPDATE orders SET amount = 0", "ALTER TABLE orders DROP item", "DELETE FROM orders WHERE id = 1")
    assert "2 rows, equal" in seam("verify").stdout


@sources("mysql")
@destinations("postgres", "sqlite")
def test_another_spelling_of_a_number_is_no_difference(seam, source, destination):
    source.execute(
        "CREATE TABLE t (id int PRIMARY KEY, d decimal(5,2), j json)",
        """INSERT INTO t VALUES (1, 1.25, '[1.5e300, -1.25e-20, 1e16, 5e-324, -0.0, -0.5, true, "1e5", {"e": 1}]')""",
    )
    seam.once()
    source.execute("ALTER TABLE t MODIFY d decimal(45,4)")
    assert "1 row, equal" in seam("verify").stdout
    damage(destination, "t", "UPDATE {t} SET d = '1.2501', j = '[]'")
    assert "id=1: differs in d, j" in differences(seam)


@contextlib.contextmanager
def flipping(source):
    """Rows go back and forth between the same few values, and in and out of existence."""
    stop = threading.Event()

    def write():
        with source.session() as session:
            while not stop.wait(0.002):
                session.query("UPDATE t SET flag = NOT flag WHERE id <= 20 AND random() < 0.5")
                session.query("DELETE FROM t WHERE id BETWEEN 21 AND 40 AND random() < 0.5")
                session.query("INSERT INTO t VALUES (21 + floor(random() * 20), true) ON CONFLICT DO NOTHING")

    with ThreadPoolExecutor() as pool:
        writer = pool.submit(write)
        try:
            yield
        finally:
            stop.set()
        writer.result()


@pytest.mark.parametrize("running", [True, False])
def test_no_false_alarm_under_writes(seam, source, destination, running):
    source.execute(
        "CREATE TABLE t (id int PRIMARY KEY, flag bool)", "INSERT INTO t SELECT n, true FROM generate_series(1, 2000) n"
    )
    seam.once()
    if running:
        seam.start()
    with flipping(source):
        for _ in range(2):
            seam("verify")
        damage(destination, "t", "UPDATE {t} SET flag = false WHERE id = 1000")
        assert [line for line in differences(seam) if line.startswith("id=")] == ["id=1000: differs in flag"]
        seam("verify", "--repair")


def test_a_hashed_key(seam, source, destination):
    source.execute(
        "CREATE TABLE t (email text PRIMARY KEY, ssn text, n int)",
        "INSERT INTO t VALUES ('ada@example.com', 'secret', 1), ('bob@example.com', 'secret', 2)",
    )
    seam.config["hash_key"] = HASH_KEY
    seam.tables["t"] = {"hash": ["email"], "block": ["ssn"]}
    seam.once()
    seam("verify")
    damage(destination, "t", "UPDATE {t} SET n = 5 WHERE n = 1")
    [(digest,)] = destination.rows("t", "email", "n = 5")
    assert f'email="{digest}": differs in n' in differences(seam)
    shown = seam("verify", "--repair").stdout
    assert destination.live("t", "n") == [(1,), (2,)]
    assert "ada@" not in shown + seam.log + seam.stored()


def test_a_keyless_table_is_a_multiset(seam, source, destination):
    source.execute("CREATE TABLE t (item text, n int)", "INSERT INTO t VALUES ('a', 1), ('a', 1), ('b', 2)")
    seam.once()
    source.execute("INSERT INTO t VALUES ('c', 3)")
    assert "next sync" in seam("verify").stdout
    seam.once()
    damage(destination, "t", "INSERT INTO {t} SELECT * FROM {t} WHERE n = 1")
    assert 'item="a" n=1: 2 at the source, 4 in the destination' in differences(seam)
    seam("verify", "--repair")
    seam.compare()


@pytest.mark.orders(mode="merge", cursor="amount")
def test_what_no_sync_would_bring_is_a_difference(orders, seam, source, destination):
    source.execute("UPDATE orders SET amount = 25 WHERE id = 1", "INSERT INTO orders VALUES (4, 'fig', NULL)")
    assert "next sync" in seam("verify").stdout
    seam.once()
    damage(destination, "orders", "DELETE FROM {t} WHERE id = 2")
    source.execute("DELETE FROM orders WHERE id = 3")
    assert differences(seam)[1:3] == ["id=2: missing from the destination", "id=3: only in the destination"]
    seam("verify", "--repair")
    seam.compare()


@pytest.mark.orders(mode="append", cursor="amount")
def test_an_append_table_keeps_what_the_source_purged(orders, seam, source):
    source.execute("DELETE FROM orders WHERE id = 1")
    assert "2 rows, equal, 1 gone from the source is kept" in seam("verify").stdout


def test_a_paused_table_is_not_waited_for(orders, seam, source):
    seam("pause", "shop.orders")
    source.execute("DELETE FROM orders WHERE id = 1")
    assert "paused" in differences(seam, "--repair")[0]


def test_very_many_differences(seam, source, destination):
    source.execute(
        "CREATE TABLE t (id int PRIMARY KEY, n int)", "INSERT INTO t SELECT n, n FROM generate_series(1, 100000) n"
    )
    seam.once()
    damage(destination, "t", "UPDATE {t} SET n = 0")
    found = differences(seam)
    assert "100,000 rows, at least" in found[0]
    assert len(found) < 110
    seam("verify", "--repair")
    assert destination.rows("t", "count(*)", "n = id") == [(100000,)]
