"""Prometheus metrics of runs. Counters are this process's; the queue is read from the database."""

from prometheus_client import CollectorRegistry, Counter, Gauge, ProcessCollector, generate_latest

from towpath_server.encoding import Json
from towpath_server.events.changes import Change


class RunMetrics:
    """A registry of its own, so that a custom app can keep the default one."""

    def __init__(self) -> None:
        self._registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self._ended = Counter("towpath_runs", "Runs that ended, by status.", ["status"], registry=registry)
        self._recoveries = Counter("towpath_run_recoveries", "Runs taken back after a crash.", registry=registry)
        self._gauges = {
            "running": Gauge("towpath_runs_running", "Runs being executed.", registry=registry),
            "pending": Gauge("towpath_queue_depth", "Runs that are due and waiting.", registry=registry),
            "age": Gauge("towpath_queue_age_seconds", "How long the oldest of them has waited.", registry=registry),
            "streams": Gauge("towpath_open_streams", "Open streams and waits.", registry=registry),
        }

    def count(self, change: Change) -> None:
        """Note a change that this process committed."""
        if change.ends_run:
            self._ended.labels(change.status).inc()
        elif change.recovered:
            self._recoveries.inc()

    def render(self, readings: Json) -> bytes:
        """The text format, with the gauges at these readings."""
        for name, value in readings.items():
            self._gauges[name].set(value)
        return generate_latest(self._registry)
