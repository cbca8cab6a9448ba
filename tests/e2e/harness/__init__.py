"""What the end-to-end tests are written with. The fixtures are in conftest.py."""

import pytest

from .destinations import DESTINATIONS, VARIANTS, Destination, moment
from .mirror import compare
from .project import FAILED, NEEDS_ATTENTION, USAGE, Seam
from .servers import KINDS, Database, Server
from .waiting import wait_until

__all__ = [
    "DESTINATIONS",
    "FAILED",
    "KINDS",
    "NEEDS_ATTENTION",
    "USAGE",
    "VARIANTS",
    "Database",
    "Destination",
    "Seam",
    "Server",
    "compare",
    "destinations",
    "moment",
    "sources",
    "wait_until",
]


def sources(*kinds: str) -> pytest.MarkDecorator:
    """Runs a test once for each kind of server, as its `source` fixture."""
    return pytest.mark.parametrize("source", kinds, indirect=True, ids=[f"from_{kind}" for kind in kinds])


def destinations(*kinds: str) -> pytest.MarkDecorator:
    """Runs a test once for each kind of destination, as its `destination` fixture."""
    return pytest.mark.parametrize("destination", kinds, indirect=True, ids=[f"to_{kind}" for kind in kinds])
