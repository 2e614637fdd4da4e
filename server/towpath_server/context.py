"""The parts of a running server, as its routes and its runner see them."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from langgraph.store.base import TTLConfig

from towpath_common.url_policy import UrlPolicy
from towpath_server.auth.authorizer import Authorizer
from towpath_server.db import Database
from towpath_server.db.fenced import FencedDatabase
from towpath_server.events.signals import Signals
from towpath_server.events.streams import Streams
from towpath_server.project.config import Project
from towpath_server.project.graphs import Graphs
from towpath_server.runs.lifecycle import Lifecycle
from towpath_server.runs.processes import Process
from towpath_server.settings import ServerSettings
from towpath_server.storage.saver import Saver
from towpath_server.storage.serde import Serde
from towpath_server.storage.store import Store
from towpath_server.storage.threads import Ttl
from towpath_server.telemetry.metrics import RunMetrics

if TYPE_CHECKING:
    from towpath_server.storage.semantic import SemanticIndex


@dataclass
class ServerContext:
    """Made once, by `app.build`."""

    settings: ServerSettings
    project: Project
    graphs: Graphs
    authorizer: Authorizer
    db: Database
    signals: Signals
    streams: Streams
    lifecycle: Lifecycle
    serde: Serde
    index: "SemanticIndex | None"
    url_policy: UrlPolicy
    serves: Callable[[str], bool]
    """Whether a live runner takes runs of a graph."""
    processes: Callable[[], list[Process]]
    single_process: bool
    metrics: RunMetrics = field(default_factory=RunMetrics)
    loop: asyncio.AbstractEventLoop = field(default_factory=asyncio.get_running_loop)
    closing: bool = False
    """Set at shutdown, when a dropped connection is no longer the client's doing."""

    @property
    def default_ttl(self) -> Ttl | None:
        """What a new thread gets if it asks for no TTL."""
        ttl = self.project.checkpointer.ttl
        return None if ttl.default_ttl is None else Ttl(ttl.default_ttl, ttl.strategy)

    def saver(self, db: FencedDatabase | None = None) -> Saver:
        """A checkpoint saver, by default with no fence."""
        return Saver(db or FencedDatabase(self.db, self.loop), self.serde.for_graphs())

    def store(self, db: FencedDatabase | None = None) -> Store:
        """The store, by default with no fence."""
        ttl = self.project.store.ttl
        config = TTLConfig(refresh_on_read=ttl.refresh_on_read, default_ttl=ttl.default_ttl)
        return Store(db or FencedDatabase(self.db, self.loop), config, self.index)
