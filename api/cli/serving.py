"""Commands that open a store to other programs."""

import os
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import memstream
from memstream.cli import options as o
from memstream.cli.operating import MetricsPort, measured_client
from memstream.cli.output import print_json, print_table, when

if TYPE_CHECKING:
    from memstream.server.keys import Key, Keys

commands = typer.Typer()
keys = typer.Typer(help="Make, list and revoke API keys.", no_args_is_help=True)
commands.add_typer(keys, name="keys")

Host = Annotated[str, typer.Option(help="Anything but loopback needs an API key to exist.")]
Port = Annotated[int, typer.Option(min=0, max=65535, help="0 is any free one.")]


@commands.command()
def serve(
    context: typer.Context,
    host: Host = "127.0.0.1",
    port: Port = 8420,
    metrics_port: MetricsPort = None,
) -> None:
    """Serve the store over HTTP, with a console at /console/. /openapi.json lists the routes."""
    from memstream.consumers.wiring import warm_up
    from memstream.server import listening
    from memstream.server.app import build_app
    from memstream.server.canary import start_canary
    from memstream.server.keys import Keys

    settings = context.obj.settings()
    known = Keys(settings)
    with (
        listening.bind(host, port, known) as listener,
        measured_client(settings, metrics_port) as client,
    ):
        store = client._connection
        warm_up(store.parts.embedder, store.parts.rules)
        with start_canary(store):
            listening.serve(partial(build_app, store, known), listener)


@commands.command()
def mcp(
    context: typer.Context,
    user: o.User,
    tenant: o.Tenant = "default",
    project: Annotated[
        str | None,
        typer.Option(
            envvar="MEMSTREAM_PROJECT",
            help='Default: the repository that it starts in. "" is none.',
        ),
    ] = None,
    agent: Annotated[str, typer.Option(help="The label on its writes.")] = "mcp",
    read_only: Annotated[
        bool, typer.Option("--read-only", help="Offer no tool that writes.")
    ] = False,
    http: Annotated[bool, typer.Option("--http", help="Streamable HTTP, not stdio.")] = False,
    host: Host = "127.0.0.1",
    port: Port = 8421,
) -> None:
    """Serve one user's memory to an MCP client."""
    from memstream.cli.logs import start_logging
    from memstream.integrations import repository
    from memstream.integrations.mcp import build_server, http_app, serve_stdio
    from memstream.schemas.scope import ScopeKey
    from memstream.server import listening
    from memstream.server.gate import Gate
    from memstream.server.keys import Keys

    project = repository.project_here(Path.cwd()) if project is None else project
    with o.open_scope(context, user, tenant, project, agent=agent) as scope:
        server = build_server(scope, read_only=read_only)
        if not http:
            serve_stdio(server)
            return
        settings = context.obj.settings()
        start_logging(settings.log_format)
        known, own = Keys(settings), ScopeKey(tenant, user)
        gate = Gate(
            http_app(server),
            known,
            settings.rate_limit,
            lambda grant: grant.check_scope(own, writing=not read_only),
        )
        with listening.bind(host, port, known) as listener:
            listening.serve(lambda stopping: gate, listener, "/mcp")


@commands.command()
def hooks(
    context: typer.Context,
    user: o.User,
    tenant: o.Tenant = "default",
    install: Annotated[bool, typer.Option("--install", help="Write them, not print them.")] = False,
    codex: Annotated[bool, typer.Option("--codex", help="For Codex, not Claude Code.")] = False,
    settings: Annotated[
        Path | None, typer.Option(help="The file to install into, if not the agent's own.")
    ] = None,
    each_prompt: Annotated[
        bool, typer.Option("--each-prompt", help="Also inject what bears on each prompt.")
    ] = False,
) -> None:
    """Print or install the hooks that give Claude Code or Codex this memory."""
    from memstream.integrations import hook_settings
    from memstream.schemas.reads import Labels, checked

    own, config = context.obj.settings(), context.obj.config or Path("memstream.toml")
    checked(Labels, user=user, tenant=tenant)
    options = {
        "url": own.directory if own.mode == "directory" else own.url,
        "index": own.index,
        "config": config.absolute() if config.exists() else None,
        "tenant": tenant,
        "user": user,
        "agent": "codex" if codex else None,
    }
    codex_hooks = Path(os.environ.get("CODEX_HOME") or "~/.codex", "hooks.json")
    settings = settings or (codex_hooks if codex else Path("~/.claude/settings.json"))
    wanted = hook_settings.hooks(options, each_prompt=each_prompt)
    if install:
        hook_settings.install(settings, wanted)
        print(f"Installed the hooks in {settings}.")
        if codex:
            print("Codex runs them once you have trusted them, with /hooks.")
    else:
        print_json({"hooks": wanted}, indent=2)


def _keys(context: typer.Context) -> "Keys":
    from memstream.server.keys import Keys

    settings = context.obj.settings()
    if settings.mode == "http" and not settings.keys_file:
        raise memstream.InvalidInput("keys are kept beside the server; give its store as --url")
    return Keys(settings)


@keys.command()
def create(
    context: typer.Context,
    tenant: o.Tenant = "default",
    user: Annotated[str | None, typer.Option("--user", "-u", help="Bind it to one user.")] = None,
    read_only: Annotated[bool, typer.Option("--read-only", help="Bind it to reading.")] = False,
    admin: Annotated[
        bool, typer.Option("--admin", help="Allow sweep, verify and rebuild.")
    ] = False,
    name: Annotated[str, typer.Option(help="A note of what it is for.")] = "",
    as_json: o.AsJson = False,
) -> None:
    """Make a key for a tenant, and print it. It is never shown again."""
    key, secret = _keys(context).create(
        tenant, user=user, read_only=read_only, admin=admin, name=name
    )
    if as_json:
        print_json({**key.model_dump(mode="json", exclude={"hash"}), "key": secret})
    else:
        print(secret)


@keys.command("list")
def list_(context: typer.Context, as_json: o.AsJson = False) -> None:
    """List the keys, without their secrets."""
    found = _keys(context).all().values()
    if as_json:
        print_json([key.model_dump(mode="json", exclude={"hash"}) for key in found])
        return
    rows = (
        [key.id, key.tenant, key.user or "(all)", _access(key), when(key.created_at), key.name]
        for key in found
    )
    print_table(["id", "tenant", "user", "access", "when", "name"], rows, empty="No keys.")


def _access(key: "Key") -> str:
    limits = {"revoked": key.revoked_at, "admin": key.admin, "read": key.read_only}
    return next((name for name, holds in limits.items() if holds), "write")


@keys.command()
def revoke(
    context: typer.Context, key_id: Annotated[str, typer.Argument(help="Its id, or the key.")]
) -> None:
    """Revoke a key. A running server refuses it from its next request on."""
    _keys(context).revoke(key_id)
    print("Revoked.")
