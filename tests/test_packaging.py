"""The project as a user installs it. Only its dependencies come from this environment."""

import os
import shutil
import subprocess
import sys
import sysconfig

import pytest

from support.services import ROOT, require


def run(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.mark.parametrize("source", ["wheel", pytest.param("git", marks=pytest.mark.long)])
def test_the_demo_runs_once_installed_beside_a_users_own_schemas(tmp_path, source):
    checkout, site, project = tmp_path / "checkout", tmp_path / "site", tmp_path / "project"
    shutil.copytree(
        ROOT, checkout, ignore=shutil.ignore_patterns(".*", "build", "*.egg-info", "node_modules")
    )
    if source == "wheel":
        run(sys.executable, "-m", "build", checkout)  # by way of the source distribution
        (package,) = checkout.glob("dist/*.whl")
    else:
        require("git", "this installs from a git URL")
        git = ["git", "-C", checkout, "-c", "user.name=test", "-c", "user.email=test@example.org"]
        for step in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Test"]):
            run(*git, *step)
        package = f"git+{checkout.as_uri()}"
    run(sys.executable, "-m", "pip", "install", "--no-deps", "--target", site, package)
    shutil.rmtree(checkout)
    project.mkdir()
    for name in ("schemas", "pipeline", "consumers", "api"):
        (project / f"{name}.py").write_text("raise SystemExit('the wrong module was imported')")

    # -S keeps the editable install out of the path.
    path = os.pathsep.join([str(site), sysconfig.get_path("purelib")])
    command = [sys.executable, "-S", "-m", "memstream", "demo"]
    shown = run(*command, cwd=project, env={**os.environ, "PYTHONPATH": path})

    assert "/shared/draft.pptx" in shown
    assert {p.name for p in site.iterdir() if p.suffix != ".dist-info"} == {"bin", "memstream"}
