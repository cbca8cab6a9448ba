"""Workloads that show how time and memory grow."""

import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import orders
from harness import Database
from harness.kafka import Broker
from stage import PATIENCE, Cost, Figure, Stage


def alone(work: str, cost: Cost) -> Figure:
    return Figure(work, cost.seconds, cost=cost)


def transaction(stage: Stage) -> list[Figure]:
    """one transaction that inserts 5N rows"""
    source, rows = stage.database(), stage.rows * 5
    orders.create(source, 0)
    seam = stage.seam(source)
    stage.cost(seam)
    source.execute(orders.insert(source, 1, rows))
    cost = stage.cost(seam)
    orders.check(source, seam)
    return [alone(f"one transaction of {rows:,} rows", cost)]


def keep_writing(source: Database, rows: int, stop: threading.Event) -> None:
    with source.session() as session:
        number = 0
        while not stop.wait(0.005):
            number += 1
            session.query(f"UPDATE orders SET customer = {number} WHERE id = {number * 7919 % rows}")
            session.query(f"DELETE FROM orders WHERE id = {number * 104729 % rows}")
            session.query(orders.insert(source, rows + number, rows + number))


def killed_copy(stage: Stage) -> list[Figure]:
    """a copy of 10N rows under writes, killed half-way, resumed and verified"""
    source, rows = stage.database(), stage.rows * 10
    orders.create(source, rows)
    seam, stop = stage.seam(source), threading.Event()
    copied = 0

    def half_way() -> bool:
        nonlocal copied
        status = seam.table_status("orders")
        counts = [mirror["loaded_rows"] for mirror in status.get("destinations", [])]
        copied = max([(status.get("copy") or {}).get("rows", 0), *counts])
        return copied >= rows / 2 or seam.destination.has("orders")

    with ThreadPoolExecutor(1) as pool:
        writer = pool.submit(keep_writing, source, rows, stop)
        try:
            process = seam.start()
            seam.wait_until(half_way, PATIENCE)
            process.kill()
            assert not seam.destination.has("orders"), "the copy ended before the kill: use more rows"
            cost = stage.cost(seam)
        finally:
            stop.set()
    writer.result()
    stage.cost(seam)
    orders.check(source, seam)
    return [
        alone(f"the rest of a copy of {rows:,} rows, killed with {copied:,} or more read", cost),
        alone(f"verify of {rows:,} rows", stage.cost(seam, "verify")),
    ]


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def tables(stage: Stage) -> list[Figure]:
    """N/1000 tables: their first copy, a change to each, and idling"""
    source, count = stage.database(), stage.rows // 1000
    names = [f"t{n}" for n in range(count)]
    orders.create(source, 100)
    for name in names:
        source.execute(f"CREATE TABLE {name} (LIKE orders INCLUDING ALL)", f"INSERT INTO {name} SELECT * FROM orders")
    source.execute("DROP TABLE orders")
    seam = stage.seam(source)
    copy = stage.cost(seam)
    source.execute(*(f"UPDATE {name} SET quantity = 0" for name in names))
    changes = stage.cost(seam)

    process = seam.start()
    source.execute(f"DELETE FROM {names[0]} WHERE id = 1")
    seam.wait_equal(names[0])
    time.sleep(2)
    seconds, before = min(30, max(3, count // 30)), cpu_seconds(process.popen.pid)
    time.sleep(seconds)
    idle = Cost(seconds, cpu_seconds(process.popen.pid) - before, process.peak_megabytes)
    process.stop()
    seam.compare()
    return [
        alone(f"{count:,} tables, first copy", copy),
        alone(f"{count:,} tables, 100 changes in each", changes),
        Figure(f"{count:,} tables, idle for {seconds} s", idle.cpu / seconds * 100, "% of a core", cost=idle),
    ]


def small_batch(stage: Stage) -> list[Figure]:
    """1,000 changes into a mirror of 5N rows, beside the same into one of 1,000"""
    costs = []
    for rows in (stage.rows * 5, 1000):
        source = stage.database()
        orders.create(source, rows)
        seam = stage.seam(source)
        stage.cost(seam)
        stage.cost(seam)  # the slot moves past the load
        orders.change(source, rows, 1000)
        costs.append(stage.cost(seam))
        orders.check(source, seam)
    large, small = costs
    work = f"1,000 changes into a mirror of {stage.rows * 5:,} rows"
    return [Figure(work, large.seconds, "s", "seam, a mirror of 1,000", small.seconds, large)]


def sqlite(stage: Stage) -> list[Figure]:
    """a first copy of N rows and a backlog of N changes, into SQLite"""
    source = stage.database()
    orders.create(source, stage.rows)
    seam = stage.seam(source, sqlite=True)
    copy = stage.cost(seam)
    orders.change(source, stage.rows, stage.rows)
    backlog = stage.cost(seam)
    orders.check(source, seam)
    return [
        alone(f"into SQLite, first copy of {stage.rows:,} rows", copy),
        alone(f"into SQLite, backlog of {stage.rows:,} changes", backlog),
    ]


def kafka_stream(stage: Stage) -> list[Figure]:
    """capture and apply apart, with Kafka as the stream: a copy of N rows, then N changes"""
    source, broker = stage.database(), Broker()
    stage.cleanup.callback(broker.remove)
    orders.create(source, stage.rows)
    seam = stage.seam(source)
    seam.config["stream"] = {"url": broker.start().url}
    figures = []
    for work, topic in ((f"first copy of {stage.rows:,} rows", "chunks"), (f"{stage.rows:,} changes", "log")):
        if figures:
            orders.change(source, stage.rows, stage.rows)
        figures += [
            alone(f"{half} with Kafka, {work}", stage.cost(seam, half, "--once")) for half in ("capture", "apply")
        ]
        size = sum(len(message.value()) for message in broker.read(f"seam-{topic}-shop"))
        figures.append(Figure(f"in Kafka, {work}", size / 1e6, "MB"))
    orders.check(source, seam)
    return figures


WORKLOADS = {
    f"scale-{workload.__name__.replace('_', '-')}": workload
    for workload in (transaction, killed_copy, tables, small_batch, sqlite, kafka_stream)
}
