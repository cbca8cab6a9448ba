"""What every destination must do when tables change shape, are copied again, or are damaged or contested."""

import shutil
import signal

import pytest

from harness import DESTINATIONS, FAILED, NEEDS_ATTENTION, USAGE, destinations, sources
from harness.bank import Bank

pytestmark = destinations(*DESTINATIONS)
REFUSED = (FAILED, USAGE)


@sources("postgres", "mariadb")
def test_an_added_column_gives_old_rows_its_default(orders, seam, source):
    source.execute("ALTER TABLE orders ADD state varchar(9) NOT NULL DEFAULT 'it''s new'")
    seam.sync()
    source.execute("ALTER TABLE orders ADD note int", "INSERT INTO orders VALUES (4, 'fig', 40, 'old', 1)")
    seam.sync()


@sources("postgres", "mariadb")
def test_a_dropped_column_stays_and_is_null_from_then_on(orders, seam, source, destination):
    source.execute("ALTER TABLE orders DROP item", "INSERT INTO orders VALUES (4, 40)")
    source.execute("UPDATE orders SET amount = 11 WHERE id = 1")
    seam.sync()
    assert destination.rows("orders", "id, item", "id IN (1, 4)") == [(1, None), (4, None)]


@sources("postgres", "mariadb")
def test_renames_keep_deleted_rows_and_need_no_copy(orders, seam, source, destination):
    source.execute("DELETE FROM orders WHERE id = 3")
    seam.sync()
    before = destination.rows("orders", "id, item, _weld_synced")
    source.execute("ALTER TABLE orders RENAME COLUMN item TO fruit", "ALTER TABLE orders RENAME TO sales")
    seam.sync()
    assert destination.rows("sales", "id, fruit, _weld_synced") == before


@sources("postgres", "mariadb")
@pytest.mark.parametrize("written_after", [True, False])
@pytest.mark.orders(history=True)
def test_an_online_migration_needs_no_copy_and_keeps_the_history(orders, seam, source, destination, written_after):
    source.execute(
        "CREATE TABLE _orders_new (id int PRIMARY KEY, item varchar(20), amount bigint, note int)",
        "INSERT INTO _orders_new SELECT id, item, amount, NULL FROM orders WHERE id < 3",
    )
    seam.sync()
    source.execute("UPDATE _orders_new SET note = 7 WHERE id = 2")
    source.transaction("ALTER TABLE orders RENAME TO _orders_old", "ALTER TABLE _orders_new RENAME TO orders")
    source.execute("DROP TABLE _orders_old")
    later = [11, 12] if written_after else []
    source.execute(*(f"UPDATE orders SET amount = {amount} WHERE id = 1" for amount in later))
    assert "read" not in seam.once().stderr
    seam.compare()
    assert destination.rows("orders__history", "id, amount, note, _weld_op", order="id, _weld_seq") == [
        (1, 10, None, "snapshot"),
        *((1, amount, None, "update") for amount in later),
        (2, 20, None, "snapshot"),
        (2, 20, 7, "snapshot"),
        (3, 30, None, "snapshot"),
        (3, 30, None, "delete"),
    ]
    assert destination.live("_orders_new", "id") == []


def test_views_do_not_block_schema_changes(orders, seam, source, destination):
    table = destination.table
    destination.query(f"CREATE VIEW {table('inner')} AS SELECT id, item, amount FROM {table('orders')}")
    destination.query(f"CREATE VIEW {table('outer')} AS SELECT id, amount FROM {table('inner')} WHERE amount > 20")
    source.execute("ALTER TABLE orders ALTER amount TYPE bigint, ALTER id TYPE bigint, ALTER item TYPE text")
    source.execute("INSERT INTO orders VALUES (5000000000, repeat('long', 20), 6000000000)")
    seam.sync()
    assert destination.rows("outer", "id, amount") == [(3, 30), (5_000_000_000, 6_000_000_000)]
    source.execute("ALTER TABLE orders ALTER amount TYPE numeric(20, 2)", "ALTER TABLE orders DROP item")
    seam("resync", "shop.orders", "--reset")
    seam.sync()
    assert destination.rows("inner", "id") == [(1,), (2,), (3,), (5_000_000_000,)]


@pytest.mark.orders(history=True)
def test_a_change_of_type_that_needs_a_copy(orders, seam, source, destination):
    source.execute("DELETE FROM orders WHERE id = 3")
    seam.sync()
    source.execute("ALTER TABLE orders ALTER item TYPE int USING length(item)", "INSERT INTO orders VALUES (4, 3, 40)")
    seam.once(expect=NEEDS_ATTENTION)
    assert seam.table_status("orders")["needs_resync"]
    seam("resync", "--needed")
    seam.sync()
    assert destination.deleted("orders", "id, amount") == [(3, 30)]
    assert any(table == destination.table("orders__history") for table, _ in destination.find("apple"))


def damage(destination) -> None:
    table = destination.table("orders")
    destination.query(f"UPDATE {table} SET id = 9 WHERE id = 1")
    destination.query(f"UPDATE {table} SET item = 'wrong' WHERE id = 2")


def test_a_resync_rewrites_only_rows_that_differ(orders, seam, destination):
    damage(destination)
    intact = destination.rows("orders", "*", "id = 3")
    seam("resync", "shop.orders")
    seam.sync()
    assert destination.rows("orders", "*", "id = 3") == intact
    assert destination.deleted("orders", "id") == [(9,)]


def test_verify_sees_damage_and_repairs_it(orders, seam, destination):
    seam("verify")
    damage(destination)
    assert "item" in seam("verify", expect=NEEDS_ATTENTION).stdout
    seam("verify", "--repair", expect=(0, NEEDS_ATTENTION))
    seam.sync()
    seam("verify")


@pytest.mark.orders(history=True)
def test_a_reset_starts_from_nothing(orders, seam, source, destination):
    source.execute("DELETE FROM orders WHERE id = 1", "UPDATE orders SET amount = 21 WHERE id = 2")
    seam.sync()
    seam("resync", "shop.orders", "--reset")
    seam.sync()
    assert destination.deleted("orders", "id") == []
    assert destination.history("orders", "id, amount, _weld_op") == [(2, 21, "snapshot"), (3, 30, "snapshot")]


def test_a_mirror_that_someone_dropped_comes_back_with_a_resync(orders, seam, source, destination):
    destination.query(f"DROP TABLE {destination.table('orders')}")
    source.execute("UPDATE orders SET amount = 11 WHERE id = 1")
    if seam.once(expect=(0, NEEDS_ATTENTION)).returncode:
        seam("resync", "shop.orders")
        seam.once()
    seam.compare()


@pytest.mark.orders(history=True)
def test_a_failing_table_steps_aside_and_rejoins(orders, seam, source, destination):
    source.execute("CREATE TABLE other (id int PRIMARY KEY)")
    seam.sync()
    allow = destination.reject("orders", "item", "bad")
    source.transaction("INSERT INTO orders VALUES (4, 'bad', 1)", "INSERT INTO other VALUES (1)")
    source.execute("UPDATE orders SET amount = 2 WHERE id = 4", "INSERT INTO other VALUES (2)")
    seam.once(expect=NEEDS_ATTENTION)
    seam.compare("other")
    assert [seam.table_status(name)["status"] == "failed" for name in ("orders", "other")] == [True, False]
    allow()
    source.execute("UPDATE orders SET amount = 3 WHERE id = 4")
    seam.sync()
    assert destination.history("orders", "id, amount")[3:] == [(4, 1), (4, 2), (4, 3)]
    assert seam.table_status("orders")["status"] != "failed"


@pytest.mark.orders(history=True)
def test_a_destination_restored_from_backup_is_mended_by_replay(orders, seam, source, destination):
    restore = destination.backup()
    source.execute("UPDATE orders SET amount = 11 WHERE id = 1", "DELETE FROM orders WHERE id = 2")
    seam.sync()
    restore()
    source.execute("UPDATE orders SET amount = 12 WHERE id = 1")
    seam.sync()
    assert destination.history("orders", "id, amount")[:3] == [(1, 10), (1, 11), (1, 12)]


def test_a_destination_restored_from_before_the_retained_stream_is_copied_again(orders, seam, source, destination):
    seam.config["stream"] = {"retention": "1s"}
    restore = destination.backup()
    source.execute("UPDATE orders SET item = 'expired' WHERE id = 1", "DELETE FROM orders WHERE id = 2")
    source.execute("ALTER TABLE orders ADD note text", "UPDATE orders SET note = 'a new segment' WHERE id = 3")
    seam.wait_until(lambda: seam.once() and "expired" not in seam.stored())
    restore()
    if seam.once(expect=(0, NEEDS_ATTENTION)).returncode:
        seam("resync", "--needed")
        seam.once()
    seam.compare()


@pytest.mark.orders(history=True)
def test_another_state_folder_is_refused_until_it_adopts(orders, seam, source, destination, project):
    source.execute("UPDATE orders SET amount = 11 WHERE id = 1")
    seam.sync()
    source.execute("DELETE FROM orders WHERE id = 2")
    slots = "SELECT slot_name FROM pg_replication_slots WHERE database = current_database()"
    before, old_slots = destination.dump(), source.query(slots)
    laptop = project(source, destination)
    laptop.tables.update(seam.tables)
    assert "--adopt" in laptop.once(expect=REFUSED).stderr
    assert (destination.dump(), source.query(slots)) == (before, old_slots)
    laptop.once("--adopt")
    laptop.sync()
    assert destination.deleted("orders", "id") == [(2,)]
    assert destination.history("orders", "id, amount")[:3] == [(1, 10), (1, 11), (2, 20)]
    assert len(source.query(slots)) == 1
    assert source.query(slots) != old_slots
    seam.once(expect=REFUSED)


def test_another_database_under_the_same_name_is_refused(orders, seam, database, destination):
    staging = database("postgres")
    staging.execute("CREATE TABLE orders (id int PRIMARY KEY, item varchar(20), amount int)")
    before = destination.rows("orders", "*")
    seam.source_config["url"] = staging.url
    assert "another database" in seam.once(expect=REFUSED).stderr
    assert destination.rows("orders", "*") == before


@pytest.mark.orders(history=True)
def test_a_second_writer_fences_off_the_first(orders, seam, source, destination, project):
    def change(amount: int) -> None:
        source.execute(f"UPDATE orders SET amount = {amount} WHERE id = 1")
        seam("capture", "--once", expect=(0, NEEDS_ATTENTION))  # it may see the first one's refusal

    first = seam.start("apply")
    change(11)
    seam.wait_until(lambda: seam.compare() and seam.table_status("orders")["status"] != "delayed")
    first.popen.send_signal(signal.SIGSTOP)
    try:
        change(12)
        change(13)
        clone = project(source, destination)
        clone.config = seam.config
        shutil.copytree(seam.state_dir, clone.state_dir)
        clone("apply", "--once")
    finally:
        first.popen.send_signal(signal.SIGCONT)
    change(14)
    seam.wait_equal()
    assert destination.history("orders", "id, amount")[:-2] == [(1, amount) for amount in range(10, 15)]


def test_readers_see_whole_transactions_while_seam_is_killed(seam):
    bank = Bank(seam)
    with bank.traffic():
        bank.kill_repeatedly(8)
    seam.once()
    bank.audit()
