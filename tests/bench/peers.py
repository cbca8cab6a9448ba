"""Workloads that seam and something else both do."""

import statistics
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import orders
from harness import Database
from natives import Replica, Subscription
from stage import PATIENCE, Cost, Figure, Stage, call

NAMES = {"postgres": "PostgreSQL", "mariadb": "MariaDB", "mysql": "MySQL"}


def beside(work: str, cost: Cost, peer: str, seconds: float) -> Figure:
    return Figure(work, cost.seconds, "s", peer, seconds, cost)


def postgres_backlog(stage: Stage) -> list[Figure]:
    """N changes to a table of N/2 rows: 50/40/10 insert/update/delete, 100 a transaction"""
    source, existing = stage.database(), stage.rows // 2
    orders.create(source, existing)
    native, seam = Subscription(stage, source), stage.seam(source)
    native.prepare()
    stage.cost(seam)
    orders.change(source, existing, stage.rows)
    last = f"SELECT max(id) = {source.value('SELECT max(id) FROM orders')} FROM orders"
    cost, seconds = stage.in_turn(lambda: stage.cost(seam), lambda: stage.time(lambda: native.catch_up(last)))
    orders.check(source, seam, (native.target, "orders"))
    return [beside(f"PostgreSQL, backlog of {stage.rows:,} changes", cost, native.name, seconds)]


def postgres_pgbench(stage: Stage) -> list[Figure]:
    """a backlog of N/10 pgbench transactions"""
    source, transactions = stage.database(), stage.rows // 10
    pgbench = source.server.tool("pgbench")
    call(pgbench, "-iq", f"-s{max(1, stage.rows // 100_000)}", source.url)
    # Without a key, seam would copy this table rather than follow it.
    source.execute("ALTER TABLE pgbench_history ADD id bigserial PRIMARY KEY")
    native, seam = Subscription(stage, source), stage.seam(source)
    native.prepare()
    stage.cost(seam)
    call(pgbench, "-n", "-Mprepared", f"-t{transactions}", f"{source.url}?options=-csynchronous_commit%3Doff")
    last = f"SELECT max(id) = {transactions} FROM pgbench_history"
    cost, seconds = stage.in_turn(lambda: stage.cost(seam), lambda: stage.time(lambda: native.catch_up(last)))
    for table, columns in {
        "pgbench_accounts": "aid, bid, abalance, filler",
        "pgbench_tellers": "tid, bid, tbalance, filler",
        "pgbench_branches": "bid, bbalance, filler",
        "pgbench_history": "id, tid, bid, aid, delta, mtime, filler",
    }.items():
        digest = f"SELECT count(*), sum(hashtext(ROW({columns})::text)) FROM"
        wanted = source.query(f"{digest} {table}")
        assert native.target.query(f"{digest} {table}") == wanted, f"the peer's {table} differs"
        assert seam.destination.query(f"{digest} shop.{table} WHERE _weld_deleted_at IS NULL") == wanted, table
    return [beside(f"PostgreSQL, backlog of {transactions:,} pgbench transactions", cost, native.name, seconds)]


def postgres_copy(stage: Stage) -> list[Figure]:
    """the first copy of N rows, beside logical replication's and pgcopydb's"""
    source, clone = stage.database(), stage.database(role="destination")
    orders.create(source, stage.rows)
    native, seam = Subscription(stage, source), stage.seam(source)
    command = ["pgcopydb", "clone", "--source", source.url, "--target", clone.url, "--dir", stage.folder() / "work"]
    cost, subscribed, cloned = stage.in_turn(
        lambda: stage.cost(seam), lambda: stage.time(native.copy), lambda: stage.time(lambda: call(*command))
    )
    native.prepare()
    orders.check(source, seam, (native.target, "orders"), (clone, "orders"))
    work = f"PostgreSQL, first copy of {stage.rows:,} rows"
    return [beside(work, cost, native.name, subscribed), beside(work, cost, "pgcopydb", cloned)]


def binlog_backlog(stage: Stage, kind: str) -> list[Figure]:
    source, existing = stage.database(kind), stage.rows // 2
    native, seam = Replica(stage, source), stage.seam(source)
    orders.create(source, existing)
    native.catch_up()
    native.stop()
    stage.cost(seam)
    orders.change(source, existing, stage.rows)
    cost, seconds = stage.in_turn(lambda: stage.cost(seam), lambda: stage.time(native.catch_up))
    orders.check(source, seam, (native.target, "orders"))
    return [beside(f"{NAMES[kind]}, backlog of {stage.rows:,} changes", cost, native.name, seconds)]


def mariadb_backlog(stage: Stage) -> list[Figure]:
    """the changes of postgres-backlog, from MariaDB into PostgreSQL"""
    return binlog_backlog(stage, "mariadb")


def mysql_backlog(stage: Stage) -> list[Figure]:
    """the changes of postgres-backlog, from MySQL into PostgreSQL"""
    return binlog_backlog(stage, "mysql")


def mariadb_copy(stage: Stage) -> list[Figure]:
    """the first copy of N rows from MariaDB into PostgreSQL, beside pgloader's"""
    source, loaded = stage.database("mariadb"), stage.database(role="destination")
    orders.create(source, stage.rows)
    seam = stage.seam(source)
    command = ["pgloader", "--root-dir", f"{stage.folder()}/", source.url, loaded.url]
    cost, seconds = stage.in_turn(lambda: stage.cost(seam), lambda: stage.time(lambda: call(*command)))
    orders.check(source, seam, (loaded, f"{source.name}.orders"))
    return [beside(f"MariaDB, first copy of {stage.rows:,} rows", cost, "pgloader", seconds)]


def history(stage: Stage) -> list[Figure]:
    """the changes of postgres-backlog with history, beside the same without"""
    source, existing = stage.database(), stage.rows // 2
    orders.create(source, existing)
    kept, plain = stage.seam(source, history=True), stage.seam(source)
    stage.cost(kept)
    stage.cost(plain)
    orders.change(source, existing, stage.rows)
    cost, without = stage.in_turn(lambda: stage.cost(kept), lambda: stage.cost(plain))
    orders.check(source, kept, plain)
    current = orders.fingerprint(kept.destination.database, "shop.orders__history", "_weld_valid_to IS NULL")
    assert current == orders.fingerprint(source), "the current versions differ from the source"
    return [beside(f"history, backlog of {stage.rows:,} changes", cost, "seam without history", without.seconds)]


def delays(stage: Stage, source: Database, target: Database, table: str) -> list[float]:
    """Milliseconds from each commit until a reader that asks every millisecond saw its row."""
    script, count = stage.folder() / "ping.sql", max(1000, stage.rows // 100)
    script.write_text("INSERT INTO pings DEFAULT VALUES")
    first = waiting = source.value("SELECT max(id) + 1 FROM pings")
    seen: dict[int, float] = {}
    stage.settle()
    options = ["-n", "-Mprepared", "-c8", "-R1000", f"-t{count // 8}", f"-f{script}"]
    deadline = time.monotonic() + PATIENCE
    with ThreadPoolExecutor(1) as pool, target.session() as reader:
        load = pool.submit(call, source.server.tool("pgbench"), *options, source.url)
        while len(seen) < count // 8 * 8:
            assert time.monotonic() < deadline and not (load.done() and load.exception()), "rows did not arrive"
            rows, now = reader.query(f"SELECT id FROM {table} WHERE id >= {waiting}"), time.time()
            for (key,) in rows:
                seen.setdefault(key, now)
            while waiting in seen:
                waiting += 1
            time.sleep(0.001)
    commits = source.query(f"SELECT id, pg_xact_commit_timestamp(xmin) FROM pings WHERE id >= {first}")
    return [(seen[key] - committed.timestamp()) * 1000 for key, committed in commits]


def latency(stage: Stage) -> list[Figure]:
    """commit to visible in PostgreSQL, for N/100 transactions at 1,000 a second"""
    source = stage.database()
    source.execute("CREATE TABLE pings (id bigserial PRIMARY KEY)", "INSERT INTO pings DEFAULT VALUES")
    native, seam = Subscription(stage, source), stage.seam(source)
    native.prepare()
    stage.cost(seam)

    def measure(start: Callable, target: Database, table: str) -> list[float]:
        newest = source.value("INSERT INTO pings DEFAULT VALUES RETURNING id")
        start(f"SELECT max(id) = {newest} FROM {table}")
        return statistics.quantiles(delays(stage, source, target, table), n=100)

    def with_seam() -> list[float]:
        process = seam.start()
        found = measure(
            lambda sql: seam.wait_until(lambda: seam.destination.value(sql)), seam.destination.database, "shop.pings"
        )
        process.stop()
        return found

    def with_native() -> list[float]:
        found = measure(native.catch_up, native.target, "pings")
        native.stop()
        return found

    ours, theirs = stage.in_turn(with_seam, with_native)
    return [Figure(f"commit to visible, p{p}", ours[p - 1], "ms", native.name, theirs[p - 1]) for p in (50, 99)]


def verify(stage: Stage) -> list[Figure]:
    """seam verify on N rows in PostgreSQL, from PostgreSQL and from MariaDB"""
    figures = []
    for kind in ("postgres", "mariadb"):
        source = stage.database(kind)
        orders.create(source, stage.rows)
        seam = stage.seam(source)
        stage.cost(seam)
        orders.check(source, seam)
        cost = stage.cost(seam, "verify")
        seam.destination.query("UPDATE shop.orders SET note = '' WHERE id = 7")
        seam("verify", expect=3, timeout=PATIENCE)
        figures.append(Figure(f"verify, from {NAMES[kind]}", stage.rows / cost.seconds, "rows/s", cost=cost))
    return figures


WORKLOADS = {
    workload.__name__.replace("_", "-"): workload
    for workload in (
        postgres_backlog,
        postgres_pgbench,
        postgres_copy,
        mariadb_backlog,
        mysql_backlog,
        mariadb_copy,
        history,
        latency,
        verify,
    )
}
