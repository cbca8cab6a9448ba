"""Each committed change takes effect once, whatever dies and whenever."""

import os

import pytest

from harness import destinations, sources
from harness.bank import Bank
from harness.destinations import PostgresDestination

KILLS = int(os.environ.get("SEAM_TEST_KILLS", "8"))


@sources("postgres13", "postgres18", "mariadb", "mysql", "mysql9")
def test_killing_seam(seam):
    bank = Bank(seam)
    with bank.traffic():
        bank.kill_repeatedly(KILLS)
    seam.once()
    bank.audit()


@pytest.mark.parametrize(("steady", "killed"), [("capture", "apply"), ("apply", "capture")])
def test_killing_one_half(seam, steady, killed):
    bank = Bank(seam)
    survivor = seam.start(steady)
    with bank.traffic():
        bank.kill_repeatedly(KILLS, killed)
    survivor.stop()
    seam.once()
    bank.audit()


@sources("postgres", "mariadb")
def test_stopping_seam_cleanly(seam):
    bank = Bank(seam)
    with bank.traffic():
        for _ in range(3):
            process = seam.start()
            bank.wait_for_progress()
            process.stop()
    seam.once()
    bank.audit()


@destinations("sqlite")
@pytest.mark.parametrize("kind", ["postgres", "mariadb"])
def test_crashing_the_source(private_server, destination, project, kind):
    server = private_server(kind)
    seam = project(server.fresh(), destination)
    bank = Bank(seam)
    seam.start()
    for _ in range(2):
        with bank.traffic():
            bank.wait_for_progress()
        server.crash()
        server.start()
    with bank.traffic():
        bank.wait_for_progress()
    seam.wait_equal()
    bank.audit()


def test_crashing_the_destination(private_server, source, project):
    server = private_server("postgres")
    seam = project(source, PostgresDestination(server.fresh()))
    bank = Bank(seam)
    seam.start()
    with bank.traffic(watched=False):
        for _ in range(2):
            bank.wait_for_progress()
            server.crash()
            server.start()
    seam.wait_equal()
    bank.audit()


@sources("postgres", "mariadb", "mysql")
def test_cutting_connections_in_mid_message(source, destination, project, proxy):
    wires = proxy(source), proxy(destination.database)
    seam = project(source, destination)
    seam.source_config["url"] = source.through(wires[0]).url
    seam.config["destinations"]["warehouse"]["url"] = destination.database.through(wires[1]).url
    bank = Bank(seam)
    seam.start()
    with bank.traffic():
        for size in (137, 2_011):
            for wire in wires:
                bank.wait_for_progress()
                before = wire.accepted
                wire.cut_after(size)
                seam.wait_until(lambda wire=wire, before=before: wire.accepted > before)
    seam.wait_equal()
    bank.audit()
