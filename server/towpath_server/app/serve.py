"""Starting a server: the checks that can fail fast come before the heavy imports."""

import gc
import os
import socket
from collections.abc import Callable

from towpath_server.errors import StartupError
from towpath_server.project.config import load_project
from towpath_server.project.loading import prepare_process
from towpath_server.settings import ServerSettings
from towpath_server.telemetry.logs import configure_logging


def serve(settings: ServerSettings, on_ready: Callable[[str], None] | None = None) -> None:
    """Serve until SIGINT or SIGTERM. `on_ready` gets the URL once requests are answered.

    Raises `StartupError`. If a sync node is still blocking after shutdown, the process exits rather than wait for it.
    """
    configure_logging(settings)
    project = load_project(settings.config)
    if settings.reload:
        from towpath_server.app.reload import serve_and_reload

        with _bind(settings) as probe:
            port = probe.getsockname()[1]
        serve_and_reload(settings.model_copy(update={"port": port, "reload": False}), project, on_ready)
        return
    with _bind(settings) as listener:
        gc.disable()  # Until it is ready. Imports make no garbage, and looking for some slows the start.
        try:
            prepare_process(project)
            # The project's code can then tell which folders are the server's, however they were chosen.
            os.environ.update(TOWPATH_DATA_DIR=str(settings.data_dir.resolve()), TOWPATH_CONFIG=str(project.path))
            from towpath_server.app.process import run

            run(settings, project, listener, on_ready)
        finally:
            gc.enable()


def _bind(settings: ServerSettings) -> socket.socket:
    """Take the port. Connections are refused until the server is ready to answer them."""
    listener = socket.socket(socket.AF_INET6 if ":" in settings.host else socket.AF_INET)
    try:
        if os.name == "posix":
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind((settings.host, settings.port))
    except OSError as error:
        listener.close()
        raise StartupError(
            f"Cannot listen on {settings.host} port {settings.port}: {error.strerror}. Choose another with --port."
        ) from error
    return listener
