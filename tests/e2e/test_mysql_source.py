"""MySQL and MariaDB as sources: set-up, security, and what happens to a server's log over time."""

import subprocess

import pytest

from harness import FAILED, NEEDS_ATTENTION, destinations, sources, wait_until
from harness.bank import Bank

BOTH = pytest.mark.parametrize("kind", ["mariadb", "mysql"])


def copied_table(seam, source):
    source.execute("CREATE TABLE t (id int PRIMARY KEY, v int)", "INSERT INTO t VALUES (1, 1)")
    seam.sync()


def recover(seam, reason):
    """The table is flagged for this reason, and a re-sync mends it."""
    assert reason in seam.once(expect=NEEDS_ATTENTION).stderr
    assert seam.table_status("t")["needs_resync"]
    seam("resync", "--needed")
    seam.sync()


def purge(source):
    def only_one_is_left():
        source.execute(f"PURGE BINARY LOGS TO '{source.query('SHOW BINARY LOGS')[-1][0]}'")
        return len(source.query("SHOW BINARY LOGS")) == 1

    wait_until(only_one_is_left)


@BOTH
def test_check_gives_remedies_that_work_with_the_least_grants(kind, private_server, project, destination):
    wrong = {"binlog_format": "MIXED", "binlog_row_metadata": "MINIMAL", "binlog_expire_logs_seconds": 3600}
    source = private_server(kind, **wrong, gtid_mode=None).fresh()
    source.execute(
        "CREATE TABLE parent (id int PRIMARY KEY)",
        "CREATE TABLE child (id int PRIMARY KEY, p int, FOREIGN KEY (p) REFERENCES parent (id) ON DELETE CASCADE)",
        "INSERT INTO parent VALUES (1), (2)",
        "INSERT INTO child VALUES (1, 1), (2, 2)",
        "CREATE USER reader@'127.0.0.1' IDENTIFIED BY 'p@ss/word'",
        f"GRANT SELECT ON {source.name}.* TO reader@'127.0.0.1'",
    )
    seam = project(source, destination)
    seam.source_config["url"] = source.as_user("reader", "p@ss/word").url + "?ssl-mode=disabled"
    report = seam("check", expect=FAILED).stdout
    assert 'binlog_format is "MIXED"' in report
    assert "kept for only 60 minutes" in report
    assert "GRANT REPLICATION SLAVE ON *.* TO 'reader'@'127.0.0.1';" in report
    source.execute(*(line.strip() for line in report.splitlines() if line.strip().startswith(("SET ", "GRANT "))))
    seam("check")
    seam.sync()
    source.execute("DELETE FROM parent WHERE id = 1")
    seam.sync()

    seam.source_config["url"] = source.as_user("reader", "mistaken").url
    assert "Check the user and password" in seam.once(expect=FAILED).stderr
    assert "mistaken" not in seam.log
    assert "p@ss" not in seam.log


def make_certificate(path):
    command = [
        "openssl",
        "req",
        "-x509",
        "-newkey",
        "ec",
        "-pkeyopt",
        "ec_paramgen_curve:P-256",
        "-nodes",
        "-subj",
        "/CN=localhost",
    ]
    subprocess.run([*command, "-keyout", f"{path}.key", "-out", path], check=True, capture_output=True)
    return path


@BOTH
def test_tls_checks_the_certificate(kind, private_server, project, destination, tmp_path):
    ours, other = make_certificate(tmp_path / "ours.pem"), make_certificate(tmp_path / "other.pem")
    source = private_server(kind, ssl_cert=ours, ssl_key=f"{ours}.key").fresh()
    source.execute(
        "CREATE USER secure@localhost IDENTIFIED BY 'secret' REQUIRE SSL", "GRANT ALL ON *.* TO secure@localhost"
    )
    seam = project(source, destination)
    by_address = source.as_user("secure", "secret").url
    by_name = by_address.replace("127.0.0.1", "localhost")
    for refused in (
        f"{by_name}?ssl-ca={other}",
        f"{by_name}?ssl-mode=verify_identity",
        f"{by_address}?ssl-ca={ours}",
        f"{by_address}?ssl-mode=verify_ca&ssl-ca={other}",
    ):
        seam.source_config["url"] = refused
        done = seam("check", expect=FAILED)
        assert "?ssl-ca=FILE" in done.stdout + done.stderr, refused
    seam.source_config["url"] = f"{by_address}?ssl-mode=verify_ca&ssl-ca={ours}"
    copied_table(seam, source)
    seam.source_config["url"] = by_address
    seam("check")
    seam.source_config["url"] = f"{by_name}?ssl-ca=../ours.pem"
    seam.start()
    source.execute("INSERT INTO t VALUES (2, 2)")
    seam.wait_equal()


@sources("mariadb")
def test_required_tls_never_falls_back(seam, source):
    seam.source_config["url"] += "?ssl-mode=required"
    assert "does not offer TLS" in seam.once(expect=FAILED).stderr


@pytest.mark.parametrize(("kind", "gtid_mode"), [("mariadb", None), ("mysql", "ON"), ("mysql", "OFF")])
def test_a_log_over_time(kind, gtid_mode, private_server, project, destination):
    server = private_server(kind, gtid_mode=gtid_mode)
    source = server.fresh()
    seam = project(source, destination)
    copied_table(seam, source)

    # A quiet source moves on to new files, so purging the old ones loses nothing.
    source.execute("FLUSH BINARY LOGS")
    seam.sync()
    purge(source)
    source.execute("INSERT INTO t VALUES (2, 2)")
    seam.sync()

    source.execute("INSERT INTO t VALUES (3, 3)", "FLUSH BINARY LOGS")
    purge(source)
    recover(seam, "purged")

    source.execute("SET GLOBAL binlog_row_metadata = MINIMAL", "INSERT INTO t VALUES (4, 4)")
    source.execute("SET GLOBAL binlog_row_metadata = FULL", "SET GLOBAL binlog_checksum = NONE")
    recover(seam, "binlog_row_metadata was not FULL")
    source.execute("INSERT INTO t VALUES (5, 5)")
    seam.sync()

    # The new log soon has more transactions than the old one had.
    source.execute("RESET MASTER" if kind == "mariadb" else "RESET BINARY LOGS AND GTIDS")
    source.execute(*(f"INSERT INTO t VALUES ({n}, 0)" for n in range(10, 40)))
    recover(seam, "binary log")


@BOTH
def test_a_damaged_event_is_an_error_with_its_position(kind, private_server, project, destination):
    server = private_server(kind)
    source = server.fresh()
    seam = project(source, destination)
    copied_table(seam, source)
    file, offset = source.query("SHOW BINARY LOGS")[-1][:2]
    source.execute(f"INSERT INTO t VALUES (2, {int.from_bytes(b'MARK', 'little')})", "FLUSH BINARY LOGS")
    (server.data / file).write_bytes((server.data / file).read_bytes().replace(b"MARK", b"DARK"))
    message = seam.once(expect=FAILED).stderr
    assert f'binary log "{file}", transaction at {offset}: the next event is truncated or corrupt' in message
    assert destination.live("t", "id") == [(1,)]


def start_replica(kind, private_server, primary):
    replica = private_server(kind, log_slave_updates=True)
    how = f"MASTER_HOST = '127.0.0.1', MASTER_USER = 'root', MASTER_PORT = {primary.port}"
    if kind == "mariadb":
        replica.admin.execute(f"CHANGE MASTER TO {how}, MASTER_USE_GTID = slave_pos", "START REPLICA")
    else:
        how = how.replace("MASTER", "SOURCE")
        replica.admin.execute(f"CHANGE REPLICATION SOURCE TO {how}, SOURCE_AUTO_POSITION = 1", "START REPLICA")
    return replica


@BOTH
def test_failover_loses_and_repeats_nothing(kind, private_server, project, destination, proxy):
    primary = private_server(kind)
    replica = start_replica(kind, private_server, primary)
    address = proxy(primary.admin)
    bank = Bank(seam := project(primary.fresh().through(address), destination))
    seam.start()
    with bank.traffic():
        bank.wait_for_progress()
        primary.admin.execute("FLUSH BINARY LOGS")
        bank.wait_for_progress()
    address.down()
    unread = f"UPDATE {seam.source.name}.transfers SET payer = -payer"
    primary.admin.execute(unread)
    executed = "SELECT @@gtid_binlog_pos" if kind == "mariadb" else "SELECT @@gtid_executed"
    wait_until(lambda: replica.admin.value(executed) == primary.admin.value(executed))
    primary.crash()
    replica.admin.execute("STOP REPLICA")
    address.target_port = replica.port
    address.up()
    with bank.traffic():
        bank.wait_for_progress()
    seam.wait_equal()
    bank.audit()
    assert not any(table["needs_resync"] for table in seam.status()["tables"])


@BOTH
def test_a_server_with_another_history_is_refused(kind, database, private_server, project, destination):
    source = database(kind)
    seam = project(source, destination)
    copied_table(seam, source)
    stranger = private_server(kind)
    stranger.admin.execute(f"CREATE DATABASE {source.name}", f"CREATE TABLE {source.name}.t (id int PRIMARY KEY)")
    seam.source_config["url"] = source.through(stranger).url
    assert "shares no history" in seam.once(expect=FAILED).stderr
    assert destination.live("t", "id") == [(1,)]


def test_tagged_gtids_are_read_once(private_server, project, destination):
    source = private_server("mysql").fresh()
    seam = project(source, destination)
    seam.tables["t"] = {"history": True}
    copied_table(seam, source)
    for version in (2, 3):
        source.execute("SET gtid_next = 'AUTOMATIC:job'", f"UPDATE t SET v = {version}")
        seam.sync()
        # With the file gone, only the GTIDs say where to go on.
        source.execute("FLUSH BINARY LOGS")
        purge(source)
    seam.sync()
    assert destination.history("t", "v") == [(1,), (2,), (3,)]


def test_a_copy_waits_for_what_is_logged_but_not_yet_committed(private_server, project, destination, cleanup):
    source = private_server("mysql", gtid_mode="OFF", sync_binlog=1).fresh()
    source.execute("CREATE TABLE t (id int PRIMARY KEY)", "SET GLOBAL binlog_group_commit_sync_delay = 1000000")
    before = source.query("SHOW BINARY LOG STATUS")
    writer = subprocess.Popen(
        [
            "mariadb",
            "--no-defaults",
            "-h127.0.0.1",
            f"-P{source.port}",
            "-uroot",
            source.name,
            "-e",
            "INSERT INTO t VALUES (1)",
        ]
    )
    cleanup.callback(writer.wait)
    wait_until(lambda: source.query("SHOW BINARY LOG STATUS") != before)
    project(source, destination).once()
    assert destination.live("t", "id") == [(1,)]


def test_names_in_any_case_where_the_server_folds_them(private_server, project, destination):
    source = private_server("mariadb", lower_case_table_names=1).fresh()
    seam = project(source, destination)
    seam.source_config["url"] = source.url.replace(source.name, source.name.upper())
    copied_table(seam, source)
    source.execute(
        f"TRUNCATE {source.name.upper()}.T", "ALTER TABLE T RENAME COLUMN V TO w", "INSERT INTO T VALUES (2, 2)"
    )
    seam.sync()


@sources("mariadb", "mysql")
def test_cascades_pass_through_tables_that_are_not_followed(seam, source, database):
    outside = database(source.kind).name
    cascade = "p int, FOREIGN KEY (p) REFERENCES {} (id) ON DELETE CASCADE"
    source.execute(
        f"CREATE TABLE {outside}.root (id int PRIMARY KEY)",
        f"CREATE TABLE {outside}.branch (id int PRIMARY KEY, {cascade.format(outside + '.root')})",
        f"CREATE TABLE near (id int PRIMARY KEY, {cascade.format(outside + '.root')})",
        f"CREATE TABLE far (id int PRIMARY KEY, {cascade.format(outside + '.branch')})",
        f"CREATE TABLE skipped (id int PRIMARY KEY, {cascade.format('near')})",
        f"CREATE TABLE leaf (id int PRIMARY KEY, {cascade.format('skipped')})",
        f"INSERT INTO {outside}.root VALUES (1), (2)",
        *(f"INSERT INTO {t} VALUES (1, 1), (2, 2)" for t in (f"{outside}.branch", "near", "far", "skipped", "leaf")),
    )
    seam.tables["skipped"] = {"skip": True}
    seam.sync("near", "far", "leaf")
    source.execute(f"DELETE FROM {outside}.root WHERE id = 1")
    seam.sync("near", "far", "leaf")


@sources("mariadb", "mysql")
def test_chunks_cover_every_kind_of_key(seam, source):
    text = "CONCAT(ELT(n % 4 + 1, 'a', 'B', 'é', 'Z'), n)"
    keys = {
        "collated": ("k varchar(9) CHARACTER SET latin1, PRIMARY KEY (k)", text),
        "wide": ("k varchar(9) CHARACTER SET utf16, PRIMARY KEY (k)", text),
        "prefixed": ("k text, PRIMARY KEY (k(4))", f"CONCAT({text}, ' and more')"),
        "labelled": ("e enum('z', 'a', 'm'), k int, PRIMARY KEY (e, k DESC)", "n % 3 + 1, n"),
        "padded": ("k binary(3), PRIMARY KEY (k)", "CHAR(n * 6)"),
        "mixed": ("t time(1), b bit(7), f float, PRIMARY KEY (t, b, f)", "SEC_TO_TIME(n % 3 - 1.5), n % 2, n / 7"),
        "huge": ("k bigint unsigned NOT NULL UNIQUE", "18446744073709551615 - n"),
    }
    for name, (columns, values) in keys.items():
        source.execute(
            f"CREATE TABLE {name} ({columns})", f"INSERT INTO {name} SELECT {values} FROM {source.series(1, 40)}"
        )
    seam.env["SEAM_CHUNK_ROWS"] = 7
    seam.sync()


@sources("mariadb", "mysql")
def test_every_character_set_gives_the_servers_own_text(seam, source):
    names = [name for name, *_ in source.query("SHOW CHARACTER SET") if name != "binary"]
    text = "".join(map(chr, [*range(1, 0x700), *range(0x2000, 0xD800, 23), 0xFF71, 0x1F642]))
    columns = ", ".join(f"{name} text CHARACTER SET {name}" for name in names)
    values = ", ".join(f"CONVERT(%(text)s USING {name})" for name in names)
    source.execute(f"CREATE TABLE t (id int PRIMARY KEY, {columns}) ENGINE = MyISAM")
    for number in (1, 2):
        with source.session() as session:
            session.query("SET sql_mode = ''")
            session.query(f"INSERT INTO t VALUES ({number}, {values})", {"text": text})
        seam.sync()


@sources("mysql", "mysql9")
@destinations("sqlite")
def test_json_from_the_log_is_the_text_that_the_server_prints(seam, source, destination):
    numbers = "1e14, 1e15, 1234567890123456e0, 1.2345678901234567e15, 1e-15, 1e-16, -0e0, 5e-324, 0.1e0, 1.50, -7"
    others = "CAST(REPEAT('a', 120) AS binary), CONVERT(x'011F7F225C2F0A' USING utf8mb4), TIME '-838:59:59'"
    source.execute("CREATE TABLE t (id int PRIMARY KEY, j json)")
    seam.sync()
    source.execute(
        f"INSERT INTO t VALUES (1, JSON_OBJECT('n', JSON_ARRAY({numbers}), 'o', JSON_ARRAY({others})))",
        "INSERT INTO t SELECT 2, JSON_SET(j, '$.\"é \\\\n\"', 1) FROM t",
        "SET binlog_row_value_options = PARTIAL_JSON",
        "UPDATE t SET j = JSON_REMOVE(JSON_SET(j, '$.\"é \\\\n\"', 2, '$.n[last]', 3), '$.o[0]') WHERE id = 2",
    )
    seam.once()
    assert destination.live("t", "id, j") == source.query("SELECT id, j FROM t ORDER BY id")


@sources("mariadb")
def test_large_transactions_take_bounded_memory(seam, source, destination):
    source.execute("CREATE TABLE t (id int PRIMARY KEY, v text)")
    seam.sync()
    rows = "INSERT INTO t SELECT seq, REPEAT('x', 10000) FROM seq_1_to_16000"
    source.execute("XA START 'big'", rows, "XA END 'big'", "XA PREPARE 'big'", "XA COMMIT 'big'")
    _, megabytes = seam.measure("run", "--once")
    assert megabytes < 128
    assert destination.value(f"SELECT count(*) FROM {destination.table('t')}") == 16000
