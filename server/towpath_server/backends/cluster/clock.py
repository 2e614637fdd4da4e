"""The one clock of a cluster, which is Postgres's."""

import math
import time
from collections.abc import Callable

_CHECK_SECONDS = 2


class DatabaseClock:
    """Postgres's time, told from this process's monotonic clock and a difference that is checked now and then."""

    def __init__(self) -> None:
        self._difference = time.time() - time.monotonic()
        self._checked_at = -math.inf

    def now(self) -> float:
        return time.monotonic() + self._difference

    def check(self, read: Callable[[], float]) -> None:
        """The reading was taken at some time during the call, so the difference moves only as far as that proves."""
        if (before := time.monotonic()) - self._checked_at > _CHECK_SECONDS:
            reading, after = read(), time.monotonic()
            self._difference = min(max(self._difference, reading - after), reading - before)
            self._checked_at = after
