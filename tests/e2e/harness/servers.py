"""Throwaway database servers on loopback, and the databases on them."""

import contextlib
import dataclasses
import fcntl
import itertools
import os
import re
import shutil
import signal
import socket
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import quote as escape

import psycopg2
import pymysql

from .waiting import wait_until

KINDS = ("postgres", "postgres13", "postgres18", "mariadb", "mysql", "mysql9")
IS_ROOT = os.geteuid() == 0
# Where scripts/setup.sh installs the servers that come from conda-forge.
CACHE = Path(os.environ.get("SEAM_TEST_CACHE", "/var/cache/seam-test" if IS_ROOT else Path.home() / ".cache/seam-test"))
# Both sides of a comparison must print values alike, whatever a database's own settings are.
POSTGRES_PRINTING = (
    "-c datestyle=ISO,YMD -c timezone=UTC -c intervalstyle=postgres -c bytea_output=hex -c extra_float_digits=1"
    " -c lc_monetary=C -c search_path=public -c statement_timeout=0 -c client_encoding=UTF8"
)
_numbers = itertools.count(1)


def quote(name: str, mark: str = '"') -> str:
    return mark + name.replace(mark, mark * 2) + mark


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Session:
    """One connection. Statements commit by themselves unless the test says BEGIN."""

    def __init__(self, connection: Any):
        self.connection = connection

    def query(self, sql: str, args: Any = None) -> list[tuple]:
        with self.connection.cursor() as cursor:
            cursor.execute(sql, args)
            return list(cursor.fetchall()) if cursor.description else []


@dataclasses.dataclass(frozen=True)
class Database:
    server: "Server"
    name: str
    port: int
    user: str
    password: str = ""

    @property
    def kind(self) -> str:
        return self.server.kind

    @property
    def is_postgres(self) -> bool:
        return self.server.is_postgres

    @property
    def url(self) -> str:
        login = escape(self.user, safe="") + (f":{escape(self.password, safe='')}" if self.password else "")
        return f"{'postgres' if self.is_postgres else 'mysql'}://{login}@127.0.0.1:{self.port}/{self.name}"

    def as_user(self, user: str, password: str = "") -> "Database":
        return dataclasses.replace(self, user=user, password=password)

    def through(self, proxy: Any) -> "Database":
        return dataclasses.replace(self, port=proxy.port)

    def quote(self, name: str) -> str:
        return quote(name, '"' if self.is_postgres else "`")

    def connect(self) -> Any:
        if self.is_postgres:
            connection = psycopg2.connect(self.url, options=POSTGRES_PRINTING, sslmode="prefer", gssencmode="disable")
            connection.autocommit = True
            return connection
        return pymysql.connect(
            host="127.0.0.1",
            port=self.port,
            user=self.user,
            password=self.password,
            database=self.name,
            charset="utf8mb4",
            autocommit=True,
            ssl_disabled=True,
            init_command="SET time_zone = '+00:00'",
        )

    @contextlib.contextmanager
    def session(self) -> Iterator[Session]:
        with contextlib.closing(self.connect()) as connection:
            yield Session(connection)

    def query(self, sql: str, args: Any = None) -> list[tuple]:
        """One statement on a connection of its own."""
        with self.session() as session:
            return session.query(sql, args)

    def value(self, sql: str, args: Any = None) -> Any:
        [(value,)] = self.query(sql, args)
        return value

    def execute(self, *statements: str) -> None:
        """Each statement in turn, on one connection."""
        with self.session() as session:
            for statement in statements:
                session.query(statement)

    def transaction(self, *statements: str) -> None:
        self.execute("BEGIN", *statements, "COMMIT")

    def script(self, sql: str) -> None:
        """Runs SQL through the database's own command-line client."""
        if self.is_postgres:
            client = [self.server.tool("psql"), "-qX", "-v", "ON_ERROR_STOP=1", self.url]
        else:
            client = ["mariadb", "--no-defaults", "--default-character-set=utf8mb4", "--comments", "-h127.0.0.1"]
            client += [f"-P{self.port}", f"-u{self.user}", f"--password={self.password}", self.name]
        done = subprocess.run(client, input=sql.encode(), capture_output=True, check=False)
        assert done.returncode == 0, f"SQL failed on {self.kind}: {done.stderr.decode(errors='replace')[-600:]}"

    def series(self, first: int, last: int) -> str:
        """What to select FROM for a column `n` that counts from first to last."""
        if self.is_postgres:
            return f"generate_series({first}, {last}) n"
        digit = " UNION ALL ".join(f"SELECT {d} d" for d in range(10))
        places = range(len(str(last - first)))
        number = " + ".join(f"{10**place} * p{place}.d" for place in places)
        tables = ", ".join(f"({digit}) p{place}" for place in places)
        return f"(SELECT {first} + {number} n FROM {tables} WHERE {number} <= {last - first}) series"


class Server:
    """Made stopped and initialised. `settings` are the server's own; None leaves one out, True is a bare flag."""

    is_postgres: bool
    _admin: tuple[str, str]
    _stop_signal: int
    _crash_signal: int

    def __init__(self, kind: str, settings: dict[str, Any] | None = None):
        self.kind = kind
        self.port = free_port()
        self.home = Path(tempfile.mkdtemp(prefix=f"seam-{kind}-"))
        self.data = self.home / "data"
        self.owner = "postgres" if self.is_postgres and IS_ROOT else None
        if self.owner:
            shutil.chown(self.home, self.owner)
        self.settings = self._settings() | {key.replace("-", "_"): value for key, value in (settings or {}).items()}
        self.process: subprocess.Popen | None = None
        self._initialise()

    @staticmethod
    def new(kind: str, settings: dict[str, Any] | None = None) -> "Server":
        return (PostgresServer if kind.startswith("postgres") else MysqlServer)(kind, settings)

    @property
    def admin(self) -> Database:
        name, user = self._admin
        return Database(self, name, self.port, user)

    @property
    def log(self) -> str:
        return (self.home / "log").read_text(errors="replace")

    def run(self, *command: Any) -> None:
        """Runs a program as the user who owns the server's files."""
        done = subprocess.run(command, user=self.owner, cwd=self.home, capture_output=True, text=True, check=False)
        assert done.returncode == 0, f"{command[0]} failed: {done.stdout[-600:]}{done.stderr[-600:]}"

    def start(self) -> "Server":
        options = [f"--{k}" if v is True else f"--{k}={v}" for k, v in self.settings.items() if v is not None]
        with open(self.home / "log", "ab") as log:
            self.process = subprocess.Popen(
                [*self._command(), *options], user=self.owner, cwd=self.home, stdout=log, stderr=log
            )
        not_yet = (psycopg2.OperationalError, pymysql.OperationalError)
        wait_until(lambda: self.admin.query("SELECT 1"), tolerate=not_yet, watch=self._assert_running)
        return self

    def stop(self) -> None:
        self._end(self._stop_signal)

    def crash(self) -> None:
        """Ends the server without a checkpoint, so that it has to recover."""
        self._end(self._crash_signal)

    def restart(self, **settings: Any) -> None:
        self.stop()
        self.settings |= settings
        self.start()

    def remove(self) -> None:
        self.crash()
        shutil.rmtree(self.home, ignore_errors=True)

    def fresh(self, options: str = "") -> Database:
        database = dataclasses.replace(self.admin, name=f"db{next(_numbers)}")
        self.admin.query(f"CREATE DATABASE {database.name} {options}")
        return database

    def _assert_running(self) -> None:
        assert self.process.poll() is None, f"{self.kind} ended: {self.log[-1500:]}"

    def _end(self, how: int) -> None:
        if self.process:
            self.process.send_signal(how)
            self.process.wait()
            self.process = None


class PostgresServer(Server):
    is_postgres = True
    _admin = ("postgres", "postgres")
    _stop_signal = signal.SIGINT
    _crash_signal = signal.SIGQUIT

    def tool(self, name: str) -> Path:
        if self.kind == "postgres":
            return max(Path("/usr/lib/postgresql").glob("*/bin/postgres")).with_name(name)
        return CACHE / self.kind / "bin" / name

    def drop(self, database: Database) -> None:
        def dropped() -> bool:
            mine = "FROM pg_replication_slots WHERE database = %s"
            self.admin.query(f"SELECT pg_terminate_backend(active_pid) {mine}", (database.name,))
            self.admin.query(f"SELECT pg_drop_replication_slot(slot_name) {mine}", (database.name,))
            self.admin.query(f"DROP DATABASE IF EXISTS {database.name} WITH (FORCE)")
            return True

        wait_until(dropped, tolerate=(psycopg2.errors.ObjectInUse, psycopg2.errors.UndefinedObject))

    def _settings(self) -> dict[str, Any]:
        return {
            "listen_addresses": "127.0.0.1",
            "wal_level": "logical",
            "max_prepared_transactions": 10,
            "max_replication_slots": 20,
            "max_wal_senders": 20,
            "wal_writer_delay": "10ms",
            "fsync": "off",
            "full_page_writes": "off",
            "autovacuum": "off",
        }

    def _initialise(self) -> None:
        self.run(self.tool("initdb"), "-NA", "trust", "-U", "postgres", "-E", "UTF8", "--locale=C.UTF-8", self.data)

    def _command(self) -> list[Any]:
        return [self.tool("postgres"), "-D", self.data, "-p", str(self.port), "-k", self.home]


class MysqlServer(Server):
    is_postgres = False
    _admin = ("mysql", "root")
    _stop_signal = signal.SIGTERM
    _crash_signal = signal.SIGKILL

    def tool(self, name: str) -> Path:
        if self.kind == "mariadb":
            return Path(shutil.which(name, path="/usr/sbin:/usr/bin"))
        return CACHE / self.kind / "bin" / name

    def drop(self, database: Database) -> None:
        self.admin.execute("SET foreign_key_checks = 0", f"DROP DATABASE IF EXISTS {database.name}")

    def others(self) -> list[str]:
        """The databases that are neither the server's own nor from fresh()."""
        known = r"mysql|sys|information_schema|performance_schema|db\d+"
        return [name for (name,) in self.admin.query("SHOW DATABASES") if not re.fullmatch(known, name)]

    def drop_others(self) -> None:
        self.admin.execute(*(f"DROP DATABASE {quote(name, '`')}" for name in self.others()))

    def _settings(self) -> dict[str, Any]:
        shared = {
            "bind_address": "127.0.0.1",
            "server_id": self.port,
            "log_bin": "binlog",
            "binlog_row_metadata": "FULL",
            "character_set_server": "utf8mb4",
            "max_allowed_packet": "256M",
            "local_infile": 1,
            "performance_schema": "OFF",
            "sync_binlog": 0,
            "innodb_flush_log_at_trx_commit": 2,
            "innodb_doublewrite": 0,
            "innodb_use_native_aio": 0,
        }
        if self.kind == "mariadb":
            return shared | {"binlog_format": "ROW", "innodb_log_file_size": "32M"}
        return shared | {"mysqlx": 0, "gtid_mode": "ON", "enforce_gtid_consistency": "ON"}

    def _initialise(self) -> None:
        """Initialising takes seconds, so it is done once for each build of a server, and copied."""
        template = CACHE / f"template-{self.kind}-{int(self._program().stat().st_mtime)}"
        with open(CACHE / f"template-{self.kind}.lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if template.exists():
                self.run("cp", "-r", template, self.data)
                return
            if self.kind == "mariadb":
                flags = ["--auth-root-authentication-method=normal", "--skip-test-db", "--innodb-log-file-size=32M"]
                self.run("mariadb-install-db", *self._place(), *flags)
            else:
                self.run(self._program(), *self._place(), "--initialize-insecure", "--innodb-redo-log-capacity=8M")
                (self.data / "auto.cnf").unlink()  # each copy gets a server_uuid of its own
            shutil.copytree(self.data, f"{template}.part", dirs_exist_ok=True)
            os.rename(f"{template}.part", template)

    def _program(self) -> Path:
        return self.tool("mariadbd" if self.kind == "mariadb" else "mysqld")

    def _place(self) -> list[str]:
        return ["--no-defaults", f"--datadir={self.data}", f"--tmpdir={self.home}", *["--user=root"] * IS_ROOT]

    def _command(self) -> list[Any]:
        return [self._program(), *self._place(), f"--port={self.port}", f"--socket={self.home}/socket"]
