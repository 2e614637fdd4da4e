"""Bubblewrap's command line, which decides all that a command can see."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Self

from towpath.settings import SandboxSettings
from towpath_graphs.sandbox.base import READ_ONLY, TMP, WORKSPACE, WRITABLE, File, SandboxUnavailable, is_in
from towpath_graphs.sandbox.limits import MIB
from towpath_graphs.sandbox.process import STARTED

SYSTEM = ("/usr/bin", "/usr/sbin", "/usr/lib*", "/usr/share", "/usr/include", "/usr/local", "/bin", "/sbin", "/lib*")
SYSTEM_SETTINGS = ("alternatives", "ld.so.*", "fonts", "matplotlibrc", "mime.types", "java-*-openjdk", "R")
"""What programs need of /etc. The rest of it describes this machine, and may hold secrets."""
UID = "1000"
OWN_FILES = {
    "/etc/passwd": File(f"sandbox:x:{UID}:{UID}::{TMP}:/bin/sh\n".encode()),
    "/etc/group": File(f"sandbox:x:{UID}:\n".encode()),
    "/etc/hosts": File(b"127.0.0.1 localhost sandbox\n"),
}
ISOLATION = (
    *("--unshare-all", "--unshare-user", "--disable-userns", "--uid", UID, "--gid", UID, "--cap-drop", "ALL"),
    *("--die-with-parent", "--as-pid-1", "--new-session", "--clearenv", "--hostname", "sandbox"),
    *("--proc", "/proc", "--dev", "/dev", "--size", str(64 * MIB), "--tmpfs", "/dev/shm", "--remount-ro", "/dev"),
)
FIRST_PROCESS = f'echo 1000 >/proc/self/oom_score_adj; printf {STARTED.decode()}; nice bash -c "$0"; exit'
"""When memory runs out, the kernel ends the command before the server. The last word keeps this shell as process 1."""


@dataclass(frozen=True)
class HostView:
    """What commands see of this machine."""

    bwrap: str
    shown: Sequence[str]
    hidden: Sequence[str]
    """Folders of the server that lie inside a shown one."""
    environment: Mapping[str, str]

    @classmethod
    def find(cls, settings: SandboxSettings) -> Self:
        """Raises `SandboxUnavailable` if a program or a folder is missing. This blocks."""
        if not (bwrap := shutil.which("bwrap")):
            raise SandboxUnavailable("The sandbox needs the program bwrap. Install the package bubblewrap.")
        python = settings.sandbox_python and settings.sandbox_python.expanduser().absolute()
        chosen = [*(_python_folders(python) if python else ()), *map(_checked, settings.sandbox_folders)]
        if taken := [each for each in chosen if each in ("/", TMP) or is_in(each, *READ_ONLY, *WRITABLE[:2])]:
            raise SandboxUnavailable(f"The sandbox cannot show {taken[0]}, since it has a folder of its own there.")
        patterns = [*SYSTEM, *(f"/etc/{name}" for name in SYSTEM_SETTINGS)]
        system = [str(path) for pattern in patterns for path in Path("/").glob(pattern[1:]) if path.exists()]
        shown = sorted({*system, *chosen})
        data, config = (Path(os.environ.get(name, ".")) for name in ("TOWPATH_DATA_DIR", "TOWPATH_CONFIG"))
        private = [Path.cwd(), data, config.parent, folders_parent(settings)]
        return cls(bwrap, shown, _inside(shown, private), _environment(python))


def folders_parent(settings: SandboxSettings) -> Path:
    return (settings.sandbox_dir or Path(tempfile.gettempdir())).expanduser().resolve()


def arguments(view: HostView, root: Path, settings: SandboxSettings, disk_bytes: int, command: str) -> list[str]:
    """The kernel's own limits are set above the stated ones, so that the model learns which one a command passed."""
    mounts = {path: ["--ro-bind", path, path] for path in view.shown}
    mounts |= {path: ["--tmpfs", path] for path in view.hidden}
    mounts |= {path: ["--ro-bind", f"{root}{path}", path] for path in (*READ_ONLY, *OWN_FILES)}
    mounts |= {path: ["--bind", f"{root}{path}", path] for path in WRITABLE}
    return [
        view.bwrap,
        *ISOLATION,
        *(word for path in sorted(mounts) for word in mounts[path]),
        *(word for path in (*view.hidden, "/") for word in ("--remount-ro", path)),
        *(word for name, value in view.environment.items() for word in ("--setenv", name, value)),
        *("--chdir", WORKSPACE),
        *("prlimit", "--core=0", f"--nproc={2 * settings.sandbox_processes}", f"--fsize={disk_bytes + MIB}"),
        *("sh", "-c", FIRST_PROCESS, command),
    ]


def _environment(python: Path | None) -> dict[str, str]:
    return {
        "PATH": ":".join([*([str(python.parent)] if python else []), "/usr/local/bin", "/usr/bin", "/bin"]),
        "HOME": TMP,
        "USER": "sandbox",
        "LANG": "C.UTF-8",
        # Python would take a cached module for a file that is edited within a second and keeps its size.
        "PYTHONDONTWRITEBYTECODE": "1",
        "PYTHONUNBUFFERED": "1",
        # Numeric libraries start a thread for each core, which on a large machine passes the limit by itself.
        "OMP_NUM_THREADS": str(min(8, os.cpu_count() or 1)),
    }


@cache
def _python_folders(python: Path) -> list[str]:
    """Its environment, and the installation that this was made from, under each name that links lead through."""
    script = "import sys; print(sys.prefix); print(sys.base_prefix)"
    try:
        found = subprocess.run([python, "-I", "-c", script], capture_output=True, text=True, check=True, timeout=60)
    except (OSError, subprocess.SubprocessError) as error:
        raise SandboxUnavailable(f"TOWPATH_SANDBOX_PYTHON is not a Python that runs: {error}") from error
    prefixes, links = [Path(line) for line in found.stdout.splitlines()], [python]
    while links[-1].is_symlink():
        links.append(links[-1].parent / links[-1].readlink())
    real = [prefix.resolve() for prefix in prefixes]
    aliases = [link.parent.parent for link in links if link.parent.parent.resolve() in real]
    programs = [link.parent for link in links if link.parent.name == "bin" and link.parent.parent not in aliases]
    return sorted({os.path.normpath(folder) for folder in (*prefixes, *real, *aliases, *programs)} - {"/", "/usr"})


def _checked(folder: Path) -> str:
    if not folder.is_absolute() or not folder.is_dir():
        raise SandboxUnavailable(f"TOWPATH_SANDBOX_FOLDERS names {folder}, which is not the full path of a folder.")
    return os.path.normpath(folder)


def _inside(shown: Sequence[str], private: Sequence[Path]) -> list[str]:
    """Where these folders would appear in the sandbox."""
    real = {each: Path(each).resolve() for each in shown}
    places = {
        str(each / folder.relative_to(real[each]))
        for each in shown
        for folder in (path.expanduser().resolve() for path in private)
        if folder.is_relative_to(real[each]) and folder.is_dir()
    }
    return sorted(places)
