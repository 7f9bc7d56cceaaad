"""Input past a limit is refused at once, with its cause."""

import urllib.error
import urllib.request
import zipfile

import pytest
from qdrant_client.http.exceptions import UnexpectedResponse

import memstream
from memstream.pipeline.adapters.index import server as server_index
from memstream.pipeline.store.points import ENTRIES, Point
from memstream.schemas.scope import ScopeKey, digest
from memstream.schemas.settings import load_settings
from support.services import cli


def test_a_client_that_sends_all_before_it_reads_gets_the_refusal(server):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with pytest.raises(urllib.error.HTTPError) as refusal:
        opener.open(f"{server.url}/v1/add", b"x" * 12_000_000)
    assert (refusal.value.code, b"over the limit" in refusal.value.read()) == (413, True)


def test_a_zip_that_unpacks_to_far_more_than_itself_is_not_read(tmp_path):
    with zipfile.ZipFile(tmp_path / "export.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("conversations.json", '["' + "a" * 40_000_000)
    refused = cli({"url": tmp_path / "store"}, "import", tmp_path / "export.zip", "--user", "kim")
    assert (refused.returncode, "unpacks to 40,000,002 bytes" in refused.stderr) == (2, True)


@pytest.fixture
def index(qdrant):
    return server_index.ServerIndex(qdrant, "store", load_settings(index="http://127.0.0.1"))


def test_a_large_upsert_goes_to_qdrant_in_several_requests(qdrant, index):
    points = [Point(digest(number), 1, body="x" * 1_000_000) for number in range(40)]
    qdrant.calls.clear()
    index.upsert(ScopeKey("a", "b"), ENTRIES, points)

    sent = [given[1] for name, given, _ in qdrant.calls if name == "batch_update_points"]
    assert max(sum(len(part.model_dump_json()) for part in request) for request in sent) < 8e6
    assert len(index.get(ScopeKey("a", "b"), [point.id for point in points])) == 40


@pytest.mark.parametrize(
    ("status", "kind"), [(400, memstream.InvalidInput), (503, memstream.Unavailable)]
)
def test_a_request_that_qdrant_refuses_is_no_outage(qdrant, index, status, kind):
    def fail(name):
        raise UnexpectedResponse(status, "", b"{}", {})

    qdrant.fault = fail
    with pytest.raises(kind):
        index.watermark(0)


def test_a_read_asks_one_replica_so_that_it_bears_the_loss_of_another(qdrant, index):
    qdrant.calls.clear()
    index.get(ScopeKey("a", "b"), [digest(1)])
    assert [options.get("consistency") for _, _, options in qdrant.calls] == [None]


def test_a_key_without_tls_is_warned_of_once(caplog, recwarn):
    settings = load_settings(index="http://qdrant.invalid:6333", index_key="secret")
    for _ in range(2):
        server_index.qdrant_at(settings).close()  # it connects only when it is used
    assert (caplog.text.count("unencrypted"), list(recwarn)) == (1, [])
