"""What is special about MySQL and MariaDB as destinations: DDL that commits, bounded rows and keys, and grants."""

import random
import time

import pytest

from harness import FAILED, NEEDS_ATTENTION, destinations, sources
from harness.bank import Bank

both = destinations("mariadb", "mysql")
mariadb = destinations("mariadb")


def assert_tidy(destination) -> None:
    assert destination.query("SELECT * FROM _seam.journal") == []
    own = {name for (name,) in destination.query("SHOW TABLES FROM _seam")}
    assert own == {"checkpoints", "journal", "names", "progress", "tables"}


def add_twin(seam, new_destination):
    """A PostgreSQL destination, where DDL is part of the batch."""
    twin = new_destination("postgres")
    seam.config["destinations"]["twin"] = {"url": twin.url}
    return twin


@both
def test_rows_and_ddl_in_one_transaction_come_out_as_with_transactional_ddl(seam, source, destination, new_destination):
    twin = add_twin(seam, new_destination)
    seam.tables["t"] = {"history": True}
    source.execute("CREATE TABLE t (id int PRIMARY KEY, a varchar(5), n int, gone int)")
    source.execute("INSERT INTO t SELECT n, 'a', n, n FROM generate_series(1, 4) n")
    seam.sync()
    source.execute("UPDATE t SET n = 10 WHERE id = 1")
    source.transaction(
        "UPDATE t SET n = 20 WHERE id = 2",
        "DELETE FROM t WHERE id = 3",
        "INSERT INTO t VALUES (5, 'b', 5, 5)",
        "ALTER TABLE t ADD state text DEFAULT 'it''s; new', DROP gone",
        "INSERT INTO t VALUES (6, 'c', 6, 'given')",
        "ALTER TABLE t RENAME a TO b",
        "ALTER TABLE t ALTER b TYPE text",
        "INSERT INTO t VALUES (7, 'much longer', 7, NULL)",
        "UPDATE t SET b = 'twice' WHERE id = 5",
    )
    assert "warning" not in seam.once().stderr
    source.transaction(
        "UPDATE t SET n = 40 WHERE id = 4",
        "ALTER TABLE t ALTER n TYPE numeric(20, 2)",
        "UPDATE t SET n = 6.25 WHERE id = 6",
    )
    seam.once()
    seam.compare()
    columns = "id, b, n, gone, state"
    assert destination.rows("t", columns) == twin.rows("t", columns)
    assert destination.history("t", f"{columns}, _weld_op") == twin.history("t", f"{columns}, _weld_op")
    assert_tidy(destination)


@mariadb
@sources("mariadb")
def test_a_backlog_of_rows_between_schema_changes(orders, seam, source):
    for n in range(3):
        source.execute(f"ALTER TABLE orders ADD c{n} int DEFAULT {n}", f"INSERT INTO orders (id) VALUES (1{n})")
    source.execute("ALTER TABLE orders DROP item", "UPDATE orders SET c0 = 7", "ALTER TABLE orders ADD item int")
    source.execute("UPDATE orders SET item = 1 WHERE id = 1")
    seam.sync()


@both
def test_each_step_may_lose_its_record_of_being_done(seam, source, destination, new_destination):
    def sync() -> None:
        seam.wait_until(lambda: not seam.once(expect=(0, FAILED, NEEDS_ATTENTION)).returncode and seam.compare("u"))

    source.execute("CREATE TABLE first (id int PRIMARY KEY)")
    twin = add_twin(seam, new_destination)
    seam.sync()
    # A connection may remove one step, so each one is run, forgotten, and run again by the next.
    destination.query(
        "CREATE TRIGGER _seam.forgetful BEFORE DELETE ON _seam.journal FOR EACH ROW"
        " IF @removed THEN SIGNAL SQLSTATE '45000' SET message_text = 'forgot'; ELSE SET @removed = 1; END IF"
    )
    seam.tables["*"] = {"history": True}
    source.execute("CREATE TABLE u (id varchar(5) PRIMARY KEY, a int, b int)", "INSERT INTO u VALUES ('k', 1, 2)")
    sync()
    source.transaction(
        *(f"ALTER TABLE u RENAME {old} TO {new}" for old, new in ("ax", "ba", "xb")),
        "ALTER TABLE u ALTER id TYPE text, ADD c int DEFAULT 3",
        "INSERT INTO u VALUES ('a longer key', 4, 5, 6)",
    )
    sync()
    assert "forgot" in seam.log
    assert destination.history("u", "id, a, b, c") == twin.history("u", "id, a, b, c")
    assert_tidy(destination)


@both
def test_kills_around_ddl_and_first_copies(seam, source, destination):
    chance = random.Random(1)
    seam.tables["*"] = {"history": True}
    rounds = range(8)
    for n in rounds:
        source.execute(f"CREATE TABLE t{n} AS SELECT n AS id, 0 AS v FROM {source.series(1, 500)}")
        source.execute(f"ALTER TABLE t{n} ADD PRIMARY KEY (id)")
        source.transaction(
            "UPDATE t0 SET v = v + 1 WHERE id = 1",
            f"ALTER TABLE t0 ADD c{n} int DEFAULT {n}",
            "UPDATE t0 SET v = v - 1 WHERE id = 2",
        )
        seam("capture", "--once")
        process = seam.start("apply")
        time.sleep(chance.uniform(0.02, 0.25))
        process.kill()
        for table in (f"t{m}" for m in rounds if destination.has(f"t{m}")):
            assert destination.query(f"SELECT count(*), sum(v) FROM {destination.table(table)}") == [(500, 0)]
    seam.sync()
    assert destination.rows("t0__history", "v", "id = 1") == [(n + 1,) for n in rounds]
    assert_tidy(destination)


@mariadb
def test_changes_right_behind_a_first_copy(seam, source):
    bank = Bank(seam)
    with bank.traffic(watched=False):
        seam.destination.database.server.drop_others()
        process = seam.start()
        seam.wait_until(bank.arrived)
    seam.wait_equal()
    assert "error" not in process.log


@mariadb
@pytest.mark.orders(history=True)
def test_a_refused_change_fails_one_table_until_its_cause_is_gone(orders, seam, source, destination):
    destination.query(f"ALTER TABLE {destination.table('orders__history')} ADD note int")
    source.execute("ALTER TABLE orders ADD note text", "UPDATE orders SET note = 'ripe'")
    source.execute("CREATE TABLE other (id int PRIMARY KEY)", "INSERT INTO other VALUES (1)")
    for _ in range(2):
        assert "Duplicate column" in seam.once(expect=NEEDS_ATTENTION).stderr
    seam.compare("other")
    destination.query(f"ALTER TABLE {destination.table('orders__history')} DROP note")
    seam.sync()
    assert destination.history("orders", "note")[:2] == [(None,), ("ripe",)]


@both
def test_long_keys_wide_rows_and_odd_names(seam, source, destination):
    columns = ", ".join(f"a{n} varchar(255), b{n} varchar(60)" for n in range(70))
    source.execute(f'CREATE TABLE "wide 😀" (id text PRIMARY KEY, "end " text, {columns})')
    insert = (
        f"INSERT INTO \"wide 😀\" SELECT repeat('k', 2000) || n, 'v', repeat('😀', 255) FROM {source.series(1, 100)}"
    )
    source.execute(insert)
    seam.once()
    source.execute('DELETE FROM "wide 😀"')
    seam.once()
    source.execute(insert)
    seam.once()
    [(table, _)] = destination.find("v")
    assert destination.query(f"SELECT count(*), count(_weld_deleted_at) FROM {table}") == [(100, 0)]
    seam("verify")


@both
def test_a_small_batch_does_not_scan(seam, source, destination):
    def rows_read() -> int:
        return sum(int(count) for _, count in destination.query("SHOW GLOBAL STATUS LIKE 'Handler_read%'"))

    seam.tables["*"] = {"history": True}
    for table, key in (("by_number", "int"), ("by_text", "text")):
        source.execute(f"CREATE TABLE {table} (id {key} PRIMARY KEY, v int)")
        source.execute(f"INSERT INTO {table} SELECT n, 0 FROM {source.series(1, 5000)}")
    seam.once()
    for table in ("by_number", "by_text"):
        source.transaction(
            f"UPDATE {table} SET v = 1 WHERE id IN ('1', '2')",
            f"DELETE FROM {table} WHERE id = '2'",
            f"INSERT INTO {table} VALUES ('0', 0)",
        )
    seam.env["SEAM_BATCH_BYTES"] = 1
    before = rows_read()
    seam.once()
    assert rows_read() - before < 4000
    seam.compare()


@mariadb
def test_values_that_do_not_fit_are_null_and_counted_but_never_in_a_key(seam, source, destination):
    source.execute("CREATE TABLE odd (day date PRIMARY KEY, a float8, b timestamp, c numeric(9))")
    source.execute("INSERT INTO odd VALUES ('2024-01-01', 'NaN', 'infinity', 'NaN')")
    seam.once()
    assert destination.rows("odd", "a, b, c") == [(None, None, None)]
    assert "'altered_values': 3" in str(seam.table_status("odd"))
    source.execute("INSERT INTO odd VALUES ('infinity')")
    assert "key column `day` has a value that MySQL cannot hold" in seam.once(expect=NEEDS_ATTENTION).stderr


@both
def test_rows_are_sent_in_packets_that_the_server_takes(seam, source, destination, cleanup):
    cleanup.callback(
        destination.query, f"SET GLOBAL max_allowed_packet = {destination.value('SELECT @@max_allowed_packet')}"
    )
    destination.query("SET GLOBAL max_allowed_packet = 65536")
    source.execute("CREATE TABLE docs (id int PRIMARY KEY, body bytea)")
    source.execute(f"INSERT INTO docs SELECT n, repeat('\\377\\000''', 8000)::bytea FROM {source.series(1, 9)}")
    seam.sync()
    source.execute("INSERT INTO docs VALUES (0, repeat('x', 70000)::bytea)")
    assert "Raise max_allowed_packet" in seam.once(expect=NEEDS_ATTENTION).stderr


@both
def test_check_names_the_grants_that_are_enough(seam, source, destination, cleanup):
    destination.query("CREATE USER loader IDENTIFIED BY 'a password'")
    cleanup.callback(destination.query, "DROP USER loader")
    url = destination.database.as_user("loader", "a password").url
    seam.config["destinations"]["warehouse"]["url"] = url.removesuffix(destination.database.name)
    seam.tables["t"] = {"history": True}
    source.execute("CREATE TABLE t (id int PRIMARY KEY)", "INSERT INTO t VALUES (1)")
    lines = seam("check", expect=FAILED).stdout.splitlines()
    grants = [line[line.index("GRANT ") :] for line in lines if "GRANT " in line]
    assert len(grants) == 2
    destination.database.execute(*grants)
    seam("check")
    seam.sync()
    source.execute("ALTER TABLE t ADD v int DEFAULT 1", "ALTER TABLE t RENAME TO u", "UPDATE u SET v = 2")
    seam.once()
    seam.compare()
