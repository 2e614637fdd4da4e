"""What the tests of workspaces share."""

import contextlib
import subprocess
import uuid
from pathlib import Path

import psutil
from deepagents.backends.protocol import ExecuteResponse, FileDownloadResponse, FileUploadResponse
from deepagents.backends.sandbox import BaseSandbox

from tests.support.jobs import eventually
from tests.support.model import say, use


def processes_with(mark, *, named=False):
    """The live processes that have this word in their command line or, with `named`, as their name."""
    found = []
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            if any(word == mark if named else mark in word for word in process.cmdline()):
                found.append(process.pid)
    return found


class RootedSandbox(BaseSandbox):
    """A deepagents sandbox as a provider would write one. Its machine is a folder, with the host's programs."""

    id = "rooted"

    def __init__(self, root):
        self.root = Path(root)
        (self.root / "tmp").mkdir(parents=True)

    def execute(self, command, *, timeout=None):
        system = [word for name in ("/usr", "/bin", "/lib", "/lib64") for word in ("--ro-bind-try", name, name)]
        line = ["bwrap", "--unshare-all", "--die-with-parent", "--bind", self.root, "/", *system, "--dev", "/dev"]
        done = subprocess.run(
            [*line, "--clearenv", "--setenv", "PATH", "/usr/local/bin:/usr/bin:/bin", "sh", "-c", command],
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            timeout=timeout,
            check=False,
        )
        return ExecuteResponse(done.stdout.decode(), done.returncode)

    def upload_files(self, files):
        for path, content in files:
            (self.root / path[1:]).write_bytes(content)
        return [FileUploadResponse(path) for path, _ in files]

    def download_files(self, paths):
        return [FileDownloadResponse(path, (self.root / path[1:]).read_bytes()) for path in paths]


def git_apply(folder, files, patch):
    """What a user's own `git apply` makes of these files."""
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    subprocess.run(["git", "init", "--quiet"], cwd=folder, check=True)
    subprocess.run(["git", "apply"], input=patch, cwd=folder, check=True)
    found = {path.relative_to(folder).as_posix(): path for path in folder.rglob("*") if path.is_file()}
    return {name: path.read_bytes() for name, path in found.items() if not name.startswith(".git/")}


class HeldTask:
    """A coder whose second command waits until the test ends its process. It answers with what its commands wrote."""

    def __init__(self, model):
        self._mark = uuid.uuid4().hex
        self.script = model.script(
            use("execute", command="echo one >>log"),
            use("execute", command=f"echo two >>log; (exec -a {self._mark} sleep 170); cp log /outputs"),
            use("read_file", file_path="/outputs/log"),
            lambda call: say(" ".join(call.tool_results[-1].split("\n")[1:]).strip()),
        )

    def waiting(self):
        return psutil.Process(eventually(lambda: processes_with(self._mark, named=True))[0])

    def ended(self):
        eventually(lambda: not processes_with(self._mark), 60)
