"""Every front door behind one set of calls, so that one scenario can go through each.

A door makes the calls that it has the words for. The Python client of the same store makes the
rest, which set the scene or look at the result. A write returns once it is visible.
"""

import argparse
import asyncio
import json
import uuid
from functools import partial
from typing import ClassVar

import httpx
import pytest
import typer
from confluent_kafka import Producer
from langgraph.store.base import PutOp, SearchOp
from mcp import Client as McpClient
from typer.testing import CliRunner

import memstream
from memstream.cli import app
from memstream.integrations import hook
from memstream.integrations.langgraph import LangGraphStore
from memstream.integrations.mcp import build_server
from memstream.schemas.errors import error_named
from memstream.schemas.settings import load_settings

# Each call, and the name of its first argument.
WRITES = {
    "add": "messages",
    "act": "action",
    "remember": "text",
    **dict.fromkeys(("update", "forget", "erase"), "memory_id"),
    "undo": "operation_id",
    "rollback": "to",
}
READS = {
    **dict.fromkeys(("recall", "context"), "query"),
    **dict.fromkeys(("get", "history"), "memory_id"),
    **dict.fromkeys(("memories", "log"), None),
}
EVENT_TYPES = {"add": "message", "act": "action"}


class Unsaid(Exception):
    """The door has no way to say this."""


class Door:
    """By itself, the Python client."""

    calls: ClassVar = {*WRITES, *READS}

    def __init__(self, client, url=None):
        self.client, self.url = client, url
        self.used = set()

    def scope(self, user, **labels):
        return _Through(self, {"user": user, **labels})

    def say(self, labels, text, **more):
        """To state something, where a door has explicit facts only, is to remember it."""
        self.call("add" if "add" in self.calls or more else "remember", labels, text, **more)

    def call(self, name, labels, *first, **arguments):
        arguments |= dict(zip([(WRITES | READS)[name]], first, strict=False))
        if name in self.calls:
            try:
                return self._used(name, labels, arguments)
            except Unsaid:
                pass
        return Door.send(self, name, labels, arguments)

    def _used(self, name, labels, arguments):
        try:
            answer = self.send(name, labels, arguments)
        except memstream.Error:
            self.used.add(name)
            raise
        self.used.add(name)
        return answer

    def send(self, name, labels, arguments):
        answer = getattr(self.client.scope(**labels), name)(**arguments)
        if name in WRITES:
            return answer.wait() and None
        return answer if name == "get" else str(answer) if name == "context" else list(answer)


class _Through:
    def __init__(self, door, labels):
        self._door, self._labels = door, labels

    def say(self, *texts, **more):
        for text in texts:
            self._door.say(self._labels, text, **more)

    def __getattr__(self, name):
        return partial(self._door.call, name, self._labels)


def _parsed(name, answer):
    if name in WRITES:
        return None
    if name in ("get", "context"):
        return memstream.Memory(**answer) if name == "get" else answer["text"]
    items = answer["memories"] if name == "history" else answer
    return [(memstream.Operation if name == "log" else memstream.Memory)(**item) for item in items]


def _for_call(name, labels):
    """In these a conversation would select, or is not taken at all."""
    labelled = name in ("add", "act", "remember")
    return {k: v for k, v in labels.items() if labelled or k != "conversation"}


def _plain(arguments, *allowed):
    if {*arguments} - {*allowed} or not isinstance(arguments.get("messages", ""), str):
        raise Unsaid
    return arguments


class Http(Door):
    """The routes themselves, as another language calls them."""

    def __init__(self, client, url):
        super().__init__(client, url)
        self._http = httpx.Client(base_url=url, trust_env=False, verify=False, timeout=120)

    def _post(self, path, body):
        answer = self._http.post(path, content=json.dumps(body, default=str))
        if answer.is_error:
            raise error_named(answer.json()["error"], answer.json()["message"])
        return answer.json()

    def _pages(self, path, body):
        page = self._post(path, body)
        rest = self._pages(path, {**body, "cursor": page["next"]}) if page["next"] else []
        return page["items"] + rest

    def send(self, name, labels, arguments):
        ask = self._pages if name in ("recall", "memories", "log") else self._post
        return _parsed(name, ask(f"/v1/{name}?wait=true", _for_call(name, labels) | arguments))


class Console(Http):
    """Its own reads. It writes through the public routes."""

    calls: ClassVar = {"recall", "memories", "get", "history", "log"}

    def send(self, name, labels, arguments):
        body = _for_call(name, labels) | _plain(arguments, "query", "kinds", "as_of", "memory_id")
        if name in ("get", "history"):
            told = self._post("/console/api/explain", body)
            return _parsed(
                name, told["memory"] if name == "get" else {"memories": told["timeline"]}
            )
        route = "log" if name == "log" else "memories"
        return _parsed(name, self._pages(f"/console/api/{route}", body))[
            :: 1 - 2 * (name == "memories")
        ]


class CommandLine(Door):
    def _run(self, *words, **options):
        done = CliRunner().invoke(app, ["--url", self.url, *words], **options)
        if done.exception and not isinstance(done.exception, SystemExit):
            raise done.exception
        if done.exit_code:
            raise memstream.InvalidInput(done.stderr)
        return json.loads(done.stdout)

    def send(self, name, labels, arguments):
        given = _for_call(name, labels) | arguments
        if isinstance(message := given.pop("messages", None), list):
            raise Unsaid
        if message is not None:
            message = message if isinstance(message, dict) else {"content": message}
            given |= {"text": message["content"], "role": message.get("role")}
        options, places = ["--json"], []
        for parameter in _COMMANDS[name].params:
            value = given.pop(parameter.name, None)
            if value is None:
                continue
            if parameter.param_type_name == "argument":
                places.append(value)
            elif isinstance(value, bool):
                options.append(parameter.opts[0] if value else parameter.secondary_opts[0])
            else:
                text = json.dumps(value) if isinstance(value, dict) else value
                options.append(
                    f"{parameter.opts[0]}={','.join(text) if isinstance(text, list) else text}"
                )
        assert not any(given.values()), given
        return _parsed(name, self._run(name, *options, "--", *places))


_COMMANDS = typer.main.get_command(app).commands


def _event(name, labels, arguments):
    fields = {"id": uuid.uuid4().hex, **_for_call(name, labels), **arguments}
    return {"type": EVENT_TYPES.get(name, name), **fields}


def _raise_if_refused(operation):
    if operation.reason.startswith("refused: "):
        raise memstream.NotFound(operation.reason.removeprefix("refused: "))


class Import(CommandLine):
    calls: ClassVar = {*WRITES}

    def send(self, name, labels, arguments):
        self._run(
            "import", "--json", "-", input=json.dumps(_event(name, labels, arguments), default=str)
        )
        _raise_if_refused(self.client.scope(**labels).log(limit=1)[0])


class Wire(Door):
    """Another program's Kafka producer."""

    calls: ClassVar = {*WRITES}

    def __init__(self, client, url=None):
        super().__init__(client)
        self._log = client._connection.parts.log
        options = {"partitioner": "murmur2_random", "linger.ms": 0}
        self._producer = Producer({"bootstrap.servers": self._log.cluster.servers, **options})

    def send(self, name, labels, arguments):
        event, sent = _event(name, labels, arguments), []
        key = json.dumps(
            [labels["tenant"], str(labels["user"])], separators=(",", ":"), ensure_ascii=False
        )
        self._producer.produce(
            self._log.cluster.events,
            json.dumps(event, default=str),
            key,
            on_delivery=lambda _, message: sent.append((message.partition(), message.offset())),
        )
        self._producer.flush(30)
        self.client.scope("-").log(after="-".join(map(str, (self._log.store_id, *sent[0]))))
        if not str(labels["user"] or "").strip():
            (cause,) = (d.cause for d in self._log.dead_letters() if event["id"] in d.payload)
            raise memstream.InvalidInput(cause)
        _raise_if_refused(self.client.scope(**labels).log(limit=1)[0])


class Mcp(Door):
    """The official client. Function calling runs the same tools."""

    calls: ClassVar = {"remember", "act", "forget", "undo", "recall", "context", "history"}

    def send(self, name, labels, arguments):
        if {*arguments} & {"id", "at", "metadata", "where", "kinds", "conversation", "since"}:
            raise Unsaid
        scope = self.client.scope(**labels)

        async def call():
            async with McpClient(build_server(scope, read_only=False)) as client:
                return await client.call_tool(name, arguments)

        result = asyncio.run(call())
        if result.is_error:
            raise memstream.NotFound(result.content[0].text)
        answer = result.structured_content
        if name not in ("recall", "history"):
            return answer.get("context")
        whole = (scope.get(brief["id"]) for brief in answer["memories"])
        told = ({"text": m["text"], "reason": m.get("ended_by")} for m in answer["memories"])
        return [memory.model_copy(update=said) for memory, said in zip(whole, told, strict=True)]


class Hook(Door):
    """What Claude Code's hooks do with a prompt."""

    calls: ClassVar = {"add"}

    def send(self, name, labels, arguments):
        given = {
            "prompt": _plain(arguments, "messages")["messages"],
            "session_id": labels.get("conversation"),
        }
        options = argparse.Namespace(tenant=labels["tenant"], user=labels["user"], agent=None)
        hook._record(load_settings(url=self.url), options, given)
        self.client.scope("-").add("Decided after it").wait()


class LangGraph(Door):
    """A store of items, in which only the same key replaces anything."""

    calls: ClassVar = {"remember", "recall"}

    def send(self, name, labels, arguments):
        store, namespace = (
            LangGraphStore(self.client, tenant=labels["tenant"]),
            (str(labels["user"] or ""),),
        )
        if name == "remember":
            text = _plain(arguments, "text")["text"]
            store.batch([PutOp(namespace, uuid.uuid4().hex, {"text": text})])
            return None
        (items,) = store.batch([SearchOp(namespace, query=_plain(arguments, "query")["query"])])
        stored = {m.metadata.get("item"): m for m in self.client.scope(**labels).memories()}
        return [stored[item.key].model_copy(update=item.value) for item in items]


# Each door's class, and the fixture that gives a client of its store.
DOORS = {
    "python": (Door, "directory_client"),
    "async": (Door, "async_client"),
    "kafka": (Door, "kafka_client"),
    "server_index": (Door, "server_index_client"),
    "remote": (Door, "http_client"),
    "http": (Http, "http_client"),
    "console": (Console, "http_client"),
    "cli": (CommandLine, "http_client"),
    "import": (Import, "http_client"),
    "hook": (Hook, "http_client"),
    "wire": (Wire, "kafka_client"),
    "mcp": (Mcp, "directory_client"),
    "langgraph": (LangGraph, "directory_client"),
}


def through(*calls, but=""):
    """Run a test through each door that has one of these calls, except those named."""
    names = [n for n, (kind, _) in DOORS.items() if kind.calls & {*calls} and n not in but.split()]
    return pytest.mark.parametrize(
        "door", [(name, {*calls}) for name in names], ids=names, indirect=True
    )
