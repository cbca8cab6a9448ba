"""The servers' own replication, set up as their manuals say and otherwise left at its defaults."""

from harness import Database
from stage import PATIENCE, Stage, call, poll


class Subscription:
    """PostgreSQL's logical replication of every table into a new database. It starts disabled."""

    name = "logical replication"

    def __init__(self, stage: Stage, source: Database):
        self.source, self.target = source, stage.database(role="destination")
        self.target.script(call(source.server.tool("pg_dump"), "--schema-only", "--no-publications", source.url))
        source.execute("CREATE PUBLICATION native FOR ALL TABLES")
        self.target.execute(
            f"CREATE SUBSCRIPTION native CONNECTION '{source.url}' PUBLICATION native WITH (enabled = false)"
        )
        stage.cleanup.callback(self.target.execute, "DROP SUBSCRIPTION native")

    def copy(self) -> None:
        """Returns when the rows are visible, without waiting for the hand-over to the log."""
        self.target.execute("ALTER SUBSCRIPTION native ENABLE")
        poll(self.target, "SELECT bool_and(srsubstate IN ('f', 's', 'r')) FROM pg_subscription_rel")

    def prepare(self) -> None:
        """Copies, and stops, so that a backlog can build up."""
        self.copy()
        poll(self.target, "SELECT bool_and(srsubstate = 'r') FROM pg_subscription_rel")
        self.stop()

    def catch_up(self, condition: str) -> None:
        self.target.execute("ALTER SUBSCRIPTION native ENABLE")
        poll(self.target, condition)

    def stop(self) -> None:
        self.target.execute("ALTER SUBSCRIPTION native DISABLE")
        poll(self.source, "SELECT NOT active FROM pg_replication_slots WHERE slot_name = 'native'")


class Replica:
    """A MariaDB or MySQL replica of a source that is still empty. It runs only within `catch_up`."""

    name = "the server's own replica"

    def __init__(self, stage: Stage, source: Database):
        self.source, server = source, stage.replica(source.kind)
        self.is_mariadb = source.kind == "mariadb"
        server.admin.execute(f"CREATE DATABASE {source.name}")
        self.target = Database(server, source.name, server.port, "root")
        file, position = self._end_of_log()
        command, word = ("CHANGE MASTER", "MASTER") if self.is_mariadb else ("CHANGE REPLICATION SOURCE", "SOURCE")
        settings = {"HOST": "127.0.0.1", "PORT": source.port, "USER": "root", "LOG_FILE": file, "LOG_POS": position}
        self.target.execute(f"{command} TO {', '.join(f'{word}_{key} = {value!r}' for key, value in settings.items())}")

    def catch_up(self) -> None:
        self.target.execute("START REPLICA")
        wait = "MASTER_POS_WAIT" if self.is_mariadb else "SOURCE_POS_WAIT"
        events = self.target.value(f"SELECT {wait}(%s, %s, {PATIENCE})", self._end_of_log())
        assert events is not None and events >= 0, f"the replica stopped: {self.target.server.log[-1000:]}"

    def stop(self) -> None:
        self.target.execute("STOP REPLICA")

    def _end_of_log(self) -> tuple[str, int]:
        return self.source.query("SHOW MASTER STATUS" if self.is_mariadb else "SHOW BINARY LOG STATUS")[0][:2]
