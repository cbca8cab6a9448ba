"""A Kafka destination, read as its consumers would."""

import json
import uuid
from collections.abc import Callable
from typing import Any, NamedTuple

from .kafka import Broker
from .servers import Database


class Event(NamedTuple):
    key: Any
    value: Any
    headers: dict[str, bytes]
    partition: int

    @property
    def op(self) -> str:
        """A tombstone's is a dash."""
        return self.value["op"] if self.value else "-"


class Topics:
    """Makes a project with a source name of its own. `settings` are those of its destination."""

    def __init__(self, project: Callable, broker: Broker, source: Database):
        self.broker, self.source = broker, source
        self.seam = project(source, None, f"shop{uuid.uuid4().hex[:8]}")
        self.settings: dict[str, Any] = {"url": broker.url}
        self.seam.config["destinations"] = {"events": self.settings}
        self.decode: Callable[[bytes], Any] = json.loads

    def name(self, table: str) -> str:
        return f"{self.seam.name}.{'public' if self.source.is_postgres else self.source.name}.{table}"

    def events(self, table: str, isolation: str = "read_committed") -> list[Event]:
        return [
            Event(
                *(part and self.decode(part) for part in (message.key(), message.value())),
                dict(message.headers() or ()),
                message.partition(),
            )
            for message in self.broker.read(self.name(table), isolation)
        ]

    def ops(self, table: str) -> str:
        return "".join(event.op for event in self.events(table))

    def rows(self, table: str) -> list[tuple]:
        """What compaction would leave."""
        last = {repr(event.key): event.value for event in self.events(table)}
        return sorted(tuple(value["after"].values()) for value in last.values() if value)

    def compare(self, table: str) -> bool:
        assert self.rows(table) == sorted(self.source.query(f"SELECT * FROM {table}"))
        return True
