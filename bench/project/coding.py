"""A worker whose model runs a command that does nothing, again and again, and answers with the seconds each took."""

import statistics
import time
from itertools import pairwise

from bench.injection.graphs import Scripted
from towpath_graphs import create_supervisor, create_worker

_called_at = []


def run_true(conversation):
    """The task is the number of commands to time. The first one, which makes the folder, is timed apart."""
    done = sum(role == "tool" for role, _ in conversation)
    _called_at[done:] = [time.perf_counter()]
    if done <= int(next(text for role, text in conversation if role == "user").split()[-1]):
        return "", [("execute", {"command": "true"})]
    if failed := [text for role, text in conversation if role == "tool" and "exit code 0" not in text]:
        return failed[0], []
    first, *others = (after - before for before, after in pairwise(_called_at))
    return f"{first} {statistics.median(others)}", []


coder = create_worker(Scripted(script=run_true), sandbox="bubblewrap")
supervisor = create_supervisor(None, [{"name": "coder", "description": "Runs commands.", "graph_id": "coder"}])
