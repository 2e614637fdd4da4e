"""Checks that Apprise can use each channel's URL. Nothing is sent."""

import asyncio
from collections.abc import Iterator

from towpath.settings import ApiSettings
from towpath_api.errors import Invalid
from towpath_api.notifications.channels import Channels
from towpath_cli.doctor.finding import Finding


def check_channels() -> Iterator[Finding]:
    """One finding for each channel in TOWPATH_NOTIFY."""
    settings = ApiSettings()
    channels = Channels(settings)
    for name in settings.notify:
        try:
            asyncio.run(channels.check([name]))
        except Invalid as error:
            yield Finding("problem", "notify", error.faults["notify"])
        else:
            yield Finding("ok", "notify", f"Apprise accepts the URL of the channel {name}. Nothing was sent.")
