"""Decides where a job's outputs may be written. A model chose their names, and the folder may be a user's project."""

import hashlib
from dataclasses import dataclass, field
from pathlib import Path

from towpath import FileInfo
from towpath.paths import clean_path
from towpath_store.files.job_path import delivered_names

HIDDEN = "It is hidden, and tools run what some hidden files say. Read it with read_job_file."
LINK = "A symlink is in its way."
IN_THE_WAY = "A folder has its name, or a file has the name of its folder."
EXISTS = "Another file has its name. Give overwrite, or another folder."


@dataclass(frozen=True)
class SavePlan:
    """`to_write` has the local name of each path in the job, and `left_out` the reason for each that has none."""

    to_write: dict[str, str] = field(default_factory=dict)
    unchanged: list[str] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)


def plan_saving(files: list[FileInfo], folder: Path, *, overwrite: bool) -> SavePlan:
    """It reads the folder, so it blocks."""
    plan, names = SavePlan(), delivered_names([file.path for file in files])
    for file in files:
        name = clean_path(names[file.path])
        if reason := _obstacle(folder, Path(name)):
            plan.left_out[file.path] = reason
        elif not (folder / name).exists():
            plan.to_write[file.path] = name
        elif _sha256(folder / name) == file.sha256:
            plan.unchanged.append(name)
        elif overwrite:
            plan.to_write[file.path] = name
        else:
            plan.left_out[file.path] = EXISTS
    return plan


def _obstacle(folder: Path, name: Path) -> str | None:
    if any(part.startswith(".") for part in name.parts):
        return HIDDEN
    target, *above = (folder / each for each in (name, *name.parents[:-1]))
    try:
        if any(each.is_symlink() for each in (target, *above)):
            return LINK
        if (target.exists() and not target.is_file()) or any(each.exists() and not each.is_dir() for each in above):
            return IN_THE_WAY
    except OSError as error:  # such as a name that is too long for this disk
        return f"{error.strerror}."
    return None


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
