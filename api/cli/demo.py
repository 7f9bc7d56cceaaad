"""A tour that needs no server and no key."""

import statistics
import tempfile
import time
import uuid
from collections.abc import Callable
from functools import partial

import typer

import memstream
from memstream.cli.options import Target
from memstream.cli.output import print_operations

commands = typer.Typer()


@commands.command()
def demo(context: typer.Context) -> None:
    """See it work, in a temporary directory or, with --url, as a new user of that store."""
    target: Target = context.obj
    with (
        tempfile.TemporaryDirectory(prefix="memstream-demo-") as folder,
        memstream.connect(target.url or folder, index=target.index, config=target.config) as client,
    ):
        tenant = f"demo-{uuid.uuid4().hex[:8]}"
        kim, lee = client.scope("kim", tenant=tenant), client.scope("lee", tenant=tenant)
        # This loads the models before anything is timed.
        client.scope("ada", tenant=tenant).add(["I live in Graz.", "I moved to Linz."]).wait()
        _tour(kim, lee)


def _tour(kim: "memstream.Scope", lee: "memstream.Scope") -> None:
    windows: list[float] = []

    def write(label: str, call: Callable[[], "memstream.Receipt"]) -> None:
        start = time.perf_counter()
        operation = call().wait()
        windows.append((time.perf_counter() - start) * 1000)
        print(f"  {label}\n      {operation.reason} ({windows[-1]:.0f} ms)")

    def ask(scope: "memstream.Scope", query: str) -> None:
        found = scope.recall(query, limit=1)
        print(f"  ? {query}\n      {found[0].text if found else 'nothing is known'}")

    print("Facts follow what is said")
    for text in ("We're a team of five engineers.", "Actually we're up to seven engineers now."):
        write(f'"{text}"', partial(kim.add, text))
    ask(kim, "how many engineers?")

    print("\nFiles are followed as they move")
    draft = "/decks/draft.pptx"
    write(f"create {draft}", partial(kim.act, "create", draft, note="Q3 sales deck"))
    write("move /decks to /shared", partial(kim.act, "move", "/decks", to="/shared"))
    ask(kim, "where is the PPT?")

    print("\nAny change can be taken back")
    write("undo", kim.undo)
    ask(kim, "where is the PPT?")

    print("\nSecrets are masked before anything is stored")
    secret = "The staging password is hunter2-tango."
    write(f'"{secret}"', partial(kim.add, secret))
    ask(kim, "what is the staging password?")

    print("\nAnother user sees none of it")
    ask(lee, "how many engineers?")

    print("\nEvery change is in the log")
    print_operations(kim.log(), as_json=False)
    print(f"\nMedian time from write to visible: {statistics.median(windows):.1f} ms")
