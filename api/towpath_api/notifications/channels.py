"""One try at one notification, through Apprise. A channel's URL is a secret, and leaves this module in no text."""

import asyncio
import logging
import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import TYPE_CHECKING

from towpath.settings import ApiSettings
from towpath_api.errors import Invalid
from towpath_api.notifications.wording import Notification

if TYPE_CHECKING:
    from apprise import Apprise

THREADS = 8
TALKATIVE_LOGGERS = ("apprise", "urllib3", "requests_oauthlib", "oauthlib")
"""Their lines hold URLs and tokens."""
HTTP_STATUS = re.compile(r"\berror=([1-5]\d\d)\b")


class NotDelivered(Exception):
    """Its message is ours, since Apprise's own words may quote the URL."""

    def __init__(self, message: str, status_code: int | None = None) -> None:
        super().__init__(message)
        self.status_code = status_code


class Channels:
    """Apprise blocks, so it sends from threads that nothing else waits for."""

    def __init__(self, settings: ApiSettings) -> None:
        self._settings = settings
        self._usable: set[str] = set()
        self._threads = ThreadPoolExecutor(THREADS, "towpath-notify")

    async def check(self, names: Sequence[str]) -> None:
        """Raise `Invalid` for a channel that nothing could be sent to."""
        for name in names:
            if name not in self._usable:
                try:
                    await asyncio.to_thread(self._load, name)
                except NotDelivered as error:
                    raise Invalid(f"notify: {error}", "notify") from None
                self._usable.add(name)

    async def send(self, name: str, notification: Notification) -> None:
        """Raise `NotDelivered` unless the service took it."""
        await asyncio.get_running_loop().run_in_executor(self._threads, self._send, name, notification)

    def _send(self, name: str, notification: Notification) -> None:
        limit = self._settings.webhook_timeout_seconds
        with self._load(name).notify(
            notification.body, notification.title, notification.level, body_format="text", timeout=limit
        ) as result:
            if result:
                return
            if result.timeout_count:
                raise NotDelivered(f"No answer came in {limit:g} seconds.")
            if status := HTTP_STATUS.search(" ".join(entry.message for entry in result.logs())):
                raise NotDelivered(f"It answered {status[1]}.", int(status[1]))
        raise NotDelivered("The service could not be reached, or refused the message.")

    def _load(self, name: str) -> "Apprise":
        if (url := self._settings.notify.get(name)) is None:
            known = ", ".join(self._settings.notify) or "none"
            raise NotDelivered(f"There is no channel named {name[:100]!r}. Those in TOWPATH_NOTIFY are: {known}.")
        _silence_loggers()
        from apprise import Apprise, AppriseAsset  # too slow for every start

        asset = AppriseAsset(app_id="Towpath", app_desc="Towpath", app_url="", image_url_mask="", image_url_logo="")
        with suppress(Exception):  # a service's parser may raise, and quote the URL
            if (channel := Apprise(asset=asset)).add(url.get_secret_value()):
                return channel
        raise NotDelivered(f"Apprise cannot use the URL that TOWPATH_NOTIFY gives the channel {name!r}.")


def _silence_loggers() -> None:
    for logger in map(logging.getLogger, TALKATIVE_LOGGERS):
        logger.propagate = False
        if not logger.handlers:
            logger.addHandler(logging.NullHandler())
