"""Server-sent events of a run or of a whole thread."""

import contextlib
import time
from collections.abc import AsyncGenerator, Collection, Iterable
from typing import Annotated, Literal
from urllib.parse import urlencode

from orjson import loads
from pydantic import Field
from starlette.responses import Response

from towpath_server.context import ServerContext
from towpath_server.db import Row
from towpath_server.encoding import Json
from towpath_server.errors import Invalid, Unavailable
from towpath_server.events.changes import LIVE_STATUSES
from towpath_server.events.streams import RUN_DONE, START, StreamEvent, gap
from towpath_server.http.responses import EVENT_STREAM_HEADERS, ChunkedResponse
from towpath_server.http.router import Call, Routes
from towpath_server.request_models import OneOrMany, RequestModel, Text
from towpath_server.routes.create_run import submit
from towpath_server.routes.runs import Joining, cancel_callback, find, run_headers
from towpath_server.runs.request import RunOptions, StreamMode
from towpath_server.storage import runs, threads

routes = Routes("runs")
HEARTBEAT = b": heartbeat\n\n"
_ALWAYS = ("metadata", "error", "gap")
_LATE_EVENT_SECONDS = 0.5
"""How long to wait for the events of a run that has ended, which another process may still be passing on."""


class StreamJoining(Joining):
    stream_mode: Annotated[list[StreamMode], OneOrMany] = Field(default_factory=list)


class ThreadFollowing(RequestModel):
    stream_mode: Annotated[list[Literal["run_modes", "lifecycle", "state_update"]], OneOrMany] = Field(
        default_factory=list
    )
    after: Text | None = Field(default=None, description="Where to begin if there is no Last-Event-ID.")


@routes.add("POST", "/threads/{thread_id}/runs/stream", long_lived=True)
async def stream(call: Call, body: RunOptions) -> Response:
    """Start a run and stream it."""
    return await start_streaming(call, body, call.path["thread_id"])


async def start_streaming(call: Call, options: RunOptions, thread_id: str | None) -> Response:
    """Submit a run with its events kept, and follow it from its first."""
    options.stream_resumable = True
    run = await submit(call, options, thread_id)
    on_disconnect = cancel_callback(call.server, run["run_id"]) if options.on_disconnect == "cancel" else None
    return ChunkedResponse(
        _run_events(call.server, run, START, ()), run_headers(run, "stream") | EVENT_STREAM_HEADERS, on_disconnect
    )


@routes.add("GET", "/runs/{run_id}/stream", long_lived=True)
@routes.add("GET", "/threads/{thread_id}/runs/{run_id}/stream", long_lived=True)
async def join(call: Call, query: StreamJoining) -> Response:
    """Follow a run: after `Last-Event-ID`, or else from its oldest kept event."""
    run = await find(call)
    if query.cancel_on_disconnect:
        await find(call, "update", action="interrupt", metadata={})
    kwargs, after = loads(run["kwargs"]), _cursor(call)
    if missing := sorted(set(query.stream_mode) - set(kwargs["stream_mode"])):
        raise Invalid(f"stream_mode: the run was not created with {', '.join(missing)}")
    unrecorded = not kwargs["resumable"] and run["started_at"] is not None
    events = _run_events(
        call.server,
        run,
        after or START,
        query.stream_mode,
        lost=after == START and unrecorded,
        closing_state=unrecorded and run["status"] not in LIVE_STATUSES,
    )
    on_disconnect = cancel_callback(call.server, run["run_id"]) if query.cancel_on_disconnect else None
    return ChunkedResponse(events, run_headers(run, "stream") | EVENT_STREAM_HEADERS, on_disconnect)


@routes.add("GET", "/threads/{thread_id}/stream", long_lived=True)
async def follow_thread(call: Call, query: ThreadFollowing) -> Response:
    """Follow every run of a thread until the client leaves or the thread is deleted."""
    server, thread_id, modes = call.server, call.path["thread_id"], query.stream_mode or ["run_modes"]
    await server.db.read_small(threads.require, thread_id, await call.allow_thread("read"))
    if (after := _cursor(call) or query.after) is None:
        async with server.streams.follow(thread_id, None) as now:
            after = now.cursor

    def wanted(event: StreamEvent) -> bool:
        if event.name in ("metadata", RUN_DONE):
            return "lifecycle" in modes or "run_modes" in modes
        return event.name == "gap" or ("state_update" if event.name == "state_update" else "run_modes") in modes

    async def events() -> AsyncGenerator[bytes, None]:
        async with server.streams.follow(thread_id, after) as reader:
            yield HEARTBEAT
            while True:
                batch = await reader.take(server.settings.heartbeat_seconds)
                with contextlib.suppress(Unavailable):
                    if not batch and not await server.db.read_small(threads.find, thread_id):
                        return
                yield _frames(filter(wanted, batch)) or HEARTBEAT

    # A client that reconnects before its first event has no id to send, so its place goes into the address.
    query_on_reconnect = {"stream_mode": ",".join(modes)} | ({"after": after} if after else {})
    location = f"/threads/{thread_id}/stream?{urlencode(query_on_reconnect, safe=',')}"
    return ChunkedResponse(events(), {"location": location} | EVENT_STREAM_HEADERS)


@routes.add("POST", "/threads/{thread_id}/commands")
@routes.add("POST", "/threads/{thread_id}/stream/events")
async def deprecated(call: Call) -> None:
    """The deprecated dialect of `threads.stream()`, which is refused."""
    await call.allow_thread("read")
    raise Invalid("threads.stream() is not supported. Use runs.stream(), runs.join_stream() or threads.join_stream().")


def _cursor(call: Call) -> str | None:
    given = call.header("last-event-id") or None
    return START if given in ("-", "-1", "0", "0-0") else given


def _frames(events: Iterable[StreamEvent]) -> bytes:
    def frame(event: StreamEvent) -> bytes:
        name = "metadata" if event.name == RUN_DONE else event.name.replace("\n", " ").replace("\r", " ")
        identity = b"id: %s\n" % event.id.encode() if event.id else b""
        return b"event: %s\ndata: %s\n%s\n" % (name.encode(), event.data, identity)

    return b"".join(map(frame, events))


def _in_modes(name: str, modes: Collection[str]) -> bool:
    kind = name.partition("|")[0]
    return not modes or kind in _ALWAYS or ("messages-tuple" if kind == "messages" else kind.partition("/")[0]) in modes


async def _run_events(
    server: ServerContext,
    run: Row | Json,
    after: str,
    modes: Collection[str],
    *,
    lost: bool = False,
    closing_state: bool = False,
) -> AsyncGenerator[bytes, None]:
    """The log marks the run's end. In case that event is lost, the database is read at the start and when idle."""
    thread_id, run_id = run["thread_id"], run["run_id"]
    heartbeat, ended, error, heard = server.settings.heartbeat_seconds, False, None, False
    ask_at = 0.0
    async with server.streams.follow(thread_id, after, run_id) as reader:
        if lost:
            yield _frames([gap("expired")])
        while True:
            if not ended and time.monotonic() >= ask_at:
                if ask_at:
                    yield HEARTBEAT
                ended, error = await _ending(server, run_id)
                ask_at = time.monotonic() + heartbeat
            patience = (
                (0 if server.single_process else _LATE_EVENT_SECONDS)
                if ended
                else max(ask_at - time.monotonic(), 0.001)
            )
            batch = await reader.take(patience)
            if own := [event for event in batch if event.run_id == run_id or not event.id]:
                heard, ask_at = heard or bool(own[-1].id), time.monotonic() + heartbeat
                yield _frames(event for event in own if event.name != RUN_DONE and _in_modes(event.name, modes))
                if own[-1].name == RUN_DONE:
                    return
            if ended and not batch:
                break
    if not heard and after == START:
        yield await _summary(server, run, error, lost=not (lost or closing_state), with_state=closing_state)
        return
    cut_short = [] if server.single_process else [gap("unavailable")]  # Its runner's last events never reached Redis.
    yield _frames([*cut_short, StreamEvent("", run_id, "error", error)] if error else cut_short)


async def _ending(server: ServerContext, run_id: str) -> tuple[bool, bytes | None]:
    try:
        run = await server.db.read_small(runs.summary, run_id)
    except Unavailable:
        return False, None
    return (True, None) if run is None else (run["status"] not in LIVE_STATUSES, run["error"])


async def _summary(
    server: ServerContext, run: Row | Json, error: bytes | None, *, lost: bool, with_state: bool
) -> bytes:
    """The events to send for a run that has ended, when its own have not been kept."""
    events = [gap("expired")] if lost else []
    read = server.db.read_small
    if with_state and (
        values := await read(runs.shown_values, run["thread_id"], await read(runs.summary, run["run_id"]))
    ):
        events.append(StreamEvent("", "", "values", values))
    return _frames([*events, StreamEvent("", "", "error", error)] if error else events)
