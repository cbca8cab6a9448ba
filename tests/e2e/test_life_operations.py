"""Running seam: pauses, several sources and destinations, outages, the stream's size, and memory."""

import time

import pytest

from harness import FAILED, NEEDS_ATTENTION, compare, destinations, sources
from harness.destinations import PostgresDestination

both_sources = sources("postgres", "mariadb")


def confirmed_past(source, position: str) -> bool:
    slot = "FROM pg_replication_slots WHERE database = current_database()"
    return source.value(f"SELECT bool_and(confirmed_flush_lsn >= %s) {slot}", (position,))


@pytest.mark.orders(history=True)
def test_a_paused_table_waits_while_the_others_go_on(orders, seam, source, destination):
    source.execute("CREATE TABLE other (id int PRIMARY KEY)")
    seam.sync()
    seam("pause", "shop.orders")
    seam.start()
    source.execute("UPDATE orders SET amount = 11 WHERE id = 1", "UPDATE orders SET amount = 12 WHERE id = 1")
    source.execute("INSERT INTO other VALUES (1)")
    seam.wait_equal("other")
    assert destination.rows("orders", "amount", "id = 1") == [(10,)]
    assert seam.table_status("orders")["status"] == "paused"
    seam("resume", "shop.orders")
    source.execute("UPDATE orders SET amount = 13 WHERE id = 1")
    seam.wait_equal()
    assert destination.history("orders", "amount")[:-2] == [(10,), (11,), (12,), (13,)]


@pytest.mark.parametrize("name", ["shop", "shop.orders", "warehouse"])
def test_a_pause_outlasts_runs(orders, seam, source, destination, name):
    seam("pause", name)
    source.execute("DELETE FROM orders")
    seam.once()
    assert len(destination.live("orders", "id")) == 3
    seam("resume", name)
    seam.sync()


def test_several_sources_feed_several_destinations(orders, seam, source, destination, database, new_destination):
    feeds = {"shop": source, "crm": database("mariadb"), "billing": database("postgres")}
    second = new_destination("sqlite")
    seam.config["destinations"]["second"] = {"url": second.url}
    for name in ("crm", "billing"):
        feeds[name].execute("CREATE TABLE orders (id int PRIMARY KEY, item varchar(20), amount int)")
        seam.config["sources"][name] = {"url": feeds[name].url}
    seam.start()
    for key in (4, 5):
        for name, feed in feeds.items():
            feed.execute(f"INSERT INTO orders VALUES ({key}, '{name}', 0)")
        seam.wait_until(lambda: all(compare(f, d, name=n) for n, f in feeds.items() for d in (destination, second)))
    seam.wait_until(lambda: {table["name"] for table in seam.status()["tables"]} == {f"{n}.orders" for n in feeds})


@both_sources
def test_capture_and_apply_work_apart(orders, seam, source, destination):
    source.execute("UPDATE orders SET amount = 0")
    seam("capture", "--once")
    assert destination.live("orders", "amount") == [(10,), (20,), (30,)]
    seam("apply", "--once")
    seam.compare()
    halves = seam.start("apply"), seam.start("capture")
    source.execute("DELETE FROM orders WHERE id = 1")
    seam.wait_equal()
    seam.once(expect=FAILED)
    for half in halves:
        half.stop()


def test_a_destination_that_is_down_holds_back_nothing(orders, seam, source, destination, new_destination, proxy):
    wire, second = proxy(destination.database), new_destination("sqlite")
    seam.config["destinations"] = {"warehouse": {"url": destination.database.through(wire).url}}
    seam.config["destinations"]["second"] = {"url": second.url}
    seam.start()
    seam.wait_until(lambda: second.has("orders") and compare(source, second))
    wire.down()
    source.execute("UPDATE orders SET amount = 0")
    position = source.value("SELECT pg_current_wal_lsn()::text")
    seam.wait_until(lambda: compare(source, second) and confirmed_past(source, position) and wire.refused)
    seam.wait_until(lambda: seam.table_status("orders")["status"] in ("delayed", "failed"))
    wire.up()
    seam.wait_equal()


def test_the_slot_advances_while_only_other_databases_write(orders, seam, source, database):
    seam.start()
    database("postgres").execute("CREATE TABLE busy AS SELECT generate_series(1, 1000)")
    position = source.value("SELECT pg_current_wal_lsn()::text")
    seam.wait_until(lambda: confirmed_past(source, position))


@both_sources
def test_a_source_that_is_down_at_the_start_is_waited_for(orders, seam, source, proxy):
    wire = proxy(source)
    wire.down()
    seam.source_config["url"] = source.through(wire).url
    source.execute("UPDATE orders SET amount = 0")
    seam.start()
    seam.wait_until(lambda: wire.refused >= 2)
    wire.up()
    seam.wait_equal()


@pytest.mark.parametrize("kind", ["postgres", "mariadb"])
def test_a_gap_in_the_log_is_never_skipped(private_server, destination, project, kind):
    source = private_server(kind).fresh()
    source.execute("CREATE TABLE t (id int PRIMARY KEY)", "INSERT INTO t VALUES (1)")
    seam = project(source, destination)
    seam.sync()
    source.execute("INSERT INTO t VALUES (2)")
    if source.is_postgres:
        lose = ["SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots"]
        left = "SELECT 1 UNION ALL SELECT 1 FROM pg_replication_slots"
    else:
        source.execute("FLUSH BINARY LOGS")
        lose, left = ["PURGE BINARY LOGS BEFORE now() + INTERVAL 1 DAY"], "SHOW BINARY LOGS"
    seam.wait_until(lambda: source.execute(*lose) or len(source.query(left)) == 1)
    source.execute("INSERT INTO t VALUES (3)")
    seam.once(expect=NEEDS_ATTENTION)
    assert seam.table_status("t")["needs_resync"]
    seam("resync", "--needed")
    seam.sync()


def fill_segments(source, count: int = 3) -> None:
    """A change of schema starts a new segment."""
    for n in range(count):
        source.execute(
            f"INSERT INTO orders (id, item) VALUES ({10 + n}, 'marker-{n}')", f"ALTER TABLE orders ADD c{n} int"
        )
    source.execute("INSERT INTO orders (id) VALUES (99)")


def test_applied_changes_are_kept_by_default(orders, seam, source):
    fill_segments(source)
    seam.sync()
    seam.sync()
    assert "marker-0" in seam.stored()


@pytest.mark.parametrize("limit", [{"retention": "1s"}, {"max_size": "1kB"}], ids=["retention", "max_size"])
def test_only_applied_changes_expire(orders, seam, source, new_destination, limit):
    second = new_destination("sqlite")
    seam.config["destinations"]["second"] = {"url": second.url}
    seam.once()
    seam.config["stream"] = limit
    seam("pause", "second")
    fill_segments(source)
    seam.sync()
    time.sleep(1.1)  # so that the retention has passed
    seam.sync()
    assert "marker-0" in seam.stored()
    seam("resume", "second")
    seam.wait_until(lambda: seam.once() and "marker-0" not in seam.stored())
    compare(source, second)


def test_views_keep_their_grants_across_a_schema_change(orders, seam, source, destination):
    role = f"analyst_{destination.database.name}"
    destination.database.execute(
        f"CREATE ROLE {role}",
        "CREATE VIEW report WITH (security_barrier) AS SELECT id, amount FROM shop.orders",
        "COMMENT ON VIEW report IS 'for the board'",
        "CREATE MATERIALIZED VIEW total AS SELECT max(amount) FROM report",
        f"GRANT SELECT ON report, total, shop.orders TO {role}",
    )
    source.execute("ALTER TABLE orders ALTER amount TYPE bigint", "UPDATE orders SET amount = 5000000000")
    seam.sync()
    seam.tables["orders"] = {"mode": "full"}
    seam("resync", "shop.orders", "--reset")
    seam.sync()
    for name in ("report", "total", "shop.orders"):
        assert destination.value(f"SELECT has_table_privilege('{role}', '{name}', 'SELECT')")
    assert destination.value("SELECT max(amount) FROM report") == 5_000_000_000
    assert destination.query("SELECT reloptions, obj_description(oid) FROM pg_class WHERE relname = 'report'") == [
        (["security_barrier=true"], "for the board")
    ]


def test_a_destination_needs_no_superuser(source, database, project):
    warehouse = database("postgres")
    role = f"loader_{warehouse.name}"
    warehouse.execute(f"CREATE USER {role}", f"GRANT CREATE ON DATABASE {warehouse.name} TO {role}")
    seam = project(source, PostgresDestination(warehouse.as_user(role)))
    source.execute("CREATE TABLE t (id int PRIMARY KEY)", "INSERT INTO t VALUES (1)")
    seam.sync()
    source.execute("UPDATE t SET id = 2")
    seam.sync()


@pytest.mark.parametrize(
    ("source", "destination"),
    [("postgres", "postgres"), ("postgres", "sqlite"), ("mariadb", "postgres")],
    indirect=True,
)
def test_memory_is_bounded_for_a_large_transaction_and_copy(seam, source, destination):
    rows, width = 250_000, 800  # 200 MB
    source.execute("CREATE TABLE big (id int PRIMARY KEY, body text)")
    seam.sync()
    source.execute(f"INSERT INTO big SELECT n, repeat(md5(concat(n)), {width // 32}) FROM {source.series(1, rows)}")
    for _ in ("from the log", "by a copy"):
        _, megabytes = seam.measure("run", "--once")
        assert megabytes < 128
        assert destination.live("big", "count(*), sum(length(body))") == [(rows, rows * width)]
        seam("resync", "shop.big", "--reset")


@destinations("sqlite")
def test_no_file_is_needed(source, destination, project):
    seam = project()
    source.execute("CREATE TABLE t (id int PRIMARY KEY)")
    for key in (1, 2):
        source.execute(f"INSERT INTO t VALUES ({key})")
        seam.once("--from", source.url, "--to", destination.url)
        compare(source, destination, name="postgres")


def test_a_database_that_is_its_own_destination_mirrors_no_mirror(project, source):
    source.execute("CREATE TABLE orders (id int PRIMARY KEY)", "INSERT INTO orders VALUES (1)")
    seam = project(source, PostgresDestination(source))
    for _ in range(3):
        seam.once()
    assert [table["name"] for table in seam.status()["tables"]] == ["shop.orders"]
    assert seam.destination.live("orders", "id") == [(1,)]


@pytest.mark.orders()
def test_a_retention_of_zero_leaves_no_applied_value(orders, seam, source):
    source.execute("UPDATE orders SET item = 'quince' WHERE id = 1")
    seam.sync()
    assert "quince" in seam.stored() and "pear" in seam.stored()
    seam.config["stream"] = {"retention": 0}
    seam.sync()
    assert "quince" not in seam.stored() and "pear" not in seam.stored()


@pytest.mark.orders(history=True)
def test_a_head_that_a_power_cut_left_behind_is_no_gap(orders, seam, source, destination):
    head = seam.state_dir / "stream" / "shop" / "head"
    stale = head.read_bytes()
    source.execute("UPDATE orders SET amount = 11 WHERE id = 1")
    seam.sync()
    head.write_bytes(stale)
    source.execute("UPDATE orders SET amount = 12 WHERE id = 1", "UPDATE orders SET amount = 13 WHERE id = 1")
    assert "copied again" not in seam.once().stderr
    assert destination.history("orders", "id, amount")[:4] == [(1, amount) for amount in range(10, 14)]


@destinations("postgres", "sqlite")
@pytest.mark.parametrize("history", [False, True])
def test_a_resync_gets_a_table_past_a_value_that_is_refused_for_good(seam, source, destination, history):
    source.execute("CREATE TABLE orders (id int PRIMARY KEY, item text)", "INSERT INTO orders VALUES (1, 'apple')")
    seam.tables["orders"] = {"history": history}
    seam.sync()
    destination.reject("orders", "item", "poison")
    source.execute("INSERT INTO orders VALUES (2, 'poison')")
    seam.once(expect=NEEDS_ATTENTION)
    source.execute("DELETE FROM orders WHERE id = 2", "INSERT INTO orders VALUES (3, 'pear')")
    seam("resync", "shop.orders")
    if history:
        seam.once(expect=NEEDS_ATTENTION)
        seam("resync", "shop.orders", "--reset")
    seam.sync()


@sources("mariadb")
def test_a_first_copy_that_was_refused_gives_way_to_the_next(seam, source):
    source.execute("SET sql_mode = ''", "CREATE TABLE days (day date PRIMARY KEY)", "INSERT INTO days VALUES (0)")
    seam.once(expect=NEEDS_ATTENTION)
    source.execute("UPDATE days SET day = '2026-01-01'")
    seam("resync", "shop.days")
    seam.sync()
