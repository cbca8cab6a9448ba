"""The command line: what it prints, how it exits, and what it keeps to itself."""

import contextlib
import os
import pty
import re
import signal
import subprocess
from pathlib import Path

import pytest

from harness.project import FAILED, NEEDS_ATTENTION, ROOT, USAGE

ORDERS = ("CREATE TABLE orders (id int PRIMARY KEY, note text)", "INSERT INTO orders VALUES (1, 'a'), (2, 'b')")
PASSWORD = "s3cr3t!pass"


def without_file(seam):
    seam.config = {}
    return "--from", seam.source.url, "--to", seam.destination.url


def test_every_command_has_help_and_a_place_in_the_manual(project):
    seam = project()
    commands = re.findall(r"^  (\w+)  ", seam("--help").stdout, re.MULTILINE)
    assert {"run", "init", "check", "status", "drop"} <= set(commands)
    manual = (ROOT / "docs/commands.md").read_text()
    for command in commands:
        text = seam(command, "--help").stdout
        assert f"Usage: seam {command}" in text
        assert "Examples:\n  seam " in text
        assert f"seam {command}" in manual
    assert re.fullmatch(r"seam \d+\.\d+\.\d+\n", seam("--version").stdout)


def test_wrong_usage(project):
    seam = project()
    for arguments, message in [
        (["stauts"], 'Did you mean "status"?'),
        (["run", "--onec"], "unknown option --onec"),
        (["run", "now"], 'unexpected argument "now"'),
        (["pause"], "Usage: seam pause NAME"),
        (["run"], "seam init"),
        (["run", "--from", "postgres:///x"], "--from needs --to"),
        (["run", "--from", "postgres:///x", "--to", "w.db"], "sqlite:"),
        (["run", "-c", "a.yaml", "--from", "postgres:///x", "--to", "sqlite:w.db"], "-c cannot go with"),
    ]:
        done = seam(*arguments, expect=USAGE)
        assert message in done.stderr
        assert not done.stdout
    assert not seam.state_dir.exists()


def test_the_manuals_example_loads_and_status_creates_nothing(project):
    seam = project()
    example = re.search(r"```yaml\n(.*?)```", (ROOT / "docs/configuration.md").read_text(), re.DOTALL)[1]
    (seam.home / "seam.yaml").write_text(example)
    assert 'seam.yaml:2: environment variable "SEAM_HASH_KEY" is not set' in seam("status", expect=USAGE).stderr
    seam.env = {"SEAM_HASH_KEY": "key", "SHOP_PASSWORD": "password"}
    assert seam.status()["tables"] == []
    assert "No tables yet" in seam("status").stdout
    assert not seam.state_dir.exists()


def test_init_check_run_status(seam, source):
    source.execute(*ORDERS, "CREATE TABLE logs (line text)", 'CREATE TABLE "odd: #name\n*" (id int PRIMARY KEY)')
    seam.config = {}
    urls = ("--from", source.as_user(source.user, PASSWORD).url, "--to", seam.destination.url)
    assert "export SEAM_SOURCE_PASSWORD=" in seam("init", *urls).stdout
    written = (seam.home / "seam.yaml").read_text()
    assert "s3cr3t" not in written
    assert "exists already" in seam("init", *urls, expect=USAGE).stderr
    assert (seam.home / "seam.yaml").read_text() == written

    seam.env["SEAM_SOURCE_PASSWORD"] = PASSWORD
    report = seam("check").stdout
    assert 'table "orders": cdc' in report
    assert re.search(r'table "logs": full; .*\n *For cdc: ALTER TABLE', report)
    assert source.value("SELECT count(*) FROM pg_publication") == 0

    seam.once()
    tables = {table["name"]: table for table in seam.status()["tables"]}
    assert {name: (table["status"], table["mode"], table["needs_resync"]) for name, table in tables.items()} == {
        "postgres.orders": ("completed", "cdc", False),
        "postgres.logs": ("completed", "full", False),
        "postgres.odd: #name\n*": ("completed", "cdc", False),
    }
    assert tables["postgres.logs"]["remedy"] in seam("status").stdout
    for name in (*tables, "orders", "postgres.public.orders"):
        assert "at the next run" in seam("resync", name).stdout
    assert 'Did you mean "postgres.orders"?' in seam("resync", "postgres.ordres", expect=USAGE).stderr
    assert 'Did you mean "postgres"?' in seam("resync", "postgers", expect=USAGE).stderr


def test_a_typo_under_block_stops_check_and_run_but_a_migration_does_not(seam, source):
    source.execute(*ORDERS)
    seam.tables["orders"] = {"block": ["ntoe"]}
    expected = r'seam.yaml:8: table "orders" has no column "ntoe"\n.*Did you mean "note"\?'
    assert re.search(expected, seam("check", expect=USAGE).stdout)
    assert re.search(expected, seam.once(expect=USAGE).stderr)
    assert not seam.destination.has("orders")

    seam.tables["orders"] = {"block": ["note"]}
    seam.once()
    source.execute("ALTER TABLE orders DROP COLUMN note")
    assert 'no longer has a column "note"' in seam("check").stdout


def test_check_refuses_a_destination_of_another_state_folder(seam, source, project):
    source.execute(*ORDERS)
    seam.once()
    seam("check")
    report = project(source, seam.destination)("check", expect=FAILED).stdout
    assert "owned by another seam" in report
    assert "--adopt" in report


def test_one_folder_with_other_urls(seam, source, database, new_destination):
    source.execute(*ORDERS)
    seam.once(*without_file(seam))
    first, second = seam.destination, new_destination()
    first.source = second.source = "postgres"
    source.execute("INSERT INTO orders VALUES (3, 'c')")
    for destination in (second, first):
        seam.once("--from", source.url, "--to", destination.url)
        assert destination.live("orders", "id") == [(1,), (2,), (3,)]

    other = database()
    other.execute(ORDERS[0])
    urls = ("--from", other.url, "--to", first.url)
    assert "leads to another database" in seam.once(*urls, expect=FAILED).stderr
    assert "leads to another database" in seam("drop", "postgres", *urls, expect=FAILED).stderr
    assert "leads to another database" in seam("check", *urls, expect=FAILED).stdout
    assert first.live("orders", "id") == [(1,), (2,), (3,)]


def test_a_running_seam_is_alone_keeps_its_password_and_stops_on_sigterm(seam, source):
    source.execute(*ORDERS)
    seam.config = {}
    seam.name = seam.destination.source = "postgres"
    urls = ("--from", source.as_user(source.user, PASSWORD).url, "--to", f"{seam.destination.url}?password={PASSWORD}")
    process = seam.start("run", *urls)
    seam.wait_equal()
    assert b"s3cr3t" not in Path(f"/proc/{process.popen.pid}/cmdline").read_bytes()
    for command in (["run"], ["drop", "postgres"]):
        assert f"(process {process.popen.pid})" in seam(*command, *urls, expect=FAILED).stderr
    shown = seam("status", *urls).stdout + seam("check", *urls).stdout
    assert "source postgres: capturing" in shown
    assert "Add --source or --destination" in seam("pause", "postgres", *urls, expect=USAGE).stderr
    process.stop()

    shown += seam("check", "--from", urls[1] + "_missing", *urls[2:], expect=FAILED).stdout
    assert "s3cr3t" not in shown + seam.log
    assert not [file for file in seam.state_dir.rglob("*") if file.is_file() and b"s3cr3t" in file.read_bytes()]


@pytest.mark.parametrize("name", ["shop", "shop.orders", "warehouse"])
def test_pause_holds_until_resume(seam, source, name):
    source.execute(*ORDERS)
    seam.once()
    assert "is paused" in seam("pause", name).stdout
    source.execute("INSERT INTO orders VALUES (3, 'c')")
    seam.once()
    assert seam.table_status("orders")["status"] == "paused"
    assert seam.destination.live("orders", "id") == [(1,), (2,)]
    seam("resume", name)
    seam.sync()
    assert seam.table_status("orders")["status"] == "completed"


def test_after_drop_the_gap_is_not_skipped(seam, source):
    source.execute(*ORDERS)
    seam.once()
    seam("drop", "shop")
    assert source.value("SELECT count(*) FROM pg_replication_slots WHERE database = current_database()") == 0
    assert source.value("SELECT count(*) FROM pg_publication") == 0

    source.execute("DELETE FROM orders WHERE id = 1")
    assert "seam resync shop.orders" in seam.once(expect=NEEDS_ATTENTION).stderr
    assert "seam resync shop.orders" in seam("status", expect=NEEDS_ATTENTION).stdout
    assert "shop.orders" in seam("resync", "--needed").stdout
    seam.sync()
    assert "no table needs" in seam("resync", "--needed").stdout


def test_a_terminal_gets_a_progress_bar_and_ctrl_c_is_not_taken_for_done(seam, source, proxy, cleanup):
    source.execute(
        ORDERS[0], "INSERT INTO orders SELECT n, repeat('x', 50) FROM generate_series(1, 100000) n", "ANALYZE"
    )
    wire = proxy(source)
    wire.rate = 300_000
    seam.source_config["url"] = source.through(wire).url
    seam("status")
    terminal, other_end = pty.openpty()
    cleanup.callback(os.close, terminal)
    process = subprocess.Popen(
        [seam.binary, "run", "--once"], cwd=seam.home, stderr=other_end, env=os.environ | {"SEAM_CHUNK_ROWS": "1000"}
    )
    cleanup.callback(process.wait)
    cleanup.callback(process.kill)
    os.close(other_end)
    os.set_blocking(terminal, False)
    screen = bytearray()

    def shows(pattern):
        with contextlib.suppress(OSError):
            screen.extend(os.read(terminal, 65536))
        return re.search(pattern, screen)

    seam.wait_until(lambda: shows(rb"\r\x1b\[Kcopying orders \[#+-+\] \d+%, [\d,]+ rows, [\d,]+/s, [\dms ]+ left"))
    process.send_signal(signal.SIGINT)
    seam.wait_until(lambda: shows(rb"stopped before catching up"))
    assert process.wait() == FAILED
