"""How long it takes to refuse input that is past each limit, and how much memory.

Each case runs in a process of its own, with a store open. Its time is that of the one call, and
its memory is the process's peak, with the input in it.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
import zipfile
from functools import reduce
from pathlib import Path

import httpx

import memstream
from memstream.cli import main as command_line

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

MOST_SECONDS, MOST_MB = 1, 500
HUGE = 50_000_000
CALLS = {
    "a 50 MB message": lambda kim: kim.add("word " * (HUGE // 5)),
    "a 50 MB document": lambda kim: kim.add_document("word " * (HUGE // 5), source="a"),
    "500,000 messages": lambda kim: kim.add([("user", "hi")] * 500_000),
    "a 50 MB fact": lambda kim: kim.remember("x" * HUGE),
    "a 50 MB key": lambda kim: kim.remember("x", key="x" * HUGE),
    "a 50 MB target": lambda kim: kim.act("create", "/a" * (HUGE // 2)),
    "a 50 MB result": lambda kim: kim.act("run", "make", result="x " * (HUGE // 2)),
    "a 50 MB query": lambda kim: kim.recall("word " * (HUGE // 5)),
    "a million keys of metadata": lambda kim: kim.add("hi", metadata=_wide(1_000_000)),
    "metadata 100,000 deep": lambda kim: kim.add("hi", metadata=_deep(100_000)),
    "a filter 100,000 deep": lambda kim: kim.recall("hi", where=_deep(100_000)),
    "a limit of a billion": lambda kim: kim.recall("hi", limit=10**9),
}
BODIES = {
    "a 5 MB body": lambda: json.dumps({"user": "kim", "messages": "x" * 5_000_000}),
    "a 50 MB body": lambda: "x" * HUGE,
    "a body 1,000,000 deep": lambda: "[" * 1_000_000,
}


def _wide(keys):
    return dict.fromkeys(map(str, range(keys)), 1)


def _deep(levels):
    return reduce(lambda inner, _: {"a": inner}, range(levels), 1)


def _write_files(folder):
    with (
        zipfile.ZipFile(
            folder / "600 MB.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=6
        ) as packed,
        packed.open("conversations.json", "w") as file,
    ):
        file.writelines([b'["', *[b"a" * 1_000_000] * 600])
    (folder / "1,000,000 deep.json").write_text("[" * 1_000_000)
    (folder / "a 50 MB line.jsonl").write_text(json.dumps({"role": "user", "content": "x" * HUGE}))
    (folder / "a 300 MB line.jsonl").write_text('{"a": 1}\n{"a": "' + "x" * 6 * HUGE)
    (folder / "a 50 MB cell.csv").write_text("text\n" + "x" * HUGE)
    return sorted(path.name for path in folder.iterdir())


def _import(folder, name):
    sys.argv[1:] = ["--url", f"{folder}/imported", "import", f"{folder}/{name}", "--user", "kim"]
    try:
        command_line()
    except SystemExit as ending:
        if ending.code:
            raise memstream.InvalidInput(name) from None


def _peak(process):
    status = Path(f"/proc/{process}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) / 1024


def _in_this_process(folder, name):
    with memstream.connect(Path(folder, "store")) as client:
        kim = client.scope("kim")
        if name in CALLS:  # an application has its models loaded, and a command has not
            kim.add("I live in Leeds.").wait()
        began, refused = time.monotonic(), False
        try:
            CALLS[name](kim) if name in CALLS else _import(folder, name)
        except memstream.InvalidInput:
            refused = True
        print(json.dumps([refused, time.monotonic() - began, _peak(os.getpid())]))


def _over_http(folder):
    from support.services import Server

    server = Server({"url": folder / "served"})
    try:
        for name, body in BODIES.items():
            content, began = body().encode(), time.monotonic()
            try:
                refused = httpx.post(f"{server.url}/v1/add", content=content).is_client_error
            except httpx.TransportError:
                refused = False
            yield name, refused, time.monotonic() - began, _peak(server.process.pid)
    finally:
        server.stop()


def _measure(folder):
    for name in [*CALLS, *_write_files(folder)]:
        done = subprocess.run([sys.executable, __file__, folder, name], capture_output=True)
        assert done.returncode == 0, f"{name}: {done.stderr.decode()[-2000:]}"
        yield name, *json.loads(done.stdout.splitlines()[-1])
    yield from _over_http(folder)


def main():
    missed = 0
    with tempfile.TemporaryDirectory() as folder:
        for name, refused, seconds, peak in _measure(Path(folder)):
            held = refused and seconds <= MOST_SECONDS and peak <= MOST_MB
            missed += not held
            outcome = "refused" if refused else "NOT REFUSED"
            print(
                f"{name}: {outcome} in {seconds:.2f} s, {peak:.0f} MB{'' if held else '  MISSED'}"
            )
    sys.exit(bool(missed))


if __name__ == "__main__":
    _in_this_process(*sys.argv[1:]) if sys.argv[1:] else main()
