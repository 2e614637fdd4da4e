"""The one clock of a cluster, which is Postgres's."""

import math
import time
from collections.abc import Callable

_CHECK_SECONDS = 2


class DatabaseClock:
    """Postgres's time, as this process's monotonic clock plus an offset that is checked at intervals."""

    def __init__(self) -> None:
        self._difference = time.time() - time.monotonic()
        self._checked_at = -math.inf

    def now(self) -> float:
        return time.monotonic() + self._difference

    def check(self, read: Callable[[], float]) -> None:
        """The reading was taken at some time during the call, so the offset is corrected only if it lies outside it."""
        if (before := time.monotonic()) - self._checked_at > _CHECK_SECONDS:
            reading, after = read(), time.monotonic()
            self._difference = min(max(self._difference, reading - after), reading - before)
            self._checked_at = after
