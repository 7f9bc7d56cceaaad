"""Every pairing of log and index starts on a machine that has never run memstream."""

import os
import sys
from contextlib import ExitStack

import pytest

from support import services
from support.services import ROOT, LocalQdrant, cli, eventually
from support.shared_engine import sharing


@pytest.mark.parametrize("index", ["own index", "server index"])
@pytest.mark.parametrize("log", ["directory", "kafka"])
def test_the_demo_runs_from_an_empty_cache_folder(
    request, log, index, tmp_path, monkeypatch, start_worker
):
    settings = {"url": tmp_path / "store", "cache_dir": tmp_path}
    with ExitStack() as stack:
        if index == "server index" and os.environ.get("QDRANT_URL"):
            settings["index"] = os.environ["QDRANT_URL"]
            settings["index_key"] = os.environ.get("QDRANT_API_KEY", "")
        elif index == "server index":
            stack.enter_context(sharing(LocalQdrant(), monkeypatch))
            monkeypatch.setenv("PYTHONPATH", str(ROOT / "tests"))
            monkeypatch.setattr(services, "MEMSTREAM", [sys.executable, "-m", sharing.__module__])
            settings["index"] = "http://127.0.0.1"
        if log == "kafka":
            settings |= request.getfixturevalue("broker").new_store(tmp_path, partitions=1)
            eventually(start_worker(settings).partitions)

        shown = cli(settings | {"cache_dir": tmp_path / "new"}, "--url", settings["url"], "demo")

    assert shown.returncode == 0, shown.stderr
    assert "superseded 1 fact" in shown.stdout
    assert "/shared/draft.pptx" in shown.stdout
