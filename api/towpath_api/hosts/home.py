"""The host that this API runs in, reached by loopback."""

from dataclasses import dataclass
from functools import cached_property

import httpx
from langgraph_sdk import get_client
from langgraph_sdk.client import LangGraphClient

from towpath_api.hosts.turns import fence
from towpath_api.shelf import SdkShelf


@dataclass(frozen=True)
class Features:
    """What a host offers beyond the protocol. Each only saves work or time; none is needed."""

    transitions: str | None = None
    single_process: bool = False
    idempotent_runs: bool = False


class Home:
    """Connects on first use, since loopback works only once the host has started."""

    def __init__(self) -> None:
        self._features: Features | None = None

    @cached_property
    def client(self) -> LangGraphClient:
        client = get_client(api_key=None)
        client.http.client.event_hooks["request"].append(fence)
        return client

    @cached_property
    def shelf(self) -> SdkShelf:
        return SdkShelf(self.client)

    async def features(self) -> Features:
        if self._features is None:
            try:
                offered = (await self.client.http.get("/info")).get("extensions", {})
            except httpx.HTTPStatusError as error:
                if error.response.is_server_error:
                    raise
                offered = {}
            self._features = Features(
                offered.get("transitions"), bool(offered.get("single_process")), bool(offered.get("idempotent_runs"))
            )
        return self._features
