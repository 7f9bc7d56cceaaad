"""Three Kafka brokers, and Qdrant servers. All listen on loopback."""

import os
import subprocess
import uuid

import httpx
import pytest
from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient

from support.services import Broker, eventually, free_port, get

REPLICATED = (
    "min.insync.replicas=2",
    "offsets.topic.replication.factor=3",
    "transaction.state.log.replication.factor=3",
    "transaction.state.log.min.isr=2",
    # A dead broker keeps its leaderships for this long. Kafka's default is nine seconds.
    "broker.session.timeout.ms=3000",
    "broker.heartbeat.interval.ms=500",
)


class KafkaCluster:
    def __init__(self, folder):
        cluster, ports = uuid.uuid4(), {node: free_port() for node in (1, 2, 3)}
        voters = ",".join(f"{node}@127.0.0.1:{port}" for node, port in ports.items())
        self.brokers = {}
        for node, port in ports.items():
            own = f"node.id={node}", f"controller.quorum.voters={voters}"
            (home := folder / f"broker-{node}").mkdir()
            self.brokers[node] = Broker(home, *own, *REPLICATED, peers=(cluster, port))
        self.address = ",".join(broker.address for broker in self.brokers.values())
        self._admin = AdminClient({"bootstrap.servers": self.address, "log_level": 0})

    def is_whole(self):
        """Every partition has all three of its replicas in step."""
        try:
            found = self._admin.list_topics(timeout=1)
        except KafkaException:
            return False
        partitions = (p for topic in found.topics.values() for p in topic.partitions.values())
        return len(found.brokers) == 3 and all(len(p.isrs) == 3 for p in partitions)

    def leader(self, topic, partition):
        found = self._admin.list_topics(topic, timeout=30)
        return self.brokers[found.topics[topic].partitions[partition].leader]

    def stop(self):
        for broker in self.brokers.values():
            broker.stop()


class QdrantServer:
    """The program that QDRANT_PROGRAM names, in strict mode and with a key, as on Qdrant Cloud."""

    key = "a test key"

    def __init__(self, folder, *, replicas=1, joining=None):
        if not os.environ.get("QDRANT_PROGRAM"):
            pytest.skip("QDRANT_PROGRAM does not name a Qdrant server's program")
        folder.mkdir(exist_ok=True)
        port, peer_port = free_port(), free_port()
        self.url, self._peer = f"http://127.0.0.1:{port}", f"http://127.0.0.1:{peer_port}"
        self.settings = {"index": self.url, "index_key": self.key}
        config = {
            "TELEMETRY_DISABLED": "true",
            "SERVICE__HOST": "127.0.0.1",
            "SERVICE__HTTP_PORT": port,
            "SERVICE__GRPC_PORT": free_port(),
            "SERVICE__API_KEY": self.key,
            "CLUSTER__ENABLED": str(replicas > 1).lower(),
            "CLUSTER__P2P__PORT": peer_port,
            "STORAGE__COLLECTION__REPLICATION_FACTOR": replicas,
            "STORAGE__COLLECTION__STRICT_MODE__ENABLED": "true",
            "STORAGE__COLLECTION__STRICT_MODE__UNINDEXED_FILTERING_RETRIEVE": "false",
            "STORAGE__COLLECTION__STRICT_MODE__UNINDEXED_FILTERING_UPDATE": "false",
        }
        self._environment = {f"QDRANT__{name}": str(value) for name, value in config.items()}
        self._flags = ["--uri", self._peer] if replicas > 1 else []
        self._flags += ["--bootstrap", joining._peer] if joining else []
        self.folder = folder
        self.start()

    def start(self):
        output = self.folder / "qdrant.log"
        with output.open("a") as file:
            self.process = subprocess.Popen(
                [os.environ["QDRANT_PROGRAM"], *self._flags],
                cwd=self.folder,
                env=self._environment,
                stdout=file,
                stderr=file,
            )

        def is_ready():
            assert self.process.poll() is None, output.read_text()
            try:
                return get(f"{self.url}/readyz").is_success
            except httpx.TransportError:
                return False

        eventually(is_ready, 240)

    def stop(self):
        self.process.kill()
        self.process.wait()
