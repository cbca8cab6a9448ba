"""Real Debezium and seam follow the same changes, and must write the same messages."""

import json
import subprocess
from pathlib import Path

from harness import wait_until
from harness.kafka import JAVA
from harness.servers import CACHE
from harness.topics import Topics

# A type, and values of it. Each value is in a copied row, an inserted one and an old one.
POSTGRES = {
    "boolean": ["true", "false"],
    "smallint": ["-32768", "7"],
    "integer": ["2147483647", "-1"],
    "bigint": ["-9223372036854775808", "5"],
    "oid": ["4000000000"],
    "real": ["0.1", "-1e20", "'NaN'"],
    "double precision": ["0.1", "1e300", "'-Infinity'"],
    "numeric(10,2)": ["-12.34", "0", "1.28"],
    "numeric(50,10)": ["-1234567890123456789012345678901234567890.0123456789", "1.5"],
    "numeric": ["-0.001", "1200", "1.50"],
    "money": ["1234.56", "-0.05"],
    "text": [r"E'a\n\"é😀\\\x01'", "''"],
    "varchar(10)": ["'abc'"],
    "char(5)": ["'ab'"],
    "bytea": [r"'\x00ff10'", "''"],
    "date": ["'2024-02-29'", "'1969-12-31'"],
    "time": ["'12:30:00.000025'", "'00:00'"],
    "time(3)": ["'23:59:59.999'"],
    "time(0)": ["'01:02:03'"],
    "timetz": ["'12:30:00.25+02'", "'23:00:01-05:30'"],
    "timestamp": ["'2024-02-29 12:30:00.123456'", "'1969-12-31 23:59:59.5'", "'infinity'", "'-infinity'"],
    "timestamp(3)": ["'2024-02-29 12:30:00.123'", "'1960-01-01'", "'infinity'", "'-infinity'"],
    "timestamp(0)": ["'2024-02-29 12:30:01'"],
    "timestamptz": ["'2024-02-29 12:30:00.12+02'", "'1969-01-01 00:00+00'", "'-infinity'"],
    "timestamptz(3)": ["'2024-02-29 12:30:00.12+02'", "'2024-02-29 12:30+00'"],
    "interval": ["'1 year 2 months 3 days 04:05:06.7'", "'-1 day'"],
    "uuid": ["'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'"],
    "json": ["""'{"b":  1}'"""],
    "jsonb": ["""'{"b":1,"a":[]}'"""],
    "xml": ["'<a>b</a>'"],
    "inet": ["'10.0.0.1/8'"],
    "cidr": ["'10.0.0.0/8'"],
    "macaddr": ["'08:00:2b:01:02:03'"],
    "int4range": ["'[1,5)'"],
    "bit(1)": ["B'1'", "B'0'"],
    "bit(12)": ["B'101000000011'", "B'000000000001'"],
    "varbit": ["B'110'"],
    "mood": ["'glad'"],
    "integer[]": ["'{1,NULL,-3}'", "'{}'"],
    "text[]": [r"""'{a,"b, \"c\"",NULL,"NULL",""}'"""],
    "boolean[]": ["'{t,f}'"],
    "float8[]": ["'{1.5,2}'"],
    "numeric(6,2)[]": ["'{1.5,-2}'"],
    "uuid[]": ["'{a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11}'"],
    "date[]": ["'{2024-02-29}'"],
    "timestamp[]": ["'{2024-02-29 12:30:00.5}'"],
}
MYSQL = {
    "tinyint": ["-128"],
    "tinyint(1)": ["1", "0"],
    "tinyint unsigned": ["255"],
    "smallint": ["-32768"],
    "smallint unsigned": ["65535"],
    "mediumint": ["-8388608"],
    "int": ["-1"],
    "int unsigned": ["4294967295"],
    "bigint": ["-9223372036854775808"],
    "bigint unsigned": ["9223372036854775807"],
    "float": ["1.5", "0.1"],
    "double": ["0.1", "-1e300"],
    "decimal(10,2)": ["-12.34", "0", "1.28"],
    "decimal(50,10)": ["-1234567890123456789012345678901234567890.0123456789", "1.5"],
    "char(5)": ["'ab'"],
    "varchar(20)": ["'é😀\"'", "''"],
    "text": ["'long'"],
    "binary(4)": ["x'01020304'", "x'01'"],
    "varbinary(8)": ["x'00ff'"],
    "blob": ["x'00ff10'"],
    "bit(1)": ["1", "0"],
    "bit(12)": ["2563", "1"],
    "enum('a','b')": ["'b'"],
    "set('a','b','c')": ["'a,c'", "''"],
    "json": ["""'{"b": 1, "a": ["x y", null]}'"""],
    "year": ["2024"],
    "date": ["'2024-02-29'", "'1969-12-31'"],
    "time": ["'12:30:01'", "'-838:59:59'"],
    "time(6)": ["'12:30:00.000025'"],
    "datetime": ["'2024-02-29 12:30:01'"],
    "datetime(3)": ["'2024-02-29 12:30:00.123'"],
    "datetime(6)": ["'1969-12-31 23:59:59.000005'"],
    "timestamp": ["'2024-02-29 12:30:00'"],
    "timestamp(3)": ["'2024-02-29 12:30:00.12'", "'2024-02-29 12:30:00'"],
    "timestamp(6)": ["'2024-02-29 12:30:00.000001'"],
}
LARGE = "(SELECT string_agg(md5(n::text), '') FROM generate_series(1, 300) n)"
TABLES = ("kinds", "plain", "last")


def insert(types, first):
    rows = (
        ", ".join([str(first + n), *(values[n] if n < len(values) else "NULL" for values in types.values())])
        for n in range(4)
    )
    return "INSERT INTO kinds VALUES " + ", ".join(f"({row})" for row in rows)


def prepare(source, types):
    if source.is_postgres:
        source.execute("CREATE TYPE mood AS ENUM ('sad', 'glad')")
    columns = ", ".join(f"{source.quote(name)} {name} NULL" for name in types)
    source.execute(
        f"CREATE TABLE kinds (id int PRIMARY KEY, {columns})",
        "CREATE TABLE plain (a int, b varchar(9), body text, name varchar(9) NOT NULL, n int NOT NULL,"
        " PRIMARY KEY (b, a))",
        "CREATE TABLE last (id int PRIMARY KEY)",
        insert(types, 1),
        "INSERT INTO last VALUES (1)",
    )
    if source.is_postgres:
        source.execute("ALTER TABLE kinds REPLICA IDENTITY FULL", "CREATE PUBLICATION dbz_publication FOR ALL TABLES")


def change(source, types):
    source.execute(
        insert(types, 11),
        "UPDATE kinds SET text = 'new' WHERE id > 10",
        "DELETE FROM kinds WHERE id < 10",
        f"INSERT INTO plain VALUES (1, 'k', {LARGE if source.is_postgres else repr('small')}, 'first', 1)",
        "UPDATE plain SET n = 2",
        "UPDATE plain SET a = 2",
        "DELETE FROM plain",
        "INSERT INTO last VALUES (2)",
    )


def configure(topics, folder):
    source, name = topics.source, topics.seam.name
    settings = {
        "name": name,
        "topic.prefix": name,
        "database.hostname": "127.0.0.1",
        "database.port": source.port,
        "database.user": source.user,
        "database.password": "",
        "offset.storage": "org.apache.kafka.connect.storage.MemoryOffsetBackingStore",
        "converter.schemas.enable": "true",
        "record.processing.threads": 1,
        "poll.interval.ms": 50,
    }
    if source.is_postgres:
        settings["connector.class"] = "io.debezium.connector.postgresql.PostgresConnector"
        settings |= {"database.dbname": source.name, "plugin.name": "pgoutput", "slot.name": name}
    else:
        settings["connector.class"] = "io.debezium.connector.mysql.MySqlConnector"
        settings["schema.history.internal"] = "io.debezium.relational.history.MemorySchemaHistory"
        settings |= {"database.include.list": source.name, "database.server.id": 77, "include.schema.changes": "false"}
    path = folder / f"{name}.properties"
    path.write_text("".join(f"{key}={value}\n" for key, value in settings.items()))
    return path


def facts(key, value, headers):
    """What must be equal, flat, so that a failure names the column."""
    found = {"key": list(key["payload"].items()), "headers": [name for name in headers if "context" not in name]}
    if not value:
        return found
    payload = value["payload"]
    found |= {"op": payload["op"], "envelope": list(payload), "source": list(payload["source"])}
    found |= {name: payload["source"].get(name) for name in ("connector", "name", "db", "schema", "table")}
    for side in ("before", "after"):
        found |= {(side, column): held for column, held in (payload[side] or {None: None}).items()}
    for field in value["schema"]["fields"][0]["fields"]:
        meaning = field.get("name", "").replace("io.debezium.data.EnumSet", "").replace("io.debezium.data.Enum", "")
        found["type", field["field"]] = (field["type"], meaning)
    return found


def test_debezium_writes_the_same(project, kafka, database, cleanup, tmp_path):
    pairs = [
        (Topics(project, kafka, database("postgres")), POSTGRES),
        (Topics(project, kafka, database("mysql")), MYSQL),
    ]
    for topics, types in pairs:
        prepare(topics.source, types)
        topics.settings["json_schemas"] = True
    program = Path(__file__).parents[1] / "java/Record.java"
    files = [configure(topics, tmp_path) for topics, _ in pairs]
    output, log = tmp_path / "debezium.json", tmp_path / "debezium.log"
    command = [*JAVA, "-Duser.timezone=UTC", "-Dfile.encoding=UTF-8", "-cp", f"{CACHE}/debezium/*", program, *files]
    with open(output, "wb") as out, open(log, "wb") as errors:
        debezium = cleanup.enter_context(subprocess.Popen(command, stdout=out, stderr=errors))
    cleanup.callback(debezium.kill)

    def theirs(topic):
        assert debezium.poll() is None and " ERROR " not in log.read_text(), log.read_text()[-3000:]
        lines = output.read_bytes().split(b"\n")[:-1]
        return [message for message in map(json.loads, lines) if message["topic"] == topic]

    for topics, types in pairs:
        topics.seam.once()
        wait_until(lambda topics=topics: all(theirs(topics.name(table)) for table in ("kinds", "last")), timeout=180)
        change(topics.source, types)
        topics.seam.once()

    differences = set()
    for topics, _ in pairs:
        wait_until(lambda topics=topics: len(theirs(topics.name("last"))) == 2)
        for table in TABLES:
            ours = [facts(*event[:3]) for event in topics.events(table)]
            wanted = [facts(found["key"], found["value"], found["headers"]) for found in theirs(topics.name(table))]
            for a, b in zip(ours, wanted, strict=True):
                differences |= {
                    f"{topics.source.kind} {table} {a.get('op')} {fact}: {a.get(fact)!r}, not {b.get(fact)!r}"
                    for fact in a | b
                    if a.get(fact) != b.get(fact)
                }
    assert not differences, "\n".join(sorted(differences))
