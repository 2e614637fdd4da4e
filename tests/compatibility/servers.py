"""Starts the installed Towpath on the released config, or on the project beside this file."""

import contextlib
import tempfile
import time
from pathlib import Path

import httpx

from tests.compatibility.model import scripted_endpoint
from tests.support.hosts import server_process
from towpath import Client

RELEASE = Path(__file__).with_name("release")
RELEASED_CONFIG = RELEASE / "langgraph.json"
PROJECT = Path(__file__).with_name("project") / "langgraph.json"
KEY, OTHER_KEY = "the-key-of-ann-0123456789", "the-key-of-bob-0123456789"
APPROVE = {"decisions": [{"type": "approve"}]}
FOR_EVER = 10**10
"""Seconds. No deadline of a recorded store lapses as it ages."""


class Server:
    def __init__(self, host, model, journal):
        self.host, self.url, self.model, self._journal = host, host.url, model, journal
        self.client = Client(host.url, KEY)
        self.http = httpx.Client(
            base_url=host.url, headers={"Authorization": f"Bearer {KEY}"}, trust_env=False, timeout=60
        )

    @property
    def journal(self):
        """What the project's tools have done under this server."""
        return self._journal.read_text().split()

    def get(self, path):
        return self.http.get(path).raise_for_status().json()

    def eventually(self, probe):
        deadline = time.monotonic() + 90
        while not (value := probe()):
            assert time.monotonic() < deadline, self.host.log[-4000:]
            time.sleep(0.1)
        return value


@contextlib.contextmanager
def serving(config, *, hold_seconds=0, env=None, data_dir=None):
    with scripted_endpoint() as model, tempfile.NamedTemporaryFile() as journal:
        settings = {
            "TOWPATH_API_KEYS": f"ann:{KEY},bob:{OTHER_KEY}",
            "TOWPATH_REQUEST_SECONDS": FOR_EVER,
            "TOWPATH_MAX_SHARE_DAYS": 36_500,
            "JOURNAL": journal.name,
            "HOLD_SECONDS": hold_seconds,
        }
        with server_process(config, env=settings | model.env | (env or {}), data_dir=data_dir) as host:
            server = Server(host, model, Path(journal.name))
            with server.client, contextlib.closing(server.http):
                yield server
