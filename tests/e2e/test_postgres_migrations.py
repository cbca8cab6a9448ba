"""Random migrations, read from the log long after the catalog has moved on. Few names and types are used, so that
columns are easy to mistake for each other. seam may ask for a re-sync, but must never be wrong without one."""

import itertools
import os
import random

import psycopg2
import pytest

from harness import NEEDS_ATTENTION, sources

SEEDS = range(int(os.environ.get("SEAM_MIGRATION_SEEDS", "2")))
STATEMENTS = [
    *["INSERT INTO t (id, {a}) VALUES ({n}, {n})", "UPDATE t SET {a} = {n} WHERE id % 3 = {n} % 3"] * 5,
    *["ALTER TABLE t ADD {a} int", "ALTER TABLE t ADD {a} int DEFAULT {n}", "ALTER TABLE t RENAME {a} TO {b}"] * 3,
    *["ALTER TABLE t DROP {a} CASCADE"] * 3,
    "ALTER TABLE t ADD {a} bigint GENERATED ALWAYS AS ({b} + {n}) STORED",
    "ALTER TABLE t ALTER {a} DROP EXPRESSION",
    "ALTER TABLE t ALTER {a} DROP DEFAULT",
    "ALTER TABLE t ALTER {a} TYPE bigint",
    "ALTER TABLE t ALTER {a} TYPE int USING {a} + 1",
    "ALTER TABLE t REPLICA IDENTITY DEFAULT",
    "DELETE FROM t WHERE id % 7 = {n} % 7",
    "UPDATE t SET id = {n} WHERE id = (SELECT min(id) FROM t)",
    "VACUUM FULL t",
]


@sources("postgres", "postgres18")
@pytest.mark.parametrize("seed", SEEDS)
def test_random_migrations_never_drift(seam, source, seed):
    chance, numbers, done = random.Random(f"{source.kind} {seed}"), itertools.count(10), []
    source.execute(f"CREATE TABLE t (id int PRIMARY KEY, a int, b int) {'PARTITION BY HASH (id)' * (seed % 2)}")
    for part in range(seed % 2 * 2):
        source.execute(f"CREATE TABLE t{part} PARTITION OF t FOR VALUES WITH (MODULUS 2, REMAINDER {part})")
    source.execute("INSERT INTO t SELECT n, n, -n FROM generate_series(1, 9) n")
    seam.sync()
    for _ in range(6):
        with source.session() as session:
            for _ in range(chance.randrange(5, 30)):
                a, b = chance.sample("abcd", 2)
                statement = chance.choice(STATEMENTS).format(a=a, b=b, n=next(numbers))
                try:
                    session.query(statement)
                except psycopg2.Error:
                    continue
                done.append(statement)
        print(*done, "-- sync", sep=";\n")
        done.clear()
        if seam.once(expect=(0, NEEDS_ATTENTION)).returncode == NEEDS_ATTENTION:
            seam("resync", "--needed")
            seam.once()
        seam.compare()
