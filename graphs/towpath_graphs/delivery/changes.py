"""Adds to a candidate result what its tasks made in their workspaces: their files, and one patch."""

from collections.abc import Mapping

from towpath.models.result import Result
from towpath_graphs.runtime.context import RunContext
from towpath_graphs.sandbox.base import OUTPUTS, is_in
from towpath_graphs.workspace.kept_files import PATCH
from towpath_graphs.workspace.patches import Edits, NoPatch, changed_files, make_patch
from towpath_store.files.job_path import JobPath
from towpath_store.workspace_record import WorkspaceRecord

JOB_PATCH = f"{JobPath.OUTPUTS}/{PATCH}"
CHOOSE = (
    f"To deliver only some tasks' changes, list their /tasks/<task id>/{PATCH} in `files`. To have both, start a task "
    "that applies those patches with `git apply` and settles what conflicts, and then list only its patch."
)


async def add_changes(run: RunContext, result: Result, *, from_model: bool, has_check: bool) -> Edits:
    """Write the job's patch, list it in `result.files`, and return what it does to the inputs. Raises `NoPatch`.

    It has the changes of the tasks whose own patches are listed or, if none is, of all that succeeded. In the same
    way, a result that lists no other file gets all that those tasks saved in `/outputs`.
    """
    store = run.job_store
    records = await store.workspaces() if run.is_supervisor else {}
    if not records and not has_check:
        return {}
    tasks = sorted([task for each in records if (task := await store.task(each))], key=lambda task: task.index)
    succeeded = {task.id: records[task.id] for task in tasks if task.phase == "succeeded"}
    patches = {JobPath.task_file(task.id, PATCH): task.id for task in tasks if changed_files(records[task.id])}
    chosen = {patches[path]: records[patches[path]] for path in result.files if path in patches}
    try:
        patch = await make_patch(store.files, chosen or succeeded)
    except NoPatch as refusal:
        await store.files.remove(JOB_PATCH)
        raise NoPatch(*refusal.args, *([CHOOSE] if from_model else [])) from None
    # No model's own file has this name, or it would pass for the patch that was checked.
    await (store.files.write(JOB_PATCH, patch.content) if patch else store.files.remove(JOB_PATCH))
    outputs, listed = _outputs(succeeded), [path for path in result.files if path not in patches]
    if from_model and set(listed) - {JOB_PATCH}:
        written = {info.path for info in await store.files.listing(JobPath.OUTPUTS)}
        listed = [path if path in written else _meant(path, outputs) for path in listed]
    else:
        listed += [path for paths in outputs.values() for path in paths]
    result.files = list(dict.fromkeys([*listed, *([JOB_PATCH] if patch else [])]))
    return patch.edits if patch else {}


def _outputs(records: Mapping[str, WorkspaceRecord]) -> dict[str, list[str]]:
    """The paths of the tasks' files, by the name that they had in `/outputs`."""
    by_name: dict[str, list[str]] = {}
    for task_id, record in records.items():
        for path in sorted(path for path, file in record.files.items() if file and is_in(path, OUTPUTS)):
            name = path.removeprefix(f"{OUTPUTS}/")
            by_name.setdefault(name, []).append(JobPath.task_file(task_id, name))
    return by_name


def _meant(path: str, outputs: Mapping[str, list[str]]) -> str:
    """A supervisor may repeat the path that a task used in its own sandbox."""
    found = outputs.get(JobPath.output_name(path), []) if JobPath.is_output(path) else []
    return found[0] if len(found) == 1 else path
