import os
import uuid
from contextlib import ExitStack

import pytest
from hypothesis import HealthCheck, settings

import memstream
from support.awaiting import Awaiting
from support.models import serve_models
from support.services import Broker, LocalQdrant, Server, Worker, eventually

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

# A developer's own store must never be the one under test.
for name in [name for name in os.environ if name.startswith("MEMSTREAM_")]:
    if name != "MEMSTREAM_EMBEDDER_PATH":
        del os.environ[name]


@pytest.fixture(scope="session")
def broker(tmp_path_factory):
    broker = Broker(tmp_path_factory.mktemp("kafka"))
    yield broker
    broker.stop()


@pytest.fixture
def start_worker():
    with ExitStack() as stack:

        def start(store):
            worker = Worker(store)
            stack.callback(worker.stop)
            return worker

        yield start


@pytest.fixture(scope="session")
def served_store(broker, tmp_path_factory):
    """Settings of a Kafka store with a running worker, shared under separate tenants."""
    store = broker.new_store(tmp_path_factory.mktemp("served"))
    worker = Worker(store)
    try:
        eventually(worker.partitions)
        yield store
    finally:
        worker.stop()


@pytest.fixture(scope="session")
def directory_client(tmp_path_factory):
    with memstream.connect(tmp_path_factory.mktemp("store")) as client:
        yield client


@pytest.fixture(scope="session")
def kafka_client(served_store):
    with memstream.connect(config=served_store) as client:
        yield client


@pytest.fixture
def qdrant(monkeypatch):
    """Any index URL now reaches this local engine, through the server adapter."""
    engine = LocalQdrant()
    monkeypatch.setattr("memstream.pipeline.adapters.index.server.qdrant_at", lambda _: engine)
    return engine


@pytest.fixture(scope="session")
def qdrant_server_client(tmp_path_factory):
    config = {"index": os.environ["QDRANT_URL"], "index_key": os.environ.get("QDRANT_API_KEY")}
    with memstream.connect(tmp_path_factory.mktemp("qdrant"), config=config) as client:
        yield client


@pytest.fixture
def local_engine_client(qdrant, tmp_path):
    """A store of its own, behind the server adapter, whose engine a test can break."""
    with memstream.connect(tmp_path, index="http://127.0.0.1") as client:
        yield client


@pytest.fixture
def server_index_client(request):
    real = os.environ.get("QDRANT_URL")
    return request.getfixturevalue("qdrant_server_client" if real else "local_engine_client")


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """One with no keys."""
    server = Server({"url": tmp_path_factory.mktemp("http"), "rate_limit": 100_000})
    yield server
    server.stop()


@pytest.fixture(scope="session")
def http_client(server):
    with memstream.connect(server.url) as client:
        yield client


@pytest.fixture(scope="session")
def async_client(tmp_path_factory):
    client = Awaiting.connect(tmp_path_factory.mktemp("async"))
    yield client
    client.close()


@pytest.fixture
def start_server():
    with ExitStack() as stack:

        def start(settings, *command):
            server = Server(settings, *command)
            stack.callback(server.stop)
            return server

        yield start


@pytest.fixture
def models(monkeypatch):
    """OpenAI's and Anthropic's clients now reach a stand-in on loopback. Gives their requests."""
    server = serve_models()
    for vendor in ("OPENAI", "ANTHROPIC"):
        monkeypatch.setenv(f"{vendor}_BASE_URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv(f"{vendor}_API_KEY", "none")
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setenv("MODEL", "stand-in")
    monkeypatch.setenv("OPENAI_AGENTS_DISABLE_TRACING", "1")
    yield server.asked
    server.shutdown()
    server.server_close()


@pytest.fixture(params=["directory", "kafka", "server_index", "http", "async"])
def client(request):
    return request.getfixturevalue(f"{request.param}_client")


@pytest.fixture
def tenant():
    return uuid.uuid4().hex


@pytest.fixture
def kim(client, tenant):
    """A fresh scope, once in each mode."""
    return client.scope("kim", tenant=tenant)


@pytest.fixture
def scope(directory_client, tenant):
    """A fresh scope, for behaviour that no adapter has a part in."""
    return directory_client.scope("kim", tenant=tenant, conversation="chat")


@pytest.fixture(params=["directory", "kafka", "server_index"])
def opened(request, tmp_path, start_worker):
    """Opens a store that no other test uses, under the settings given, in each mode."""
    with ExitStack() as stack:

        def open_(**given):
            settings = {"url": tmp_path / "store", **given}
            if request.param == "kafka":
                settings |= request.getfixturevalue("broker").new_store(tmp_path, partitions=1)
                start_worker(settings)
            elif request.param == "server_index":
                request.getfixturevalue("qdrant")
                settings["index"] = "http://127.0.0.1"
            return stack.enter_context(memstream.connect(config=settings))

        yield open_


@pytest.fixture(params=["directory", "kafka"])
def store(request, tmp_path, start_worker):
    """Settings of a store that no other test uses, with a worker if it needs one."""
    if request.param == "directory":
        return {"url": tmp_path.joinpath("store").as_posix()}
    settings = request.getfixturevalue("broker").new_store(tmp_path)
    start_worker(settings)
    return settings
