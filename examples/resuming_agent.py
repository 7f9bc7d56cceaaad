"""An agent that can be killed at any time. Started again, it goes on with its plan.

    python examples/resuming_agent.py ./site

It builds three pages, and each build fails until it is given the right flag. A real agent would
ask a model for the flag. This one tries those it knows, unless its memory already has the fix.
"""

import subprocess
import sys
from pathlib import Path

import memstream

PAGES = ["index", "about", "contact"]
FLAGS = ["--verbose", "--force", "--legacy-theme"]
# It stands in for a build tool.
BUILDER = """
import pathlib, sys, time
time.sleep(0.5)
if "--legacy-theme" not in sys.argv:
    sys.exit("ThemeError: this theme needs the old renderer")
pathlib.Path(sys.argv[1] + ".html").write_text("built")
"""


def build(folder, page, *flags):
    """Run the tool, and return its error if it fails."""
    command = [sys.executable, "-c", BUILDER, page, *flags]
    error = subprocess.run(command, cwd=folder, capture_output=True, text=True).stderr.strip()
    print(" ".join([page, *flags]), "failed" if error else "built", flush=True)
    return error


def known_flags(memory):
    lessons = [m.text for m in memory.recall("build the site") if m.key == "lesson"]
    return [flag for flag in FLAGS if any(flag in lesson for lesson in lessons)]


def do_step(memory, folder, page):
    for flags in (known_flags(memory), *([flag] for flag in FLAGS)):
        if error := build(folder, page, *flags):
            memory.act("build", "the site", ok=False, result=error)
        else:
            memory.act("build", "the site", note=f"pass {' '.join(flags)}")
            return
    sys.exit(f"{page} cannot be built")


def main(folder):
    folder.mkdir(exist_ok=True)
    with memstream.connect() as client:
        memory = client.scope("kim", project=folder.resolve(), agent="builder")
        if not memory.plans():
            memory.plan("build the site", PAGES)
        steps = [step.model_dump() for step in memory.plans()[0].steps]
        for step in steps:
            if step["status"] != "done":
                step["status"] = "doing"
                memory.plan("build the site", steps)
                print("starting", step["text"], flush=True)
                do_step(memory, folder, step["text"])
                step["status"] = "done"
                memory.plan("build the site", steps)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
