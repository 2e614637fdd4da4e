"""Chooses the backend from the settings."""

import contextlib

from towpath_server.backends.embedded.backend import open_embedded
from towpath_server.backends.interface import Backend
from towpath_server.errors import StartupError, cluster_drivers
from towpath_server.events.signals import Signals
from towpath_server.settings import ServerSettings


def open_backend(settings: ServerSettings, signals: Signals) -> contextlib.AbstractAsyncContextManager[Backend]:
    """The backend that the settings ask for. It gives each change that it commits to `signals.announce`."""
    if not (settings.database_url or settings.redis_url or settings.graphs or settings.runner_only):
        return open_embedded(settings, signals)
    if unset := [f"TOWPATH_{name.upper()}" for name in ("database_url", "redis_url") if not getattr(settings, name)]:
        raise StartupError(f"A cluster needs Postgres and Redis. Set {' and '.join(unset)}.")
    with cluster_drivers():
        from towpath_server.backends.cluster.backend import open_cluster
    return open_cluster(settings, signals)
