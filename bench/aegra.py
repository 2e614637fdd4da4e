"""Aegra on Postgres and Redis. It needs Python 3.12, so it has an environment of its own."""

import contextlib
import json
import subprocess
import tempfile
from importlib.metadata import version
from pathlib import Path

from uv import find_uv_bin

from bench.contenders import PLAIN, SLOTS, Contender
from tests.support.hosts import Host, free_port, running, with_absolute_paths
from tests.support.services import services

OWN = ("aegra-api==0.11.0", "setuptools<81")
SHARED = ("deepagents", "langchain", "langchain-core", "langgraph")
"""Installed at the versions that Towpath runs with."""


@contextlib.contextmanager
def aegra(environment, config=PLAIN):
    python, port = _python_of(environment.resolve()), free_port()
    with services(durable=True) as both, tempfile.TemporaryDirectory(prefix="aegra-") as folder:
        Path(folder, "aegra.json").write_text(json.dumps(with_absolute_paths(config)))
        env = {
            "DATABASE_URL": both.postgres.new_database(),
            "REDIS_URL": both.redis.url,
            "REDIS_BROKER_ENABLED": "true",
            "N_JOBS_PER_WORKER": SLOTS // 3,  # it has three workers
            "SERVER_URL": f"http://127.0.0.1:{port}",
        }
        command = [python, "-m", "uvicorn", "aegra_api.main:app", "--host", "127.0.0.1", "--port", port]
        with running(Host(command, port=port, folder=folder, env=env, probe="/live")) as host:
            yield Contender("Aegra", [host, both.postgres.process, both.redis.process])


def _python_of(environment):
    python = environment / "bin" / "python"
    if not environment.exists():
        subprocess.run([find_uv_bin(), "venv", "--quiet", "--python", "3.12", environment], check=True)
    if not any(environment.glob("lib/*/site-packages/aegra_api")):
        wanted = [*OWN, *(f"{name}=={version(name)}" for name in SHARED)]
        subprocess.run([find_uv_bin(), "pip", "install", "--quiet", "--python", python, *wanted], check=True)
    return python
