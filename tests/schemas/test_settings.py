import pytest

from memstream.schemas.errors import InvalidInput
from memstream.schemas.settings import load_settings


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_arguments_win_over_the_environment_and_that_over_the_file(tmp_path, monkeypatch, encoding):
    monkeypatch.chdir(tmp_path)
    toml = 'url = "file"\r\ntimeout = 1\r\npartitions = 1\r\n'
    (tmp_path / "memstream.toml").write_bytes(toml.encode(encoding))
    monkeypatch.setenv("MEMSTREAM_URL", "environment")
    monkeypatch.setenv("MEMSTREAM_TIMEOUT", "2")

    settings = load_settings(url="argument")
    assert (settings.url, settings.timeout, settings.partitions) == ("argument", 2, 1)


def test_an_unknown_setting_and_a_missing_file_are_named(tmp_path):
    with pytest.raises(InvalidInput, match="partitons: unknown field"):
        load_settings({"partitons": 3})
    with pytest.raises(InvalidInput, match=r"absent\.toml"):
        load_settings(tmp_path / "absent.toml")
