"""Tables that are copied on a schedule: full, merge and append, and moving between modes."""

import itertools

import psycopg2
import pytest

from harness import DESTINATIONS, NEEDS_ATTENTION, USAGE, destinations, sources, wait_until

both_sources = sources("postgres", "mariadb")
MERGE = {"mode": "merge", "cursor": "changed"}
APPEND = {"mode": "append", "cursor": "changed"}
NOON = "'2024-01-01 12:00:00'"
NOW = "current_timestamp(6)"


def create_stock(source, key: str = "PRIMARY KEY") -> None:
    source.execute(
        f"CREATE TABLE stock (id int {key}, amount int, changed timestamp(6) NULL)",
        f"INSERT INTO stock VALUES (1, 10, '2024-01-01'), (2, 20, {NOON}), (3, 30, {NOON}), (4, 40, NULL)",
    )


@both_sources
@destinations(*DESTINATIONS)
def test_merge_loses_no_tie_and_no_null_cursor(seam, source, destination):
    seam.tables["stock"] = MERGE | {"history": True}
    create_stock(source)
    seam.sync()
    source.execute(f"INSERT INTO stock VALUES (0, 0, {NOON}), (5, 50, NULL)")
    source.execute("UPDATE stock SET amount = amount + 1 WHERE id IN (2, 4)")
    seam.sync()
    source.execute(f"UPDATE stock SET amount = 11, changed = {NOW} WHERE id = 1")
    seam.sync()
    seam.sync()
    wanted = [(0, 0), (1, 10), (1, 11), (2, 20), (2, 21), (3, 30), (4, 40), (4, 41), (5, 50)]
    assert destination.history("stock", "id, amount") == wanted
    assert "_weld_lsn" not in destination.columns("stock")


@both_sources
@destinations(*DESTINATIONS)
def test_append_repeats_nothing_and_keeps_true_duplicates(seam, source):
    seam.tables["stock"] = APPEND
    create_stock(source, key="")
    seam.sync()
    seam.sync()
    source.execute(f"INSERT INTO stock VALUES (3, 30, {NOON}), (4, 40, NULL), (5, 50, {NOON})")
    seam.sync()
    source.execute(f"INSERT INTO stock VALUES (6, 60, {NOW})")
    seam.sync()
    seam.sync()


def test_append_never_updates_or_deletes(seam, source, destination):
    seam.tables["stock"] = APPEND
    create_stock(source)
    seam.sync()
    source.execute("UPDATE stock SET amount = 0 WHERE id IN (1, 3)", "DELETE FROM stock WHERE id IN (2, 4)")
    seam.once()
    assert destination.live("stock", "id, amount") == [(1, 10), (2, 20), (3, 30), (4, 40)]


@both_sources
@pytest.mark.parametrize("mode", [MERGE, APPEND], ids=["merge", "append"])
@pytest.mark.parametrize("cursor", ["changed", "id"])
def test_a_late_commit_with_an_earlier_cursor_arrives(seam, source, mode, cursor):
    seam.tables["stock"] = mode | {"cursor": cursor}
    create_stock(source)
    seam.sync()
    with source.session() as slow:
        slow.query("BEGIN")
        slow.query(f"INSERT INTO stock VALUES (5, 50, {NOW})")
        for key in (6, 7):
            source.execute(f"INSERT INTO stock VALUES ({key}, 0, {NOW})")
            seam.sync()
        slow.query("COMMIT")
    seam.sync()


@both_sources
def test_merge_reads_only_what_is_new(seam, source, proxy):
    wire = proxy(source)
    seam.source_config["url"] = source.through(wire).url
    seam.tables["events"] = {"mode": "merge", "cursor": "id"}
    source.execute("CREATE TABLE events (id int PRIMARY KEY, body text)")
    source.execute(f"INSERT INTO events SELECT n, repeat('x', 500) FROM {source.series(1, 4000)}")
    seam.once()
    seam.once()
    wire.passed = 0
    source.execute("INSERT INTO events VALUES (4001, 'new')")
    seam.sync()
    assert wire.passed < 4000 * 500 / 4


@both_sources
@destinations(*DESTINATIONS)
def test_capture_deletes_marks_vanished_rows(seam, source, destination):
    seam.tables["stock"] = dict(MERGE)
    create_stock(source)
    seam.sync()
    source.execute("DELETE FROM stock WHERE id = 1")
    seam.once()
    assert destination.deleted("stock", "id") == []
    seam.tables["stock"]["capture_deletes"] = True
    source.execute("DELETE FROM stock WHERE id = 4")
    seam.sync()
    assert destination.deleted("stock", "id, amount") == [(1, 10), (4, 40)]
    source.execute(f"INSERT INTO stock VALUES (1, 11, {NOW})")
    seam.sync()


def test_full_sync_finds_what_the_cursor_missed(seam, source):
    seam.tables["stock"] = MERGE | {"schedule": "1s", "full_sync": "2s"}
    create_stock(source)
    seam.start()
    seam.wait_equal()
    source.execute("UPDATE stock SET amount = 0 WHERE id = 1", "DELETE FROM stock WHERE id = 2")
    seam.wait_equal()


def test_each_table_keeps_its_own_schedule(seam, source, destination):
    seam.source_config["schedule"] = "1s"
    seam.tables.update({"*": {"mode": "full"}, "yearly": {"schedule": "0 0 29 2 *"}})
    source.execute("CREATE TABLE often (n int)", "CREATE TABLE yearly (n int)")
    seam.start()
    seam.wait_equal()
    for n in (1, 2):
        source.execute(f"INSERT INTO yearly VALUES ({n})", f"INSERT INTO often VALUES ({n})")
        seam.wait_equal("often")
    assert destination.rows("yearly", "n") == []
    assert seam.table_status("yearly")["status"] in ("scheduled", "completed")


@destinations(*DESTINATIONS)
def test_readers_never_see_a_full_table_half_replaced(seam, source, destination):
    seam.env |= {"SEAM_BATCH_BYTES": 2000, "SEAM_CHUNK_ROWS": 200}
    seam.tables["rates"] = {"mode": "full", "schedule": "1s"}
    source.execute("CREATE TABLE rates (id int, edition int)")
    source.execute(f"INSERT INTO rates SELECT n, 0 FROM {source.series(1, 2000)}")
    seam.sync()
    source.execute("UPDATE rates SET edition = 1")
    seam.start()
    seen = set()
    summary = f"SELECT count(*), min(edition), max(edition) FROM {destination.table('rates')}"
    seam.wait_until(lambda: seen.update(destination.query(summary)) or (2000, 1, 1) in seen)
    assert seen <= {(2000, 0, 0), (2000, 1, 1)}


@both_sources
def test_every_change_of_mode_just_works(seam, source):
    modes = {"cdc": {"mode": "cdc"}, "full": {"mode": "full"}, "merge": MERGE, "append": APPEND}
    tour = "cdc full merge append cdc merge full append merge cdc append full cdc"
    assert set(itertools.pairwise(tour.split())) == set(itertools.permutations(modes, 2))
    create_stock(source)
    keys = itertools.count(10)
    for name in tour.split():
        seam.tables["stock"] = modes[name]
        for _ in range(2):
            source.execute(f"INSERT INTO stock VALUES ({next(keys)}, 0, {NOW})")
            seam.sync()


@both_sources
def test_scheduled_modes_need_only_select(seam, source, cleanup):
    create_stock(source)
    user = f"reader_{source.name}"
    source.execute(f"CREATE USER {user}", f"GRANT SELECT ON stock TO {user}")
    cleanup.callback(source.execute, f"REVOKE SELECT ON stock FROM {user}", f"DROP USER {user}")
    if not source.is_postgres:
        # MariaDB's anonymous local user would be matched first.
        source.execute("DROP USER IF EXISTS ''@localhost")
    seam.source_config.update({"url": source.as_user(user).url, "tables": {"stock": MERGE}})
    seam("check")
    seam.sync()
    source.execute(f"INSERT INTO stock VALUES (5, 50, {NOW})")
    seam.sync()


def test_scheduled_modes_work_on_a_standby(private_server, destination, project):
    server = private_server("postgres", wal_level="replica")
    source = server.fresh()
    create_stock(source)
    source.execute("CREATE TABLE tags AS SELECT 'a' tag")
    server.stop()
    server.run("touch", server.data / "standby.signal")
    server.start()
    seam = project(source, destination)
    seam.source_config["tables"] = {"stock": MERGE | {"capture_deletes": True}, "tags": {"mode": "full"}}
    seam.sync()
    seam.sync()


@both_sources
def test_a_table_that_the_log_cannot_follow_is_copied(seam, source):
    create_stock(source, key="")
    seam.sync()
    source.execute("UPDATE stock SET amount = 0", "DELETE FROM stock WHERE id = 1")
    seam.sync()
    assert seam.table_status("stock")["mode"] == "full"
    seam.tables["stock"] = {"mode": "cdc"}
    assert "stock" in seam.once(expect=(USAGE, NEEDS_ATTENTION)).stderr


def test_a_table_that_falls_back_keeps_its_soft_deletes(orders, seam, source, destination):
    source.execute("DELETE FROM orders WHERE id = 1")
    seam.sync()
    source.execute("ALTER TABLE orders REPLICA IDENTITY NOTHING")
    seam.sync()
    source.execute("DELETE FROM orders WHERE id = 2")
    seam.sync()
    assert destination.deleted("orders", "id, item") == [(1, "apple"), (2, "pear")]
    assert "REPLICA IDENTITY" in seam("status").stdout
    source.execute("ALTER TABLE orders REPLICA IDENTITY DEFAULT", "UPDATE orders SET amount = 31")
    seam.sync()
    assert seam.table_status("orders")["mode"] == "cdc"


def test_a_published_table_that_loses_its_identity_becomes_writable_again(orders, seam, source):
    seam.start()
    source.execute("UPDATE orders SET amount = 1")
    seam.wait_equal()
    source.execute("ALTER TABLE orders DROP CONSTRAINT orders_pkey")
    refused = (psycopg2.errors.ObjectNotInPrerequisiteState,)
    wait_until(lambda: source.query("UPDATE orders SET amount = 2 RETURNING id"), timeout=20, tolerate=refused)
