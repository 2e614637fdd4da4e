"""Runs `towpath` commands in forks of a process that has done their imports, which are most of a command's time.

As a script, `preloaded_commands.py ADDRESS WORD...` stands for `towpath WORD...`, with the same streams, folder,
environment and exit code.
"""

import contextlib
import json
import os
import signal
import socket
import sys

STREAMS = [0, 1, 2]


@contextlib.contextmanager
def preloaded_commands(address):
    """The words to type in place of `towpath`."""
    import subprocess

    with socket.create_server(str(address), family=socket.AF_UNIX) as listener:
        process = subprocess.Popen([sys.executable, "-P", __file__], stdin=listener, process_group=0)
    try:
        yield [sys.executable, "-I", "-S", __file__, str(address)]
    finally:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def ask(address, *words):
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(address)
        socket.send_fds(connection, [b"."], STREAMS)
        connection.sendall(json.dumps([words, os.getcwd(), dict(os.environ)]).encode() + b"\n")  # noqa: PTH109
        return connection.recv(1)[0]


def serve():
    """Returns only in a fork, with the connection that it is to answer."""
    import gc
    import importlib

    gc.disable()
    for name in ("app", "jobs.follow", "jobs.spec", "jobs.tables", "display.reports"):
        importlib.import_module(f"towpath_cli.{name}")
    importlib.import_module("httpcore")
    with socket.socket(fileno=os.dup(0)) as listener:
        while True:
            connection, _ = listener.accept()
            if os.fork() == 0:
                return connection
            connection.close()


def answer(connection):
    from towpath_cli import main

    for given, stream in zip(socket.recv_fds(connection, 1, len(STREAMS))[1], STREAMS, strict=True):
        os.dup2(given, stream)
    sys.stdout, sys.stderr = os.fdopen(1, "w"), os.fdopen(2, "w", buffering=1)  # the old ones may think they can seek
    words, folder, env = json.loads(connection.makefile().readline())
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(env)
    sys.argv = ["towpath", *words]
    try:
        main()
    except SystemExit as end:
        sys.stdout.flush()
        connection.send(bytes([end.code or 0]))
        os._exit(0)


if __name__ == "__main__":
    sys.exit(ask(*sys.argv[1:]) if sys.argv[1:] else answer(serve()))
