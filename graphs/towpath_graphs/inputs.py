"""Lets a tool or a plain graph read the job's input files."""

from towpath.records.files import JobFiles
from towpath_graphs.seat import current_seat


async def read_inputs() -> dict[str, str]:
    """The text of this task's share of the inputs, by path. Outside a job there are none."""
    if (seat := await current_seat()) is None:
        return {}
    files = JobFiles(seat.shelf, seat.space)
    if (share := seat.entry.inputs) is None:
        share = [info.path.removeprefix("inputs/") for info in await files.listing("inputs")]
    texts = await files.texts([f"inputs/{path}" for path in share])
    return {path.removeprefix("inputs/"): text for path, text in texts.items()}
