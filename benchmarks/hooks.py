"""Drive the hooks through Claude Code transcripts, and print the block that the next start gets.

    python benchmarks/hooks.py [--time] TRANSCRIPT...

Each prompt and tool result goes to the hook as Claude Code would send it. With `--time`, the
prompts go through the installed command in a shell, beside a Python that does nothing.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import memstream
from memstream.importers.items import text_parts
from memstream.integrations import hook, hook_settings
from memstream.schemas.settings import load_settings

NOT_TYPED = ("isMeta", "isSidechain", "isCompactSummary")


def hook_inputs(entries):
    calls = {}
    for entry in entries:
        content = (entry.get("message") or {}).get("content")
        common = {"session_id": entry.get("sessionId"), "cwd": entry.get("cwd")}
        common["agent_id"] = entry.get("agentId") or ("a" if entry.get("isSidechain") else None)
        parts = content if isinstance(content, list) else []
        calls |= {part["id"]: part for part in parts if part["type"] == "tool_use"}
        for part in parts:
            if call := calls.get(part.get("tool_use_id")):
                failed = part.get("is_error")
                yield common | {
                    "hook_event_name": "PostToolUseFailure" if failed else "PostToolUse",
                    "tool_name": call["name"],
                    "tool_input": call["input"],
                    "tool_use_id": call["id"],
                    "tool_response": entry.get("toolUseResult"),
                    "error": "\n".join(text_parts(part.get("content"))) if failed else None,
                }
        if entry.get("type") == "user" and not any(map(entry.get, NOT_TYPED)):
            if prompt := "\n".join(text_parts(content)):
                yield common | {"hook_event_name": "UserPromptSubmit", "prompt": prompt}


def in_a_checkout(paths, scratch):
    """The transcripts' entries, with the folder that they began in made a repository here."""
    text = "\n".join(Path(path).read_text() for path in paths)
    first = next(e["cwd"] for e in map(json.loads, text.split("\n")[:50]) if e.get("cwd"))
    checkout = Path(scratch, Path(first).name)
    (checkout / ".git").mkdir(parents=True)
    lines = text.replace(first, str(checkout)).split("\n")
    return checkout, [json.loads(line) for line in lines if line.strip()]


def seconds(command, given):
    start = time.perf_counter()
    done = subprocess.run(command, shell=True, input=given, text=True, capture_output=True)
    assert not done.stderr, done.stderr
    return time.perf_counter() - start


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--time", action="store_true")
    parser.add_argument("transcripts", nargs="+")
    asked = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        store = Path(scratch, "store")
        checkout, entries = in_a_checkout(asked.transcripts, scratch)
        options = {"url": store, "tenant": "default", "user": "kim"}
        (installed,) = hook_settings.hooks(options, each_prompt=False)["UserPromptSubmit"][0][
            "hooks"
        ]
        hooked, bare = [], []
        for given in hook_inputs(entries):
            if asked.time and "prompt" in given:
                hooked.append(seconds(installed["command"], json.dumps(given)))
                bare.append(seconds(f"{sys.executable} -c pass", ""))
            else:
                hook._record(
                    load_settings(url=store), argparse.Namespace(**options, agent=None), given
                )
        with memstream.connect(store) as client:
            client.scope("-").add("Decided after the hooks' events").wait()
            print(client.scope("kim", project=checkout.resolve()).context())
        if hooked:
            print(
                f"{len(hooked)} prompts: median {1000 * median(hooked):.0f} ms, "
                f"slowest {1000 * max(hooked):.0f} ms; bare Python {1000 * median(bare):.0f} ms"
            )


if __name__ == "__main__":
    main()
