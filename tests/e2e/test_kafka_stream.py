"""Kafka as the stream: processes that share nothing but the broker."""

import contextlib
import json
import os
import random
import signal
import time
import uuid

import confluent_kafka
import pytest

from harness import destinations, sources
from harness.bank import Bank
from harness.project import FAILED, USAGE

ROUNDS = int(os.environ.get("SEAM_TEST_CHAOS", "4"))
KINDS = ["postgres", "mariadb"] if "SEAM_TEST_CHAOS" in os.environ else ["postgres"]
SESSION_SECONDS = 2


def use_kafka(seam, broker):
    seam.config["stream"] = {
        "url": broker.url,
        "prefix": f"s{uuid.uuid4().hex[:8]}",
        "properties": {"session.timeout.ms": SESSION_SECONDS * 1000, "heartbeat.interval.ms": 200},
    }


def expire(seam, broker, topic):
    """Does what Kafka's retention would, at once."""
    everything = confluent_kafka.TopicPartition(
        f"{seam.config['stream']['prefix']}-{topic}", 0, confluent_kafka.OFFSET_END
    )
    admin = broker.admin()
    for deleted in admin.delete_records([everything]).values():
        deleted.result(60)


@pytest.fixture
def shared(seam, kafka):
    use_kafka(seam, kafka)
    seam.source.execute(
        "CREATE TABLE notes (id int PRIMARY KEY, body text)",
        "INSERT INTO notes VALUES (1, 'one'), (2, 'two')",
    )
    yield seam
    assert not seam.state_dir.exists()


class Fleet:
    """Two captures and three workers."""

    def __init__(self, seam):
        self.seam = seam
        self.roles = ["capture"] * 2 + ["apply"] * 3
        self.processes = [seam.start(role) for role in self.roles]

    def leader(self, role):
        """Of those that last said they work, the one that said so latest; any, if none does."""

        def since(index):
            lines = [line for line in self.processes[index].log.splitlines() if line.endswith((" here", "standing by"))]
            return lines[-1] if lines and lines[-1].endswith(" here") else ""

        return max((index for index, own in enumerate(self.roles) if own == role), key=since)

    def kill(self, index):
        self.processes[index].kill()
        self.processes[index] = self.seam.start(self.roles[index])

    @contextlib.contextmanager
    def frozen(self, index):
        self.processes[index].popen.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self.processes[index].popen.send_signal(signal.SIGCONT)


@sources(*KINDS)
@destinations(*KINDS)
def test_chaos(seam, private_server):
    broker = private_server("kafka", broker_session_timeout_ms=2000)
    use_kafka(seam, broker)
    seam.source_config["partitions"] = 2
    # Tables are numbered by name, and these put accounts and transfers in one partition, and ticks in the other.
    seam.source.execute("CREATE TABLE ticks (id int PRIMARY KEY, n int)", "INSERT INTO ticks VALUES (1, 0)")
    seam.tables["ticks"] = {"history": True}
    bank, fleet, chance = Bank(seam), Fleet(seam), random.Random(ROUNDS)
    blows = [(blow, role) for blow in ("kill", "freeze") for role in ("capture", "apply")]
    chance.shuffle(blows)
    with bank.traffic():
        bank.wait_for_progress()
        for turn in range(ROUNDS):
            seam.source.execute("UPDATE ticks SET n = n + 1")
            blow, role = blows[turn % len(blows)]
            victim = fleet.leader(role) if turn < len(blows) else chance.randrange(len(fleet.roles))
            if blow == "kill":
                fleet.kill(victim)
            else:
                with fleet.frozen(victim):
                    time.sleep(chance.uniform(0.5, SESSION_SECONDS))
                    # Only in PostgreSQL does a new worker end the sessions of a frozen one.
                    displaced = fleet.roles[victim] == "capture" or seam.destination.database.is_postgres
                    if displaced and (turn < len(blows) or chance.random() < 0.5):
                        bank.wait_for_progress()
            if turn % 2:
                bank.wait_for_progress()
            time.sleep(chance.uniform(0, 0.3))
        # One that is still starting would exit without a broker.
        seam.wait_until(lambda: all("standing by" in process.log for process in fleet.processes))
        broker.crash()
        broker.start()
        bank.wait_for_progress()
    seam.wait_equal()
    bank.audit()
    assert sorted(seam.destination.history("ticks", "n")) == [(n,) for n in range(ROUNDS + 1)]
    assert seam.log.count("capturing here") > 2, "nobody took over"
    assert "copied again" not in seam.log
    assert not seam.status()["needs_attention"]
    seam.close()


def test_a_worker_frozen_inside_a_transaction_is_displaced(shared):
    shared.sync()
    shared.start("capture")
    first, notes = shared.start("apply"), shared.destination.table("notes")
    waiting = "SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'"
    with shared.destination.database.session() as session:
        session.query(f"BEGIN; SELECT FROM {notes} FOR UPDATE")
        shared.source.execute("UPDATE notes SET body = 'changed'")
        shared.wait_until(lambda: shared.destination.query(waiting))
        first.popen.send_signal(signal.SIGSTOP)
        session.query("ROLLBACK")
    try:
        second = shared.start("apply")
        shared.wait_equal()
    finally:
        first.popen.send_signal(signal.SIGCONT)
    shared.wait_until(lambda: first.log.count("standing by") > 1)
    second.kill()
    shared.source.execute("DELETE FROM notes WHERE id = 1")
    shared.wait_equal()


def test_a_capture_frozen_inside_a_transaction_is_fenced(shared, kafka):
    rows, topic = 30_000, confluent_kafka.TopicPartition(f"{shared.config['stream']['prefix']}-log-shop", 0)
    notes = shared.destination.table("notes")
    shared.sync()
    first = shared.start("capture")
    shared.wait_until(lambda: "capturing here" in first.log)
    shared.start("run")
    with contextlib.closing(confluent_kafka.Consumer(kafka.client_settings | {"group.id": "tests"})) as consumer:
        with shared.source.session() as session:
            session.query(f"BEGIN; INSERT INTO notes SELECT n, repeat('x', 1000) FROM generate_series(3, {rows}) n")
            _, before = consumer.get_watermark_offsets(topic, 60)
            session.query("COMMIT")
        while consumer.get_watermark_offsets(topic, 60)[1] < before + 5:
            first.assert_running()
    first.popen.send_signal(signal.SIGSTOP)
    try:
        shared.source.execute("DELETE FROM notes WHERE id > 10")
        shared.wait_until(lambda: shared.log.count("capturing here") > 1)
        shared.wait_until(lambda: shared.destination.query(f"SELECT count(*) FROM {notes}") == [(rows,)])
    finally:
        first.popen.send_signal(signal.SIGCONT)
    shared.wait_until(lambda: first.log.count("standing by") > 1)
    shared.source.execute("DELETE FROM notes WHERE id = 1")
    shared.wait_equal()
    assert shared("tail", "shop.notes", "--op", "insert", "--json").stdout.count("\n") == rows - 2


def test_large_records_and_transactions(shared):
    noise = "(SELECT string_agg(md5(n::text || id), '') FROM generate_series(1, 150000) n)"
    shared.source.execute(f"UPDATE notes SET body = {noise} WHERE id = 1")
    shared.sync()
    shared.source.execute(
        f"UPDATE notes SET body = {noise} WHERE id = 2",
        "INSERT INTO notes SELECT n, md5(n::text) FROM generate_series(3, 60000) n",
        "ALTER TABLE notes ADD extra int DEFAULT 7",
        "DELETE FROM notes WHERE id > 50",
    )
    shared.sync()


def test_expired_changes_are_mended_by_a_copy(shared, kafka):
    shared.sync()
    shared("pause", "warehouse")
    shared.source.execute(
        "DELETE FROM notes WHERE id = 1", "ALTER TABLE notes ADD extra int", "INSERT INTO notes VALUES (3, 'three', 3)"
    )
    shared("capture", "--once")
    epochs = "SELECT epoch FROM _seam.checkpoints WHERE lane = 1"
    before = shared.destination.query(epochs)
    shared.start()
    # Once it has claimed the last lane, the worker is past the check that it makes as it starts.
    shared.wait_until(lambda: shared.destination.query(epochs) != before)
    expire(shared, kafka, "log-shop")
    expire(shared, kafka, "chunks-shop")
    shared("resume", "warehouse")
    shared.wait_equal()
    assert "no longer holds offset" in shared.log
    assert "copied again" in shared.log
    shared.source.execute("UPDATE notes SET body = 'later'")
    shared.wait_equal()


def test_commands_work_from_another_folder(shared, project):
    elsewhere = project()
    elsewhere.config, elsewhere.source, elsewhere.destination = shared.config, shared.source, shared.destination
    assert "it holds the state" in elsewhere("check").stdout
    shared.start()
    shared.wait_equal()
    shared.wait_until(lambda: elsewhere.table_status("notes"))
    assert elsewhere.status()["sources"][0]["running"]
    elsewhere("pause", "shop.notes")
    shared.wait_until(lambda: elsewhere.table_status("notes")["destinations"][0]["aside"])
    shared.source.execute("UPDATE notes SET body = 'changed' WHERE id = 2")
    shared.wait_until(lambda: "changed" in elsewhere("tail", "shop.notes").stdout)
    assert "changed" not in json.dumps(
        shared.destination.query(f"SELECT body FROM {shared.destination.table('notes')}")
    )
    elsewhere("resume", "shop.notes")
    shared.wait_equal()
    shared.destination.query(f"UPDATE {shared.destination.table('notes')} SET body = 'spoilt' RETURNING id")
    assert "now" in elsewhere("resync", "shop.notes").stdout
    shared.wait_equal()
    elsewhere("verify")
    assert not elsewhere.state_dir.exists()


@destinations("sqlite")
def test_changing_the_partitions_takes_a_new_stream(shared, kafka):
    shared.source.execute("CREATE TABLE tags (id int PRIMARY KEY)", "INSERT INTO tags VALUES (1)")
    shared.sync()
    assert "warning" not in shared.log
    shared.source_config["partitions"] = 2
    assert "its stream was begun with 1" in shared.once(expect=USAGE).stderr
    shared.source.execute("DELETE FROM notes WHERE id = 1", "INSERT INTO tags VALUES (2)")
    use_kafka(shared, kafka)
    shared.once("--adopt")
    shared.compare()
    del shared.config["stream"]
    assert "needs a stream that several machines can read" in shared.once(expect=USAGE).stderr


def test_moving_from_the_folder_to_a_broker_that_wants_a_login(orders, seam, kafka):
    use_kafka(seam, kafka)
    stream = seam.config["stream"]
    stream["url"] = f"kafka://127.0.0.1:{kafka.login_port}"
    login = {"security.protocol": "SASL_PLAINTEXT", "sasl.mechanism": "PLAIN", "sasl.username": "seam"}
    stream["properties"] |= login | {"sasl.password": "not-the-password"}
    assert "sasl.*" in seam("check", expect=FAILED).stderr
    stream["properties"]["sasl.password"] = "open-sesame-17"
    seam.source.execute("DELETE FROM orders WHERE id = 1")
    assert "--adopt" in seam.once(expect=FAILED).stderr
    seam.once("--adopt")
    seam.compare()
    assert seam.source.value("SELECT count(*) FROM pg_replication_slots WHERE database = current_database()") == 1
    assert "not-the-password" not in seam.log


def test_kafka_as_stream_and_destination(shared, kafka):
    name = shared.config["stream"]["prefix"]
    shared.config["sources"] = {name: shared.source_config}
    shared.config["destinations"] = {"bus": {"url": kafka.url}}
    shared.once()
    assert len(kafka.read(f"{name}.public.notes")) == 2
    use_kafka(shared, kafka)
    shared.config["sources"][name]["partitions"] = 2
    assert "in partitions" in shared.once("--adopt", expect=USAGE).stderr
    assert "taking over" not in shared.log
