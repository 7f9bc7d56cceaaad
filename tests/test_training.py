"""The training command, on a few lines of each folder. It needs the `training` extra."""

import os
import re
import subprocess
import sys
import sysconfig
from importlib.util import find_spec
from pathlib import Path

import pytest

import memstream
from support.services import ROOT
from training import marks


def test_every_line_of_the_data_is_well_formed():
    bad = []
    for path in sorted(marks.DATA.glob("*/*.txt")):
        grouped = path.parent.name in ("pairs", "changes")
        for line in filter(str.strip, path.read_text(encoding="utf-8").splitlines()):
            parsed = marks.parse(line)
            lacks_a_star = path.parent.name == "changes" and line[0] == "O" and not parsed.starred
            if "[[" in parsed.text or lacks_a_star or (grouped and not re.match("[ORESK] ", line)):
                bad.append(f"{path.name}: {line}")
    listed = [name for path in marks.DATA.glob("*.txt") for name in path.read_text().split()]
    assert bad == [name for name in listed if not (marks.DATA / name).is_file()] == []


def test_one_seeded_command_gives_files_that_memstream_runs(tmp_path):
    python = os.environ.get("TRAINING_PYTHON")  # one that has PyTorch, if this one has not
    if not python and not find_spec("torch"):
        (pytest.fail if os.environ.get("REQUIRE_SERVICES") else pytest.skip)("needs PyTorch")

    def train(folder, *flags):
        command = [python or sys.executable, "-m", "training", "--lines=8", "--rounds=1"]
        ours = [sysconfig.get_path("purelib"), str(Path(memstream.__file__).parents[1])]
        # Its own packages come first, as its ONNX needs the protobuf that it was built with.
        theirs = map(str, Path(command[0]).parents[1].glob("lib/python3*/site-packages"))
        env = {
            **os.environ,
            "OMP_NUM_THREADS": "1",
            "PYTHONPATH": os.pathsep.join([*theirs, *ours]),
        }
        command += ["--out", folder, *flags]
        done = subprocess.run(command, cwd=ROOT, env=env, capture_output=True)
        assert done.returncode == 0, done.stderr.decode()
        return (folder / "tagger.onnx").read_bytes()

    assert train(tmp_path / "both") == train(tmp_path / "again", "--only", "tagger")
    with memstream.connect(tmp_path / "store", config={"fact_models": tmp_path / "both"}) as client:
        models = client._connection.parts.rules.models
        assert len(models.tag("I live in Leeds.")) == 4
        assert 0 < models.judge("I live in Leeds.", "I moved to York.").retires < 1
