"""Fixtures. Each worker starts a server of a kind when a test first asks for one, and keeps it to the end."""

import contextlib
import functools
import itertools

import pytest

pytest.register_assert_rewrite("harness")

from harness import DESTINATIONS, VARIANTS, Seam, Server  # noqa: E402
from harness.kafka import Broker  # noqa: E402
from harness.proxy import Proxy  # noqa: E402


@pytest.fixture(scope="session")
def shared_server():
    """shared_server(kind): a running server. Leave its global settings as you found them."""
    with contextlib.ExitStack() as stack:
        yield functools.cache(lambda kind, *_spare: _start(stack, kind, {}))


@pytest.fixture
def kafka(shared_server):
    """A broker that other tests use too: give the source a name of its own."""
    return shared_server("kafka")


@pytest.fixture
def cleanup():
    """Undoes what a test made, last first."""
    with contextlib.ExitStack() as stack:
        yield stack


@pytest.fixture
def private_server(cleanup):
    """private_server(kind, **settings): a running server that the test may stop, crash and restart."""
    return lambda kind, **settings: _start(cleanup, kind, settings)


@pytest.fixture
def database(shared_server, cleanup):
    """database(kind, options): an empty database on a shared server; the options go to CREATE DATABASE.

    With `alone`, the test has that server for nothing else, and any further databases there are dropped too.
    """
    taken = []

    def make(kind="postgres", options="", alone=False):
        server = shared_server(kind, taken.count(kind)) if alone else shared_server(kind)
        if alone:
            taken.append(kind)
            server.drop_others()
            cleanup.callback(server.drop_others)
        fresh = server.fresh(options)
        cleanup.callback(server.drop, fresh)
        return fresh

    return make


@pytest.fixture
def new_destination(database, tmp_path):
    """new_destination(kind): an empty destination."""
    numbers = itertools.count(1)
    return lambda kind="postgres": (DESTINATIONS | VARIANTS)[kind](database, tmp_path / f"warehouse{next(numbers)}")


@pytest.fixture
def source(request, database):
    """An empty database: PostgreSQL, unless the test is marked with @sources."""
    return database(getattr(request, "param", "postgres"))


@pytest.fixture
def destination(request, new_destination):
    """An empty destination: PostgreSQL, unless the test is marked with @destinations."""
    return new_destination(getattr(request, "param", "postgres"))


@pytest.fixture
def project(request, cleanup, tmp_path):
    """project(source, destination, name): a Seam in a folder of its own. With None for both it writes no seam.yaml."""
    request.node.projects = projects = []

    def make(source=None, destination=None, name="shop"):
        projects.append(Seam(tmp_path / f"project{len(projects) + 1}", source, destination, name))
        cleanup.callback(projects[-1].close)
        return projects[-1]

    return make


@pytest.fixture
def seam(source, destination, project):
    """A Seam that replicates all of `source`, named shop, to `destination`, named warehouse."""
    return project(source, destination)


@pytest.fixture
def orders(request, seam, source):
    """A table of three rows that has been copied. @pytest.mark.orders(...) gives its settings."""
    source.execute(
        "CREATE TABLE orders (id int PRIMARY KEY, item varchar(20), amount int)",
        "INSERT INTO orders VALUES (1, 'apple', 10), (2, 'pear', 20), (3, 'plum', 30)",
    )
    seam.tables["orders"] = getattr(request.node.get_closest_marker("orders"), "kwargs", {}).copy()
    seam.sync()


@pytest.fixture
def proxy(cleanup):
    """proxy(database): a Proxy in front of its server. Give seam `database.through(it).url`."""
    return lambda database: cleanup.enter_context(contextlib.closing(Proxy(database.port)))


def _start(stack, kind, settings):
    server = Broker(settings) if kind == "kafka" else Server.new(kind, settings)
    stack.callback(server.remove)
    return server.start()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped:
        report.outcome, report.longrepr = "failed", f"a skipped test is a failure: {report.longrepr}"
        vars(report).pop("wasxfail", None)
    if report.failed:
        for seam in getattr(item, "projects", ()):
            report.sections.append((f"log of seam in {seam.home}", seam.log[-3000:]))
    return report


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    report = yield
    if report.skipped:
        report.outcome, report.longrepr = "failed", f"a skipped file is a failure: {report.longrepr}"
    return report
