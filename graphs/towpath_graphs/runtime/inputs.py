"""Lets a tool or a plain graph read the job's input files."""

from towpath_graphs.runtime.context import current_run
from towpath_store.files.job_files import JobFiles
from towpath_store.files.job_path import JobPath


async def read_inputs() -> dict[str, str]:
    """The text of this task's share of the inputs, by path. Outside a job there are none."""
    if (run := await current_run()) is None:
        return {}
    files = JobFiles(run.store, run.job_key)
    if (share := run.record.inputs) is None:
        share = [JobPath.input_name(info.path) for info in await files.listing(JobPath.INPUTS)]
    texts = await files.texts([JobPath.input(path) for path in share])
    return {JobPath.input_name(path): text for path, text in texts.items()}
