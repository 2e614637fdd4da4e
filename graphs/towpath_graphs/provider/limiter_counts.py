"""Where a limiter's state is kept: in this process, and in a cluster also in Redis."""

import logging
import threading
import time
from collections.abc import Callable
from typing import TypeVar

from towpath_graphs.provider.limiter_state import LimiterState
from towpath_store.redaction import redact

logger = logging.getLogger(__name__)

T = TypeVar("T")
Change = Callable[[LimiterState, float], T]
"""Is given the state and the time. It may be called again, on a newer state."""

KEY_PREFIX = "towpath:limiter:"
KEEP_SECONDS = 3600
REDIS_TIMEOUT = 2.0
REDIS_RETRY_SECONDS = 5.0

_states: dict[str, LimiterState] = {}
_lock = threading.Lock()


class LocalCounts:
    """The states that all threads of this process share."""

    clock_offset = 0.0

    async def update(self, key: str, change: Change[T]) -> T:
        """Apply a change to the newest state, as one step."""
        with _lock:
            state = _states.get(key) or _states.setdefault(key, LimiterState())
            return change(state, time.time() + self.clock_offset)


class RedisCounts(LocalCounts):
    """States that all runners share, on Redis's clock. While Redis is down, the process uses its last copy."""

    def __init__(self, url: str) -> None:
        from redis.asyncio import Redis  # the extra `cluster`

        self._redis = Redis.from_url(url, socket_timeout=REDIS_TIMEOUT, socket_connect_timeout=REDIS_TIMEOUT)
        self._down_until = 0.0

    async def update(self, key: str, change: Change[T]) -> T:
        from redis.exceptions import RedisError

        if time.monotonic() >= self._down_until:
            try:
                return await self._update_shared(key, change)
            except (RedisError, OSError) as error:
                if not self._down_until:
                    logger.warning("Without Redis, this process paces model calls by itself: %s", redact(str(error)))
                self._down_until = time.monotonic() + REDIS_RETRY_SECONDS
        return await super().update(key, change)

    async def _update_shared(self, key: str, change: Change[T]) -> T:
        from redis.exceptions import WatchError

        name = KEY_PREFIX + key
        while True:
            async with self._redis.pipeline() as transaction:
                await transaction.watch(name)
                stored, (seconds, microseconds) = await transaction.get(name), await transaction.time()
                now = seconds + microseconds / 1e6
                self.clock_offset = now - time.time()
                state = LimiterState.model_validate_json(stored) if stored else LimiterState()
                result = change(state, now)
                transaction.multi()  # type: ignore[no-untyped-call]
                transaction.set(name, state.model_dump_json(), ex=KEEP_SECONDS)
                try:
                    await transaction.execute()
                except WatchError:
                    continue
            _states[key], self._down_until = state, 0
            return result
