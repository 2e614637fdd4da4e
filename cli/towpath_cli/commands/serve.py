"""`serve` and `runner`, and for their store `backup` and `migrate`."""

from pathlib import Path
from typing import Annotated

import typer

from towpath_cli.commands import SERVERS
from towpath_cli.options import Config, DataDir


def register(app: typer.Typer) -> None:
    """Add the commands."""
    for command in (serve, runner, backup, migrate):
        app.command(rich_help_panel=SERVERS)(command)


def serve(
    config: Config = None,
    data_dir: DataDir = None,
    host: Annotated[str | None, typer.Option(help="The address to listen on.", show_default="127.0.0.1")] = None,
    port: Annotated[int | None, typer.Option(min=0, max=65535, help="0 takes a free one.", show_default="8123")] = None,
    concurrency: Annotated[int | None, typer.Option(min=1, help="Runs at once.", show_default="200")] = None,
    no_runner: Annotated[bool, typer.Option("--no-runner", help="Answer requests, and execute no runs.")] = False,
    reload: Annotated[bool, typer.Option("--reload", help="Start again when the project's files change.")] = False,
    log_level: Annotated[str | None, typer.Option(metavar="LEVEL", help="debug, info, warning or error.")] = None,
    allow_unauthenticated: Annotated[
        bool,
        typer.Option("--allow-unauthenticated", help="With no keys set, still serve callers from other machines."),
    ] = False,
) -> None:
    """Run the server: the job API, its pages, and the Agent Protocol."""
    from towpath_cli.local_server.foreground import serve_foreground
    from towpath_cli.local_server.settings import server_settings

    settings = server_settings(
        config=config,
        data_dir=data_dir,
        host=host,
        port=port,
        concurrency=concurrency,
        runner=False if no_runner else None,
        reload=reload or None,
        log_level=log_level,
    )
    serve_foreground(settings, allow_unauthenticated=allow_unauthenticated)


def runner(
    config: Config = None,
    graph: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Execute only this graph. Repeat it for more.")
    ] = None,
    concurrency: Annotated[int | None, typer.Option(min=1, help="Runs at once.", show_default="200")] = None,
    host: Annotated[str, typer.Option(help="The address for /ok, /ready and /metrics.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="The port for them. 0 takes a free one.")] = 0,
    log_level: Annotated[str | None, typer.Option(metavar="LEVEL", help="debug, info, warning or error.")] = None,
) -> None:
    """Execute a cluster's runs, and serve no public routes."""
    import towpath_server
    from towpath_cli.display.terminal import say
    from towpath_cli.local_server.settings import server_settings

    flags = {"graphs": graph or None, "concurrency": concurrency, "log_level": log_level}
    settings = server_settings(
        config=config, host=host, port=port, runner=True, runner_only=True, reload=False, **flags
    )
    graphs = ", ".join(settings.graphs) or "every graph"
    towpath_server.serve(settings, on_ready=lambda url: say(f"Executing runs of {graphs}. Health: {url}/ready"))


def backup(
    target: Annotated[Path, typer.Argument(metavar="FOLDER", help="Where to put the copy.", show_default=False)],
    data_dir: DataDir = None,
) -> None:
    """Copy every job as of one instant, even while a server runs. The copy works as a data folder."""
    import towpath_server
    from towpath_cli.display.terminal import emit, say
    from towpath_cli.errors import UsageError
    from towpath_cli.local_server.settings import server_settings

    settings = server_settings(data_dir=data_dir)
    if settings.database_url and not data_dir:
        raise UsageError("TOWPATH_DATABASE_URL is set, so jobs are in Postgres. Back them up with pg_dump.")
    emit(str(towpath_server.backup(settings.data_dir, target)))
    say(f"To use the copy, give any command --data-dir {target}")


def migrate(data_dir: DataDir = None) -> None:
    """Move the embedded store into the empty Postgres database of TOWPATH_DATABASE_URL. Stop its server first."""
    import towpath_server
    from towpath_cli.display.terminal import say
    from towpath_cli.errors import UsageError
    from towpath_cli.local_server.settings import server_settings

    settings = server_settings(data_dir=data_dir)
    if not settings.database_url:
        raise UsageError("Set TOWPATH_DATABASE_URL to the database that the store is to move into.")
    rows = towpath_server.migrate(settings.data_dir, settings.database_url)
    say(f"Moved {rows['threads']:,} threads, {rows['checkpoints']:,} checkpoints and {rows['items']:,} store items.")
    say(f"Unfinished jobs go on when the cluster starts. The old file is set aside in {settings.data_dir}.")
