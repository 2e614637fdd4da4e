"""The scripted model behind a provider that can go down, close its port, or limit the rate."""

import contextlib
import socket
import threading
import time

from tests.support.model import Handler, ScriptedModel, Server, refuse


class OneRequestEach(Handler):
    """No connection outlives the port."""

    def end_headers(self):
        self.send_header("connection", "close")
        super().end_headers()


class UnreliableProvider:
    """Counts what it is sent. `model` takes scripts as usual."""

    def __init__(self):
        self._server, self._port = None, 0
        self._lock = threading.Lock()
        self.start()
        self.model = ScriptedModel(f"http://127.0.0.1:{self._port}/v1")
        self.reset()

    def reset(self, *, per_second=None, at_once=None, latency=0):
        """Over `per_second` or `at_once` it answers 429, with no Retry-After."""
        self._status, self._per_second, self._at_once, self._latency = None, per_second, at_once, latency
        self.refusals = self.in_flight = self.most_in_flight = 0
        self.accepted = []

    def fail_with(self, status):
        self._status = status

    def start(self):
        if self._port:
            self._held.close()
        self._server = Server(("127.0.0.1", self._port), OneRequestEach)
        self._server.model, self._server.block_on_close, self._port = self, False, self._server.server_port
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()

    def stop(self):
        """Refuse connections. The port stays ours."""
        self._server.shutdown()
        self._server.server_close()
        self._held = socket.socket()
        self._held.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self._held.bind(("127.0.0.1", self._port))

    def close(self):
        with contextlib.suppress(OSError):
            self.stop()
        self._held.close()

    def answer(self, body):
        with self._lock:
            now = time.monotonic()
            too_fast = self._per_second and sum(at > now - 1 for at in self.accepted) >= self._per_second
            if self._status or too_fast or (self._at_once and self.in_flight >= self._at_once):
                self.refusals += 1
                return refuse(self._status, "The GPUs have melted.") if self._status else refuse(429, "Slow down.")
            self.accepted.append(now)
            self.in_flight += 1
            self.most_in_flight = max(self.most_in_flight, self.in_flight)
        try:
            time.sleep(self._latency)
            return self.model.answer(body)
        finally:
            with self._lock:
                self.in_flight -= 1


def unreliable_provider():
    return contextlib.closing(UnreliableProvider())
