"""A Postgres and a Redis of our own, each on a free loopback port.

with services() as both:
    env = both.new_cluster()  # the settings of a process that is to join it
"""

import atexit
import contextlib
import functools
import os
import shutil
import signal
import subprocess
import tempfile
import time
import uuid
from pathlib import Path

import psycopg
import redis

from tests.support.hosts import free_port

INITDB = shutil.which("initdb") or max(map(str, Path("/usr/lib/postgresql").glob("*/bin/initdb")), default=None)
MISSING = [
    name for name, found in (("postgresql", INITDB), ("redis-server", shutil.which("redis-server"))) if not found
]


class Service:
    """`stop` and `start` keep the port."""

    stop_signal = signal.SIGKILL

    def __init__(self, folder):
        self.folder, self.port, self.process = Path(folder), free_port(), None
        self.options = {"cwd": folder}

    def start(self):
        with (self.folder / "log").open("ab") as log:
            self.process = subprocess.Popen(self.command, stdout=log, stderr=log, **self.options)
        while True:
            with contextlib.suppress(psycopg.OperationalError, redis.RedisError), self.connect() as connection:
                self.ping(connection)
                return
            assert self.process.poll() is None, (self.folder / "log").read_text()
            time.sleep(0.05)

    def stop(self):
        self.process.send_signal(self.stop_signal)
        self.process.wait()

    @contextlib.contextmanager
    def down(self):
        self.stop()
        try:
            yield
        finally:
            self.start()


class Postgres(Service):
    """It is stopped as by a crash. Unless `durable`, it does not wait for the disk, which only a power cut shows."""

    stop_signal = signal.SIGQUIT

    def __init__(self, folder, *, durable=False):
        super().__init__(folder)
        if os.geteuid() == 0:  # Postgres refuses to run as root.
            shutil.chown(folder, "nobody")
            self.options["user"] = "nobody"
        create = [INITDB, "-D", "data", "-U", "towpath", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync"]
        subprocess.run(create, check=True, capture_output=True, **self.options)
        self.command = [Path(INITDB).resolve().with_name("postgres"), "-D", "data", "-p", str(self.port), "-k", ""]
        self.command += ["-h", "127.0.0.1", "-N", "300", *([] if durable else ["-F"])]

    def url(self, database="postgres"):
        return f"postgresql://towpath@127.0.0.1:{self.port}/{database}"

    def connect(self):
        return psycopg.connect(self.url(), autocommit=True)

    def ping(self, connection):
        connection.execute("SELECT 1")

    def new_database(self):
        name = f"test_{uuid.uuid4().hex}"
        with self.connect() as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.url(name)

    def drop_connections(self):
        with self.connect() as connection:
            connection.execute("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname <> 'postgres'")


class Redis(Service):
    """It keeps nothing on disk, so a restart wipes it."""

    def __init__(self, folder):
        super().__init__(folder)
        self.url = f"redis://127.0.0.1:{self.port}"
        self.command = ["redis-server", "--bind", "127.0.0.1", "--port", str(self.port), "--save", ""]

    def connect(self):
        return redis.from_url(self.url)

    def ping(self, connection):
        connection.ping()

    def wipe(self):
        with self.connect() as connection:
            connection.flushall()


class Services:
    def __init__(self, postgres, redis):
        self.postgres, self.redis = postgres, redis

    def new_cluster(self):
        return {"TOWPATH_DATABASE_URL": self.postgres.new_database(), "TOWPATH_REDIS_URL": self.redis.url}


@contextlib.contextmanager
def services(*, durable=False):
    with contextlib.ExitStack() as stack:
        folders = [stack.enter_context(tempfile.TemporaryDirectory(prefix="towpath-service-")) for _ in range(2)]
        both = Postgres(folders[0], durable=durable), Redis(folders[1])
        for service in both:
            service.start()
            stack.callback(service.stop)
        yield Services(*both)


@functools.cache
def shared_services():
    """One pair for all the tests of this process that do them no harm."""
    stack = contextlib.ExitStack()
    atexit.register(stack.close)
    return stack.enter_context(services())
