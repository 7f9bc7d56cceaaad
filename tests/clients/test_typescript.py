"""The TypeScript client, as its tarball installs it, against a real server."""

import os
import re
import shutil
import subprocess

from support.services import ROOT, free_port, node_modules

CLIENT = ROOT / "clients/typescript"


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_its_schema_is_the_servers(server):
    generator = node_modules() / ".bin/openapi-typescript"
    run(generator, f"{server.url}/openapi.json", "--check", "--output", CLIENT / "src/schema.ts")


def test_its_tarball_runs_its_examples_and_tests_outside_the_checkout(server, models, tmp_path):
    installed = node_modules()
    run("npm", "pack", "--pack-destination", tmp_path, cwd=CLIENT)
    (tmp_path / "package.json").write_text('{"type": "module"}')
    run("npm", "install", "--offline", *tmp_path.glob("*.tgz"), cwd=tmp_path)
    for name in ("ai", "@ai-sdk"):
        (tmp_path / "node_modules" / name).symlink_to(installed / name)
    addresses = {"MEMSTREAM_URL": server.url, "CLOSED_URL": f"http://127.0.0.1:{free_port()}"}
    outside = {"cwd": tmp_path, "env": os.environ | addresses}

    examples = re.findall(r"```js\n(.*?)```", (CLIENT / "README.md").read_text(), re.DOTALL)
    printed = [run("node", "--input-type=module", input=code, **outside) for code in examples]
    assert ["Berlin" in text for text in printed] == [True, True]
    assert "# pass 7" in run(
        "node",
        "--test-reporter=tap",
        shutil.copy(CLIENT / "test/client.test.js", tmp_path),
        **outside,
    )
