"""The program of a reader process: it confines itself, then answers requests until the server goes away."""

import ctypes
import fcntl
import os
import resource
import signal
import sys
import warnings
from contextlib import suppress
from multiprocessing.connection import Connection

from towpath_store.reading import dispatch
from towpath_store.reading.process import Request, out_of_memory
from towpath_store.reading.result import Unreadable
from towpath_store.reading.settings import ReaderSettings

CLONE_NEWUSER, CLONE_NEWNET = 0x10000000, 0x40000000


def main() -> None:
    connection = Connection(int(sys.argv[1]))
    end_with_server()
    leave_network()
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    warnings.simplefilter("ignore")
    with suppress(EOFError, ConnectionError):
        while True:
            connection.send(_answer(*connection.recv()))


def end_with_server() -> None:
    """Have the kernel signal this process group when standard input closes, even in the midst of native code."""
    for number in (signal.SIGIO, signal.SIGPROF):
        signal.signal(number, signal.SIG_DFL)
    fcntl.fcntl(0, fcntl.F_SETOWN, -os.getpid())
    fcntl.fcntl(0, fcntl.F_SETFL, os.O_ASYNC)


def leave_network() -> None:
    """Refuse Python's sockets. Where the kernel allows it, also enter a namespace that has no network at all."""
    if sys.platform == "linux" and (unshare := ctypes.CDLL(None).unshare)(CLONE_NEWNET) != 0:
        unshare(CLONE_NEWUSER | CLONE_NEWNET)
    sys.addaudithook(_refuse_sockets)


def _refuse_sockets(event: str, _: tuple[object, ...]) -> None:
    if event.startswith("socket."):
        raise PermissionError("a reader may not use the network")


def _answer(settings: ReaderSettings, request: Request) -> object:
    with suppress(ValueError):  # A lower limit is already in force, or the system has none, as on macOS.
        resource.setrlimit(resource.RLIMIT_AS, (settings.memory_bytes, settings.memory_bytes))
    signal.setitimer(signal.ITIMER_PROF, settings.cpu_seconds)
    try:
        return getattr(dispatch, request.action)(settings, *request.arguments)
    except Unreadable as refusal:
        return Unreadable(*refusal.args)  # Without the traceback, which holds the reader's memory.
    except MemoryError:
        return out_of_memory(settings)
    except RecursionError:
        return Unreadable("too_deep", "Its content is nested too deeply.")
    except ImportError as error:
        return Unreadable("crashed", f"A library that reads it cannot be loaded: {error}")
    except Exception as error:  # Each library has errors of its own for a damaged file.
        return Unreadable("damaged", f"It cannot be read, and may be damaged ({type(error).__name__}).")
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)


if __name__ == "__main__":
    main()
