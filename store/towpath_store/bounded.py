"""Runs work whose cost a user decides in another process, with limits on its processor time and memory.

A thread is not enough: a regular expression or a parser's C code can hold the interpreter, and a thread cannot be
stopped. `multiprocessing` is not used, because its processes run the program's main script again.
"""

import asyncio
import os
import pickle
import resource
import select
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any, BinaryIO, TypeVar, cast

T = TypeVar("T")
Process = subprocess.Popen[bytes]

MEMORY_BYTES = 4 * 2**30
IDLE_SECONDS = 300
"""A process that has had no work for this long ends. It also ends with its parent."""

_idle: list[tuple[float, Process]] = []
_waiters = ThreadPoolExecutor(4, "towpath-bounded")
"""Apart from the event loop's own threads, so that slow work cannot use those up."""


class TooCostly(ValueError):
    """The work was stopped. The message says why, and reads on from "it"."""


def call(seconds: float, function: Callable[..., T], /, *args: Any) -> T:
    """`function(*args)`, given `seconds` of processor time. The function's module should be quick to import."""
    process = _take()
    requests, replies = cast(BinaryIO, process.stdin), cast(BinaryIO, process.stdout)
    try:
        pickle.dump((seconds, function, args), requests)
        requests.flush()
        value, error = pickle.load(replies)
    except BaseException as failure:
        ended = isinstance(failure, EOFError | BrokenPipeError | pickle.UnpicklingError)
        code = _close(process, kill=not ended)
        if not ended or code == -signal.SIGKILL:  # then the work is not to blame
            raise
        why = (
            f"takes more than {round(seconds, 1):g} seconds"
            if code == -signal.SIGPROF
            else "crashes the process that runs it"
        )
        raise TooCostly(why) from None
    _idle.append((time.monotonic(), process))
    if isinstance(error, MemoryError | RecursionError):
        raise TooCostly("takes too much memory" if isinstance(error, MemoryError) else "nests too deep, or without end")
    if error is not None:
        raise error
    return cast(T, value)


async def acall(seconds: float, function: Callable[..., T], /, *args: Any) -> T:
    """`call`, for the event loop."""
    return await asyncio.get_running_loop().run_in_executor(_waiters, partial(call, seconds, function, *args))


def _take() -> Process:
    with suppress(IndexError):
        while True:
            since, process = _idle.pop()
            if time.monotonic() - since < IDLE_SECONDS / 2 and process.poll() is None:
                return process
            _close(process, kill=True)
    # Each thread of a numeric library reserves memory, which would count against the limit.
    env = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1"}
    command = [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=env)


def _close(process: Process, *, kill: bool) -> int:
    if kill:
        process.kill()
    with suppress(BrokenPipeError), process:
        pass
    return process.wait()


def serve() -> None:
    """The other process. The kernel ends it when its time is up, whatever it is doing."""
    requests, replies = sys.stdin.buffer, os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # so that nothing a library prints is taken for a reply
    for number in (signal.SIGINT, signal.SIGTERM):  # sent to the whole group, while the parent still needs an answer
        signal.signal(number, signal.SIG_IGN)
    with suppress(ValueError):  # a lower limit is in force, or the system keeps none
        resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))
    with suppress(EOFError, BrokenPipeError):
        while select.select([requests], [], [], IDLE_SECONDS)[0]:
            replies.write(_answer(*pickle.load(requests)))
            replies.flush()


def _answer(seconds: float, function: Callable[..., object], args: tuple[Any, ...]) -> bytes:
    """A function of its own, so that an idle process holds neither the last request nor its answer."""
    signal.setitimer(signal.ITIMER_PROF, seconds)
    try:
        return pickle.dumps((function(*args), None))
    except Exception as error:
        return pickle.dumps((None, _portable(error)))
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)


def _portable(error: Exception) -> Exception:
    """Not every library's errors survive pickling."""
    return error if type(error).__module__ == "builtins" else ValueError(f"{type(error).__name__}: {error}")
