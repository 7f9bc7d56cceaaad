"""What operators are given passes its validators, and agrees with the product."""

import json
import re
import subprocess
import sys
from pathlib import Path

import typer
import yaml

from memstream.cli import app
from memstream.schemas.settings import load_settings
from support.services import ROOT, require

RULES = yaml.safe_load((ROOT / "grafana/alerts/rules.yml").read_text())["groups"][0]["rules"]


def run(program, *arguments):
    ours = Path(sys.executable).with_name(program)
    if not ours.exists():
        require(program, "it validates what is deployed")
    command = [ours if ours.exists() else program, *arguments]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def accepts(arguments, variables):
    """The command line and the settings of a container."""
    command = typer.main.get_command(app).commands[arguments[0]]
    command.make_context(arguments[0], arguments[1:])
    return load_settings(
        {name.removeprefix("MEMSTREAM_").lower(): v for name, v in variables.items()}
    )


def test_the_dashboards_are_what_the_generator_writes(tmp_path):
    run("python", "grafana/generate.py", tmp_path)
    written, kept = (
        {f.name: f.read_text() for f in d.iterdir()}
        for d in (tmp_path, ROOT / "grafana/dashboards")
    )
    assert written == kept


def test_each_alert_passes_a_promtool_test_and_has_a_runbook_entry():
    run("promtool", "test", "rules", "grafana/alerts/rules_test.yml")
    run("promtool", "check", "config", "--syntax-only", "deploy/prometheus.yml")
    tests = yaml.safe_load((ROOT / "grafana/alerts/rules_test.yml").read_text())["tests"]
    fired = {
        case["alertname"]
        for test in tests
        for case in test["alert_rule_test"]
        if case["exp_alerts"]
    }
    entries = re.findall(r"^## (\w+)$", (ROOT / "docs/runbook.md").read_text(), re.MULTILINE)

    assert {rule["alert"] for rule in RULES if "alert" in rule} == fired == set(entries)


def test_the_compose_file_is_valid_pinned_and_checked():
    services = json.loads(
        run("docker-compose", "-f", "deploy/compose.yaml", "config", "--format", "json")
    )["services"]
    for name, service in services.items():
        assert "build" in service or re.search(r":v?\d+\.\d+\.\d+$", service["image"]), name
        assert "healthcheck" in service or service["restart"] == "no", name
        assert all(port["host_ip"] == "127.0.0.1" for port in service.get("ports", ())), name
        mounted = (v["source"] for v in service.get("volumes", ()) if v["type"] == "bind")
        assert all(Path(source).exists() for source in mounted), name
    image = dict(re.findall(r"(MEMSTREAM_\w+)=(\S+)", (ROOT / "deploy/Dockerfile").read_text()))
    for service in (services["worker"], services["api"]):
        assert accepts(service["command"], image | service["environment"]).mode == "kafka"


def test_the_manifests_are_valid(tmp_path):
    (built := tmp_path / "all.yaml").write_text(run("kubectl", "kustomize", "deploy/kubernetes"))
    resources = list(yaml.safe_load_all(built.read_text()))
    assert run("kubernetes-validate", "--strict", built).count("passed for resource") == len(
        resources
    )

    (settings,) = (resource["data"] for resource in resources if resource["kind"] == "ConfigMap")
    pods = [r["spec"]["template"]["spec"] for r in resources if r["kind"] == "Deployment"]
    assert [accepts(pod["containers"][0]["args"], settings).mode for pod in pods] == ["kafka"] * 2


def test_the_workflow_is_valid():
    assert run("actionlint", ".github/workflows/tests.yml") == ""
