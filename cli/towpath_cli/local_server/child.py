"""The process of a temporary server: `python -m towpath_cli.local_server.child SETTINGS`.

It writes one line of JSON to stdout, with its `url` or an `error`. All else that it prints goes to stderr, its log.
"""

import json
import os
import signal
import sys
import threading
import time

from towpath_cli.local_server.clients import ClientRegistry, ServerInfo

POLL_SECONDS = 0.05
STOP_SECONDS = 30


def main() -> None:
    """Serve until no command uses the server."""
    from towpath_server import ServerSettings, StartupError, serve

    starter = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    settings = ServerSettings(**json.loads(sys.argv[1]))
    clients = ClientRegistry(settings.data_dir)

    def announce(url: str) -> None:
        clients.set_server_info(ServerInfo(url, settings.runner, str(settings.config)))
        print(json.dumps({"url": url}), file=starter, flush=True)

    threading.Thread(target=_stop_when_unused, args=(clients,), daemon=True).start()
    try:
        serve(settings, on_ready=announce)
    except StartupError as error:
        print(json.dumps({"error": str(error)}), file=starter, flush=True)
    sys.stdout.flush()
    os._exit(0)  # The store is closed. Unloading the libraries would only keep the user waiting.


def _stop_when_unused(clients: ClientRegistry) -> None:
    try:
        while True:
            clients.startup_lock.acquire()
            if not clients.has_clients():
                break
            clients.startup_lock.release()
            time.sleep(POLL_SECONDS)
        clients.set_server_info(None)
    finally:  # An error means that the folder is gone.
        signal.raise_signal(signal.SIGTERM)
        time.sleep(STOP_SECONDS)
        os._exit(1)


if __name__ == "__main__":
    main()
