"""A program of the first release keeps working. The fixtures were made by running that release."""

import subprocess
import sys

from support import surface
from support.services import ROOT

FIXTURE = ROOT / "tests/fixtures/release-1"


def test_its_program_prints_what_it_did_then(tmp_path):
    command = [sys.executable, FIXTURE / "program.py", tmp_path]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.stdout == (FIXTURE / "printed.txt").read_text(), done.stderr


def test_none_of_its_calls_arguments_flags_settings_routes_or_metrics_is_gone():
    assert {*(FIXTURE / "names.txt").read_text().splitlines()} - {*surface.names()} == set()
