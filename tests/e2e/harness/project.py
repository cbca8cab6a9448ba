"""The seam binary, driven only through its command line and seam.yaml."""

import io
import itertools
import json
import os
import re
import signal
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Any

import fastavro
import yaml

from .destinations import QUERY_ERRORS, Destination
from .mirror import compare
from .servers import Database
from .waiting import PATIENCE, wait_until

FAILED, USAGE, NEEDS_ATTENTION = 1, 2, 3
ROOT = Path(__file__).resolve().parents[3]
BINARY = ROOT / os.environ.get("SEAM", "build/seam")
# Built without sanitizers, for measuring memory.
PLAIN_BINARY = ROOT / os.environ.get("SEAM_PLAIN", "build/seam")
STRICT = {
    "ASAN_OPTIONS": "exitcode=99:detect_leaks=1",
    "UBSAN_OPTIONS": "exitcode=99:print_stacktrace=1",
    "G_DEBUG": "fatal-criticals",
    "G_SLICE": "always-malloc",
}
FAULT_REPORT = re.compile(r"^.*(ERROR: \w+Sanitizer|: runtime error: |-CRITICAL \*\*|^Bail out!)", re.MULTILINE)


class Process:
    """A seam that runs in the background."""

    def __init__(self, command: list[Any], log: Path, **options: Any):
        self.log_path = log
        with open(log, "ab") as file:
            self.popen = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=file, stderr=file, **options)
        self.expected_to_run = True

    @property
    def log(self) -> str:
        return self.log_path.read_text(errors="replace")

    @property
    def running(self) -> bool:
        return self.popen.poll() is None

    @property
    def peak_megabytes(self) -> float:
        return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{self.popen.pid}/status").read_text())[1]) / 1024

    def assert_running(self) -> None:
        assert self.running, f"seam ended by itself with {self.popen.returncode}: {self.log[-2000:]}"

    def wait(self, timeout: float = PATIENCE) -> int:
        self.expected_to_run = False
        return self.popen.wait(timeout)

    def stop(self, expect: tuple[int, ...] = (0,)) -> None:
        self.assert_running()
        self.popen.send_signal(signal.SIGTERM)
        assert self.wait() in expect, f"seam stopped with {self.popen.returncode}: {self.log[-2000:]}"

    def kill(self) -> None:
        self.assert_running()
        self.popen.kill()
        self.wait()


class Seam:
    """A folder with a seam.yaml. Change `config` or `env` at any time: each command gets them as they are then."""

    def __init__(self, home: Path, source: Database | None, destination: Destination | None, name: str = "shop"):
        home.mkdir(parents=True, exist_ok=True)
        self.home, self.source, self.destination, self.name = home, source, destination, name
        self.state_dir = home / ".seam"
        self.binary = BINARY
        self.env: dict[str, Any] = {}
        self.config: dict[str, Any] = {}
        self._processes: list[Process] = []
        self._numbers = itertools.count(1)
        if source:
            self.config["sources"] = {name: {"url": source.url, "tables": {"*": {}}}}
        if destination:
            destination.source = name
            self.config["destinations"] = {"warehouse": {"url": destination.url}}

    @property
    def source_config(self) -> dict[str, Any]:
        return self.config["sources"][self.name]

    @property
    def tables(self) -> dict[str, Any]:
        """The `tables:` of the source."""
        return self.source_config["tables"]

    @property
    def log(self) -> str:
        """What every command so far wrote to standard error."""
        logs = sorted(self.home.glob("*.log"))
        return "".join(f"--- {log.name}\n{log.read_text(errors='replace')}" for log in logs)

    def __call__(self, *args: str, expect: int | tuple[int, ...] = 0, timeout: float = 120, wrapper: tuple = ()) -> Any:
        """Runs a command to its end, checks its exit status, and returns it with `stdout` and `stderr`."""
        log = self._log_for(args)
        with open(log, "wb") as errors:
            done = subprocess.run(
                [*wrapper, self.binary, *args],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=errors,
                timeout=timeout,
                check=False,
                **self._prepare(),
            )
        done.stdout, done.stderr = done.stdout.decode(errors="replace"), log.read_text(errors="replace")
        if done.returncode not in (expect if isinstance(expect, tuple) else (expect,)):
            raise AssertionError(
                f"seam {' '.join(args)} exited with {done.returncode}, not {expect}\n"
                f"{done.stdout[-1000:]}{done.stderr[-3000:]}"
            )
        return done

    def once(self, *args: str, **options: Any) -> Any:
        return self("run", "--once", *args, **options)

    def sync(self, *only: str) -> None:
        """Catches up, and checks that the mirrors equal the source."""
        self.once()
        self.compare(*only)

    def compare(self, *only: str) -> bool:
        return compare(self.source, self.destination, only, self.name)

    def measure(self, *args: str, **options: Any) -> tuple[float, float]:
        """Runs a command of the plain binary, and returns its CPU seconds and peak megabytes."""
        self.binary, figures = PLAIN_BINARY, self.home / "figures"
        self(*args, wrapper=("/usr/bin/time", "-qo", figures, "-f", "%U %S %M"), **options)
        user, system, kilobytes = map(float, figures.read_text().split())
        return user + system, kilobytes / 1024

    def start(self, *args: str) -> Process:
        args = args or ("run",)
        self._processes.append(Process([self.binary, *args], self._log_for(args), **self._prepare()))
        return self._processes[-1]

    def status(self) -> dict[str, Any]:
        return json.loads(self("status", "--json", expect=(0, NEEDS_ATTENTION)).stdout)

    def table_status(self, table: str) -> dict[str, Any]:
        """Empty while seam does not know the table."""
        return next((found for found in self.status()["tables"] if found["name"] == f"{self.name}.{table}"), {})

    def stored(self) -> str:
        """All that the state folder holds, as text: each file's bytes, and the records of those that are Avro."""
        found = []
        for path in filter(Path.is_file, self.state_dir.rglob("*")):
            content = path.read_bytes()
            found.append(content.decode("latin-1"))
            if content.startswith(b"Obj\x01"):
                found.extend(map(repr, fastavro.reader(io.BytesIO(content))))
        return "\n".join(found)

    def wait_until(self, condition: Callable[[], Any], timeout: float = PATIENCE) -> Any:
        """Failed assertions and queries mean "not yet". Gives up at once if a seam in the background has ended."""
        tolerate = (AssertionError, *QUERY_ERRORS)
        return wait_until(condition, timeout, tolerate, self._assert_running)

    def wait_equal(self, *only: str) -> None:
        self.wait_until(lambda: self.compare(*only))

    def close(self) -> None:
        """Stops what still runs, cleanly so that leaks are looked for, and fails on any sanitizer's report."""
        running = [process for process in self._processes if process.running]
        try:
            for process in running:
                process.popen.terminate()
                process.wait(20)
        finally:
            for process in running:
                process.popen.kill()
        if report := FAULT_REPORT.search(log := self.log):
            raise AssertionError(log[report.start() :][:6000])

    def _assert_running(self) -> None:
        for process in self._processes:
            if process.expected_to_run:
                process.assert_running()

    def _log_for(self, args: tuple[str, ...]) -> Path:
        command = re.sub(r"\W", "", args[0]) if args else "seam"
        return self.home / f"{next(self._numbers):04}-{command}.log"

    def _prepare(self) -> dict[str, Any]:
        if self.config:
            # Replaced in one step, because a process that has just started may be reading it.
            draft = self.home / "seam.yaml.new"
            draft.write_text(yaml.safe_dump(self.config, sort_keys=False, allow_unicode=True), encoding="utf-8")
            draft.replace(self.home / "seam.yaml")
        return {"cwd": self.home, "env": os.environ | STRICT | {key: str(value) for key, value in self.env.items()}}
