"""A throwaway Apache Kafka broker on loopback."""

import shutil
import signal
import socket
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import confluent_kafka
from confluent_kafka.admin import AdminClient

from .servers import CACHE, free_port
from .waiting import wait_until

JAVA = [
    "java",
    "-Xmx400m",
    "-XX:TieredStopAtLevel=1",
    "-XX:+UseSerialGC",
    "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
]
CLUSTER = "c2VhbS10ZXN0LWNsdXN0ZQ"


class Broker:
    """Made stopped and initialised. `settings` are the broker's own, with _ for each dot."""

    def __init__(self, settings: dict[str, Any] | None = None):
        self.port, self.login_port, controller = free_port(), free_port(), free_port()
        self.address = f"127.0.0.1:{self.port}"
        self.url = f"kafka://{self.address}"
        self.home = Path(tempfile.mkdtemp(prefix="seam-kafka-"))
        self.process: subprocess.Popen | None = None
        listeners = f"PLAINTEXT://{self.address},SASL_PLAINTEXT://127.0.0.1:{self.login_port}"
        self.settings = {
            "process.roles": "broker,controller",
            "node.id": 1,
            "controller.quorum.voters": f"1@127.0.0.1:{controller}",
            "controller.listener.names": "CONTROLLER",
            "listeners": f"{listeners},CONTROLLER://127.0.0.1:{controller}",
            "advertised.listeners": listeners,
            "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,SASL_PLAINTEXT:SASL_PLAINTEXT,CONTROLLER:PLAINTEXT",
            "sasl.enabled.mechanisms": "PLAIN",
            "listener.name.sasl_plaintext.plain.sasl.jaas.config": (
                'org.apache.kafka.common.security.plain.PlainLoginModule required user_seam="open-sesame-17";'
            ),
            "log.dirs": self.home / "data",
            "auto.create.topics.enable": "false",
            "offsets.topic.replication.factor": 1,
            "offsets.topic.num.partitions": 1,
            "transaction.state.log.replication.factor": 1,
            "transaction.state.log.min.isr": 1,
            "transaction.state.log.num.partitions": 1,
            "group.initial.rebalance.delay.ms": 0,
            "group.min.session.timeout.ms": 1000,
            "broker.heartbeat.interval.ms": 500,
            "log.cleaner.dedupe.buffer.size": 2 << 20,
            "log.index.size.max.bytes": 1 << 17,
            "num.network.threads": 1,
            "num.io.threads": 2,
        } | {key.replace("_", "."): value for key, value in (settings or {}).items()}
        self.properties = self.home / "server.properties"
        self.properties.write_text("".join(f"{key}={value}\n" for key, value in self.settings.items()))
        formatting = self._java("kafka.tools.StorageTool", "format", "-t", CLUSTER, "-c", self.properties)
        done = subprocess.run(formatting, capture_output=True, text=True, check=False)
        assert done.returncode == 0, f"formatting failed: {done.stdout[-600:]}{done.stderr[-600:]}"

    @property
    def log(self) -> str:
        return (self.home / "log").read_text(errors="replace")

    @property
    def client_settings(self) -> dict[str, Any]:
        return {"bootstrap.servers": self.address, "log_level": 0, "enable.metrics.push": False}

    def admin(self) -> AdminClient:
        return AdminClient(self.client_settings)

    def start(self) -> "Broker":
        with open(self.home / "log", "ab") as log:
            self.process = subprocess.Popen(self._java("kafka.Kafka", self.properties), stdout=log, stderr=log)
        not_yet = (OSError, confluent_kafka.KafkaException)
        wait_until(self._answers, timeout=180, tolerate=not_yet, watch=self._assert_running)
        return self

    def stop(self) -> None:
        self._end(signal.SIGTERM)

    def crash(self) -> None:
        self._end(signal.SIGKILL)

    def restart(self) -> None:
        self.stop()
        self.start()

    def remove(self) -> None:
        self.crash()
        shutil.rmtree(self.home, ignore_errors=True)

    def read(self, topic: str, isolation: str = "read_committed") -> list[confluent_kafka.Message]:
        """All that a consumer can see now, partition by partition; nothing if there is no such topic."""
        settings = {"group.id": "tests", "enable.auto.commit": False, "enable.partition.eof": True}
        consumer = confluent_kafka.Consumer(
            self.client_settings | settings | {"isolation.level": isolation, "fetch.wait.max.ms": 10}
        )
        try:
            left = set(consumer.list_topics(topic, timeout=30).topics[topic].partitions)
            consumer.assign([confluent_kafka.TopicPartition(topic, p, confluent_kafka.OFFSET_BEGINNING) for p in left])
            messages = []
            while left:
                message = consumer.poll(60)
                assert message is not None, f"no end of {topic} in sight"
                if not message.error():
                    messages.append(message)
                else:
                    assert message.error().code() == confluent_kafka.KafkaError._PARTITION_EOF, message.error()
                    left.discard(message.partition())
            return sorted(messages, key=lambda message: message.partition())
        finally:
            consumer.close()

    def _java(self, *arguments: Any) -> list[Any]:
        return [*JAVA, "-cp", f"{CACHE}/kafka/*", *arguments]

    def _answers(self) -> bool:
        socket.create_connection(("127.0.0.1", self.port)).close()
        return bool(self.admin().list_topics(timeout=5).brokers)

    def _assert_running(self) -> None:
        assert self.process.poll() is None, f"Kafka ended: {self.log[-1500:]}"

    def _end(self, how: int) -> None:
        if self.process:
            self.process.send_signal(how)
            self.process.wait()
            self.process = None
