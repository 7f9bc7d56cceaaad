import shutil
import threading

import numpy as np
import pytest

from memstream.pipeline.adapters.models import embedder
from memstream.pipeline.adapters.models.model_files import locate
from memstream.schemas.errors import InvalidInput
from memstream.schemas.settings import load_settings
from support.services import eventually


def test_a_folder_gives_the_vectors_that_the_hub_does(tmp_path):
    settings = load_settings()
    for file in locate(settings.embedder, settings.embedder_path)[:2]:
        shutil.copy(file, tmp_path)

    copied = embedder.Embedder(load_settings({"embedder_path": tmp_path}))
    assert copied.embed(["Hello"]) == embedder.Embedder(settings).embed(["Hello"])


def test_texts_of_any_length_in_one_batch_get_their_own_unit_vectors():
    texts = ["a dog", "word " * 5000, "a puppy", "quarterly tax returns"]
    found = embedder.Embedder(load_settings()).embed(texts)
    dog, long, puppy, tax = (np.frombuffer(found[text], "<f4") for text in texts)

    assert long @ long == pytest.approx(1, abs=1e-4)
    assert dog @ puppy > 0.7 > 0.2 > dog @ tax


def test_wrong_dimensions_name_the_right_ones():
    with pytest.raises(InvalidInput, match="embedder_dimensions to 384"):
        embedder.Embedder(load_settings({"embedder_dimensions": 8})).embed(["Hello"])


def test_a_text_that_is_being_prepared_is_waited_for_and_not_embedded_twice(monkeypatch):
    ours, given, released = embedder.Embedder(load_settings()), [], threading.Event()
    model = ours.load()

    def held(texts):
        given.extend(texts)
        released.set() if texts == ["new"] else released.wait(30)
        return model(texts)

    monkeypatch.setattr(ours, "load", lambda: held)
    ours.prepare(["one", "two"])
    ours.prepare(["two"])
    eventually(lambda: given)

    assert set(ours.embed(["two", "new", "one"])) == {"one", "two", "new"}
    assert sorted(given) == ["new", "one", "two"]


def test_a_text_does_not_wait_behind_anothers_batch(monkeypatch):
    ours, begun, released = embedder.Embedder(load_settings()), threading.Event(), threading.Event()
    model, finished = ours.load(), []

    def held(texts):
        if texts == ["bulk"]:
            begun.set()
            released.wait(30)
        finished.extend(texts)
        return model(texts)

    monkeypatch.setattr(ours, "load", lambda: held)
    ours.prepare(["bulk"])
    assert begun.wait(30)
    ours.prepare(["urgent"])
    ours.embed(["urgent"])
    released.set()
    ours.embed(["bulk", "urgent"])

    assert finished == ["urgent", "bulk"]
