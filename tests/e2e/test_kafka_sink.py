"""Kafka as a destination."""

import contextlib
import decimal
import json

import confluent_kafka
import pytest
from confluent_kafka.admin import AlterConfigOpType, ConfigEntry, ConfigResource
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer

from harness import FAILED, NEEDS_ATTENTION, USAGE, sources
from harness.registry import PASSWORD, Registry
from harness.topics import Topics

ORDERS = (
    "CREATE TABLE orders (id int PRIMARY KEY, item text, amount int NOT NULL)",
    "INSERT INTO orders VALUES (1, 'apple', 10), (2, 'pear', 20), (3, 'plum', 30)",
)


@pytest.fixture
def topics(project, kafka, source):
    source.execute(*ORDERS)
    return Topics(project, kafka, source)


def test_events_keys_and_partitions(topics, source):
    topics.settings["partitions"] = 5
    source.execute(f"INSERT INTO orders SELECT n, 'x', n FROM {source.series(4, 40)}")
    topics.seam.once()
    source.execute("UPDATE orders SET id = 100 WHERE id = 1", "UPDATE orders SET amount = 21 WHERE id = 2")
    topics.seam.once()
    topics.compare("orders")

    events = topics.events("orders")
    old, new = ([event for event in events if event.key == {"id": key}] for key in (1, 100))
    assert [event.op for event in old + new] == ["r", "d", "-", "c"]
    assert old[1].headers == {"__debezium.newkey": b'{"id":100}'}
    assert new[0].headers == {"__debezium.oldkey": b'{"id":1}'}
    origin = new[0].value["source"]
    assert (origin["db"], origin["schema"], origin["table"]) == (source.name, "public", "orders")
    assert origin["lsn"] > 0 and origin["txId"] > 0
    for message in topics.broker.read(topics.name("orders")):
        assert message.partition() == confluent_kafka.murmur2(message.key(), 5)
    assert "cannot be read back" in topics.seam("verify").stdout
    assert "apple" in topics.seam("log", f"{topics.seam.name}.orders", "1").stdout


def test_each_change_comes_once_under_kills(topics, source):
    """Transactions are cut into parts, and the first copy is open while the table changes."""
    seam, rows, rounds = topics.seam, 3000, 4
    seam.env = {"SEAM_KAFKA_PART_MS": 5, "SEAM_CHUNK_ROWS": 200}
    source.execute("TRUNCATE orders", f"INSERT INTO orders SELECT n, 'x', 0 FROM {source.series(1, rows)}")

    def written():
        return len(topics.broker.read(topics.name("orders"), "read_uncommitted"))

    for _ in range(rounds):
        before, running = written(), seam.start()
        if before:
            source.execute("UPDATE orders SET amount = amount + 1")
        seam.wait_until(lambda before=before: written() > before)
        source.execute("UPDATE orders SET amount = amount + 1")
        running.kill()
    seam.once()

    topics.compare("orders")
    seen = {}
    for event in topics.events("orders"):
        seen.setdefault(event.key["id"], []).append((event.op, event.value["after"]["amount"]))
    for history in seen.values():
        assert history[0][0] == "r"
        assert history[1:] == [("u", amount) for amount in range(1, 2 * rounds)]


def test_changes_held_for_a_voided_copy_still_come(topics, source):
    seam = topics.seam
    seam.once()
    seam("pause", "events")
    source.execute(f"INSERT INTO orders SELECT n, 'x', n FROM {source.series(4, 5)}")
    seam("resync", f"{seam.name}.orders")
    with source.session() as session:
        session.query("BEGIN; LOCK orders")
        running = seam.start()
        seam.wait_until(lambda: seam.table_status("orders").get("copy"))
        session.query("UPDATE orders SET amount = 11 WHERE id = 1; ALTER TABLE orders ADD note text; COMMIT")
    seam("resume", "events")
    seam.wait_until(lambda: topics.compare("orders"))
    running.stop()
    assert topics.ops("orders").replace("r", "") == "ccu"


def test_rows_that_go_without_a_word_get_deletes(topics, source):
    seam = topics.seam
    source.execute(
        "CREATE TABLE stock (id int PRIMARY KEY, at int NOT NULL); INSERT INTO stock VALUES (1, 1), (2, 2), (3, 3)",
        "CREATE TABLE small (id int PRIMARY KEY); INSERT INTO small VALUES (1), (2)",
        "CREATE TABLE heap (n int); INSERT INTO heap VALUES (1), (2)",
    )
    seam.tables["stock"] = {"mode": "merge", "cursor": "at", "capture_deletes": True}
    seam.tables["small"] = {"mode": "full"}
    seam.once()
    source.execute("DELETE FROM stock WHERE id = 1", "DELETE FROM small WHERE id = 1")
    source.transaction("TRUNCATE orders", "INSERT INTO orders VALUES (2, 'again', 1)")
    seam.once()
    for table in ("orders", "stock", "small"):
        topics.compare(table)
    assert (topics.ops("orders"), topics.ops("small"), topics.ops("heap")) == ("rrrd-d-d-c", "rrrd-", "rrtrr")
    assert topics.events("orders")[3].value["before"] == {"id": 1, "item": None, "amount": 0}
    assert all(event.value["after"]["at"] for event in topics.events("stock") if event.op == "r")


@sources("mariadb")
def test_a_cascade_is_reported_and_a_resync_mends_it(topics, source):
    seam = topics.seam
    source.execute(
        "CREATE TABLE parts (id int PRIMARY KEY, o int, FOREIGN KEY (o) REFERENCES orders (id) ON DELETE CASCADE)",
        "INSERT INTO parts VALUES (1, 1), (2, 2)",
    )
    seam.once()
    source.execute("DELETE FROM orders WHERE id = 1")
    assert "the log leaves out the effects of a foreign key" in seam.once().stderr
    assert "events lacks unlogged changes" in seam("status").stdout
    seam("resync", f"{seam.name}.parts")
    seam.once()
    topics.compare("parts")
    assert "lacks" not in seam("status").stdout


def test_without_a_copy_it_starts_where_the_slot_is(topics, source):
    seam = topics.seam
    source.execute(
        "CREATE PUBLICATION old FOR ALL TABLES",
        f"SELECT pg_create_logical_replication_slot('{seam.name}', 'pgoutput')",
        "UPDATE orders SET amount = 11 WHERE id = 1",
    )
    topics.settings["copy"] = False
    seam.source_config.update(slot=seam.name, publication="old")
    assert ": read " not in seam.once().stderr
    source.execute("DELETE FROM orders WHERE id = 2", "CREATE TABLE later (id int PRIMARY KEY)")
    source.execute("INSERT INTO later VALUES (1)")
    seam.once()
    assert topics.ops("orders") == "ud-"
    topics.compare("later")


def test_another_destination_still_gets_its_copy(topics, source, new_destination):
    seam, warehouse = topics.seam, new_destination("sqlite")
    topics.settings["copy"] = False
    seam.destination, warehouse.source = warehouse, seam.name
    seam.config["destinations"]["warehouse"] = {"url": warehouse.url}
    seam.sync()
    source.execute("INSERT INTO orders VALUES (4, 'fig', 40)")
    seam.sync()
    assert topics.ops("orders") == "c"


def test_a_renamed_table_is_copied_into_its_new_topic(topics, source):
    source.execute('CREATE TABLE "a b" (id int PRIMARY KEY); CREATE TABLE "a?b" (id int PRIMARY KEY)')
    topics.seam.once()
    source.execute("ALTER TABLE orders RENAME TO sales")
    topics.seam.once()
    topics.compare("sales")
    admin = topics.broker.admin()
    assert sum(name.startswith(topics.name("a_b")) for name in admin.list_topics(timeout=30).topics) == 2


def test_a_message_that_is_too_large_sets_its_table_aside(topics, source):
    seam = topics.seam
    source.execute("CREATE TABLE files (id int PRIMARY KEY, body text)")
    seam.once()
    source.transaction("INSERT INTO files VALUES (1, repeat('x', 2000000))", "DELETE FROM orders WHERE id = 1")
    log = seam.once(expect=NEEDS_ATTENTION).stderr
    assert f"{seam.name}.files to events" in log and "max.message.bytes" in log
    assert topics.ops("orders") == "rrrd-"

    larger = ConfigEntry("max.message.bytes", "5000000", incremental_operation=AlterConfigOpType.SET)
    admin, topic = topics.broker.admin(), ConfigResource("topic", topics.name("files"), incremental_configs=[larger])
    admin.incremental_alter_configs([topic])[topic].result()
    seam.once()
    topics.compare("files")


def test_confluents_deserializer_reads_avro(topics, source, cleanup):
    seam, registry = topics.seam, cleanup.enter_context(contextlib.closing(Registry()))
    topics.settings["schema_registry"] = registry.url
    topics.decode = AvroDeserializer(SchemaRegistryClient({"url": registry.url}))
    source.execute(
        """CREATE TABLE "odd one" ("1st" text, "é" real, flag boolean, price numeric(8,2), a numeric, b numeric,
            list int[], raw bytea, day date, f float8, PRIMARY KEY (price, "1st"));
        INSERT INTO "odd one" VALUES ('k', 1.5, true, -12.34, 0.5, NULL, '{1,NULL}', '\\xff', '1970-01-03', -0.25)"""
    )
    seam.once()
    source.execute('TRUNCATE "odd one"', "ALTER TABLE orders ADD note text, DROP item, ALTER amount TYPE bigint")
    source.execute("INSERT INTO orders VALUES (4, 40, 'new')")
    seam.once()
    row, gone, _ = topics.events("odd_one")
    key = {"price": decimal.Decimal("-12.34"), "_1st": "k"}
    assert row.key == gone.key == key
    values = {"_": 1.5, "flag": True, "a": {"scale": 1, "value": b"\5"}, "b": None, "list": [1, None], "raw": b"\xff"}
    assert row.value["after"] == key | values | {"day": 2, "f": -0.25}
    assert gone.value["before"] == dict.fromkeys(row.value["after"]) | key
    assert topics.events("orders")[-1].value["after"] == {"id": 4, "amount": 40, "note": "new"}

    source.execute("ALTER TABLE orders DROP note, ADD note boolean", "UPDATE orders SET note = true WHERE id = 4")
    assert "the schema registry answered 409" in seam.once(expect=NEEDS_ATTENTION).stderr
    registry.backward = False
    seam("resync", "--needed")
    seam.once()
    assert topics.events("orders")[-1].value["after"]["note"] is True
    assert PASSWORD not in seam.log + json.dumps(seam.status())


def test_logins_properties_and_owners(topics, source, project):
    seam = topics.seam
    properties = {"security.protocol": "SASL_PLAINTEXT", "sasl.mechanism": "PLAIN", "sasl.username": "seam"}
    topics.settings.update(url=f"kafka://127.0.0.1:{topics.broker.login_port}", properties=properties)
    properties["sasl.password"] = "not-the-one-99"
    assert "sasl.*" in seam.once(expect=FAILED).stderr
    properties["sasl.password"] = "open-sesame-17"
    seam.once()
    topics.compare("orders")
    assert "not-the-one-99" not in seam.log

    other = project(source, None, seam.name)
    other.config["destinations"] = {"events": {"url": topics.broker.url}}
    assert "owned by another seam" in other.once(expect=FAILED).stderr
    other.config["destinations"]["events"]["properties"] = {"isolation.level": "read_uncommitted"}
    assert "itself" in other.once(expect=(FAILED, USAGE)).stderr
    other.config["destinations"] = {"events": {"url": "sqlite:x.db", "copy": False}}
    assert 'has no setting "copy"' in other.once(expect=USAGE).stderr
