"""Each row is an async generator of figures."""

from bench.rows.documents import reading
from bench.rows.endurance import ended, held, many, parked, stored
from bench.rows.finder import finder
from bench.rows.growth import tasks, wakes, watchers
from bench.rows.jobs import large, planned, poll, wake, worker
from bench.rows.runs import agent, cluster, fsync, latency, noop, starts, stream
from bench.rows.storage import resubmit
from bench.rows.tables import rate, rows, table
from bench.rows.workspace import command

_IN_ORDER = (
    noop,
    agent,
    latency,
    stream,
    starts,
    held,
    cluster,
    worker,
    wake,
    planned,
    large,
    tasks,
    wakes,
    watchers,
    reading,
    table,
    rows,
    rate,
    parked,
    poll,
    stored,
    resubmit,
    many,
    ended,
    fsync,
    finder,
    command,
)
ROWS = {row.__name__: row for row in _IN_ORDER}
