"""Each part measures one thing, with its floor, and returns plain figures."""

import json
import os
import re
import shutil
import subprocess
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from functools import partial
from itertools import count, cycle, islice
from pathlib import Path
from statistics import fmean
from unittest.mock import patch

import recall
from floors import Floor, KafkaFloor
from load import in_turn, median, open_loop, p99, seconds
from prometheus_client import generate_latest
from stores import load, multiply

import memstream
from memstream.cli.operating import measured_client
from memstream.client.backend import outgoing
from memstream.consumers.writing.report import STAGES
from memstream.importers.publishing import publish_all
from memstream.pipeline.adapters.log.kafka.cluster import Cluster
from memstream.pipeline.adapters.models.model_files import locate
from memstream.pipeline.text.words import words
from memstream.schemas.events import parse_event
from memstream.schemas.settings import load_settings
from support.services import MEMSTREAM, Broker, Worker, environment, eventually, samples

RATE = 20
STATIC = {"embedder": "static:Xenova/all-MiniLM-L6-v2"}
_numbers = count()


def fresh(events, many, **labels):
    """Real turns, each made new to the embedder's cache and to the store."""
    for event in islice(cycle(events), many):
        number, (message,) = next(_numbers), event["messages"]
        said = {**message, "content": f"{message['content']} {number}"}
        yield {**event, "id": f"e{number}", "messages": [said], **labels}


def send(client, event):
    scope = client.scope(
        event["user"], tenant=event.get("tenant", "default"), conversation=event["conversation"]
    )
    return scope, scope.add(event["messages"], id=event["id"])


def visible(client, event):
    scope, receipt = send(client, event)
    assert scope.get(receipt.changes[0].memory_id).sources == [event["id"]]


def writes(client, events):
    return [partial(visible, client, event) for event in events]


def ingest(client, events):
    """Events a second, with the client's own work of checking and masking them."""
    events = list(events)
    sealed = (outgoing(parse_event(event)) for event in events)
    return len(events) / seconds(lambda: publish_all(client._backend, sealed, lambda n: None))


def warm(stack, events, **config):
    client = stack.enter_context(memstream.connect(config={"sweep_seconds": 0, **config}))
    open_loop(writes(client, fresh(events[::100], 50)), RATE)
    return client


def resident():
    return int(re.search(r"VmRSS:\s+(\d+)", Path("/proc/self/status").read_text())[1]) // 1024


def beside_an_import(client, settings, events, folder):
    """A conversation goes on while `memstream import` starts in a process of its own."""
    own = partial(fresh, events, tenant="talker", user="kim")
    idle = open_loop(writes(client, own(150)), 10)
    file = Path(folder, "bulk.jsonl")
    file.write_text("\n".join(map(json.dumps, fresh(events, 5000, tenant="bulk"))))
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([*MEMSTREAM, "import", file], env=environment(settings), **quiet) as bulk:
        busy = open_loop(writes(client, own(180)), 10)[30:]
        assert bulk.poll() is None
        bulk.kill()
    imported = sum(len(client.scope(user, tenant="bulk").log()) for user in client.users("bulk"))
    return {"idle": p99(idle), "busy": p99(busy), "imported": imported / 18}


def by_stage(before, after):
    """The mean milliseconds in each stage, from two scrapes."""
    earlier = samples(before)
    grown = {name: value - earlier.get(name, 0) for name, value in samples(after).items()}
    writes = grown["write_to_visible_seconds_count"]
    return {s: 1000 * grown[f'stage_seconds_sum{{stage="{s}"}}'] / writes for s in STAGES}


def profile(events, questions, folder):
    """Where a write's time goes alone, and each thread's CPU for a message in bulk."""

    def cpu():
        clocks = ((t.name, time.pthread_getcpuclockid(t.ident)) for t in threading.enumerate())
        return Counter({name: time.clock_gettime(clock) for name, clock in clocks})

    with measured_client(load_settings(url=folder), None) as client:
        scrape = partial(generate_latest, client._connection.parts.metrics.registry)
        open_loop(writes(client, fresh(events[::10], 250)), 50)
        before = scrape().decode()
        outside = open_loop(writes(client, fresh(events, 300)), RATE)
        found = {"stages": by_stage(before, scrape().decode()), "outside": fmean(outside)}
        start = cpu()
        ingest(client, fresh(events, 1000))
        return found | {"cpu": dict((cpu() - start).most_common(3))}


def embedded(events, questions, folder):
    with ExitStack() as stack:
        client, floor = warm(stack, events, url=folder), stack.enter_context(closing(Floor(folder)))
        some = list(fresh(events, 300))
        least = [partial(floor.write, floor.texts(event)) for event in some]
        ours, least = in_turn(RATE, writes(client, some), least)
        client.scope("quiet").configure(implicit=False).wait()
        quiet = open_loop(writes(client, fresh(events, 200, user="quiet")), RATE)
        peak, batch = against_the_models(client, list(fresh(events, 1200)))
        return {
            "ours": ours,
            "floor": least,
            "batch": batch,
            "peak": peak,
            "quiet": quiet,
            "burst": burst(client, events, peak),
            "neighbour": beside_an_import(client, {"url": folder}, events, folder),
        }


def against_the_models(client, events):
    """Messages a second, and the same for only the models' runs that those took, on every core."""
    import onnxruntime

    runs, run = [], onnxruntime.InferenceSession.run

    def noted(*arguments):
        runs.append(arguments)
        return run(*arguments)

    with patch.object(onnxruntime.InferenceSession, "run", noted):
        peak = ingest(client, events)
    with ThreadPoolExecutor(os.cpu_count()) as cores:
        alone = seconds(lambda: Counter(cores.map(lambda call: len(run(*call)), runs)))
    return peak, len(events) / alone


def burst(client, events, peak):
    """Five times the peak is offered for three seconds."""
    offered, before, start = list(fresh(events, int(15 * peak))), resident(), time.perf_counter()
    for number, event in enumerate(offered):
        time.sleep(max(0, start + number / (5 * peak) - time.perf_counter()))
        scope, receipt = send(client, event)
    receipt.wait()
    rate = len(offered) / (time.perf_counter() - start)
    assert event["id"] in {
        s for m in scope.recall(event["messages"][0]["content"]) for s in m.sources
    }
    logged = {op.event_id for user in client.users() for op in client.scope(user).log()}
    assert logged >= {event["id"] for event in offered}
    after = open_loop(writes(client, fresh(events, 100)), RATE)
    return {"rate": rate, "grew": resident() - before, "after": median(after)}


def static(events, questions, folder):
    with recall.unchanging(folder, STATIC) as client:
        embedder = client._connection.parts.embedder
        embedder.embed(["Load the model first."])
        texts = [event["messages"][0]["content"] for event in fresh(events, 2000)]
        batch = len(texts) / seconds(lambda: embedder.embed(texts))
        ingest(client, fresh(events, 100, tenant="warm"))
        for user in {event["user"] for event in events}:
            client.scope(user).configure(implicit=False).wait()
        time.sleep(2)  # at first a tenant writes slowly, in case others are writing too
        peak = ingest(client, events)
        evidence = [recall.recall_at(client, question, 10) for question in questions]
    return {"batch": batch, "peak": peak, "evidence": sum(evidence) / len(evidence)}


def mem0(events, questions, folder, python):
    graph, tokenizer, _ = locate(load_settings().embedder)
    classes = "determiners possessives pronouns prepositions conjunctions subordinators auxiliaries"
    stop_words = sorted(
        {word for name in classes.split() for word in words(name)} | words("asking")
    )
    given = {"graph": str(graph), "tokenizer": str(tokenizer), "stop_words": stop_words}
    sent = json.dumps({**given, "events": events, "questions": questions})
    command = [python, Path(__file__).with_name("mem0_side.py")]
    return json.loads(
        subprocess.run(command, input=sent, stdout=subprocess.PIPE, text=True, check=True).stdout
    )


def scale(events, questions, folder):
    """Stores of 10,000 and 100,000 messages, in scopes of 1,000 and in one."""
    with memstream.connect(Path(folder, "seed")) as client:
        load(client, list(fresh(events, 1000, user="kim")))
    found = {"log bytes": sum(f.stat().st_size for f in Path(folder, "seed").glob("log.*")) / 1000}
    for name in ("across", "within"):
        with ExitStack() as stack:
            clients = []
            for times in (10, 100):
                store = Path(folder, f"{name}{times}")
                store.mkdir()
                subprocess.run(["cp", Path(folder, "seed/log.sqlite3"), store], check=True)
                multiply(store, times, one_scope=name == "within")
                clients.append(warm(stack, events, url=store, flush_seconds=3600))
            series = (writes(client, fresh(events, 150, user="kim")) for client in clients)
            found[name] = [median(times) for times in in_turn(RATE, *series)]
    return found


def recalling(events, questions, store):
    """In a scope of 10,000 messages, while idle and during another tenant's import."""
    with memstream.connect(store) as client:
        load(client, list(fresh(events, 1000, user="kim")))
    shutil.rmtree(Path(store, "index"))
    multiply(store, 10, one_scope=True)
    memstream.connect(store).close()
    with ExitStack() as stack:
        client = warm(stack, events, url=store)
        asked = [partial(client.scope("kim").recall, q["question"]) for q in questions]
        idle = open_loop(asked[:200], RATE)
        loader = threading.Thread(target=ingest, args=(client, fresh(events, 700, tenant="bulk")))
        loader.start()
        busy = open_loop(asked[200:], RATE, until=lambda: not loader.is_alive())
        loader.join()
    return {"recall": idle, "recall busy": busy}


def kafka(events, questions, folder):
    with ExitStack() as stack:
        Broker.java_options = ""  # as it would really run
        broker = Broker(Path(folder))
        stack.callback(broker.stop)

        def served(workers, partitions):
            store = broker.new_store(folder, partitions)
            started = [Worker(store) for _ in range(workers)]
            for worker in started:
                stack.callback(worker.stop)
            eventually(lambda: all(len(w.partitions()) == partitions // workers for w in started))
            return store, started, warm(stack, events, **store)

        store, workers, client = served(1, 1)
        cluster = Cluster(load_settings(broker.new_store(folder, 1)))
        floor = stack.enter_context(closing(KafkaFloor(folder, cluster)))
        found = {"peak": [ingest(client, fresh(events, 800))]}
        some = list(fresh(events, 400))
        least = [partial(floor.write, floor.texts(event)) for event in some]
        found["ours"], found["floor"] = (
            t[100:] for t in in_turn(RATE, writes(client, some), least)
        )
        before = workers[0].metrics()
        found["outside"] = fmean(open_loop(writes(client, fresh(events, 200)), RATE / 2))
        found["stages"] = by_stage(before, workers[0].metrics())
        found["half"] = open_loop(writes(client, fresh(events, 600)), found["peak"][0] / 2)
        found["neighbour"] = beside_an_import(client, store, events, folder)
        workers[0].stop()
        _, _, client = served(2, 4)
        spread = ({**e, "user": f"u{n // 8 % 40}"} for n, e in enumerate(fresh(events, 800)))
        found["peak"].append(ingest(client, spread))
        return found


def startup(events, questions, folder):
    with memstream.connect(folder) as client:
        load(client, events[:200])
    graph, tokenizer, _ = map(str, locate(load_settings().embedder))
    model = (
        "import typer, rich.table, pydantic_settings, qdrant_edge, onnxruntime, tokenizers\n"
        f"onnxruntime.InferenceSession({graph!r}); tokenizers.Tokenizer.from_file({tokenizer!r})"
    )
    commands = {
        "help": [*MEMSTREAM, "--help"],
        "help floor": [sys.executable, "-c", "import typer, typer.rich_utils"],
        "recall": [
            *MEMSTREAM,
            "--url",
            folder,
            "recall",
            "a support group",
            "-u",
            events[0]["user"],
        ],
        "recall floor": [sys.executable, "-c", model],
    }
    # As in any installation, modules are compiled once. The first round does that.
    cached = environment({}) | {
        "PYTHONDONTWRITEBYTECODE": "",
        "PYTHONPYCACHEPREFIX": f"{folder}/pyc",
    }
    times = {name: [] for name in commands}
    for _ in range(8):
        for name, command in commands.items():
            times[name].append(
                1000 * seconds(partial(subprocess.check_output, command, env=cached))
            )
    return {name: median(taken[1:]) for name, taken in times.items()}


def soak(events, questions, folder, minutes=10):
    """Each second has 15 writes and 2 recalls. A new user comes every ten seconds.

    One who has been idle for a minute is archived, so the working set is steady.
    """
    rules = {"archive": Path(folder, "archive"), "retention": {"archive_after": 60}}
    with ExitStack() as stack:
        client, sizes = warm(stack, events, url=folder, **rules, sweep_seconds=20), []
        for step in range(6 * minutes):
            calls = writes(client, fresh(events[step * 40 :], 150, user=f"u{step}"))
            for place, question in enumerate(islice(cycle(questions), 20 * step, 20 * step + 20)):
                calls.insert(
                    8 * place, partial(client.scope(f"u{step}").recall, question["question"])
                )
            open_loop(calls, 17)
            sizes.append(resident())
    return {"sizes": sizes}
