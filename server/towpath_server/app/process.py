"""The serving process: its event loop, its threads, its signal handlers and its shutdown."""

import asyncio
import contextlib
import gc
import os
import signal
import socket
import sys
import threading
from collections.abc import Callable, Iterator

import uvicorn

from towpath_server.app.allocator import return_large_buffers
from towpath_server.app.build import build_server
from towpath_server.app.loop_monitor import monitor_loop
from towpath_server.backends.embedded import data_dir
from towpath_server.errors import StartupError
from towpath_server.execution.current_run import TrackedTasks, TrackedThreads
from towpath_server.project.config import Project
from towpath_server.settings import ServerSettings

DRAIN_SECONDS = 0.25
"""How long a request in flight gets at shutdown. Streams and long polls are then cut, so that clients reconnect."""


class _Listener(uvicorn.Server):
    """Uvicorn, with our own signal handling and a shorter shutdown."""

    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield

    def __init__(self, config: uvicorn.Config, stopping: asyncio.Event, on_ready: Callable[[], None]) -> None:
        super().__init__(config)
        self._stopping = stopping
        self._on_ready = on_ready

    async def main_loop(self) -> None:
        self._on_ready()
        await self._stopping.wait()

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        state = self.server_state
        for server in self.servers:
            server.close()
        for connection in list(state.connections):
            connection.shutdown()
        if state.tasks:
            await asyncio.wait(state.tasks, timeout=DRAIN_SECONDS)
        for connection in list(state.connections):
            connection.transport.abort()
        await asyncio.sleep(0.01)
        for task in state.tasks:
            task.cancel()


def run(
    settings: ServerSettings, project: Project, listener: socket.socket, on_ready: Callable[[str], None] | None
) -> None:
    """Serve on a bound socket until a signal comes."""
    return_large_buffers()
    loop = (uvicorn.Config(app="", log_config=None).get_loop_factory() or asyncio.new_event_loop)()
    # Each sync node holds a thread while it blocks.
    threads = TrackedThreads(4 * settings.concurrency + 32, "towpath-node")
    loop.set_default_executor(threads)
    serving = loop.create_task(_serve(settings, project, listener, on_ready))
    try:
        while not serving.done():
            # `sys.exit()` in any task stops the loop. Going on lets it reach that task's run, and fail only that.
            with contextlib.suppress(SystemExit):
                loop.run_until_complete(serving)
        serving.result()
    finally:
        if leftover := asyncio.all_tasks(loop):
            for task in leftover:
                task.cancel()
            loop.run_until_complete(asyncio.wait(leftover, timeout=0.5))
        loop.close()
    waiting = threading.Thread(target=threads.shutdown, kwargs={"cancel_futures": True}, daemon=True)
    waiting.start()
    waiting.join(0.5)
    if waiting.is_alive():
        sys.stdout.flush()
        os._exit(0)


async def _serve(
    settings: ServerSettings, project: Project, listener: socket.socket, on_ready: Callable[[str], None] | None
) -> None:
    loop, stopping = asyncio.get_running_loop(), asyncio.Event()
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
    loop.set_task_factory(tasks := TrackedTasks())

    async with build_server(settings, project) as (server, gateway):

        def stop() -> None:
            server.closing = True
            stopping.set()

        def ready() -> None:
            # What is loaded by now is never freed, so the garbage collector need not scan it.
            gc.freeze()
            gc.set_threshold(20_000, 20, 20)
            gc.enable()
            if server.single_process:
                data_dir.publish_address(settings.data_dir, url)
            if on_ready:
                on_ready(url)

        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                signal.signal(number, lambda *_: loop.is_closed() or loop.call_soon_threadsafe(stop))
        config = uvicorn.Config(
            gateway,
            interface="asgi3",
            lifespan="off",
            log_config=None,
            log_level="warning",
            access_log=False,
            server_header=False,
            date_header=False,
            timeout_keep_alive=75,
            backlog=4096,
        )
        try:
            with monitor_loop(tasks.run_ids):
                await _Listener(config, stopping, ready).serve([listener])
        except OSError as error:
            raise StartupError(f"Cannot listen on port {port}: {error.strerror}.") from error
