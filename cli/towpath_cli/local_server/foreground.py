"""Runs the server of `towpath serve`, in the foreground until it is told to stop."""

import contextlib
import ipaddress
import time
from collections.abc import Iterator
from pathlib import Path

from towpath_cli.display.terminal import say
from towpath_cli.errors import UsageError
from towpath_cli.local_server.clients import ClientRegistry
from towpath_cli.local_server.settings import PACKAGED_CONFIG, requires_authentication
from towpath_server import ServerSettings, load_project, running_server, serve


def serve_foreground(settings: ServerSettings, *, allow_unauthenticated: bool) -> None:
    """Serve until a signal comes. A server that anyone may use stays on this machine, unless allowed otherwise."""
    project = load_project(settings.config)
    if not requires_authentication(project) and not allow_unauthenticated:
        if settings.public_url or not _is_loopback(settings.host):
            address = settings.public_url or settings.host or "this machine"
            raise UsageError(
                f"With no keys, anyone who can reach {address} could run jobs and read them. "
                "Set TOWPATH_API_KEYS, or add --allow-unauthenticated."
            )
        settings = settings.model_copy(update={"local_only": True})

    with contextlib.ExitStack() as starting:

        def announce(url: str) -> None:
            starting.close()
            say(f"Serving on {url}", "bold")
            if "supervisor" in project.graphs and project.http.app:
                say(f"Jobs:    {settings.public_url or url}/jobs")
            say(f"Project: {'the packaged one' if project.path == PACKAGED_CONFIG else project.path}")
            say(f"Store:   {'Postgres' if settings.database_url else settings.data_dir}")

        if not settings.database_url and not settings.reload:
            starting.enter_context(_hold_startup_lock(settings.data_dir))
        serve(settings, on_ready=announce)


@contextlib.contextmanager
def _hold_startup_lock(data_dir: Path) -> Iterator[None]:
    """Wait for a temporary server that executes no runs to exit, then keep commands from starting another."""
    clients = ClientRegistry(data_dir)
    while True:
        with clients.startup_lock:
            info = clients.server_info(url) if (url := running_server(data_dir)) else None
            if info is None:
                clients.set_server_info(None)
            if info is None or info.runner:
                yield
                return
        time.sleep(0.05)


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
