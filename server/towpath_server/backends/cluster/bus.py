"""Messages between processes, over one Redis channel. Any may be lost, but a loss is always noticed."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Callable
from typing import Any

import orjson
from redis import RedisError
from redis.asyncio import BlockingConnectionPool, Redis
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff

from towpath_server.encoding import new_id
from towpath_server.errors import StartupError
from towpath_server.events.waiting import wait_for_event

logger = logging.getLogger(__name__)
PAUSE = 0.25
"""Between tries while Redis is down."""


def connect(url: str) -> Redis:
    """A client that connects when it is first used, and hides no failure behind a retry."""
    options: dict[str, Any] = {"socket_timeout": 5, "socket_connect_timeout": 2, "retry": Retry(NoBackoff(), 0)}
    try:
        pool = BlockingConnectionPool.from_url(url, max_connections=16, timeout=5, **options)
        pool.make_connection()  # type: ignore[no-untyped-call]  # It opens nothing yet, but refuses an unknown option.
        return Redis.from_pool(pool)
    except (ValueError, TypeError):
        raise StartupError("TOWPATH_REDIS_URL is not like redis://host:6379/0.") from None


class Bus:
    """Each process numbers its batches of messages, and sends one at least every `heartbeat_seconds` seconds."""

    def __init__(self, redis: Redis, channel: str, heartbeat_seconds: float) -> None:
        self.id = new_id()
        self.handlers: dict[str, Callable[[Any], None]] = {}
        """By topic. A process does not get its own messages."""
        self.on_loss: list[Callable[[], None]] = []
        self.last_heard: dict[str, float] = {}
        """When a message last came from each process, this one included."""
        self.first_try_done = asyncio.Event()
        """Set once the first try to subscribe has ended, either way."""
        self._redis, self._channel, self._heartbeat_seconds = redis, channel, heartbeat_seconds
        self._unsent: list[tuple[str, Any]] = []
        self._wakeup = asyncio.Event()
        self._sending = asyncio.Lock()
        self._numbers = {self.id: 0}
        self._sent = 0

    def send(self, topic: str, message: Any) -> None:
        """Pass a JSON value on, without waiting."""
        self._unsent.append((topic, message))
        self._wakeup.set()

    def report_loss(self) -> None:
        """Tell every process that a message was lost, by skipping a batch number."""
        self._sent += 1
        self._wakeup.set()

    def forget(self, member: str) -> None:
        self.last_heard.pop(member, None)
        self._numbers.pop(member, None)

    async def flush(self) -> bool:
        """Send what is waiting, and say whether Redis took it."""
        async with self._sending:
            messages, self._unsent = self._unsent, []
            self._sent += 1
            with contextlib.suppress(RedisError):
                await self._redis.publish(self._channel, orjson.dumps((self.id, self._sent, messages)))
                return True
            return False

    async def keep_sending(self) -> None:
        while True:
            if not await self.flush():
                await asyncio.sleep(PAUSE)
            await wait_for_event(self._wakeup, self._heartbeat_seconds)

    async def keep_listening(self) -> None:
        down = False
        while True:
            try:
                async with self._redis.pubsub() as subscription:
                    await subscription.subscribe(self._channel)
                    # Its own messages come back to a process, so silence means that the connection is dead.
                    while message := await subscription.get_message(timeout=5 * self._heartbeat_seconds):
                        if message["type"] == "message":
                            self._take(*orjson.loads(message["data"]))
                            continue
                        down = False
                        self.first_try_done.set()
                        self._lost()
            except RedisError as error:
                if not down:
                    logger.warning("Redis cannot be reached. Runs go on, and live streams wait for it: %s", error)
                down = True
                self.first_try_done.set()
                await asyncio.sleep(PAUSE)

    def _take(self, sender: str, number: int, messages: list[tuple[str, Any]]) -> None:
        self.last_heard[sender] = time.monotonic()
        if self._numbers.get(sender, 0) != number - 1:
            self._lost()
        self._numbers[sender] = number
        for topic, message in messages if sender != self.id else ():
            if handler := self.handlers.get(topic):
                handler(message)

    def _lost(self) -> None:
        for listener in self.on_loss:
            listener()
