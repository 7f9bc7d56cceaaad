import shutil
import subprocess
import textwrap

import pytest

import memstream
from support.scopes import texts
from support.services import MEMSTREAM, environment


def python(code, settings, *arguments):
    command = [MEMSTREAM[0], "-c", textwrap.dedent(code), *map(str, arguments)]
    return subprocess.Popen(command, env=environment(settings), stdout=subprocess.PIPE, text=True)


def test_four_processes_share_a_directory_and_each_sees_its_own_writes(tmp_path):
    code = """
        import sys, memstream
        with memstream.connect() as client:
            team = client.scope("team")
            for number in range(25):
                text = f"process {sys.argv[1]} wrote line {number}"
                team.add(text)
                assert team.recall(text)[0].text == text
                team.remember(f"process {sys.argv[1]} came last, at {number}", key="last")
    """
    processes = [python(code, {"url": tmp_path}, name) for name in ("ash", "elm", "fir", "oak")]
    assert [process.wait() for process in processes] == [0] * 4

    with memstream.connect(tmp_path) as client:
        team = client.scope("team")
        assert len(set(texts(team, "episode"))) == len(texts(team, "episode")) == 100
        assert len(texts(team, "fact")) == 1
        assert len(team.log()) == 200


def test_a_token_carries_a_write_to_another_client(store):
    with memstream.connect(config=store) as one, memstream.connect(config=store) as other:
        for number in range(5):
            token = one.scope("kim").add(f"Line {number}").token
            assert texts(other.scope("kim"), "episode", after=token)[-1] == f"Line {number}"


def test_a_token_that_the_store_never_gave_is_an_error_not_a_hang(scope):
    token = scope.add("Hello").token + "000"
    with pytest.raises(memstream.InvalidInput, match="never had"):
        scope.recall("Hello", after=token)


def test_a_script_that_never_closes_loses_nothing(tmp_path):
    code = "import memstream; memstream.connect().scope('kim').add('Last words')"
    assert python(code, {"url": tmp_path}).wait() == 0

    with memstream.connect(tmp_path) as client:
        assert texts(client.scope("kim"), "episode") == ["Last words"]


def test_a_log_put_back_from_a_copy_wins_over_a_newer_index(tmp_path):
    for text in ("Before the copy", "After the copy"):
        with memstream.connect(tmp_path / "store") as client:
            client.scope("kim").add(text)
        if text.startswith("Before"):
            shutil.copy(tmp_path / "store/log.sqlite3", tmp_path / "copy")
    shutil.copy(tmp_path / "copy", tmp_path / "store/log.sqlite3")

    with memstream.connect(tmp_path / "store") as client:
        assert texts(client.scope("kim"), "episode") == ["Before the copy"]


def test_a_closed_client_says_so(tmp_path):
    with memstream.connect(tmp_path) as client:
        kim = client.scope("kim")
    client.close()
    with pytest.raises(memstream.Unavailable, match="closed"):
        kim.add("Too late")


@pytest.mark.parametrize("target", ["redis://localhost", "kafka://", " "])
def test_a_target_that_is_no_store_is_refused(target):
    with pytest.raises(memstream.InvalidInput, match="kafka://host:port"):
        memstream.connect(target)


def test_an_embedded_client_loads_no_server_library(tmp_path):
    code = """
        import sys, memstream
        memstream.connect().scope("kim").add("Hello").wait()
        print(*{name.partition(".")[0] for name in sys.modules})
    """
    loaded = set(python(code, {"url": tmp_path}).communicate()[0].split())
    assert "onnxruntime" in loaded
    assert not loaded & {"faust", "confluent_kafka", "qdrant_client", "torch"}


def test_every_public_name_loads():
    assert all(getattr(memstream, name).__name__ == name for name in memstream.__all__)


@pytest.mark.parametrize("name", ["", "  ", "\t\n", None, True, 1.5, "\ud800", "x" * 257])
def test_what_is_no_name_is_refused_as_a_user_and_as_a_tenant(directory_client, name):
    with pytest.raises(memstream.InvalidInput, match="user"):
        directory_client.scope(name)
    with pytest.raises(memstream.InvalidInput, match="tenant"):
        directory_client.scope("kim", tenant=name)
