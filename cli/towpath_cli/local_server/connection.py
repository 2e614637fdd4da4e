"""Connects a command to the server that it names, else to the data folder's server, else to a temporary one."""

import contextlib
import shlex
import subprocess
import time
from collections.abc import Callable
from typing import Self, TypeVar

from filelock import BaseFileLock, Timeout

from towpath import Client, JobSummary, Unavailable, Unreachable
from towpath.settings import ClientSettings, Settings
from towpath_cli.display.formatting import short
from towpath_cli.display.terminal import say
from towpath_cli.errors import Failure, UsageError
from towpath_cli.local_server.clients import ClientRegistry, ServerInfo
from towpath_cli.local_server.launch import LOG, address, launch
from towpath_cli.local_server.settings import PACKAGED_CONFIG, server_settings
from towpath_cli.options import ServerOptions
from towpath_server import load_project, running_server

T = TypeVar("T")
MAX_RESTARTS = 10
STOP_SECONDS = 40


class Connection:
    """With `runner`, a temporary server executes jobs. Without, it only reads and changes what is stored.

    `model` is for a project that builds its graphs once, from TOWPATH_MODEL. The packaged one takes it from each job.
    """

    client: Client

    def __init__(self, server_options: ServerOptions, *, runner: bool = False, model: str | None = None) -> None:
        self.settings = server_settings(config=server_options.config, data_dir=server_options.data_dir)
        self.named_url = server_options.url or (None if server_options.data_dir else ClientSettings().url)
        self.temporary: ServerInfo | None = None
        self._options = server_options
        self._runner = runner
        self._environment = {"TOWPATH_MODEL": model} if model and self.settings.config != PACKAGED_CONFIG else {}
        self._client_lock: BaseFileLock | None = None
        self._process: subprocess.Popen[bytes] | None = None
        self._restarts = 0

    def __enter__(self) -> Self:
        if not self.named_url and self.settings.database_url:
            raise UsageError("TOWPATH_DATABASE_URL is set, so jobs live in a cluster. Set TOWPATH_URL to its address.")
        try:
            self._connect(self.named_url or self._find_or_start_server())
        except BaseException:
            self._release_server()
            raise
        if self._runner and self.temporary and self.temporary.config != str(self.settings.config):
            say(f"Another command's server holds the data folder, so its project is used: {self.temporary.config}")
        return self

    def __exit__(self, *_: object) -> None:
        self.client.close()
        self._release_server()

    @property
    def started_server(self) -> bool:
        """Whether this command started the server, which then has its project and its environment."""
        return self._process is not None

    def call_with_reconnect(self, attempt: Callable[[Client], T], on_loss: Callable[[str], None]) -> T:
        """Call until the server answers. A temporary server that has died is replaced; any other is waited for."""
        told = False
        while True:
            try:
                return attempt(self.client)
            except (Unreachable, Unavailable):
                if not told:
                    on_loss(self.client.url)
                told = True
                time.sleep(0.5)
                self.reconnect()

    def reconnect(self) -> None:
        """Follow the data folder's server to a new address, or replace a temporary one that has died."""
        if self.named_url:
            return
        url = running_server(self.settings.data_dir)
        if url == self.client.url or (url is None and not self.temporary):
            return
        self._restarts += url is None
        if self._restarts > MAX_RESTARTS:
            raise Failure(f"The temporary server keeps dying. Its log is {self.settings.data_dir / LOG}.")
        self.client.close()
        self._release_server()
        self._connect(self._find_or_start_server())

    def command(self, verb: str, job: JobSummary | None = None, *words: str) -> str:
        """A command line that reaches the same job or store from this folder."""
        flags = {"--url": self._options.url, "--data-dir": self._options.data_dir, "--config": self._options.config}
        if verb == "serve":
            del flags["--url"]
        given = [str(part) for flag, value in flags.items() if value for part in (flag, value)]
        return shlex.join(["towpath", verb, *([short(job.id)] if job else []), *words, *given])

    def warn_if_idle(self, job: JobSummary) -> None:
        """Say so if a job is live and only a temporary server is there to run it."""
        if self.temporary and not job.finished:
            state = (
                "The job runs only while the `towpath run` or `watch` that holds the data folder does."
                if self.temporary.runner
                else "No server is running, so the job is stored and waits."
            )
            say(
                f"{state} Carry it on with `{self.command('watch', job)}`, or start `{self.command('serve')}`.",
                "yellow",
            )

    def _connect(self, url: str) -> None:
        self.client = Client(url, patience=0, retries=3)

    def _find_or_start_server(self) -> str:
        clients = ClientRegistry(self.settings.data_dir)
        while True:
            with clients.startup_lock:
                url = running_server(self.settings.data_dir)
                self.temporary = clients.server_info(url) if url else None
                if url and not self.temporary:
                    return url
                if not self.temporary or self.temporary.runner or not self._runner:
                    self._client_lock = clients.register()
                    url = url or self._start()
                    self.temporary = clients.server_info(url)
                    return url
            time.sleep(0.05)  # The server is another command's, runs nothing, and will soon be gone.

    def _start(self) -> str:
        project = load_project(self.settings.config)
        if not project.http.app or "supervisor" not in project.graphs:
            raise UsageError(
                f"{project.path} cannot run jobs. It needs a graph named supervisor and "
                '"http": {"app": "towpath_api.app:app"}; `towpath init` writes an example.'
            )
        Settings()  # a bad setting is reported here, and not in the server's log
        self._process = launch(self.settings, runner=self._runner, environment=self._environment)
        return address(self._process, self.settings)

    def _release_server(self) -> None:
        """Release the client lock. The last client waits for the server to exit, which frees the data folder."""
        client_lock, process, self._client_lock, self._process = self._client_lock, self._process, None, None
        if client_lock is None:
            return
        clients = ClientRegistry(self.settings.data_dir)
        with contextlib.suppress(Timeout), clients.startup_lock.acquire(timeout=STOP_SECONDS):
            client_lock.release()
            if clients.has_clients():
                return
        deadline = time.monotonic() + STOP_SECONDS
        while process and process.poll() is None and time.monotonic() < deadline:
            with contextlib.suppress(Timeout), clients.startup_lock.acquire(timeout=0):
                if clients.has_clients():  # Another command came in time to keep it.
                    return
            time.sleep(0.02)
