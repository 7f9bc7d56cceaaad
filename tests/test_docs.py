import ast
import json
import re

import pytest

from memstream.schemas.json_schema import documents
from memstream.schemas.settings import Settings, load_settings
from support.services import ROOT

PAGES = [
    ROOT / "README.md",
    ROOT / "CONTRIBUTING.md",
    ROOT / "training/README.md",
    ROOT / "clients/typescript/README.md",
    *sorted(ROOT.glob("docs/*.md")),
]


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
    broken = []
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(f"{path}#{anchor}")
    assert broken == []


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_the_readme_leads_to_every_page():
    linked = re.findall(r"docs/(\w+\.md)", (ROOT / "README.md").read_text())
    assert {*linked} == {page.name for page in ROOT.glob("docs/*.md")}


def test_the_tutorial_prints_what_it_says(tmp_path, monkeypatch, models, capsys):
    monkeypatch.chdir(tmp_path)
    pattern = r"```python\n(.*?)```(?:\n\n```text\n(.*?)```)?"
    *typed, (agent, _) = re.findall(pattern, (ROOT / "docs/tutorial.md").read_text(), re.DOTALL)
    names = {}
    for code, shown in typed:
        for statement in ast.parse(code).body:  # as at a prompt, which also prints values
            exec(compile(ast.Interactive([statement]), "tutorial", "single"), names)
        assert re.sub(r"\d{4}-\d\d-\d\d", "2026-03-02", capsys.readouterr().out) == shown
    exec(agent, {})

    assert len(typed) == 4
    assert re.search("peanuts.*Berlin", models[0]["instructions"], re.DOTALL)


def test_each_guarantee_names_a_test_that_exists():
    named = re.findall(r"`(test_\w+)`", (ROOT / "docs/guarantees.md").read_text())
    source = "".join(file.read_text() for file in ROOT.glob("tests/**/test_*.py"))
    assert named
    assert [name for name in named if f"def {name}(" not in source] == []


BLOCKS = {
    f"{page.name} {number}": code
    for page in PAGES
    if page.name != "tutorial.md"
    for number, code in enumerate(re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL))
}
PRINTS = {
    "README.md 0": "seven.*/shared/q3.pptx",
    "python.md 0": "Berlin",
    "recall.md 0": "'time'.*terrace.*device: phone",
    "retention.md 0": "1.0 expired=0",
    "work.md 0": "doing] Run the tests.*yaml.*added pyyaml.*41",
    "http.md 0": "Berlin",
    "entities.md 0": "Priya.*son.*Arjun.*Delft",
    "mem0.md 0": "Berlin",
    "integrations.md 0": "I saw.*fact] I keep bees",
    "integrations.md 1": "Brompton",
    "integrations.md 2": "added 1 fact",
}


@pytest.mark.parametrize("name", BLOCKS)
def test_every_python_block_runs(name, tmp_path, monkeypatch, models, start_server, capsys):
    monkeypatch.chdir(tmp_path)
    code = BLOCKS[name]
    if "127.0.0.1:8420" in code:
        code = code.replace("http://127.0.0.1:8420", start_server({"url": tmp_path}).url)
    exec(code, {})

    assert re.search(PRINTS.get(name, r"\A\Z"), capsys.readouterr().out, re.DOTALL)


def test_every_block_of_settings_is_valid(tmp_path):
    blocks = [b for p in PAGES for b in re.findall(r"```toml\n(.*?)```", p.read_text(), re.DOTALL)]
    settings = [block for block in blocks if re.search("retention|archive|url =", block)]
    assert len(settings) >= 3
    for block in settings:
        (tmp_path / "settings.toml").write_text(block)
        load_settings(tmp_path / "settings.toml")


def test_each_source_file_that_the_contributors_page_names_exists():
    text = (ROOT / "CONTRIBUTING.md").read_text()
    named = re.findall(r"`((?:api|consumers|pipeline|schemas|tests)/[\w./]*)`", text)
    assert len(named) > 20
    assert [path for path in named if not (ROOT / path).exists()] == []
