"""A standing server: one that stays until it is told to stop."""

import contextlib
import ipaddress
import time
from collections.abc import Iterator
from pathlib import Path

from towpath_cli.display.terminal import say
from towpath_cli.errors import UsageError
from towpath_cli.local_server.clients import ClientRegistry
from towpath_cli.local_server.settings import PACKAGED_CONFIG, asks_for_keys
from towpath_server import ServerSettings, load_project, running_server, serve


def serve_foreground(settings: ServerSettings, *, allow_unauthenticated: bool) -> None:
    """Serve until a signal comes. A server that anyone may use stays on this machine, unless allowed otherwise."""
    project = load_project(settings.config)
    if not asks_for_keys(project) and not allow_unauthenticated:
        if not _is_loopback(settings.host):
            raise UsageError(
                f"With no keys, anyone who can reach {settings.host or 'this machine'} could run jobs and read them. "
                "Set TOWPATH_API_KEYS, or add --allow-unauthenticated."
            )
        settings = settings.model_copy(update={"local_only": True})

    with contextlib.ExitStack() as starting:

        def announce(url: str) -> None:
            starting.close()
            say(f"Serving on {url}", "bold")
            if "supervisor" in project.graphs and project.http.app:
                say(f"Jobs:    {url}/jobs")
            say(f"Project: {'the packaged one' if project.path == PACKAGED_CONFIG else project.path}")
            say(f"Store:   {'Postgres' if settings.database_url else settings.data_dir}")

        if not settings.database_url and not settings.reload:
            starting.enter_context(_first_in_line(settings.data_dir))
        serve(settings, on_ready=announce)


@contextlib.contextmanager
def _first_in_line(data_dir: Path) -> Iterator[None]:
    """Let a reading command's server finish. Then keep the door, so that commands wait and start no other."""
    clients = ClientRegistry(data_dir)
    while True:
        with clients.startup_lock:
            notice = clients.notice(url) if (url := running_server(data_dir)) else None
            if notice is None:
                clients.post(None)
            if notice is None or notice.runner:
                yield
                return
        time.sleep(0.05)


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
