"""Lets a tool or a plain graph read the job's input files."""

from towpath_graphs.runtime.context import current_run
from towpath_store.files.job_files import JobFiles


async def read_inputs() -> dict[str, str]:
    """The text of this task's share of the inputs, by path. Outside a job there are none."""
    if (run := await current_run()) is None:
        return {}
    files = JobFiles(run.store, run.job_key)
    if (share := run.record.inputs) is None:
        share = [info.path.removeprefix("inputs/") for info in await files.listing("inputs")]
    texts = await files.texts([f"inputs/{path}" for path in share])
    return {path.removeprefix("inputs/"): text for path, text in texts.items()}
