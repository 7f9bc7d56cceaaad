"""Every name that a program can depend on. Run as a module, it prints them, one to a line."""

import inspect
import tempfile

import typer
from pydantic import BaseModel

import memstream
from memstream.cli import app
from memstream.consumers.monitoring.metrics import Metrics
from memstream.schemas import events
from memstream.schemas.settings import Settings
from memstream.server.app import build_app


def _of_call(name, call):
    for place, parameter in enumerate(inspect.signature(call).parameters.values()):
        by_place = parameter.kind == parameter.POSITIONAL_OR_KEYWORD
        yield f"{name}({parameter.name}{f' at {place}' if by_place else ''})"


def _of_class(kind):
    if issubclass(kind, BaseModel):
        yield from (f"{kind.__name__}.{field}" for field in kind.model_fields)
        return
    for name, member in vars(kind).items():
        if not name.startswith("_"):
            yield f"{kind.__name__}.{name}"
            if inspect.isfunction(member):
                yield from _of_call(f"{kind.__name__}.{name}", member)


def _of_command(name, command):
    yield name
    yield from (f"{name} {flag}" for p in command.params for flag in p.opts if flag[0] == "-")
    for part, inner in getattr(command, "commands", {}).items():
        yield from _of_command(f"{name} {part}", inner)


def names():
    for name in memstream.__all__:
        value = getattr(memstream, name)
        yield name
        yield from _of_class(value) if inspect.isclass(value) else _of_call(name, value)
    yield from _of_class(Settings)
    for name, value in vars(events).items():
        if name.endswith("Event") and inspect.isclass(value) and name[0] != "_":
            yield from _of_class(value)
    yield from _of_command("memstream", typer.main.get_command(app))
    yield from (
        metric.name for metric in Metrics().registry.collect() if "memstream" in metric.name
    )
    with tempfile.TemporaryDirectory() as folder, memstream.connect(folder) as client:
        store = client._connection
        routes = build_app(store, None, lambda: False).openapi()["paths"]
    yield from (f"{method.upper()} {path}" for path in routes for method in routes[path])


if __name__ == "__main__":
    print(*sorted(set(names())), sep="\n")
