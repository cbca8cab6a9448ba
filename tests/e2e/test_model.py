"""Random writes, schema changes, re-syncs, pauses, kills and batch cuts, checked against a model of the destination.

SEAM_TEST_SEEDS (such as 1-50) and SEAM_TEST_STEPS make it long.
"""

import os
import random
import time
from collections import defaultdict

import pytest

from harness import DESTINATIONS, NEEDS_ATTENTION, compare, sources

FIRST, _, LAST = os.environ.get("SEAM_TEST_SEEDS", "1-2").partition("-")
STEPS = int(os.environ.get("SEAM_TEST_STEPS", "120"))
KEYS = range(1, 25)


class Table:
    """Writes to a table, and knows what its mirror and history must hold. Each write has a `stamp` of its own."""

    def __init__(self, name: str, chance: random.Random):
        self.name, self.chance = name, chance
        self.extras: dict[str, str] = {}  # columns that come and go, with their types
        self.count = 0
        self.live: dict[int, int] = {}
        self.deleted: dict[int, int] = {}
        self.history: dict[int, list[tuple[int, bool]]] = defaultdict(list)  # stamp, and whether it is a delete

    def create(self) -> str:
        return f"CREATE TABLE {self.name} (id int PRIMARY KEY, stamp int, body text)"

    def write(self, touched: set[int]) -> str:
        """One statement. `touched` gathers the keys of its transaction."""
        free = [key for key in KEYS if key not in self.live]
        # A row that lives only within one transaction is no change, so none is made.
        settled = [key for key in self.live if self._was_live(key)]
        action = self.chance.choice(
            ["insert"] * 3 * bool(free)
            + ["update"] * 4 * bool(self.live)
            + ["delete"] * bool(settled)
            + ["move"] * bool(settled and free)
        )
        stamp = self._next()
        if action == "insert":
            key, values = self.chance.choice(free), {"stamp": stamp, **self._values(1)}
            self._put(key, stamp, touched)
            cells = ", ".join(map(str, values.values()))
            return f"INSERT INTO {self.name} (id, {', '.join(values)}) VALUES ({key}, {cells})"
        key = self.chance.choice(list(self.live) if action == "update" else settled)
        if action != "update":
            self._remove(key, touched)
        if action == "delete":
            return f"DELETE FROM {self.name} WHERE id = {key}"
        target = self.chance.choice(free) if action == "move" else key
        self._put(target, stamp, touched)
        values = {"id": target, "stamp": stamp, **self._values(0.3)}
        return f"UPDATE {self.name} SET {', '.join(f'{c} = {v}' for c, v in values.items())} WHERE id = {key}"

    def truncate(self, touched: set[int]) -> str:
        for key in list(self.live):
            self._remove(key, touched)
        return f"TRUNCATE {self.name}"

    def commit(self, touched: set[int]) -> None:
        for key in touched:
            self.history[key].append((self.live[key], False) if key in self.live else (self.deleted[key], True))

    def alter(self, is_postgres: bool) -> str:
        action = self.chance.choice(["add", "rename", "widen", "drop"] if self.extras else ["add"])
        new = f"c{self._next()}"
        if action == "add":
            self.extras[new] = "int"
            return f"ALTER TABLE {self.name} ADD {new} int {self.chance.choice(['', 'DEFAULT 7'])}"
        old = self.chance.choice(list(self.extras))
        if action == "widen":
            self.extras[old] = "bigint"
            return f"ALTER TABLE {self.name} " + (f"ALTER {old} TYPE bigint" if is_postgres else f"MODIFY {old} bigint")
        kind = self.extras.pop(old)
        if action == "drop":
            return f"ALTER TABLE {self.name} DROP {old}"
        self.extras[new] = kind
        return f"ALTER TABLE {self.name} RENAME COLUMN {old} TO {new}"

    def check(self, destination, with_history: bool, repaired: bool) -> None:
        assert dict(destination.live(self.name, "id, stamp")) == self.live
        assert dict(destination.deleted(self.name, "id, stamp")) == self.deleted
        if not with_history:
            return
        found = defaultdict(list)
        for key, stamp, op in destination.history(self.name, "id, stamp, _weld_op"):
            # A repair may add a version that only fills in a column whose value the log did not tell.
            if not (repaired and found[key][-1:] == [(stamp, False)] and op != "delete"):
                found[key].append((stamp, op == "delete"))
        assert found == self.history
        current = destination.rows(f"{self.name}__history", "id, stamp, body", "_weld_valid_to IS NULL")
        assert current == destination.live(self.name, "id, stamp, body")

    def _next(self) -> int:
        self.count += 1
        return self.count

    def _was_live(self, key: int) -> bool:
        return key in self.history and not self.history[key][-1][1]

    def _values(self, share: float) -> dict[str, object]:
        # The large body does not compress, so PostgreSQL stores it out of line and leaves it out of updates.
        values = {"body": self.chance.choice(["NULL", "'short'", f"'{self.chance.randbytes(2500).hex()}'"])}
        for column, kind in self.extras.items():
            values[column] = self.chance.choice(["NULL", self.chance.getrandbits(31 if kind == "int" else 63)])
        return {column: value for column, value in values.items() if self.chance.random() < share}

    def _put(self, key: int, stamp: int, touched: set[int]) -> None:
        self.live[key] = stamp
        self.deleted.pop(key, None)
        touched.add(key)

    def _remove(self, key: int, touched: set[int]) -> None:
        self.deleted[key] = self.live.pop(key)
        touched.add(key)


class Run:
    def __init__(self, seam, warehouses: list, seed: int):
        self.seam, self.source, self.warehouses = seam, seam.source, warehouses
        self.chance = random.Random(seed)
        self.tables = [Table(name, self.chance) for name in ("kept", "plain")]
        self.process = None
        self.paused: set[str] = set()
        self.altered = self.repaired = False
        self.source.execute(*(table.create() for table in self.tables))
        seam.tables["kept"] = {"history": True}
        seam.once()

    def step(self) -> None:
        weights = {self.transact: 60, self.roll_back: 3, self.truncate: 2, self.alter: 5, self.resync: 4}
        weights |= {self.start_or_kill: 12, self.pause_or_resume: 4, self.settle: 2}
        [action] = self.chance.choices(list(weights), list(weights.values()))
        print(action.__name__)
        action()

    def transact(self) -> None:
        touched = {table: set() for table in self.tables}
        tables = self.chance.choices(self.tables, k=self.chance.choice((1, 1, 3, 12)))
        self._execute("BEGIN", *(table.write(touched[table]) for table in tables), "COMMIT")
        for table, keys in touched.items():
            table.commit(keys)

    def roll_back(self) -> None:
        self._execute("BEGIN", f"DELETE FROM {self.chance.choice(self.tables).name}", "ROLLBACK")

    def truncate(self) -> None:
        table, touched = self.chance.choice(self.tables), set()
        self._execute(table.truncate(touched))
        table.commit(touched)

    def alter(self) -> None:
        # One change of schema can hide another from a reader that is behind; the cases cover that.
        if self.altered:
            self.settle()
        self._execute(self.chance.choice(self.tables).alter(self.source.is_postgres))
        self.altered = True

    def resync(self) -> None:
        self.seam("resync", f"shop.{self.chance.choice(self.tables).name}")

    def pause_or_resume(self) -> None:
        name = self.chance.choice(["shop.kept", "shop.plain", *self.seam.config["destinations"]])
        self.seam("resume" if name in self.paused else "pause", name)
        self.paused ^= {name}

    def start_or_kill(self) -> None:
        if self.process:
            time.sleep(self.chance.uniform(0, 0.4))
            self.process.kill()
            self.process = None
        else:
            self.seam.env["SEAM_BATCH_BYTES"] = self.chance.choice((1, 3_000, 50_000, 10_000_000))
            self.seam.env["SEAM_CHUNK_ROWS"] = self.chance.choice((3, 1000))
            self.process = self.seam.start()
            time.sleep(self.chance.uniform(0, 0.3))

    def settle(self) -> None:
        if self.process:
            self.start_or_kill()
        while self.paused:
            self.seam("resume", self.paused.pop())
        if self.seam.once(expect=(0, NEEDS_ATTENTION) if self.altered else 0).returncode:
            self.seam("resync", "--needed")
            self.seam.once()
            self.repaired = True
        self.altered = False
        for warehouse in self.warehouses:
            compare(self.source, warehouse)
            for table in self.tables:
                table.check(warehouse, table.name == "kept", self.repaired)

    def _execute(self, *statements: str) -> None:
        print(*(f"  {statement:.120}" for statement in statements), sep="\n")
        self.source.execute(*statements)


@sources("postgres", "mariadb")
@pytest.mark.parametrize("seed", range(int(FIRST), int(LAST or FIRST) + 1))
@pytest.mark.timeout(300 + STEPS)
def test_destinations_match_the_model(source, new_destination, project, seed):
    seam = project(source)
    warehouses = {kind: new_destination(kind) for kind in DESTINATIONS}
    seam.config["destinations"] = {f"to_{kind}": {"url": each.url} for kind, each in warehouses.items()}
    run = Run(seam, list(warehouses.values()), seed)
    for _ in range(STEPS):
        run.step()
    run.settle()
    seam("verify")
