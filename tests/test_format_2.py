"""A store of format 2, with what was read from it when it was written."""

import json
import shutil

import memstream
from support.scopes import texts
from support.services import ROOT

FIXTURE = ROOT / "tests/fixtures/format-2"


def test_a_store_of_format_2_opens_whole_and_goes_on(tmp_path):
    shutil.unpack_archive(FIXTURE / "store.tar.xz", tmp_path, filter="data")
    then = [json.loads(line) for line in (FIXTURE / "memories.jsonl").read_text().splitlines()]
    with memstream.connect(tmp_path) as client:
        kim, shop = client.scope("kim"), client.scope("kim", project="shop")
        assert [m.model_dump(mode="json", include=set(then[0])) for m in kim.memories()] == then
        assert client.verify().problems == []

        shop.put("cursor", {"page": 5}, if_version=2)
        kim.add("I moved to Madrid.")
        assert shop.fetch("cursor").version == 3
        assert "Berlin" not in " ".join(texts(kim, "fact"))
