"""Noticing a Postgres that has stopped answering though its connections stay open, as when its machine is frozen."""

import contextlib
import logging
import threading
import time
from collections.abc import Callable, Iterator

import psycopg

logger = logging.getLogger(__name__)
_SLOW_SECONDS = 1


class StallMonitor:
    """A slow transaction may only be waiting for a lock. Postgres has stalled if a new connection times out too."""

    def __init__(self, address: str, disconnect: Callable[[], None]) -> None:
        self.stalled = False
        self._address, self._disconnect = address, disconnect
        self._busy_since: dict[int, float] = {}
        self._stop = threading.Event()
        threading.Thread(target=self._run, name="towpath-stall-monitor", daemon=True).start()

    @contextlib.contextmanager
    def transaction(self) -> Iterator[None]:
        """Around each use of a connection."""
        self._busy_since[threading.get_ident()] = time.monotonic()
        try:
            yield
        finally:
            del self._busy_since[threading.get_ident()]

    def stop(self) -> None:
        self._stop.set()

    def _run(self) -> None:
        while not self._stop.wait(_SLOW_SECONDS / 2):
            if self.stalled:
                self.stalled = self._times_out()
            elif self._slow() and self._times_out() and self._slow():
                logger.warning("Postgres does not answer. Requests get 503, and runs wait for it")
                self.stalled = True
                self._disconnect()

    def _slow(self) -> bool:
        return any(time.monotonic() - since > _SLOW_SECONDS for since in self._busy_since.copy().values())

    def _times_out(self) -> bool:
        try:
            psycopg.connect(self._address).close()
        except psycopg.Error as error:
            return isinstance(error, psycopg.errors.ConnectionTimeout)
        return False
