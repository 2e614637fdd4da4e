"""Starts a module as `python -m` would, but from a process that has imported the big libraries already.

Those imports are most of a server's start, and the tests start servers by the dozen. What is forked is a process like
any other, and loads Towpath afresh. The tests of the commands and of installation start theirs the slow way.
"""

import multiprocessing
import os
import runpy
import subprocess
import sys

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload([__name__, "tests.support.preloaded"])


def _become(module, args, folder, env, log_path):
    os.setsid()
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(env)
    log = os.open(log_path, os.O_WRONLY | os.O_APPEND | os.O_CREAT)
    for stream in (sys.stdout, sys.stderr):
        os.dup2(log, stream.fileno())
    sys.argv = [module, *args]
    runpy.run_module(module, run_name="__main__", alter_sys=True)


class Forked:
    """As much of `subprocess.Popen` as the tests use."""

    def __init__(self, module, args, folder, env, log_path):
        log_path.touch()
        self._process = _FORKS.Process(target=_become, args=(module, args, folder, env, log_path))
        self._process.start()
        self.pid, self.terminate, self.kill = self._process.pid, self._process.terminate, self._process.kill

    def poll(self):
        return self._process.exitcode

    def send_signal(self, number):
        os.kill(self.pid, number)

    def wait(self, timeout=None):
        self._process.join(timeout)
        if self.poll() is None:
            raise subprocess.TimeoutExpired(self._process.name, timeout)
        return self.poll()
