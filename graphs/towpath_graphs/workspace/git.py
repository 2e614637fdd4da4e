"""Makes, merges and applies patches with git. Everything here blocks.

Git runs outside the sandbox, on names and contents that a model chose. So it gets a new bare repository each time, and
no configuration, attribute or hook is read from anywhere else.
"""

import os
import subprocess
import tempfile
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from towpath_graphs.sandbox.base import File, SandboxUnavailable

SECONDS = 120
Tree = Mapping[str, File]
"""Files by their relative paths."""


class GitFailed(ValueError):
    """Git could not do this with these files."""


def diff(before: Tree, after: Tree) -> bytes:
    """A patch for `git apply`, which covers binary files and the executable bit. It is empty if nothing differs."""
    with _repository() as git:
        git.commit(before=before, after=after)
        return git("-c", "core.quotePath=false", "diff", "--binary", "--no-renames", "before", "after")


def apply(before: Tree, patch: bytes) -> dict[str, File]:
    """The files as the patch leaves them."""
    with _repository() as git:
        git.commit(before=before)
        git("read-tree", "before")
        git("apply", "--cached", "--whitespace=nowarn", given=patch)
        entries = [entry.split(b"\t", 1) for entry in git("ls-files", "--stage", "-z").split(b"\0")[:-1]]
        ids = b"".join(entry[0].split()[1] + b"\n" for entry in entries)
        stream, files, start = git("cat-file", "--batch=%(objectsize)", given=ids), {}, 0
        for details, name in entries:
            header_end = stream.index(b"\n", start)
            start = header_end + int(stream[start:header_end]) + 2
            files[name.decode()] = File(stream[header_end + 1 : start - 1], details.startswith(b"100755"))
        return files


def merge(base: bytes, ours: bytes, theirs: bytes) -> bytes | None:
    """Both sets of changes to one file, or None if they touch the same lines or the file is binary."""
    with _repository() as git:
        for name, content in (("ours", ours), ("base", base), ("theirs", theirs)):
            (git.folder / name).write_bytes(content)
        try:
            return git("merge-file", "--stdout", "ours", "base", "theirs")
        except GitFailed:
            return None


def ignored(names: Collection[str], rules: Mapping[str, bytes]) -> set[str]:
    """Those of the names that git would ignore. `rules` has the content of each `.gitignore`, by its path."""
    with _repository() as git:
        for name, content in rules.items():
            (git.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (git.folder / name).write_bytes(content)
        given = b"".join(b"./" + os.fsencode(name) + b"\0" for name in names)
        found = git("--work-tree=.", "check-ignore", "--no-index", "--stdin", "-z", given=given, allowed=(0, 1))
        return {os.fsdecode(name[2:]) for name in found.split(b"\0")[:-1]}


class _Git:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._environment = {
            "PATH": os.environ.get("PATH", os.defpath),
            "GIT_DIR": str(folder / ".git"),
            "GIT_CONFIG_NOSYSTEM": "1",
            "GIT_ATTR_NOSYSTEM": "1",
        }

    def __call__(self, *arguments: str, given: bytes = b"", allowed: Collection[int] = (0,)) -> bytes:
        try:
            done = subprocess.run(
                ["git", *arguments],
                input=given,
                capture_output=True,
                cwd=self.folder,
                env=self._environment,
                timeout=SECONDS,
                check=False,
            )
        except FileNotFoundError:
            raise SandboxUnavailable("A workspace needs the program git on the server. Install it.") from None
        except subprocess.TimeoutExpired:
            raise GitFailed(f"git took more than {SECONDS} seconds") from None
        if done.returncode not in allowed:
            raise GitFailed(done.stderr.decode(errors="replace").strip()[-500:])
        return done.stdout

    def commit(self, **branches: Tree) -> None:
        parts = []
        for branch, tree in branches.items():
            parts.append(f"commit refs/heads/{branch}\ncommitter Towpath <> 0 +0000\ndata 0\n".encode())
            for name, file in tree.items():
                quoted = name.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
                header = f'M {755 if file.executable else 644} inline "{quoted}"\ndata {len(file.content)}\n'
                parts += [header.encode(), file.content, b"\n"]
        self("fast-import", "--quiet", given=b"".join(parts))


@contextmanager
def _repository() -> Iterator[_Git]:
    with tempfile.TemporaryDirectory(prefix="towpath-git-") as folder:
        git = _Git(Path(folder))
        git("init", "--quiet", "--bare", "--template=")
        yield git
