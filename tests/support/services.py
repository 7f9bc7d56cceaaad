"""Processes that tests start, on loopback, and end by their own ids."""

import json
import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
import time
import uuid
from pathlib import Path

import httpx
import pytest
from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient

ROOT = Path(__file__).parents[2]
SHARED = ROOT.parent / "shared"
MEMSTREAM = [sys.executable, "-m", "memstream"]


def require(program, why):
    if shutil.which(program) is None:
        (pytest.fail if os.environ.get("REQUIRE_SERVICES") else pytest.skip)(
            f"`{program}` is not installed, and {why}"
        )


def node_modules():
    """The folder of the JavaScript tools, which `scripts/install` fills if there is an npm."""
    require("npm", "the TypeScript client and the checks of accessibility need it")
    return ROOT / "node_modules"


def shared(path):
    if not (SHARED / path).exists():
        pytest.skip(f"../shared/{path} is not beside this checkout")
    return SHARED / path


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def eventually(check, seconds=90):
    deadline = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.05)
    return result


def get(url, **options):
    return httpx.get(url, trust_env=False, timeout=60, **options)


def samples(text):
    """Metrics by the name and labels with which they are printed, without `memstream_`."""
    pairs = (line.rpartition(" ") for line in text.splitlines() if line.startswith("memstream_"))
    return {name.removeprefix("memstream_"): float(value) for name, _, value in pairs}


def environment(settings):
    return {
        **os.environ,
        **{
            f"MEMSTREAM_{k.upper()}": json.dumps(v) if isinstance(v, dict) else str(v)
            for k, v in settings.items()
        },
    }


def cli(settings, *arguments, **options):
    command = [*MEMSTREAM, *map(str, arguments)]
    return subprocess.run(
        command, env=environment(settings), capture_output=True, text=True, **options
    )


class Broker:
    # In a short life, the optimising compiler costs more than it saves.
    java_options = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"

    def __init__(self, folder, *settings, port=None, peers=None):
        """`peers` is a cluster's id and this node's controller port. Then nothing is waited for."""
        require("java", "the tests on Kafka start a real broker")
        require("mvn", "the tests on Kafka fetch the broker with it")
        self.folder = folder
        self.port = port or free_port()
        cluster, self._controller_port = peers or (uuid.uuid4(), free_port())
        self.address = f"127.0.0.1:{self.port}"
        self._settings = [part for setting in settings for part in ("--set", setting)]
        self._settings += ["--cluster-id", str(cluster)]
        self.launch() if peers else self.start()

    def launch(self):
        ports = ["--port", str(self.port), "--controller-port", str(self._controller_port)]
        command = [sys.executable, ROOT / "scripts/kafka", *ports, "--data", self.folder]
        output = self.folder / "broker.log"
        with output.open("a") as file:
            self.process = subprocess.Popen(
                [*command, *self._settings],
                stdout=file,
                stderr=file,
                env={**os.environ, "JAVA_TOOL_OPTIONS": self.java_options},
            )

    def start(self):
        self.launch()
        admin = AdminClient({"bootstrap.servers": self.address, "log_level": 0})

        def answers():
            assert self.process.poll() is None, (self.folder / "broker.log").read_text()
            try:
                return admin.list_topics(timeout=0.5).brokers
            except KafkaException:
                return False

        eventually(answers, 240)

    def stop(self):
        self.process.kill()
        self.process.wait()

    def new_store(self, folder, partitions=4):
        """Settings for a store with topics of its own."""
        return {
            "url": f"kafka://{self.address}",
            "topic_prefix": f"t{uuid.uuid4().hex[:8]}",
            "partitions": partitions,
            "cache_dir": folder,
            "session_timeout": 4,
        }


class Worker:
    def __init__(self, settings, program=None):
        self.output = Path(settings["cache_dir"]) / f"worker-{uuid.uuid4().hex[:6]}.log"
        with self.output.open("w") as file:
            self.process = subprocess.Popen(
                [*(program or MEMSTREAM), "worker", "--metrics-port", "0"],
                env=environment(settings),
                stdout=file,
                stderr=file,
            )

    def partitions(self):
        """Its latest assignment."""
        assert self.process.poll() is None, self.output.read_text()
        found = re.findall(r"Assigned partitions \[(.*)\]", self.output.read_text())
        return {int(number) for number in re.findall(r"\d+", found[-1])} if found else set()

    @property
    def url(self):
        return eventually(lambda: re.search(r"Metrics at (\S+)/metrics", self.output.read_text()))[
            1
        ]

    def metrics(self):
        return get(f"{self.url}/metrics").text

    def stop(self):
        self.process.kill()
        self.process.wait()


class Server:
    """`memstream serve`, or another command that listens."""

    def __init__(self, settings, *command):
        self._settings, self._command = settings, command or ("serve",)
        self.directory = settings["url"]
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.start()

    def start(self):
        command = [*MEMSTREAM, *self._command, "--port", str(self.port)]
        self._output = tempfile.NamedTemporaryFile()  # noqa: SIM115 - closed in `stop`
        self.process = subprocess.Popen(
            command, env=environment(self._settings), stderr=self._output
        )

        def listens():
            assert self.process.poll() is None, self.printed()
            return "Listening on" in self.printed()

        eventually(listens)

    def printed(self):
        return Path(self._output.name).read_text()

    def stop(self):
        self.process.kill()
        self.process.wait()
        self._output.close()


class Prometheus:
    """It scrapes each second, and has the project's rules, with their waits cut short."""

    def __init__(self, folder, *urls):
        require("prometheus", "the tests of the dashboards run their queries on it")
        rules = (ROOT / "grafana/alerts/rules.yml").read_text()
        (folder / "rules.yml").write_text(rules.replace("for: 30s", "for: 2s"))
        targets = [url.removeprefix("http://") for url in urls]
        config = {
            "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
            "rule_files": ["rules.yml"],
            "scrape_configs": [{"job_name": "memstream", "static_configs": [{"targets": targets}]}],
        }
        (folder / "prometheus.yml").write_text(json.dumps(config))
        address = f"127.0.0.1:{free_port()}"
        self.url = f"http://{address}"
        flags = {
            "config.file": "prometheus.yml",
            "storage.tsdb.path": "data",
            "web.listen-address": address,
        }
        command = ["prometheus", *(f"--{name}={value}" for name, value in flags.items())]
        with (folder / "prometheus.log").open("w") as file:
            self.process = subprocess.Popen(command, cwd=folder, stderr=file)
        eventually(lambda: "ready to receive" in (folder / "prometheus.log").read_text())

    def values(self, query):
        answer = get(f"{self.url}/api/v1/query", params={"query": query}).json()
        assert answer["status"] == "success", answer
        return [float(series["value"][1]) for series in answer["data"]["result"]]

    def stop(self):
        self.process.kill()
        self.process.wait()


class S3:
    """SeaweedFS, with one bucket."""

    def __init__(self, folder):
        import s3fs

        require("weed", "the tests of the archive start SeaweedFS as an S3 server")
        ports = {
            name: free_port()
            for part in ("master", "volume", "filer", "s3")
            for name in (f"{part}.port", f"{part}.port.grpc")
        }
        identity = {
            "name": "test",
            "credentials": [{"accessKey": "a", "secretKey": "b"}],
            "actions": ["Admin", "Read", "Write", "List"],
        }
        (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
        flags = {
            **ports,
            "dir": folder,
            "ip": "127.0.0.1",
            "ip.bind": "127.0.0.1",
            "s3.config": folder / "s3.json",
            "s3.port.iceberg": 0,
            "master.telemetry": "false",
            "master.raftHashicorp": "true",
            "master.volumeSizeLimitMB": 16,
        }
        with (folder / "weed.log").open("w") as file:
            command = ["weed", "server", "-s3", *(f"-{k}={v}" for k, v in flags.items())]
            self.process = subprocess.Popen(command, stdout=file, stderr=file, cwd=folder)
        self.options = {
            "key": "a",
            "secret": "b",
            "endpoint_url": f"http://127.0.0.1:{ports['s3.port']}",
        }
        self.files = s3fs.S3FileSystem(**self.options, use_listings_cache=False)

        def listens():
            assert self.process.poll() is None, (folder / "weed.log").read_text()
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", ports["s3.port"])) == 0

        eventually(listens)
        self.files.mkdir("bucket")

    def stop(self):
        self.process.kill()
        self.process.wait()


class LocalQdrant:
    """qdrant-client's own engine, behind a lock as it is not made for threads."""

    def __init__(self):
        from qdrant_client import QdrantClient

        self.client = QdrantClient(":memory:")
        self.calls = []
        self.fault = None  # called with each method's name before it runs
        self._lock = threading.Lock()

    def __getattr__(self, name):
        def call(*arguments, **options):
            if self.fault:
                self.fault(name)
            with self._lock:
                self.calls.append((name, arguments, options))
                return getattr(self.client, name)(*arguments, **options)

        return call

    def close(self):
        pass
