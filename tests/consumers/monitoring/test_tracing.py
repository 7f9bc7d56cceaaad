import json
import subprocess
import sys

from support.services import Worker, environment, eventually

# Each process writes its spans to the file that its first argument names.
WITH_AN_SDK = """
import sys
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider, export

file = open(sys.argv.pop(1), "a")
exporter = export.ConsoleSpanExporter(out=file, formatter=lambda s: s.to_json(None) + "\\n")
trace.set_tracer_provider(provider := TracerProvider())
provider.add_span_processor(export.SimpleSpanProcessor(exporter))
"""
CALLER = """
import memstream
with memstream.connect() as client, trace.get_tracer("app").start_as_current_span("request"):
    client.scope("Quokka").add("I live in Wombatburg.").wait()
    try:
        client.scope("Quokka").add("Hello.", metadata={"Numbat": object()})
    except memstream.InvalidInput:
        pass
"""


def test_one_trace_follows_a_write_across_kafka_and_holds_no_text(broker, tmp_path):
    store, file = broker.new_store(tmp_path, partitions=1), tmp_path / "spans"
    program = WITH_AN_SDK + "from memstream.cli import main; main()"
    worker = Worker(store, [sys.executable, "-c", program, file])
    try:
        command = [sys.executable, "-c", WITH_AN_SDK + CALLER, file]
        subprocess.run(command, env=environment(store), check=True)
        eventually(lambda: '"memstream.write"' in file.read_text())
    finally:
        worker.stop()

    spans = [json.loads(line) for line in file.read_text().splitlines()]
    names = {span["context"]["span_id"]: span["name"] for span in spans}
    stages = ("log", "decide", "embed", "append", "index")
    assert {span["name"]: names.get(span["parent_id"]) for span in spans} == {
        "request": None,
        "memstream.publish": "request",
        "memstream.write": "memstream.publish",
        **{f"memstream.{stage}": "memstream.write" for stage in stages},
    }
    assert len({span["context"]["trace_id"] for span in spans}) == 1
    assert "ERROR" in [span["status"]["status_code"] for span in spans]
    assert not any(word in file.read_text() for word in ("Quokka", "Wombat", "Numbat"))


def test_with_no_sdk_a_write_loads_nothing_for_tracing(tmp_path):
    program = """
import sys, memstream
with memstream.connect(sys.argv[1]) as client:
    client.scope("kim").put("key", 1).wait()
print([name for name in sys.modules if name.startswith("opentelemetry")])
"""
    assert subprocess.check_output([sys.executable, "-c", program, tmp_path], text=True) == "[]\n"
