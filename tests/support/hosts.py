"""Real Agent Protocol hosts, each a process on a free loopback port.

with towpath_host(config, data_dir=tmp_path) as host:
    client = get_client(url=host.url)
    host.kill()
    host.start()
"""

import contextlib
import itertools
import json
import os
import secrets
import signal
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import httpx

ROOT = Path(__file__).resolve().parents[2]
START_SECONDS = 120
QUIET = {
    "LANGGRAPH_CLI_NO_ANALYTICS": "1",
    "LANGGRAPH_NO_VERSION_CHECK": "true",
    "LANGSMITH_TRACING": "false",
    "PYTHONUNBUFFERED": "1",
}
fork = None
"""Under pytest, a quicker way to start `python -m`."""
new_cluster = None
"""While the cluster is under test, a function that gives the settings of an empty one."""
_PORTS = range(10_000, 32_000)
"""Below the ports that the kernel hands out, any of which may be taken while a server starts or restarts."""
_next_port = itertools.islice(itertools.cycle(_PORTS), secrets.randbelow(len(_PORTS)), None)


def free_port():
    """Each process counts up from a place of its own, so that two do not pick the same port before either binds it."""
    while True:
        with socket.socket() as probe, contextlib.suppress(OSError):
            probe.bind(("127.0.0.1", next(_next_port)))
            return probe.getsockname()[1]


class Host:
    """A server process that can be killed and started again on the same port."""

    def __init__(self, command, *, port, folder, env=None, data_dir=None, probe="/ok"):
        self.command = [str(part) for part in command]
        self.port = port
        self.url = f"http://127.0.0.1:{port}"
        self.folder = Path(folder)
        self.data_dir = data_dir
        self.probe = probe
        self.log_path = self.folder / "host.log"
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("TOWPATH_")}
        self.env = {**inherited, **QUIET, "PYTHONPATH": str(ROOT), **{k: str(v) for k, v in (env or {}).items()}}
        self.process = None
        self.runner = self
        """The process that executes its runs."""

    @property
    def pid(self):
        return self.process.pid

    @property
    def log(self):
        """Everything the host has printed, over all its starts."""
        return self.log_path.read_text(errors="replace")

    @property
    def alive(self):
        return self.process is not None and self.process.poll() is None

    def start(self, *, wait=True):
        if fork and self.command[:2] == [sys.executable, "-m"]:
            self.process = fork(self.command[2], self.command[3:], self.folder, self.env, self.log_path)
        else:
            self.process = self._spawn()
        if wait:
            self.wait_until_up()

    def _spawn(self):
        with self.log_path.open("ab") as log:
            return subprocess.Popen(
                self.command,
                cwd=self.folder,
                env=self.env,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def wait_until_up(self):
        deadline = time.monotonic() + START_SECONDS
        with httpx.Client(trust_env=False, verify=False, timeout=5) as client:
            while self.alive and time.monotonic() < deadline:
                with contextlib.suppress(httpx.TransportError):
                    if client.get(self.url + self.probe).status_code == 200:
                        return
                time.sleep(0.1)
        self.kill()
        raise RuntimeError(f"The host did not come up:\n{self.log[-4000:]}")

    def kill(self):
        """kill -9 the process and its children."""
        if self.alive:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.pid, signal.SIGKILL)
            self.process.kill()  # in case it has no group of its own yet
        self.process.wait()

    def terminate(self, timeout=30):
        """Send SIGTERM, wait for the end and return the exit code."""
        self.process.terminate()
        return self.process.wait(timeout)

    def restart(self):
        """kill -9 if it still runs, then start again."""
        self.kill()
        self.start()


@contextlib.contextmanager
def running(host, *, wait=True):
    try:
        host.start(wait=wait)
        yield host
    finally:
        if host.process is not None:
            host.kill()


@contextlib.contextmanager
def towpath_host(config, *, env=None, runner_apart=False, **options):
    """Our server, on the backend under test. In a cluster, `runner_apart` leaves the runs to a second process."""
    if new_cluster is None:
        with server_process(config, env=env, **options) as host:
            yield host
        return
    env = {"TOWPATH_LEASE_SECONDS": 20 if runner_apart else 3, **new_cluster(), **(env or {})}
    with contextlib.ExitStack() as stack:
        if runner_apart:
            runner = stack.enter_context(server_process(config, env=env, args=["--runner-only"], wait=False, **options))
            options["args"] = ["--no-runner"]
        host = stack.enter_context(server_process(config, env=env, **options))
        if runner_apart:
            runner.wait_until_up()
            host.runner = runner
        yield host


@contextlib.contextmanager
def server_process(config, *, env=None, data_dir=None, concurrency=100, args=(), wait=True):
    """One process of our server. Without `data_dir` it gets a temporary one."""
    port = free_port()
    with tempfile.TemporaryDirectory(prefix="towpath-host-") as folder:
        data_dir = Path(data_dir or Path(folder, "data"))
        command = [sys.executable, "-m", "towpath_server", "--config", Path(config).resolve(), "--port", port]
        command += ["--data-dir", data_dir, "--concurrency", concurrency, *args]
        with running(Host(command, port=port, folder=folder, env=env, data_dir=data_dir), wait=wait) as host:
            yield host


@contextlib.contextmanager
def langgraph_dev_host(config, *, env=None, concurrency=20):
    """`langgraph dev`, working in a temporary folder so that its state files stay out of the project."""
    port = free_port()
    with tempfile.TemporaryDirectory(prefix="langgraph-dev-") as folder:
        copy = Path(folder, "langgraph.json")
        copy.write_text(json.dumps(with_absolute_paths(Path(config).resolve())))
        command = [Path(sys.executable).with_name("langgraph"), "dev", "--config", copy, "--host", "127.0.0.1"]
        command += ["--port", port, "--no-browser", "--no-reload", "--n-jobs-per-worker", concurrency]
        with running(Host(command, port=port, folder=folder, env=env)) as host:
            yield host


def with_absolute_paths(config):
    """The config with its file paths anchored, because `langgraph dev` reads them from its working folder."""

    def anchor(value):
        if isinstance(value, dict):
            return {key: anchor(item) for key, item in value.items()}
        if isinstance(value, list):
            return [anchor(item) for item in value]
        if isinstance(value, str) and value:
            path, colon, name = value.partition(":")
            if (path.startswith(".") or path.endswith(".py")) and (config.parent / path).exists():
                return f"{(config.parent / path).resolve()}{colon}{name}"
        return value

    return anchor(json.loads(config.read_text(encoding="utf-8-sig")))
