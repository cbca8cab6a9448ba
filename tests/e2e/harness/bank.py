"""Money that moves between accounts: a workload in which half a transaction, or one applied twice, shows."""

import contextlib
import itertools
import random
import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from .project import Seam

ACCOUNTS = 200


class Bank:
    def __init__(self, seam: Seam):
        self.seam, self.source, self.destination = seam, seam.source, seam.destination
        self._numbers = itertools.count(1)
        self.source.execute(
            "CREATE TABLE accounts (id int PRIMARY KEY, balance bigint, version int)",
            "CREATE TABLE transfers (id int PRIMARY KEY, payer int, payee int)",
            f"INSERT INTO accounts SELECT n, 0, 0 FROM {self.source.series(1, ACCOUNTS)}",
        )
        seam.tables["accounts"] = {"history": True}
        seam.sync()

    def arrived(self) -> int:
        """How many transfers the destination has. Fails if it shows part of one."""
        table = self.destination.table
        [(balance, versions, transfers)] = self.destination.query(
            f"SELECT sum(balance), sum(version), (SELECT count(*) FROM {table('transfers')}) FROM {table('accounts')}"
        )
        assert (balance, versions) == (0, 2 * transfers), "a reader saw half a transaction"
        return transfers

    def wait_for_progress(self) -> None:
        before = self.arrived()
        self.seam.wait_until(lambda: self.arrived() > before)

    @contextlib.contextmanager
    def traffic(self, watched: bool = True) -> Iterator[None]:
        """Two writers at the source and, if `watched`, a reader at the destination."""
        stop = threading.Event()
        with ThreadPoolExecutor(3) as pool:
            jobs = [pool.submit(job, stop) for job in [self._write, self._write] + [self._watch] * watched]
            try:
                yield
            finally:
                stop.set()
        for job in jobs:
            job.result()

    def kill_repeatedly(self, kills: int, *command: str, seed: int = 1) -> None:
        """Kills by turns while seam starts and while it is at work."""
        chance = random.Random(seed)
        for kill in range(kills):
            self.seam.env["SEAM_BATCH_BYTES"] = chance.choice((200, 5_000, 10_000_000))
            process = self.seam.start(*command)
            if kill % 2:
                self.wait_for_progress()
            time.sleep(chance.uniform(0, 0.3))
            process.kill()
        del self.seam.env["SEAM_BATCH_BYTES"]

    def audit(self) -> None:
        """The mirrors are equal, and history holds each version of each account once."""
        self.seam.compare()
        assert self.arrived() > 0
        versions = defaultdict(list)
        for account, version, until in self.destination.history("accounts", "id, version, _weld_valid_to"):
            versions[account].append((version, until is None))
        for account, last in self.source.query("SELECT id, version FROM accounts"):
            assert versions[account] == [(version, version == last) for version in range(last + 1)], account

    def _write(self, stop: threading.Event) -> None:
        with self.source.session() as session:
            while not stop.wait(0.005):
                number = next(self._numbers)
                chance = random.Random(number)
                payer, payee = sorted(chance.sample(range(1, ACCOUNTS + 1), 2))
                session.query("BEGIN")
                for change in ((-number, payer), (number, payee)):
                    session.query(
                        "UPDATE accounts SET balance = balance + %s, version = version + 1 WHERE id = %s", change
                    )
                session.query("INSERT INTO transfers VALUES (%s, %s, %s)", (number, payer, payee))
                session.query("ROLLBACK" if chance.random() < 0.05 else "COMMIT")

    def _watch(self, stop: threading.Event) -> None:
        while not stop.wait(0.03):
            self.arrived()
