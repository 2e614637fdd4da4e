"""The job's `check`: the user's command, run on a fresh copy of the inputs with the job's patch applied."""

from towpath.models.result import Check, Result
from towpath_graphs.runtime.context import RunContext
from towpath_graphs.sandbox.base import OUTPUTS, WORKSPACE, Outcome, SandboxUnavailable
from towpath_graphs.sandbox.choice import Sandboxes
from towpath_graphs.sandbox.limits import Output
from towpath_graphs.workspace.patches import Edits
from towpath_graphs.workspace.stored_files import StoredFile, starting_files, stored_inputs
from towpath_graphs.workspace.working_copy import WorkingCopy
from towpath_store.files.job_path import JobPath, delivered_names

NAME = "check"
OUTPUT_BYTES = 6_000
"""How much of a failed check's output goes back to the model."""


async def run_check(sandboxes: Sandboxes | None, run: RunContext, command: str, result: Result, edits: Edits) -> Check:
    """The command sees the files that would be delivered in `/outputs`, and no other task's. Nothing of it is kept."""
    if sandboxes is None:
        raise SandboxUnavailable("The job has a check, and its supervisor has no sandbox. Set TOWPATH_SANDBOX.")
    files = run.job_store.files
    inputs = await stored_inputs(files)
    patched = {f"{WORKSPACE}/{name}": file for name, file in edits.items()}
    listed = [info for path in result.files if JobPath.is_task_file(path) and (info := await files.info(path))]
    delivered = {info.path: info for info in (*await files.listing(JobPath.OUTPUTS), *listed)}
    stored = {path: file for path, file in starting_files(inputs).items() if path not in patched}
    stored |= {
        f"{OUTPUTS}/{name}": StoredFile.of_job(delivered[at]) for at, name in delivered_names([*delivered]).items()
    }

    sandbox = await sandboxes.open(run.record.id)
    try:
        copy = WorkingCopy(sandbox, sandboxes, files, inputs)
        await copy.update(stored)
        await sandbox.write({path: file for path, file in patched.items() if file})
        outcome = await copy.run(command)
    finally:
        await sandbox.close()
    problems = [] if outcome.exit_code == 0 else [_problem(command, outcome, patched=bool(edits))]
    return Check(name=NAME, passed=not problems, problems=problems, command=command, exit_code=outcome.exit_code)


def _problem(command: str, outcome: Outcome, *, patched: bool) -> str:
    (output := Output(OUTPUT_BYTES)).add(outcome.text.encode())
    where = "with the tasks' changes applied" if patched else "which no task has changed"
    return f"`{command}` ended with exit status {outcome.exit_code} in a fresh /workspace, {where}:\n{output.text}"
