import shutil

import pytest

import memstream
from memstream.pipeline.adapters.models import fact_models
from memstream.pipeline.adapters.models.fact_models import OnnxFactModels
from memstream.schemas.settings import load_settings
from support.scopes import facts, texts
from support.services import ROOT

SHIPPED = ROOT / "pipeline/adapters/models/weights"


def flip_a_bit(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    path.write_bytes(data)


@pytest.mark.parametrize(
    ("name", "harm", "cause"),
    [
        ("tagger.onnx", lambda path: path.unlink(), "cannot read the fact model .*tagger.onnx"),
        ("judge.onnx", flip_a_bit, "judge.onnx is damaged"),
        ("words.npy", lambda path: path.write_bytes(b""), "words.npy is damaged"),
        ("checksums.json", lambda path: path.write_text("[]"), "cannot read the fact model"),
    ],
)
def test_a_missing_or_damaged_model_is_named_and_no_write_is_lost(tmp_path, name, harm, cause):
    folder = shutil.copytree(SHIPPED, tmp_path / "models")
    harm(folder / name)
    with memstream.connect(tmp_path / "store", config={"fact_models": folder}) as client:
        receipt = client.scope("kim").add(["I live in Leeds.", "I moved to York."])
        with pytest.raises(memstream.Unavailable, match=cause):
            receipt.wait(timeout=20)

    with memstream.connect(tmp_path / "store") as client:
        assert texts(client.scope("kim"), "fact") == ["I moved to York."]
        assert list(client._connection.parts.log.dead_letters()) == []


def test_replay_calls_no_fact_model(tmp_path):
    with memstream.connect(tmp_path) as client:
        client.scope("kim").add(["I live in Leeds.", "I moved to York."])
    shutil.rmtree(tmp_path / "index")
    with memstream.connect(tmp_path, config={"fact_models": tmp_path / "nowhere"}) as client:
        client.rebuild()
        assert texts(client.scope("kim"), "fact") == ["I moved to York."]


@pytest.mark.parametrize(
    "text",
    [
        "Vivo en Sevilla y trabajo en un hospital.",
        "Ich wohne in Kassel und habe zwei Kinder.",
        "J'habite à Nantes avec ma femme.",
        "Mam psa, który wabi się Burek.",
        "Я живу в Казани.",
        "我住在成都，我是护士。",
        "أعيش في عمان",
    ],
)
def test_another_language_gives_no_fact_and_ends_none(scope, text):
    scope.add("I live in Leeds.")
    scope.add(text)
    assert [(fact.text, fact.newer) for fact in facts(scope)] == [("I live in Leeds.", None)]


def test_explicit_facts_in_other_languages_stay_apart(scope):
    notes = ["我喜欢猫", "我喜欢狗", "Vivo en Sevilla.", "Trabajo en Sevilla."]
    for note in notes:
        scope.remember(note)
    assert texts(scope, "fact") == notes


def test_a_long_text_is_read_in_windows_with_work_in_step_with_its_length(monkeypatch):
    read = []
    run = fact_models._Network.run
    monkeypatch.setattr(
        fact_models._Network, "run", lambda *given: read.append(len(given[2])) or run(*given)
    )
    models, work = OnnxFactModels(load_settings()), []
    for times in (60, 240):
        text = "The weather was dull again and nothing happened. " * times + "I live in Leeds."
        words = models.tag(text)
        assert [text[word.start : word.end] for word in words] == text.split()
        assert words[-1].state > 10 * words[-5].state
        work.append(sum(read))

    assert max(read) < 750
    assert work[1] - work[0] < 4.5 * work[0]
