"""What every destination must do with rows, names and types. The other test_contract files hold the rest."""

from datetime import timedelta

import pytest

from harness import DESTINATIONS, FAILED, NEEDS_ATTENTION, VARIANTS, destinations, moment, sources

pytestmark = destinations(*DESTINATIONS, *VARIANTS)

LARGE = "(SELECT string_agg(md5('{}' || g), '') FROM generate_series(1, 300) g)"


@sources("postgres", "mariadb")
def test_inserts_updates_and_deletes_merge(orders, seam, source, destination):
    source.execute(
        "INSERT INTO orders VALUES (4, 'new', 40), (5, NULL, NULL)",
        "UPDATE orders SET item = 'changed' WHERE id IN (1, 4)",
        "UPDATE orders SET item = NULL WHERE id = 2",
        "DELETE FROM orders WHERE id = 3",
    )
    seam.once()
    assert destination.live("orders", "id, item, amount") == [
        (1, "changed", 10),
        (2, None, 20),
        (4, "changed", 40),
        (5, None, None),
    ]


def test_a_run_with_nothing_to_do_rewrites_nothing(orders, seam, destination):
    before = destination.rows("orders", "*")
    seam.once()
    assert destination.rows("orders", "*") == before


def test_an_empty_table_is_made(seam, source, destination):
    source.execute("CREATE TABLE later (id int PRIMARY KEY)")
    seam.once()
    assert destination.rows("later", "id") == []


@sources("postgres", "mariadb")
def test_a_deleted_row_stays_with_its_last_values(orders, seam, source, destination):
    source.execute(
        "DELETE FROM orders WHERE id = 1",
        "UPDATE orders SET amount = 21 WHERE id = 2",
        "DELETE FROM orders WHERE id = 2",
        "INSERT INTO orders VALUES (4, 'brief', 40)",
        "DELETE FROM orders WHERE id = 4",
    )
    seam.sync()
    assert destination.deleted("orders", "id, item, amount") == [(1, "apple", 10), (2, "pear", 21), (4, "brief", 40)]


def test_a_reinserted_key_is_live_again(orders, seam, source, destination):
    source.execute("DELETE FROM orders WHERE id = 1")
    seam.sync()
    source.execute("INSERT INTO orders VALUES (1, NULL, 11)", "DELETE FROM orders WHERE id = 2")
    source.execute("INSERT INTO orders VALUES (2, 'again', NULL)")
    source.transaction("DELETE FROM orders WHERE id = 3", "INSERT INTO orders VALUES (3, NULL, NULL)")
    seam.sync()
    assert destination.deleted("orders", "id") == []


@sources("postgres", "mariadb")
def test_a_key_change_marks_the_old_key_deleted(orders, seam, source, destination):
    source.execute("UPDATE orders SET id = 7, amount = 70 WHERE id = 1", "UPDATE orders SET id = 8 WHERE id = 7")
    source.transaction(*(f"UPDATE orders SET id = {new} WHERE id = {old}" for old, new in ((2, 0), (3, 2), (0, 3))))
    seam.sync()
    assert destination.rows("orders", "id, amount", "_weld_deleted_at IS NOT NULL AND id > 0") == [(1, 10), (7, 70)]


@pytest.mark.parametrize("batch_bytes", [1, 10_000_000])
def test_a_large_value_that_the_log_leaves_out_is_kept(seam, source, destination, batch_bytes):
    seam.env["SEAM_BATCH_BYTES"] = batch_bytes
    source.execute(
        "CREATE TABLE docs (id int PRIMARY KEY, a text, b text, n int)",
        f"INSERT INTO docs SELECT n, {LARGE.format('a')} || n, {LARGE.format('b')} || n, 0 FROM {source.series(1, 5)}",
    )
    seam.sync()
    source.execute(
        "UPDATE docs SET n = 1",
        f"UPDATE docs SET a = {LARGE.format('c')} WHERE id = 1",
        "UPDATE docs SET b = NULL WHERE id = 1",
        "UPDATE docs SET id = 12 WHERE id = 2",
        "UPDATE docs SET id = 2 WHERE id = 3",
        "UPDATE docs SET id = 3 WHERE id = 12",
        "DELETE FROM docs WHERE id = 4",
        f"INSERT INTO docs VALUES (6, {LARGE.format('d')}, NULL, 0)",
        "UPDATE docs SET n = 2, id = 7 WHERE id = 6",
    )
    seam.sync()
    assert destination.deleted("docs", "id, length(a), n") == [(4, 9601, 1), (6, 9600, 0), (12, 9601, 1)]


@sources("postgres", "mariadb")
def test_truncated_rows_stay_and_later_ones_live(orders, seam, source, destination):
    source.execute("INSERT INTO orders VALUES (4, 'before', 40)", "TRUNCATE orders")
    source.execute("INSERT INTO orders VALUES (2, 'after', 22), (5, 'after', 50)")
    seam.sync()
    assert destination.deleted("orders", "id, item") == [(1, "apple"), (3, "plum"), (4, "before")]


def test_managed_columns(orders, seam, source, destination):
    managed = {"_weld_synced", "_weld_deleted_at", "_weld_lsn"}
    assert set(destination.columns("orders")) == {"id", "item", "amount"} | managed
    start = source.value("SELECT clock_timestamp()")
    source.execute("UPDATE orders SET amount = 11 WHERE id = 1", "DELETE FROM orders WHERE id = 2")
    committed = source.value("SELECT clock_timestamp()")
    seam.once()
    updated, deleted, untouched = destination.rows("orders", "id, _weld_synced, _weld_deleted_at, _weld_lsn")
    end = source.value("SELECT clock_timestamp()")
    assert moment(untouched[1]) < start < moment(deleted[2]) < committed < moment(updated[1]) < end
    assert committed < moment(deleted[1]) < end
    assert updated[2] is None
    assert source.value("SELECT %s::pg_lsn < %s::pg_lsn", (updated[3], deleted[3]))


def test_the_time_of_a_delete_does_not_move(orders, seam, source, destination):
    source.execute("DELETE FROM orders WHERE id = 1")
    seam.once()
    first = destination.rows("orders", "_weld_deleted_at", "id = 1")
    source.execute("TRUNCATE orders")
    seam.once()
    seam("resync", "shop.orders")
    seam.once()
    assert destination.rows("orders", "_weld_deleted_at", "id = 1") == first


def test_times_are_utc_in_any_time_zone(orders, seam, source, destination):
    seam.env |= {"TZ": "Asia/Kathmandu", "PGTZ": "America/St_Johns"}
    source.execute("DELETE FROM orders WHERE id = 1")
    seam.once()
    now = source.value("SELECT now()")
    for time in destination.deleted("orders", "_weld_synced, _weld_deleted_at")[0]:
        assert abs(moment(time) - now) < timedelta(minutes=10)


def test_keys_that_only_look_alike_stay_apart(seam, source):
    keys = ("a", "A", "a ", "á", "1", "01", "1.0", "")
    source.execute("CREATE TABLE words (word text, part text, n int, PRIMARY KEY (word, part))")
    source.execute(*(f"INSERT INTO words VALUES ('{key}', 'x', {n})" for n, key in enumerate(keys)))
    seam.sync()
    source.execute(*(f"INSERT INTO words VALUES ('x', '{key}', {n})" for n, key in enumerate(keys)))
    source.execute("UPDATE words SET n = -1 WHERE word IN ('A', '01')", "DELETE FROM words WHERE word = 'a '")
    seam.sync()


POSTGRES_VALUES = {
    "bool": ["true", "false"],
    "int2": ["-32768", "32767"],
    "int4": ["-2147483648", "2147483647"],
    "int8": ["-9223372036854775808", "9007199254740993"],
    "float4": ["1.1", "3.4028235e38"],
    "float8": ["0.1", "-1.7976931348623157e308"],
    "numeric(30, 10)": ["12345678901234567890.0123456789", "-0.0000000001"],
    "numeric": ["1.500", "100000000000000000000000000.000001"],
    "text": ["", "tab\t line\n \\N \\. '' \" é 😀 ", "007"],
    "varchar(5)": ["ééééé"],
    "bytea": ["\\x", "\\x00ff5c27"],
    "date": ["1000-01-01", "9999-12-31"],
    "time": ["00:00:00", "23:59:59.999999"],
    "timestamp": ["1969-12-31 23:59:59.999999", "2038-01-19 03:14:08"],
    "timestamptz": ["2024-03-31 02:30:00.5+05:45"],
    "interval": ["1 year 2 mons -3 days 04:05:06.789"],
    "uuid": ["00000000-0000-0000-0000-000000000000", "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"],
    "json": ['{"b": 1,  "a": [1.0]}', "null"],
    "jsonb": ['{"n": 12345678901234567890}', '"text"'],
    "int4[]": ["{}", "{{1,2},{NULL,4}}"],
    "text[]": ['{"a,b","",NULL,"NULL"}'],
    "inet": ["192.0.2.0/24", "::1"],
}
MYSQL_VALUES = {
    "tinyint(1)": ["-128", "2"],
    "int unsigned": ["4294967295"],
    "bigint unsigned": ["18446744073709551615", "0"],
    "year": ["1901"],
    "decimal(65, 30)": ["-99999999999999999999999999999999999.000000000000000000000000000001"],
    "float": ["1.1"],
    "double": ["1e-300"],
    "varchar(20)": ["", "é 😀 "],
    "enum('a', 'b')": ["b"],
    "set('a', 'b')": ["a,b", ""],
    "binary(4)": ["a"],
    "blob": ["", "bytes"],
    "date": ["1000-01-01"],
    "datetime(6)": ["9999-12-31 23:59:59.999999"],
    "timestamp(3) NULL": ["2001-02-03 04:05:06.789"],
    "time(6)": ["-838:59:58.5", "00:00:00"],
    "json": ['{"a": [1, "é", null]}'],
}


@sources("postgres", "mysql")
def test_values_arrive_exactly_by_copy_and_by_log(seam, source):
    values = POSTGRES_VALUES if source.is_postgres else MYSQL_VALUES
    source.execute(f"CREATE TABLE typed (id int PRIMARY KEY, {', '.join(f'c{n} {t}' for n, t in enumerate(values))})")
    for first in (0, 10):
        for row in range(4):
            cells = [first + row, *(texts[row] if row < len(texts) else None for texts in values.values())]
            source.query(f"INSERT INTO typed VALUES ({', '.join(['%s'] * len(cells))})", cells)
        seam.sync()
    seam("verify")


def test_a_value_that_may_not_fit_stops_nothing(seam, source, destination):
    odd = "'NaN', 'NaN', '-Infinity', '294276-01-01', 'infinity', '4713-01-01 BC'"
    source.execute(
        "CREATE TABLE odd (id int PRIMARY KEY, a numeric(9), b float8, c real, d timestamp, e date, f date, n int)",
        f"INSERT INTO odd VALUES (1, {odd}, 10)",
    )
    seam.once()
    source.execute(f"INSERT INTO odd VALUES (2, {odd}, 20)")
    seam.once()
    assert destination.live("odd", "id, n") == [(1, 10), (2, 20)]
    assert len(set(destination.live("odd", "a || '', b || '', c || '', d || '', e || '', f || ''"))) == 1
    seam("verify")


def test_a_schema_other_than_public_gets_its_own(seam, source, destination):
    source.execute("CREATE SCHEMA sales", "CREATE TABLE sales.orders (id int PRIMARY KEY)")
    source.execute("INSERT INTO sales.orders VALUES (1)")
    seam.once()
    assert destination.query(f"SELECT id FROM {destination.place('shop_sales', 'orders')}") == [(1,)]


def test_hostile_names_stay_names(seam, source):
    names = ['x"; DROP TABLE y; --', "it's `a` [b]", "%s $1 ?1 :a \\", "select", "Grüße 表"]
    columns = ", ".join(f"{source.quote(name)} int" for name in names)
    tables = list(map(source.quote, names))
    seam.tables["*"] = {"history": True}
    for table in tables:
        source.execute(f"CREATE TABLE {table} ({columns}, PRIMARY KEY ({tables[0]}))")
        source.execute(f"INSERT INTO {table} VALUES (1, 2, 3, 4, 5), (2, 3, 4, 5, 6)")
    seam.sync()
    for table in tables:
        source.execute(f"UPDATE {table} SET {tables[1]} = 0", f"DELETE FROM {table} WHERE {tables[0]} = 2")
    seam.sync()
    seam("verify")


COLLIDING_TABLES = {
    "case": ['"Orders"', "orders", '"ORDERS"'],
    "long": ["t" * 62 + "a", "t" * 62 + "b"],
    "history": ["x", "x__history", "x__history__history"],
    "schema": ["a_b", "a.b", "a.b_c", "a_b.c"],
}


@pytest.mark.parametrize("names", COLLIDING_TABLES.values(), ids=COLLIDING_TABLES)
def test_two_tables_never_land_on_one(seam, source, destination, names):
    seam.tables["*"] = {"history": True}
    source.execute("CREATE SCHEMA a", "CREATE SCHEMA a_b")
    for n, name in enumerate(names):
        source.execute(f"CREATE TABLE {name} (id int PRIMARY KEY, v text)", f"INSERT INTO {name} VALUES (1, 'old{n}')")
    seam.once()
    source.execute(*(f"UPDATE {name} SET v = 'new{n}'" for n, name in enumerate(names)))
    seam.once()
    places = [destination.find(f"new{n}") for n in range(len(names))]
    assert len(set().union(*places)) == 2 * len(names), "each has a mirror and a history of its own"
    assert all(destination.find(f"old{n}") < place for n, place in enumerate(places))
    seam("verify")


def test_two_columns_never_land_on_one(seam, source, destination):
    names = ["v", "V", "_weld_synced", "_weld_deleted_at", "_weld_lsn", "_weld_op", "_WELD_SEQ", "rowid", "c" * 63]
    seam.tables["*"] = {"history": True}
    source.execute(f"CREATE TABLE t (id int PRIMARY KEY, {', '.join(f'{source.quote(name)} text' for name in names)})")
    for key in (1, 2):
        source.query(f"INSERT INTO t VALUES ({key}{', %s' * len(names)})", [f"value of {name}" for name in names])
        seam.once()
    places = [destination.find(f"value of {name}") for name in names]
    assert len(set().union(*places)) == 2 * len(names)
    assert [(key, bool(moment(synced))) for key, synced in destination.live("t", "id, _weld_synced")] == [
        (1, True),
        (2, True),
    ]
    seam("verify")


@pytest.mark.parametrize("name", ["orders", "orders__history"])
def test_a_table_that_seam_did_not_make_is_left_alone(seam, source, destination, name):
    seam.tables["orders"] = {"history": True}
    source.execute("CREATE TABLE orders (id int PRIMARY KEY)", "INSERT INTO orders VALUES (1)")
    destination.create_schema("shop")
    destination.query(f"CREATE TABLE {destination.table(name)} (id int)")
    destination.query(f"INSERT INTO {destination.table(name)} VALUES (99)")
    assert name in seam.once(expect=(FAILED, NEEDS_ATTENTION)).stderr
    assert destination.rows(name, "*") == [(99,)]
    destination.query(f"DROP TABLE {destination.table(name)}")
    seam.sync()


def test_full_mode_replaces_the_rows_under_a_view(seam, source, destination):
    seam.tables["tags"] = {"mode": "full"}
    source.execute("CREATE TABLE tags (tag text)", "INSERT INTO tags VALUES ('a'), ('a'), ('b'), (NULL)")
    seam.sync()
    assert set(destination.columns("tags")) == {"tag", "_weld_synced", "_weld_deleted_at"}
    destination.query(f"CREATE VIEW {destination.table('report')} AS SELECT tag FROM {destination.table('tags')}")
    source.execute("DELETE FROM tags WHERE tag IS DISTINCT FROM 'a'", "INSERT INTO tags VALUES ('c')")
    seam.sync()
    assert destination.rows("report", "tag") == [("a",), ("a",), ("c",)]
    source.execute("DELETE FROM tags")
    seam.sync()
    assert destination.rows("report", "tag") == []


def test_batch_cuts_do_not_show(seam, source, new_destination, destination):
    twin = new_destination(destination.kind)
    seam.config["destinations"]["twin"] = {"url": twin.url}
    seam.tables["docs"] = {"history": True}
    source.execute("CREATE TABLE docs (id int PRIMARY KEY, body text, n int)")
    source.execute(f"INSERT INTO docs SELECT n, {LARGE.format('a')} || n, 0 FROM {source.series(1, 4)}")
    seam.sync()
    source.execute("UPDATE docs SET n = 1", "DELETE FROM docs WHERE id = 1", "INSERT INTO docs VALUES (1, 'b', 2)")
    source.transaction("INSERT INTO docs VALUES (5, 'brief', 3)", "DELETE FROM docs WHERE id = 5")
    source.transaction("UPDATE docs SET id = 6 WHERE id = 2", "UPDATE docs SET id = 2, n = 4 WHERE id = 6")
    source.transaction("UPDATE docs SET n = 5", "TRUNCATE docs", "INSERT INTO docs VALUES (3, 'c', 6)")
    source.transaction("DELETE FROM docs", "INSERT INTO docs VALUES (3, NULL, 7)", "UPDATE docs SET n = 8")
    for paused, batch_bytes in (("twin", 1), ("warehouse", 10_000_000)):
        seam.env["SEAM_BATCH_BYTES"] = batch_bytes
        seam("pause", paused)
        seam.once()
        seam("resume", paused)
    for table, order in (("docs", "id"), ("docs__history", "id, _weld_valid_from, _weld_seq")):
        columns = ", ".join(column for column in destination.columns(table) if column != "_weld_synced")
        assert destination.rows(table, columns, order=order) == twin.rows(table, columns, order=order)
    seam.compare()
