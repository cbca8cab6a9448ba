"""Copies that are killed, that run beside other tables, or that meet changes on the way."""

import pytest

from harness import DESTINATIONS, NEEDS_ATTENTION, compare, destinations, sources
from harness.bank import Bank

both_sources = sources("postgres", "mariadb")
ROWS, ROW_BYTES = 10_000, 320
SIZE = ROWS * ROW_BYTES


def create_big(source) -> None:
    source.execute(
        "CREATE TABLE big (id int PRIMARY KEY, n int, body text)",
        f"INSERT INTO big SELECT n, 0, repeat(md5(concat(n)), {ROW_BYTES // 32}) FROM {source.series(1, ROWS)}",
        "ANALYZE big" if source.is_postgres else "ANALYZE TABLE big",
    )
    if not source.is_postgres:
        source.execute("FLUSH BINARY LOGS")  # seam looks at the start of its file, and tests count the bytes


@pytest.fixture
def wire(seam, source, proxy):
    """The way to the source, which a test slows down to keep a copy in flight."""
    wire = proxy(source)
    seam.source_config["url"] = source.through(wire).url
    seam.env["SEAM_CHUNK_ROWS"] = 250
    return wire


def copy_part(seam, wire, share: float) -> None:
    """Waits until so much of the big table has been read, and lets the rest trickle."""
    wire.rate, wire.passed = SIZE // 4, 0
    seam.wait_until(lambda: wire.passed > SIZE * share)
    wire.rate = SIZE // 100


def change_both_ends(source) -> None:
    """Touches rows that a copy in flight has read, and rows that it has not."""
    source.execute(
        "UPDATE big SET n = n + 1 WHERE id % 997 = 0",
        "DELETE FROM big WHERE id % 1999 = 0",
        f"UPDATE big SET id = {ROWS + 5} WHERE id = 5",
        f"UPDATE big SET id = -5 WHERE id = {ROWS - 7}",
        f"INSERT INTO big VALUES (0, 0, 'first'), ({ROWS + 1}, 0, 'last')",
    )


@both_sources
@destinations(*DESTINATIONS)
def test_a_killed_copy_resumes(seam, source, destination, wire):
    create_big(source)
    process = seam.start()
    copy_part(seam, wire, 0.7)
    process.kill()
    assert not destination.has("big") or destination.live("big", "id") == [], "half a copy is in sight"
    change_both_ends(source)
    wire.rate, wire.passed = None, 0
    seam.sync()
    assert wire.passed < SIZE * 0.8, "the copy started again"


@both_sources
def test_a_new_table_is_copied_while_the_others_go_on(orders, seam, source, destination, wire):
    create_big(source)
    seam.tables["big"] = {"skip": True}
    seam.once()  # or the log of its load would have to pass the slow wire
    del seam.tables["big"]
    seam.start()
    copy_part(seam, wire, 0.3)
    change_both_ends(source)
    source.execute("UPDATE orders SET amount = 0")
    seam.wait_equal("orders")
    assert not destination.has("big") or destination.live("big", "id") == [], "half a copy is in sight"
    assert seam.table_status("big")["status"] == "running"
    wire.rate = None
    seam.wait_equal()


def test_large_values_survive_changes_during_a_copy(seam, source, wire):
    create_big(source)
    source.execute("ALTER TABLE big ALTER body SET STORAGE EXTERNAL")
    source.execute(f"UPDATE big SET body = repeat(body, 20) WHERE id % 997 = 0 OR id IN (5, {ROWS - 7})")
    seam.start()
    copy_part(seam, wire, 0.3)
    change_both_ends(source)
    wire.rate = None
    seam.wait_equal()


@both_sources
@pytest.mark.parametrize(
    "statement",
    ["ALTER TABLE big ADD extra int DEFAULT 7", "ALTER TABLE big DROP n", "TRUNCATE big"],
    ids=["add", "drop", "truncate"],
)
def test_a_table_changes_shape_in_the_middle_of_its_copy(seam, source, wire, statement):
    create_big(source)
    process = seam.start()
    copy_part(seam, wire, 0.4)
    process.kill()
    wire.rate = None
    source.execute(statement, "INSERT INTO big (id, body) VALUES (0, 'new')")
    seam.sync()


@both_sources
def test_a_resync_in_a_running_seam_keeps_the_mirror_whole(seam, source, destination, wire):
    create_big(source)
    seam.sync()
    destination.query(f"UPDATE {destination.table('big')} SET body = 'wrong' WHERE id = 9000")
    seam.start()
    seam("resync", "shop.big")
    copy_part(seam, wire, 0.3)
    assert len(destination.live("big", "id")) == ROWS
    change_both_ends(source)
    wire.rate = None
    seam.wait_equal()


@both_sources
def test_resyncs_under_load_lose_and_repeat_nothing(seam):
    seam.env["SEAM_CHUNK_ROWS"] = 20
    bank = Bank(seam)
    seam.start()
    with bank.traffic(watched=False):
        for _ in range(3):
            seam("resync", "shop")
            arrived = len(seam.destination.live("transfers", "id"))
            seam.wait_until(lambda arrived=arrived: len(seam.destination.live("transfers", "id")) > arrived + 100)
    seam.wait_equal()
    bank.audit()


@pytest.mark.parametrize(
    "key",
    ["concat('Key ', n)", "md5(n::text)::uuid", "'2024-01-01'::date + n", "n / 7.0", "decode(md5(n::text), 'hex')"],
    ids=["text", "uuid", "date", "numeric", "bytea"],
)
def test_chunks_cover_any_kind_of_key(seam, source, key):
    seam.env["SEAM_CHUNK_ROWS"] = 70
    source.execute(
        f"CREATE TABLE single AS SELECT {key} k, n FROM {source.series(1, 500)}",
        "CREATE TABLE pair AS SELECT n % 3 part, k FROM single",
        "ALTER TABLE single ADD PRIMARY KEY (k)",
        "ALTER TABLE pair ADD PRIMARY KEY (part, k)",
        "ANALYZE",
    )
    seam.sync()


@both_sources
def test_tables_join_and_leave_the_configuration(seam, source, destination):
    for name in ("a", "b", "scratch_c"):
        source.execute(f"CREATE TABLE {name} (id int PRIMARY KEY)", f"INSERT INTO {name} VALUES (1)")
    seam.source_config["tables"] = {"a": {}}
    seam.sync("a")
    assert not destination.has("b")
    seam.source_config["tables"] = {"*": {}, "scratch_*": {"skip": True}, "a": {"skip": True}}
    seam.sync("b")
    source.execute("UPDATE a SET id = 2", "UPDATE b SET id = 2")
    seam.sync("b")
    assert destination.live("a", "id") == [(1,)]
    del seam.tables["a"]
    seam.sync("a", "b")
    assert not destination.has("scratch_c")


@both_sources
def test_a_running_seam_picks_up_a_new_table(orders, seam, source):
    seam.start()
    source.execute("UPDATE orders SET amount = 0")
    seam.wait_equal()
    source.execute("CREATE TABLE later (id int PRIMARY KEY)", "INSERT INTO later VALUES (1)")
    seam.wait_equal()
    source.execute("UPDATE later SET id = 2")
    seam.wait_equal()


def test_a_new_destination_gets_a_copy_and_the_old_one_is_untouched(orders, seam, source, destination, new_destination):
    before = destination.rows("orders", "*")
    second = new_destination("sqlite")
    seam.config["destinations"]["second"] = {"url": second.url}
    seam.once()
    compare(source, second)
    assert destination.rows("orders", "*") == before
    source.execute("UPDATE orders SET amount = 0")
    seam.sync()
    compare(source, second)


REWRITE = "ALTER TABLE orders ALTER amount TYPE int USING amount * 100"


def test_a_protected_table_waits_for_a_person_and_applies_what_it_can(orders, seam, source, destination):
    source.execute(REWRITE, "INSERT INTO orders VALUES (4, 'fig', 4000)")
    seam.once(expect=NEEDS_ATTENTION)
    seam.once(expect=NEEDS_ATTENTION)
    assert seam.table_status("orders")["needs_resync"]
    assert destination.live("orders", "id, amount") == [(1, 10), (2, 20), (3, 30), (4, 4000)]
    seam("resync", "--needed")
    seam.sync()
    assert not seam.table_status("orders")["needs_resync"]


@pytest.mark.orders(protected=False)
def test_an_unprotected_table_resyncs_by_itself(orders, seam, source):
    source.execute(REWRITE)
    seam.sync()


@pytest.mark.parametrize("statement", ["VACUUM FULL orders", "CLUSTER orders USING orders_pkey"])
def test_a_rewrite_that_changes_no_value_needs_no_person(orders, seam, source, statement):
    source.execute(statement, "UPDATE orders SET amount = 11 WHERE id = 1")
    seam.sync()


@both_sources
def test_dropping_an_old_partition_needs_no_person(seam, source, destination):
    create = "CREATE TABLE events (month int, id int, PRIMARY KEY (month, id)) PARTITION BY LIST (month)"
    if source.is_postgres:
        source.execute(create, *(f"CREATE TABLE m{n} PARTITION OF events FOR VALUES IN ({n})" for n in (1, 2)))
    else:
        source.execute(f"{create} (PARTITION m1 VALUES IN (1), PARTITION m2 VALUES IN (2))")
    source.execute("INSERT INTO events VALUES (1, 1), (1, 2), (2, 3)")
    seam.sync()
    source.execute("DROP TABLE m1" if source.is_postgres else "ALTER TABLE events DROP PARTITION m1")
    seam.sync()
    assert destination.deleted("events", "id") == [(1,), (2,)]


def test_copying_a_partition_leaves_large_values_of_the_others_alone(seam, source, wire):
    large = "(SELECT string_agg(md5(g::text), '') FROM generate_series(1, 300) g)"
    source.execute(
        "CREATE TABLE whole (id int PRIMARY KEY, n int, body text) PARTITION BY RANGE (id)",
        "CREATE TABLE old PARTITION OF whole FOR VALUES FROM (-10) TO (0)",
        f"INSERT INTO whole VALUES (-1, 0, {large})",
    )
    create_big(source)
    seam.tables["big"] = {"skip": True}
    seam.once()
    source.execute(f"ALTER TABLE whole ATTACH PARTITION big FOR VALUES FROM (0) TO ({2 * ROWS})")
    seam.start()
    copy_part(seam, wire, 0.3)
    source.execute("UPDATE whole SET n = 1 WHERE id = -1")
    wire.rate = None
    seam.wait_equal("whole")


@destinations("sqlite")
@pytest.mark.parametrize("rows", [3, 20_000])
def test_a_view_may_wait_for_its_table(seam, source, destination, rows):
    source.execute("CREATE TABLE t (id int PRIMARY KEY)", f"INSERT INTO t SELECT generate_series(1, {rows})")
    destination.query("CREATE VIEW counted AS SELECT count(*) FROM shop_t")
    destination.query("CREATE VIEW broken AS SELECT * FROM missing")
    seam.sync()
    assert destination.value("SELECT * FROM counted") == rows
