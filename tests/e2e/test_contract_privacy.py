"""The clear values of blocked and hashed columns go nowhere, whichever the destination."""

import hmac

import pytest

from harness import DESTINATIONS, FAILED, NEEDS_ATTENTION, USAGE, destinations, sources

KEY = "a key for the tests, long enough to be one"
COLUMNS = "id int PRIMARY KEY, name varchar(40), email varchar(40), ssn varchar(40)"
everywhere = destinations(*DESTINATIONS)
both_sources = sources("postgres", "mariadb")


def hashed(text: str, key: str = KEY) -> str:
    return hmac.new(key.encode(), text.encode(), "sha256").hexdigest()


def person(n: int) -> str:
    """Every private value holds the word SECRET."""
    return f"({n}, 'public-{n}', 'SECRET-é{n}@example.com', 'SECRET-ssn-{n}')"


def assert_no_leak(seam, expect: int | tuple[int, ...] = 0) -> None:
    """Looks between capture and apply too, since the rows of a copy leave the stream once they are staged."""
    seam("capture", "--once", expect=expect)
    stored = seam.stored()
    assert "public-" in stored, "the search must be able to see values"
    seam.once(expect=expect)
    places = {"stream": stored, "state": seam.stored(), "destination": seam.destination.dump()}
    places |= {"tail": seam("tail").stdout, "status": str(seam.status()), "log": seam.log}
    assert [place for place, text in places.items() if "SECRET" in text or KEY in text] == []


@pytest.fixture
def customers(seam, source):
    seam.config["hash_key"] = "${HASH_KEY}"
    seam.env["HASH_KEY"] = KEY
    seam.tables["customers"] = {"hash": ["email"], "block": ["ssn"], "history": True}
    source.execute(f"CREATE TABLE customers ({COLUMNS})", f"INSERT INTO customers VALUES {person(1)}, {person(2)}")


@everywhere
@both_sources
def test_block_and_hash_in_copy_and_log(customers, seam, source, destination):
    if source.is_postgres:
        source.execute("ALTER TABLE customers REPLICA IDENTITY FULL")
    assert_no_leak(seam)
    source.execute(f"INSERT INTO customers VALUES {person(3)}, (4, 'public-4', NULL, NULL)")
    source.execute("UPDATE customers SET name = 'public-new' WHERE id = 1", "DELETE FROM customers WHERE id = 2")
    assert_no_leak(seam)
    emails = [(n, hashed(f"SECRET-é{n}@example.com")) for n in (1, 2, 3)]
    assert destination.rows("customers", "id, email") == [*emails, (4, None)]
    assert "ssn" not in destination.columns("customers") + destination.columns("customers__history")
    seam("verify")


@everywhere
def test_hashed_keys_merge_and_join_across_sources(seam, source, database, destination):
    other = database("mariadb")
    seam.config["hash_key"] = KEY
    seam.tables["users"] = {"hash": ["id", "email"]}
    seam.config["sources"]["crm"] = {"url": other.url, "tables": {"users": {"hash": ["id", "email"]}}}
    for each in (source, other):
        each.execute("CREATE TABLE users (id int, email varchar(40), n int, PRIMARY KEY (id, email))")
        each.execute("INSERT INTO users VALUES (1, 'a', 1), (2, 'b', 2), (3, 'c', 3)")
    seam.once()
    for each in (source, other):
        each.execute("UPDATE users SET n = 4 WHERE id = 1", "UPDATE users SET email = 'z' WHERE id = 2")
        each.execute("DELETE FROM users WHERE id = 3")
    seam.once()
    for name in ("shop", "crm"):
        live = f"SELECT id, email, n FROM {destination.table('users', name)} WHERE _weld_deleted_at IS NULL ORDER BY n"
        assert destination.query(live) == [(hashed("2"), hashed("z"), 2), (hashed("1"), hashed("a"), 4)]


@everywhere
def test_rules_added_later_reach_deleted_rows_and_history(customers, seam, source, destination):
    rules, seam.tables["customers"] = seam.tables["customers"], {"history": True}
    seam.sync()
    source.execute("UPDATE customers SET email = 'SECRET-new' WHERE id = 1", "DELETE FROM customers WHERE id = 2")
    seam.sync()
    seam.tables["customers"] = rules
    seam.once()
    assert "SECRET" not in destination.dump()
    assert destination.rows("customers", "id, email") == [
        (1, hashed("SECRET-new")),
        (2, hashed("SECRET-é2@example.com")),
    ]
    assert destination.history("customers", "email")[:2] == [
        (hashed("SECRET-é1@example.com"),),
        (hashed("SECRET-new"),),
    ]
    seam("verify")


def test_lifting_a_rule_brings_the_values(customers, seam):
    seam.once()
    seam.tables["customers"] = {"history": True}
    if seam.once(expect=(0, NEEDS_ATTENTION)).returncode:
        seam("resync", "--needed")
        seam.once()
    seam.compare()


@both_sources
def test_a_renamed_column_or_table_stays_private(customers, seam, source, destination):
    seam.once()
    source.execute("ALTER TABLE customers RENAME COLUMN ssn TO tax_id", f"INSERT INTO customers VALUES {person(3)}")
    source.execute("ALTER TABLE customers RENAME COLUMN email TO mail", f"INSERT INTO customers VALUES {person(4)}")
    assert_no_leak(seam)
    assert destination.rows("customers", "mail", "id = 4") == [(hashed("SECRET-é4@example.com"),)]
    source.execute("ALTER TABLE customers RENAME TO clients", f"INSERT INTO clients VALUES {person(5)}")
    assert_no_leak(seam)
    seam("resync", "shop")
    assert_no_leak(seam)
    assert len(destination.live("clients", "id")) == 5


@both_sources
def test_a_shadow_table_inherits_the_rules(customers, seam, source, destination):
    seam.once()
    source.execute(f"CREATE TABLE _customers_gho ({COLUMNS}, extra int)")
    source.execute("INSERT INTO _customers_gho SELECT customers.*, 7 FROM customers")
    assert_no_leak(seam)
    source.execute("ALTER TABLE customers RENAME TO _customers_del", "ALTER TABLE _customers_gho RENAME TO customers")
    source.execute("UPDATE customers SET ssn = 'SECRET-later', extra = 8 WHERE id = 1")
    source.execute("UPDATE _customers_del SET ssn = 'SECRET-old'")
    assert_no_leak(seam)
    assert destination.live("customers", "id, extra") == [(1, 8), (2, 7)]


def test_a_detached_partition_stays_private(customers, seam, source):
    source.execute(
        "DROP TABLE customers",
        f"CREATE TABLE customers ({COLUMNS}) PARTITION BY RANGE (id)",
        "CREATE TABLE early PARTITION OF customers FOR VALUES FROM (0) TO (10)",
        "CREATE TABLE late PARTITION OF customers DEFAULT",
        f"INSERT INTO customers VALUES {person(1)}, {person(11)}",
    )
    seam.once()
    source.execute(f"INSERT INTO customers VALUES {person(12)}", "ALTER TABLE customers DETACH PARTITION early")
    source.execute(f"INSERT INTO early VALUES {person(2)}")
    assert_no_leak(seam)


@pytest.mark.parametrize("mode", [{"mode": "full"}, {"mode": "merge", "cursor": "id"}], ids=["full", "merge"])
def test_scheduled_copies_are_private_too(customers, seam, source, mode):
    seam.tables["customers"] |= mode
    seam.once()
    source.execute(f"INSERT INTO customers VALUES {person(3)}")
    assert_no_leak(seam)


def test_a_changed_hash_key_is_noticed(customers, seam, source, destination):
    seam.once()
    seam.env["HASH_KEY"] = other_key = KEY.upper()
    source.execute(f"INSERT INTO customers VALUES {person(3)}")
    done = seam.once(expect=(FAILED, USAGE, NEEDS_ATTENTION))
    assert "hash_key" in done.stderr + str(seam.status())
    seam("resync", "shop.customers")
    seam.once()
    wanted = [(n, hashed(f"SECRET-é{n}@example.com", other_key)) for n in (1, 2, 3)]
    assert destination.live("customers", "id, email") == wanted


def test_a_misspelt_rule_stops_before_anything_is_read(customers, seam, destination):
    seam.tables["customers"]["block"] = ["snn"]
    assert '"ssn"' in seam.once(expect=USAGE).stderr
    assert "SECRET" not in seam.stored() + destination.dump()


@sources("postgres", "mariadb")
@pytest.mark.parametrize("from_the_start", [True, False])
def test_a_column_renamed_in_a_shadow_table_stays_private(seam, source, destination, from_the_start):
    source.execute("CREATE TABLE people (id int PRIMARY KEY, ssn text)", "INSERT INTO people VALUES (1, '078-05-1120')")
    seam.tables["people"] = {"block": ["ssn"]}
    if not from_the_start:
        seam.once()
    source.execute(
        "CREATE TABLE _people_gho (id int PRIMARY KEY, tax_id text)", "INSERT INTO _people_gho SELECT * FROM people"
    )
    seam.once()
    source.execute("ALTER TABLE people RENAME TO _people_del", "ALTER TABLE _people_gho RENAME TO people")
    source.execute("INSERT INTO people VALUES (2, '078-05-1121')")
    seam.once()
    assert destination.live("people", "id") == [(1,), (2,)]
    assert "078-05" not in seam.stored() + destination.dump()
