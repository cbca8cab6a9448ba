"""What is particular to PostgreSQL as a source: roles, slots, publications, locks and the two ways of reading."""

import re
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import FAILED, NEEDS_ATTENTION, sources, wait_until

ORDERS = ("CREATE TABLE orders (id int PRIMARY KEY, amount int)", "INSERT INTO orders VALUES (1, 10), (2, 20)")
MY_SLOTS = "FROM pg_replication_slots WHERE database = current_database()"


@pytest.fixture
def reader(source, seam):
    """Makes seam connect as a role that owns nothing and may do nothing yet."""
    role = f"reader_{source.name}"
    source.execute(f"CREATE ROLE {role} LOGIN")
    seam.source_config["url"] = source.as_user(role).url
    return role


def follow_advice(seam, source) -> str:
    """Runs the statements that a failing `check` prints."""
    advice = seam("check", expect=FAILED).stdout
    source.execute(*re.findall(r"\b(?:GRANT|ALTER ROLE|CREATE PUBLICATION) .*;", advice))
    return advice


def published(source) -> list[str]:
    return [name for (name,) in source.query("SELECT tablename FROM pg_publication_tables ORDER BY 1")]


def assert_needs_resync(seam, table: str, reason: str) -> None:
    seam.once(expect=NEEDS_ATTENTION)
    assert seam.table_status(table)["needs_resync"]
    assert reason in str(seam.table_status(table))
    seam("resync", "--needed")
    seam.sync()


@sources("postgres13", "postgres18")
def test_a_role_that_owns_nothing_gets_there_by_the_advice_of_check(seam, source, reader):
    source.execute(*ORDERS, "CREATE TABLE loose (n int)", "INSERT INTO loose VALUES (1)")
    advice = follow_advice(seam, source)
    assert f"ALTER ROLE {reader} REPLICATION;" in advice
    assert published(source) == ["orders"]
    seam.sync()
    source.execute("UPDATE orders SET amount = 11 WHERE id = 1", "UPDATE loose SET n = 2")
    source.execute("CREATE TABLE later (id int PRIMARY KEY)", f"GRANT SELECT ON later TO {reader}")
    source.execute("INSERT INTO later VALUES (1)")
    seam.sync()
    assert "ADD TABLE ONLY" in seam("check").stdout
    assert "DROP PUBLICATION" in seam("drop", "shop").stderr
    assert source.value(f"SELECT count(*) {MY_SLOTS}") == 0


def test_row_policies_never_thin_out_a_copy(seam, source, reader):
    source.execute(
        *ORDERS, "ALTER TABLE orders ENABLE ROW LEVEL SECURITY", "CREATE POLICY few ON orders USING (id = 1)"
    )
    source.execute(f"GRANT SELECT ON orders TO {reader}")
    seam.tables["orders"] = {"mode": "full"}
    assert "row-level security" in seam.once(expect=(FAILED, NEEDS_ATTENTION)).stderr
    assert "BYPASSRLS" in follow_advice(seam, source)
    seam.sync()


def test_a_blocked_column_needs_no_grant(seam, source, destination, reader):
    source.execute(*ORDERS, f"GRANT SELECT (id) ON orders TO {reader}")
    seam.tables["orders"] = {"mode": "full", "block": ["amount"]}
    seam.once()
    assert destination.live("orders", "id") == [(1,), (2,)]


def test_tls_and_a_password_file(private_server, destination, project):
    server = private_server("postgres")
    key, certificate = server.home / "key.pem", server.home / "certificate.pem"
    server.run(
        *("openssl", "req", "-x509", "-nodes", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1"),
        *("-subj", "/CN=127.0.0.1", "-keyout", key, "-out", certificate),
    )
    (server.data / "pg_hba.conf").write_text("hostssl all app 127.0.0.1/32 scram-sha-256\nhost all postgres all trust")
    server.restart(ssl="on", ssl_key_file=key, ssl_cert_file=certificate)
    source = server.fresh()
    source.execute(*ORDERS, "CREATE ROLE app LOGIN SUPERUSER PASSWORD 'open sesame'")
    seam = project(source, destination)
    options = f"?sslmode=verify-full&sslrootcert={shutil.copy(certificate, seam.home)}"

    seam.source_config["url"] = source.as_user("app", "wrong sesame").url + options
    refusal = seam.once(expect=FAILED).stderr
    assert "password authentication failed" in refusal
    assert "sesame" not in refusal

    seam.source_config["url"] = source.as_user("app").url + options
    seam.env["PGPASSFILE"] = passwords = seam.home / "pgpass"
    passwords.write_text(f"127.0.0.1:{server.port}:{source.name}:app:open sesame\n")
    passwords.chmod(0o600)
    seam.sync()
    source.execute("DELETE FROM orders WHERE id = 1")
    seam.sync()


def test_an_existing_slot_and_publication_are_used_and_left_alone(seam, source, destination):
    source.execute(*ORDERS, "CREATE TABLE filtered (id int PRIMARY KEY)", "CREATE TABLE absent (id int PRIMARY KEY)")
    seam.source_config.update(slot=f"theirs_{source.name}", publication="Their Tables")
    assert "pg_create_logical_replication_slot" in seam("check", expect=FAILED).stdout
    source.execute(
        f"SELECT pg_create_logical_replication_slot('theirs_{source.name}', 'pgoutput')",
        "INSERT INTO orders VALUES (3, 30)",  # cannot be decoded, as the publication comes later
        'CREATE PUBLICATION "Their Tables" FOR TABLE orders, filtered WHERE (id > 1)',
    )
    seam.sync()
    source.execute(*(f"INSERT INTO {table} VALUES (0)" for table in ("orders", "filtered", "absent")))
    seam.sync()
    assert destination.live("orders", "id, _weld_lsn IS NOT NULL")[0] == (0, True)
    seam("drop", "shop")
    assert published(source) == ["filtered", "orders"]
    assert source.query(f"SELECT slot_name {MY_SLOTS}") == [(f"theirs_{source.name}",)]


def test_init_lists_what_exists(source, destination, project):
    source.execute(*ORDERS, "CREATE PUBLICATION theirs FOR TABLE orders")
    seam = project()
    seam("init", "--from", source.url, "--to", destination.url)
    assert re.search(r'#.*publication: "theirs"', (seam.home / "seam.yaml").read_text())


@sources("postgres", "postgres18")
@pytest.mark.parametrize(
    ("before", "after", "reason"),
    [
        ("SELECT pg_drop_replication_slot('{}')", "SELECT", "slot is gone"),
        ("SELECT", "SELECT pg_replication_slot_advance('{}', pg_current_wal_lsn())", "something else has read"),
        ("DROP PUBLICATION {}", "CREATE PUBLICATION {} FOR TABLE orders", "publication was dropped"),
        ("ALTER PUBLICATION {} DROP TABLE orders", "ALTER PUBLICATION {} ADD TABLE orders", "was edited"),
        ("ALTER PUBLICATION {} DROP TABLE orders", "SELECT", "was edited"),
        (
            "ALTER PUBLICATION {} SET (publish = 'insert')",
            "ALTER PUBLICATION {} SET (publish = 'insert, update, delete, truncate')",
            "was edited",
        ),
    ],
    ids=["slot_dropped", "slot_advanced", "publication_remade", "table_readded", "table_removed", "deletes_off"],
)
def test_a_hole_in_the_log_is_never_skipped(orders, seam, source, before, after, reason):
    name = source.value(f"SELECT slot_name {MY_SLOTS}")
    source.execute(before.format(name), "DELETE FROM orders WHERE id = 1", after.format(name))
    assert_needs_resync(seam, "orders", reason)
    source.execute("DELETE FROM orders WHERE id = 2")
    seam.sync()


def test_a_server_that_is_made_ready_restarted_and_loses_its_wal(private_server, destination, project):
    server = private_server("postgres", wal_level="replica", max_slot_wal_keep_size="1MB")
    source = server.fresh()
    source.execute(*ORDERS)
    seam = project(source, destination)
    assert "ALTER SYSTEM SET wal_level = logical;" in seam("check", expect=FAILED).stdout
    assert 'wal_level is "replica"' in seam.once(expect=FAILED).stderr
    assert published(source) == []

    server.restart(wal_level="logical")
    running = seam.start()
    seam.wait_equal()
    server.restart()
    source.execute("DELETE FROM orders WHERE id = 1")
    seam.wait_equal()
    running.stop()

    source.execute(*["UPDATE orders SET amount = amount + 1", "SELECT pg_switch_wal()", "CHECKPOINT"] * 3)
    assert source.value(f"SELECT wal_status {MY_SLOTS}") == "lost"
    assert_needs_resync(seam, "orders", "invalidated")


@sources("postgres18")
def test_the_slot_can_fail_over(orders, source):
    assert source.value(f"SELECT failover {MY_SLOTS}")


def test_an_idle_slot_advances(orders, seam, source):
    seam.start()
    source.execute("CREATE MATERIALIZED VIEW unwatched AS SELECT generate_series(1, 1000)")
    end = source.value("SELECT pg_current_wal_lsn()")
    seam.wait_until(lambda: source.value(f"SELECT confirmed_flush_lsn >= %s {MY_SLOTS}", (end,)))


def test_a_locked_table_holds_up_neither_unpublishing_nor_the_others(orders, seam, source):
    source.execute("CREATE TABLE muted (id int PRIMARY KEY)", "INSERT INTO muted VALUES (1)")
    seam.sync()
    source.execute("CREATE TABLE busy (id int PRIMARY KEY)", "INSERT INTO busy VALUES (1)")
    with source.session() as holder:
        holder.query("BEGIN; LOCK busy IN SHARE UPDATE EXCLUSIVE MODE")
        seam.start()
        source.execute("ALTER TABLE muted REPLICA IDENTITY NOTHING", "DELETE FROM orders WHERE id = 1")
        seam.wait_until(lambda: published(source) == ["orders"])
        source.execute("UPDATE muted SET id = 2", "INSERT INTO busy VALUES (2)")
        seam.wait_equal("orders")
    source.execute("COMMENT ON TABLE busy IS 'free'; ALTER TABLE busy ADD note text")
    seam.wait_equal("orders", "busy")


@pytest.mark.parametrize("prepared", [False, True], ids=["open", "prepared"])
def test_a_write_from_before_a_table_was_published_reaches_its_copy(orders, seam, source, prepared):
    source.execute("CREATE TABLE later (id int PRIMARY KEY)")
    with source.session() as writer:
        writer.query("BEGIN; INSERT INTO later VALUES (1); INSERT INTO orders VALUES (4, 'fig', 40)")
        if prepared:
            writer.query(f"PREPARE TRANSACTION '{source.name}'")
        running = seam.start()
        try:
            seam.wait_until(lambda: 'the copy of "later" is waiting for' in running.log)
        finally:
            writer.query(f"COMMIT PREPARED '{source.name}'" if prepared else "COMMIT")
    seam.wait_equal()


@pytest.mark.orders(history=True)
def test_a_backlog_is_taken_in_batches_and_each_change_once(orders, seam, source, destination):
    source.execute("CREATE TABLE ballast (pad text)", "ALTER TABLE ballast ALTER pad SET STORAGE PLAIN")
    seam.tables["ballast"] = {"skip": True}
    with source.session() as slow, source.session() as session:
        slow.query("BEGIN; INSERT INTO orders VALUES (0, 'slow', 0)")
        for step in range(10):
            session.query("INSERT INTO ballast SELECT repeat('x', 7000) FROM generate_series(1, 1000)")
            session.query("UPDATE orders SET amount = amount + 1 WHERE id = 1")
            if step == 7:
                slow.query("COMMIT")
    source.execute(f"ALTER DATABASE {source.name} SET log_statement = 'all'")
    logged = len(source.server.log)
    seam.sync("orders")
    assert source.server.log[logged:].count("statement: COPY (SELECT data FROM pg_logical_slot_peek") >= 2
    assert destination.value("SELECT count(*) FROM shop.orders__history") == 3 + 10 + 1
    wait_until(lambda: source.value(f"SELECT pg_current_wal_lsn() - confirmed_flush_lsn < 4e6 {MY_SLOTS}"))


def test_values_that_swell_when_decoded_are_streamed(seam, source):
    source.execute("CREATE TABLE blobs (id int PRIMARY KEY, body text)")
    seam.sync()
    source.execute(
        "INSERT INTO blobs SELECT n, repeat('x', 100000) FROM generate_series(1, 250) n",
        "CREATE MATERIALIZED VIEW ballast AS SELECT repeat('x', 1900) FROM generate_series(1, 10000)",
        "DELETE FROM blobs WHERE id > 1",
        f"ALTER DATABASE {source.name} SET log_statement = 'all'",
    )
    logged = len(source.server.log)
    seam.sync()
    assert source.server.log[logged:].count("statement: COPY (SELECT data FROM pg_logical_slot_peek") == 1


def test_generated_values_are_those_of_each_change(seam, source, destination):
    source.execute("CREATE TABLE boxes (id int PRIMARY KEY, side int, area int GENERATED ALWAYS AS (side ^ 2) STORED)")
    seam.tables["boxes"] = {"history": True}
    seam.sync()
    source.execute(
        "INSERT INTO boxes SELECT n, n FROM generate_series(1, 9000) n",
        *(f"UPDATE boxes SET side = {side} WHERE id = 1" for side in (2, 3, 4)),
    )
    seam.sync()
    areas = destination.value("SELECT array_agg(area ORDER BY _weld_seq) FROM shop.boxes__history WHERE id = 1")
    assert areas == [1, 4, 9, 16]


def test_a_database_in_another_encoding(database, destination, project):
    source = database("postgres", "ENCODING 'LATIN1' LOCALE 'C' TEMPLATE template0")
    source.execute('CREATE TABLE "café" (id int PRIMARY KEY, v text)', "INSERT INTO café VALUES (1, 'crème')")
    seam = project(source, destination)
    seam.sync()
    source.execute("INSERT INTO café VALUES (2, 'brûlée')")
    seam.sync()


def test_a_cursor_survives_dates_in_the_future_and_a_late_commit_dated_back(seam, source):
    source.execute(
        "CREATE TABLE stock (id int PRIMARY KEY, changed timestamptz)",
        "INSERT INTO stock VALUES (1, '2020-01-01'), (2, '2999-01-01')",
    )
    seam.tables["stock"] = {"mode": "merge", "cursor": "changed"}
    seam.sync()
    with source.session() as slow:
        slow.query("BEGIN; INSERT INTO stock VALUES (3, '1999-01-01')")
        source.execute("INSERT INTO stock VALUES (4, now())")
        seam.sync()
        slow.query("COMMIT")
    seam.sync()


def test_a_promotion_is_followed_unless_it_lost_changes(private_server, destination, project):
    server = private_server("postgres")
    source = server.fresh()
    source.execute(*ORDERS)
    seam = project(source, destination)
    seam.sync()
    backup = server.home / "backup"

    def promote() -> None:
        server.run("touch", server.data / "standby.signal")
        server.start()
        source.query("SELECT pg_promote()")

    server.stop()
    server.run("cp", "-r", server.data, backup)
    promote()
    source.execute("DELETE FROM orders WHERE id = 1")
    seam.sync()

    # The copy has the slot too, and its new history soon passes the position that seam has reached.
    server.stop()
    server.run("cp", server.data / "pg_wal/00000002.history", backup / "pg_wal")
    shutil.rmtree(server.data)
    backup.rename(server.data)
    (server.data / "postgresql.auto.conf").write_text("recovery_target_timeline = current")
    promote()
    source.execute("INSERT INTO orders SELECT n, n FROM generate_series(3, 3000) n")
    assert_needs_resync(seam, "orders", "restored or failed over")


def test_a_server_that_refuses_a_batch_is_streamed_from(orders, seam, source):
    source.execute(
        "REVOKE EXECUTE ON FUNCTION pg_logical_slot_peek_binary_changes FROM PUBLIC",
        f"CREATE ROLE streamer_{source.name} LOGIN REPLICATION",
        f"GRANT SELECT ON orders TO streamer_{source.name}",
        "INSERT INTO orders SELECT n, 'filler', n FROM generate_series(4, 50000) n",
    )
    seam.source_config["url"] = source.as_user(f"streamer_{source.name}").url
    seam.sync()
    assert "permission denied for function pg_logical_slot_peek_binary_changes" in source.server.log


def test_an_owner_who_is_no_superuser_publishes_its_own_tables(seam, source, reader):
    source.execute(*ORDERS, "CREATE TABLE theirs (id int PRIMARY KEY)", f"GRANT SELECT ON theirs TO {reader}")
    source.execute(f"ALTER ROLE {reader} REPLICATION", f"GRANT CREATE ON DATABASE {source.name} TO {reader}")
    source.execute(f"ALTER TABLE orders OWNER TO {reader}")
    seam.sync()
    source.execute("CREATE TABLE later (id int PRIMARY KEY)", f"ALTER TABLE later OWNER TO {reader}")
    seam.sync()
    assert published(source) == ["later", "orders"]
    seam("drop", "shop")
    assert published(source) == []


def test_a_copy_waits_for_a_commit_that_is_logged_but_not_yet_visible(private_server, destination, project):
    server = private_server("postgres", synchronous_standby_names="absent", synchronous_commit="local")
    source = server.fresh()
    source.execute(*ORDERS)
    seam = project(source, destination)
    seam.start()
    seam.wait_equal()
    waiting = "FROM pg_stat_activity WHERE wait_event = 'SyncRep'"
    with ThreadPoolExecutor(1) as pool:
        pool.submit(source.execute, "SET synchronous_commit = on", "UPDATE orders SET amount = 11 WHERE id = 1")
        try:
            seam.wait_until(lambda: destination.live("orders", "amount") == [(11,), (20,)])
            assert source.value("SELECT amount FROM orders WHERE id = 1") == 10
            seam("resync", "shop.orders")
            seam.wait_until(lambda: "wait" in seam.log)
        finally:
            source.execute(f"SELECT pg_cancel_backend(pid) {waiting}")
    seam.wait_until(lambda: seam.log.count("loaded 2 rows") == 2)
    assert destination.live("orders", "amount") == [(11,), (20,)]
