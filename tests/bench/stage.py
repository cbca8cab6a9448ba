"""The servers that workloads run on, and how their work is timed."""

import contextlib
import os
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness import Database, Destination, Seam, Server
from harness.destinations import PostgresDestination, SqliteDestination
from harness.project import PLAIN_BINARY

PATIENCE = 3600
# None takes back one of the tests' quick settings, leaving the server's default.
POSTGRES = dict.fromkeys(["fsync", "full_page_writes", "autovacuum", "wal_writer_delay"]) | {
    "shared_buffers": "2GB",
    "max_wal_size": "16GB",
    "track_commit_timestamp": "on",
    "wal_retrieve_retry_interval": "10ms",  # so that a subscription starts at once
}
MYSQL = dict.fromkeys(["sync_binlog", "innodb_flush_log_at_trx_commit", "innodb_doublewrite"]) | {
    "innodb_buffer_pool_size": "2G"
}
SETTINGS = {
    "postgres": POSTGRES,
    "mariadb": MYSQL | {"innodb_log_file_size": "1G"},
    "mysql": MYSQL | {"innodb_redo_log_capacity": "1G"},
}


@dataclass
class Cost:
    seconds: float
    cpu: float
    megabytes: float


@dataclass
class Figure:
    work: str
    seam: float
    unit: str = "s"
    peer: str = ""
    peer_value: float = 0
    cost: Cost | None = None


class Stage(contextlib.ExitStack):
    """Sources and destinations are on servers of their own, started on first use."""

    def __init__(self, rows: int):
        super().__init__()
        self.rows = rows
        self._servers: dict[tuple[str, str], Server] = {}

    @contextlib.contextmanager
    def run(self, number: int) -> Iterator[None]:
        """What one run of a workload makes is removed after it."""
        self._number = number
        with contextlib.ExitStack() as self.cleanup:
            yield

    def server(self, kind: str, role: str) -> Server:
        if (kind, role) not in self._servers:
            self._servers[kind, role] = server = Server.new(kind, SETTINGS[kind])
            self.callback(server.remove)
            server.start()
        return self._servers[kind, role]

    def replica(self, kind: str) -> Server:
        """For this run only. It writes no log of its own, which spares it work."""
        no_log = {"log_bin": None, "skip_log_bin": True, "relay_log": "relay"}
        server = Server.new(kind, SETTINGS[kind] | no_log)
        self.cleanup.callback(server.remove)
        return server.start()

    def database(self, kind: str = "postgres", role: str = "source") -> Database:
        database = self.server(kind, role).fresh()
        self.cleanup.callback(database.server.drop, database)
        return database

    def folder(self) -> Path:
        return Path(self.cleanup.enter_context(tempfile.TemporaryDirectory(prefix="seam-bench-")))

    def seam(self, source: Database, sqlite: bool = False, **table_settings: Any) -> Seam:
        folder = self.folder()
        destination: Destination = (
            SqliteDestination(folder / "warehouse.db")
            if sqlite
            else PostgresDestination(self.database(role="destination"))
        )
        seam = Seam(folder, source, destination)
        seam.binary = PLAIN_BINARY
        seam.tables["*"] = table_settings
        self.cleanup.callback(seam.close)
        return seam

    def settle(self) -> None:
        """Nobody pays for the writes of whoever went before."""
        for server in self._servers.values():
            if server.is_postgres:
                server.admin.query("CHECKPOINT")
        os.sync()

    def time(self, work: Callable[[], Any]) -> float:
        self.settle()
        start = time.monotonic()
        work()
        return time.monotonic() - start

    def cost(self, seam: Seam, *command: str) -> Cost:
        """Of a whole command, start-up included: by default, of catching up."""
        usage = []
        seconds = self.time(lambda: usage.extend(seam.measure(*(command or ("run", "--once")), timeout=PATIENCE)))
        return Cost(seconds, *usage)

    def in_turn(self, *contenders: Callable[[], Any]) -> list[Any]:
        """Their results in the order given. Who goes first changes from run to run."""
        order = [(self._number + n) % len(contenders) for n in range(len(contenders))]
        results = {n: contenders[n]() for n in order}
        return [results[n] for n in sorted(results)]

    def versions(self) -> list[str]:
        servers = {kind: server for (kind, _), server in self._servers.items()}
        asks = {True: "SHOW server_version", False: "SELECT version()"}
        return [f"{kind} {each.admin.value(asks[each.is_postgres]).split()[0]}" for kind, each in servers.items()]


def call(*command: Any) -> str:
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, f"{command[0]} failed: {done.stdout[-1000:]}{done.stderr[-1000:]}"
    return done.stdout


def poll(database: Database, condition: str) -> None:
    """Returns within about 10 ms of the query turning true."""
    deadline = time.monotonic() + PATIENCE
    with database.session() as session:
        while not session.query(condition)[0][0]:
            assert time.monotonic() < deadline, f"never true: {condition}"
            time.sleep(0.01)
