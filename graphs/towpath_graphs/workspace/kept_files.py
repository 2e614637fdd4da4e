"""Decides which of the files that a command leaves are kept in the store."""

from collections.abc import Mapping

from towpath.paths import clean_path
from towpath_graphs.files.access import SCRATCH
from towpath_graphs.sandbox.base import OUTPUTS, TMP, WORKSPACE, is_in
from towpath_graphs.sandbox.limits import MIB, in_mib
from towpath_graphs.sandbox.listing import Stat
from towpath_store.files.job_path import JobPath

PATCH = "changes.patch"
MOST_FILES, MOST_FILE_BYTES = 10_000, 256 * MIB
CACHES = frozenset({"__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".tox", ".venv", "node_modules"})
RESERVED = tuple(f"{OUTPUTS}/{name}" for name in (PATCH, JobPath.TASK_RESULT, *SCRATCH))
"""Towpath writes these in a task's folder itself."""
LONGEST_TASK_ID, LONGEST_NAME_BYTES = "0" * 36, 255
NAMED = 5


def is_in_git_folder(path: str) -> bool:
    return ".git" in path.lower().split("/")


def is_temporary(path: str) -> bool:
    """Whether a new file is left out with no message, whatever the `.gitignore` files say."""
    parts = path.split("/")
    cached = not CACHES.isdisjoint(parts) or any(part.endswith((".pyc", ".egg-info")) for part in parts)
    return is_in(path, TMP) or (is_in(path, WORKSPACE) and (cached or is_in_git_folder(path)))


def flaw(path: str, size: int) -> str | None:
    """Why a regular file at this path cannot be kept, if it cannot."""
    if is_in(path, *RESERVED):
        return "Towpath uses that name"
    if size > MOST_FILE_BYTES:
        return f"larger than {in_mib(MOST_FILE_BYTES)}"
    stored = JobPath.task_file(LONGEST_TASK_ID, path[1:].partition("/")[2])
    try:
        if clean_path(stored) == stored and all(len(part.encode()) <= LONGEST_NAME_BYTES for part in path.split("/")):
            return None
    except ValueError:
        pass
    return "the name is too long, or has characters that cannot be stored"


def reason_not_kept(path: str, found: Stat) -> str | None:
    return flaw(path, found.size) if found.is_file else "a link or a special file"


def notes_on(reasons: Mapping[str, str]) -> list[str]:
    """One line for each reason."""
    by_reason: dict[str, list[str]] = {}
    for path, reason in sorted(reasons.items()):
        by_reason.setdefault(reason, []).append(path[:200] if path.isprintable() else ascii(path[:200]))
    return [
        f"Not kept ({reason}): {', '.join(paths[:NAMED])}"
        + (f" and {len(paths) - NAMED:,} more." if len(paths) > NAMED else ".")
        for reason, paths in by_reason.items()
    ]
