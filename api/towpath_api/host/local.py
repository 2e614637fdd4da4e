"""The host that this API runs in, reached by loopback."""

from contextlib import suppress
from dataclasses import dataclass, fields
from functools import cached_property

import httpx
from langgraph_sdk import get_client
from langgraph_sdk.client import LangGraphClient

from towpath_api.host.clock import Clock
from towpath_api.host.locks import fence
from towpath_api.host.sdk_store import SdkStore


@dataclass(frozen=True)
class Features:
    """What a host offers beyond the protocol. No job needs any of it."""

    transitions: str | None = None
    runners: str | None = None
    single_process: bool = False
    idempotent_runs: bool = False
    runner_only: bool = False
    """This process only executes runs, and leaves jobs to the API's replicas."""


class LocalHost:
    """Connects on first use, since loopback works only once the host has started."""

    def __init__(self) -> None:
        self.clock = Clock()
        self._features: Features | None = None

    @cached_property
    def client(self) -> LangGraphClient:
        client = get_client(api_key=None)
        client.http.client.event_hooks["request"].append(fence)
        return client

    @cached_property
    def store(self) -> SdkStore:
        return SdkStore(self.client)

    async def sync_clock(self) -> None:
        """Make `clock` agree with the other replicas', if there can be any."""
        if not (await self.features()).single_process:
            await self.clock.sync(self.client)

    async def only_runs(self) -> bool:
        """Whether this process is a cluster's runner. Only our server says so, and it answers from the start."""
        with suppress(httpx.HTTPError):
            return (await self.features()).runner_only
        return False

    async def features(self) -> Features:
        if self._features is None:
            try:
                offered = (await self.client.http.get("/info")).get("extensions", {})
            except httpx.HTTPStatusError as error:
                if error.response.is_server_error:
                    raise
                offered = {}
            self._features = Features(
                **{each.name: offered[each.name] for each in fields(Features) if each.name in offered}
            )
        return self._features
