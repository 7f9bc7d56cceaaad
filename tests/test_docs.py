import json
import re

import pytest

from memstream.schemas.json_schema import documents
from memstream.schemas.settings import Settings
from support.services import ROOT

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]


def fields(schema):
    models = schema.get("$defs", {"": schema})
    return {name: list(model.get("properties", {})) for name, model in models.items()}


def test_the_published_json_schemas_have_the_fields_of_the_models():
    for name, text in documents().items():
        published = json.loads((ROOT / "docs/schemas" / name).read_text())
        assert fields(published) == fields(json.loads(text))


def test_every_setting_is_documented():
    documented = re.findall(r"^\| `(\w+)`", (ROOT / "docs/settings.md").read_text(), re.MULTILINE)
    assert sorted(documented) == sorted(Settings.model_fields)


@pytest.mark.parametrize("page", [p for p in PAGES if "](" in p.read_text()], ids=lambda p: p.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_each_guarantee_names_a_test_that_exists():
    named = re.findall(r"`(test_\w+)`", (ROOT / "docs/guarantees.md").read_text())
    source = "".join(file.read_text() for file in ROOT.glob("tests/**/test_*.py"))
    assert named
    assert [name for name in named if f"def {name}(" not in source] == []


def test_the_readmes_example_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    code = re.search(r"```python\n(.*?)```", PAGES[0].read_text(), re.DOTALL)[1]
    printed = []
    exec(code, {"print": printed.append})
    assert "seven" in printed[0]
    assert printed[1] == "/shared/q3.pptx"
