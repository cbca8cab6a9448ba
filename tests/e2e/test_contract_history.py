"""What every destination must hold in <table>__history."""

import itertools

import pytest

from harness import DESTINATIONS, destinations, moment, sources

pytestmark = [destinations(*DESTINATIONS), pytest.mark.orders(history=True)]


def versions(destination, key: int, columns: str = "_weld_op, amount") -> list[tuple]:
    return [row[1:] for row in destination.history("orders", f"id, {columns}") if row[0] == key]


def check_intervals(destination, source) -> None:
    """The rules that hold for any history, whatever happened to the table."""
    rows = destination.history("orders", "id, _weld_op, _weld_valid_from, _weld_valid_to, _weld_seq")
    for _, group in itertools.groupby(rows, key=lambda row: row[0]):
        life = [(op, moment(start), moment(end), sequence) for _, op, start, end, sequence in group]
        assert all(a[3] < b[3] for a, b in itertools.pairwise(life)), "_weld_seq orders a key's versions"
        for (op, start, end, _), following in itertools.zip_longest(life, life[1:]):
            assert end == (start if op == "delete" else following and following[1]), life
    current = destination.rows("orders__history", "id, item, amount", "_weld_valid_to IS NULL")
    assert current == source.query("SELECT id, item, amount FROM orders ORDER BY id")


def test_columns_and_first_copy(orders, source, destination):
    managed = {"_weld_valid_from", "_weld_valid_to", "_weld_op", "_weld_seq", "_weld_lsn", "_weld_synced"}
    assert set(destination.columns("orders__history")) - {"_weld_deleted_at"} == {"id", "item", "amount"} | managed
    assert destination.history("orders", "id, _weld_op") == [(1, "snapshot"), (2, "snapshot"), (3, "snapshot")]
    check_intervals(destination, source)


@sources("postgres", "mariadb")
@pytest.mark.parametrize("at_once", [True, False], ids=["one_batch", "many_runs"])
def test_a_whole_life(orders, seam, source, destination, at_once):
    for statement in (
        "INSERT INTO orders VALUES (4, 'fig', 1)",
        "UPDATE orders SET amount = 2 WHERE id = 4",
        "UPDATE orders SET amount = 3 WHERE id = 4",
        "DELETE FROM orders WHERE id = 4",
        "INSERT INTO orders VALUES (4, 'fig', 4)",
    ):
        source.execute(statement)
        if not at_once:
            seam.once()
            check_intervals(destination, source)
    seam.sync()
    assert versions(destination, 4) == [("insert", 1), ("update", 2), ("update", 3), ("delete", 3), ("insert", 4)]
    assert versions(destination, 1) == [("snapshot", 10)]
    check_intervals(destination, source)


@pytest.mark.parametrize("batch_bytes", [1, 10_000_000])
def test_one_version_for_each_transaction(orders, seam, source, destination, batch_bytes):
    seam.env["SEAM_BATCH_BYTES"] = batch_bytes
    source.transaction(
        "UPDATE orders SET amount = amount + 1",
        "INSERT INTO orders VALUES (4, 'fig', 40)",
        "UPDATE orders SET amount = amount + 1",
        "DELETE FROM orders WHERE id IN (2, 3)",
        "INSERT INTO orders VALUES (3, 'again', 0)",
    )
    seam.sync()
    assert versions(destination, 1) == [("snapshot", 10), ("update", 12)]
    assert versions(destination, 2) == [("snapshot", 20), ("delete", 22)]
    assert versions(destination, 3, "amount") == [(30,), (0,)]
    assert versions(destination, 4) == [("insert", 41)]
    assert len(set(destination.rows("orders__history", "_weld_valid_from, _weld_lsn", "_weld_op <> 'snapshot'"))) == 1
    check_intervals(destination, source)


def test_a_version_starts_when_its_transaction_commits(orders, seam, source, destination):
    with source.session() as session:
        session.query("BEGIN")
        session.query("UPDATE orders SET amount = 11 WHERE id = 1")
        before = source.value("SELECT clock_timestamp()")
        session.query("COMMIT")
    after = source.value("SELECT clock_timestamp()")
    seam.once()
    _, (start, synced, position) = versions(destination, 1, "_weld_valid_from, _weld_synced, _weld_lsn")
    assert before < moment(start) < after < moment(synced)
    assert [(position,)] == destination.rows("orders", "_weld_lsn", "id = 1")


@sources("mariadb")
def test_times_never_decrease_when_the_clock_does(orders, seam, source, destination):
    for amount, shift in ((11, 100), (12, -100), (13, -200), (14, 100)):
        source.execute(
            f"SET timestamp = unix_timestamp() + {shift}", f"UPDATE orders SET amount = {amount} WHERE id = 1"
        )
        if amount == 12:
            seam.once()
    seam("resync", "shop.orders")
    seam.sync()
    assert versions(destination, 1, "amount") == [(10,), (11,), (12,), (13,), (14,)]
    check_intervals(destination, source)


def test_a_key_change_ends_one_life_and_starts_another(orders, seam, source, destination):
    source.execute("UPDATE orders SET id = 9, amount = 90 WHERE id = 1")
    seam.sync()
    assert versions(destination, 1) == [("snapshot", 10), ("delete", 10)]
    assert versions(destination, 9, "item, amount") == [("apple", 90)]
    assert versions(destination, 1, "_weld_valid_from")[1:] == versions(destination, 9, "_weld_valid_from")
    check_intervals(destination, source)


def test_a_truncate_deletes_each_live_row_once(orders, seam, source, destination):
    source.execute("DELETE FROM orders WHERE id = 1")
    source.transaction("TRUNCATE orders", "INSERT INTO orders VALUES (3, 'back', 31)")
    seam.sync()
    assert versions(destination, 1) == [("snapshot", 10), ("delete", 10)]
    assert versions(destination, 2) == [("snapshot", 20), ("delete", 20)]
    assert versions(destination, 3, "amount") == [(30,), (31,)]
    check_intervals(destination, source)


def test_history_follows_the_columns(orders, seam, source, destination):
    source.execute("UPDATE orders SET amount = 11 WHERE id = 1", "ALTER TABLE orders RENAME item TO fruit")
    source.execute("ALTER TABLE orders ADD note text", "UPDATE orders SET note = 'ripe' WHERE id = 1")
    seam.sync()
    source.execute("ALTER TABLE orders DROP amount", "UPDATE orders SET note = 'soft' WHERE id = 1")
    seam.sync()
    assert versions(destination, 1, "fruit, amount, note") == [
        ("apple", 10, None),
        ("apple", 11, None),
        ("apple", 11, "ripe"),
        ("apple", None, "soft"),
    ]


def test_a_resync_adds_versions_only_for_rows_that_differ(orders, seam, source, destination):
    source.execute("UPDATE orders SET amount = 11 WHERE id = 1")
    seam.sync()
    source.execute("ALTER TABLE orders ALTER amount TYPE int USING CASE id WHEN 2 THEN 22 ELSE amount END")
    seam("resync", "shop.orders")
    seam.sync()
    assert versions(destination, 1) == [("snapshot", 10), ("update", 11)]
    assert versions(destination, 2, "amount") == [(20,), (22,)]
    assert versions(destination, 3) == [("snapshot", 30)]
    check_intervals(destination, source)


@pytest.mark.orders(history=False)
def test_history_turned_on_later(orders, seam, source, destination):
    source.execute("UPDATE orders SET amount = 11 WHERE id = 1", "DELETE FROM orders WHERE id = 2")
    seam.sync()
    assert not destination.has("orders__history")
    seam.tables["orders"] = {"history": True}
    seam.sync()
    source.execute("UPDATE orders SET amount = 12 WHERE id = 1")
    seam.sync()
    assert versions(destination, 1) == [("snapshot", 11), ("update", 12)]
    check_intervals(destination, source)


def test_history_turned_off_and_on_again_catches_up(orders, seam, source, destination):
    seam.tables["orders"] = {"history": False}
    seam.sync()
    source.execute("UPDATE orders SET amount = 11 WHERE id = 1", "DELETE FROM orders WHERE id = 2")
    seam.sync()
    seam.tables["orders"] = {"history": True}
    seam.sync()
    assert versions(destination, 1, "amount") == [(10,), (11,)]
    assert versions(destination, 2) == [("snapshot", 20), ("delete", 20)]
    assert versions(destination, 3) == [("snapshot", 30)]
    check_intervals(destination, source)


@pytest.mark.orders(history=True, mode="full")
def test_history_of_a_copied_table(orders, seam, source, destination):
    source.execute("UPDATE orders SET amount = 11 WHERE id = 1", "DELETE FROM orders WHERE id = 2")
    seam.sync()
    seam.sync()
    assert versions(destination, 1, "amount") == [(10,), (11,)]
    assert versions(destination, 2, "_weld_op") == [("snapshot",), ("delete",)]
    assert versions(destination, 3) == [("snapshot", 30)]
    check_intervals(destination, source)


@sources("postgres", "mariadb")
def test_a_dropped_table_keeps_its_mirror_and_history(orders, seam, source, destination):
    source.execute("UPDATE orders SET amount = 11 WHERE id = 1", "DROP TABLE orders")
    seam.once()
    assert destination.deleted("orders", "id, amount") == [(1, 11), (2, 20), (3, 30)]
    assert versions(destination, 1) == [("snapshot", 10), ("update", 11), ("delete", 11)]
    assert destination.rows("orders__history", "id", "_weld_valid_to IS NULL") == []
