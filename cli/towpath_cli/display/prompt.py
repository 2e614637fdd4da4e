"""Reads a line from the terminal, giving up if the question is answered elsewhere."""

import select
import sys
from collections.abc import Callable

POLL_SECONDS = 1.0


def read_line(prompt: str, still_open: Callable[[], bool]) -> str:
    """Empty if the question closes first. What was typed is then dropped, or it would answer the next one."""
    print(prompt, end="", file=sys.stderr, flush=True)
    if sys.platform != "win32":  # where only sockets can be waited for
        import termios

        while not select.select([sys.stdin], [], [], POLL_SECONDS)[0]:
            if not still_open():
                termios.tcflush(sys.stdin, termios.TCIFLUSH)
                print(file=sys.stderr)
                return ""
    return sys.stdin.readline().strip()
