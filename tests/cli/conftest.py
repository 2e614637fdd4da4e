import contextlib
import os
import pty
import select
import signal
import subprocess
import sys
import uuid
from dataclasses import dataclass

import pytest

from tests.support.hosts import QUIET, ROOT
from tests.support.jobs import eventually
from towpath_cli import main


@dataclass
class Outcome:
    code: int
    out: str
    err: str


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """A folder to work in, with a data folder of its own and no settings or keys from outside."""
    before = dict(os.environ)
    for name in before:
        if name.startswith("TOWPATH_") or name.endswith("_API_KEY") or name in ("FORCE_COLOR", "ANTHROPIC_AUTH_TOKEN"):
            del os.environ[name]
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    os.environ.update(QUIET, TOWPATH_DATA_DIR=str(tmp_path / "data"), PYTHONPATH=str(ROOT))
    monkeypatch.chdir(tmp_path)
    yield tmp_path
    os.environ.clear()
    os.environ.update(before)


@pytest.fixture
def towpath(capsys, monkeypatch):
    """Run a command in this process, which saves its imports, and check its exit code."""

    def call(*words, code=0):
        monkeypatch.setattr(sys, "argv", ["towpath", *map(str, words)])
        with pytest.raises(SystemExit) as end:
            main()
        outcome = Outcome(end.value.code or 0, *capsys.readouterr())
        assert outcome.code == code, outcome
        return outcome

    return call


class Command:
    """A command in a process of its own."""

    def __init__(self, folder, words, **streams):
        self._out, self._err = (folder / uuid.uuid4().hex for _ in range(2))
        with self._out.open("w") as out, self._err.open("w") as err:
            streams = {"stdin": subprocess.DEVNULL, "stdout": out, "stderr": err} | streams
            self.process = subprocess.Popen(
                [sys.executable, "-m", "towpath_cli", *map(str, words)],
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
                **streams,
            )

    @property
    def err(self):
        return self._err.read_text()

    def says(self, text):
        eventually(lambda: text in self.err or self.process.poll() is not None, explain=lambda: self.err)
        assert text in self.err

    def end(self, code=0):
        outcome = Outcome(self.process.wait(200), self._out.read_text(), self.err)
        assert outcome.code == code, outcome
        return outcome


@pytest.fixture
def spawn(tmp_path_factory):
    folder = tmp_path_factory.mktemp("output")
    with contextlib.ExitStack() as stack:

        def start(*words, **streams):
            command = Command(folder, words, **streams)
            stack.callback(command.process.wait)
            stack.callback(command.process.kill)
            return command

        yield start


class Terminal:
    """The user's side of a pseudo-terminal. `streams` put a `Command` on it."""

    def __init__(self, ours, theirs):
        self.streams = {"stdin": theirs, "stderr": theirs}
        self._ours, self._screen = ours, bytearray()

    def type(self, text):
        os.write(self._ours, text.encode())

    def shows(self, text, times=1):
        def shown():
            while select.select([self._ours], [], [], 0)[0]:
                self._screen.extend(os.read(self._ours, 65536))
            return self._screen.count(text.encode()) >= times

        eventually(shown, explain=self._screen.decode)


@pytest.fixture
def terminal():
    os.environ.update(TERM="xterm", COLUMNS="100", LINES="30")
    ends = pty.openpty()
    yield Terminal(*ends)
    for end in ends:
        os.close(end)
