"""Turns what tasks changed in `/workspace` into one patch against the job's inputs."""

import asyncio
from collections.abc import Mapping
from functools import partial, reduce
from typing import NamedTuple

from towpath.paths import check_tree
from towpath_graphs.sandbox.base import WORKSPACE, File, is_in
from towpath_graphs.sandbox.limits import MIB, in_mib
from towpath_graphs.workspace import git
from towpath_graphs.workspace.kept_files import is_in_git_folder
from towpath_graphs.workspace.stored_files import StoredFile, load, stored_inputs
from towpath_store.files.job_files import JobFiles
from towpath_store.workspace_record import WorkspaceRecord

MOST_BYTES = 256 * MIB
Edits = Mapping[str, File | None]
"""New contents by name. None is a file that is deleted."""


class NoPatch(ValueError):
    """These changes cannot be one patch. Each argument is a reason."""


class Patch(NamedTuple):
    content: bytes
    edits: Edits
    """What `git apply` made of `content`."""


def changed_files(record: WorkspaceRecord) -> dict[str, StoredFile | None]:
    """By name. Git takes no patch to its own folder."""
    return {
        path.removeprefix(f"{WORKSPACE}/"): StoredFile.of_workspace(file) if file else None
        for path, file in record.files.items()
        if is_in(path, WORKSPACE) and not is_in_git_folder(path)
    }


async def make_patch(files: JobFiles, records: Mapping[str, WorkspaceRecord]) -> Patch | None:
    """The changes of these tasks, by their ids. None if there are none. Raises `NoPatch`."""
    changed = {task: found for task, record in records.items() if (found := changed_files(record))}
    if not changed:
        return None
    inputs = await stored_inputs(files)
    originals = {name: inputs[name] for found in changed.values() for name in found if name in inputs}
    size = sum(file.size for found in changed.values() for file in found.values() if file)
    if max(size, sum(file.size for file in originals.values())) > MOST_BYTES:
        raise NoPatch(f"The files changed in /workspace are over {in_mib(MOST_BYTES)}, which is too much for a patch.")
    edits: dict[str, Edits] = {}
    for task, found in changed.items():
        edits[task] = dict.fromkeys(found) | await load(files, {name: file for name, file in found.items() if file})
    return await asyncio.to_thread(_patch, await load(files, originals), edits, set(inputs))


def _patch(before: git.Tree, edits: Mapping[str, Edits], all_names: set[str]) -> Patch | None:
    after = {name: file for name, file in merge(before, edits).items() if file}
    try:
        check_tree((all_names - set(before)) | set(after))
        if not (content := git.diff(before, after)):
            return None
        return Patch(content, dict.fromkeys(before) | git.apply(before, content))
    except ValueError as error:
        raise NoPatch(f"The changes cannot be made into a patch: {error}.") from error


def merge(before: git.Tree, edits: Mapping[str, Edits]) -> dict[str, File | None]:
    """All the tasks' edits together. Raises `NoPatch`, naming each file on which tasks conflict."""
    by_name: dict[str, dict[str, File | None]] = {}
    for task, found in edits.items():
        for name, file in found.items():
            by_name.setdefault(name, {})[task] = file
    merged: dict[str, File | None] = {}
    conflicts = []
    for name, by_task in sorted(by_name.items()):
        first, *others = dict.fromkeys(by_task.values())
        merged[name] = reduce(partial(_merged, before.get(name)), others, first)
        if others and merged[name] is None:
            conflicts.append(f"The tasks {' and '.join(by_task)} changed {name} in ways that conflict.")
    if conflicts:
        raise NoPatch(*conflicts)
    return merged


def _merged(base: File | None, ours: File | None, theirs: File | None) -> File | None:
    if base is None or ours is None or theirs is None:
        return None
    content = git.merge(base.content, ours.content, theirs.content)
    return None if content is None else File(content, ours.executable or theirs.executable)
