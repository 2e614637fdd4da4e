"""The first stage of a job, in which its inputs are read. No run starts until it is over."""

from collections.abc import Sequence

from towpath.models.job import JobError
from towpath_api.state.snapshot import JobUpdate
from towpath_api.state.transitions import stop
from towpath_store.files.input_index import InputFile
from towpath_store.job_record import JobRecord, ReadingState

UNREADABLE = "unreadable_inputs"
SHOWN_CAUSES = 5


def is_needed(inputs: Sequence[InputFile], folders: Sequence[str]) -> bool:
    """A job of plain text skips the stage. One that has no text at all goes through it, to fail there."""
    nothing_read = bool(inputs) and not any(file.has_content for file in inputs)
    return bool(folders) or nothing_read or any(file.unread for file in inputs)


def is_due(job: JobRecord) -> bool:
    """Whether there is reading to do, or a reading to stop."""
    return job.reading is not None and (job.open or job.reading.active)


def files_to_read(inputs: Sequence[InputFile], *, retried: bool) -> tuple[list[InputFile], list[InputFile]]:
    """The inputs to read, and those to keep. Any other is a member of the former, and is unpacked again.

    After a retry, what gave no text is tried again, since the cause may have been mended.
    """
    own = [file for file in inputs if not file.container]
    unread = {file.path: file for file in own if file.unread or (retried and not file.has_content)}
    redone = with_members(inputs, set(unread))
    return sorted(unread.values(), key=lambda file: file.path), [file for file in inputs if file.path not in redone]


def with_members(inputs: Sequence[InputFile], paths: set[str]) -> set[str]:
    """The paths, and those of the inputs inside them at any depth."""
    found = set(paths)
    for file in sorted(inputs, key=lambda file: len(file.path)):
        if file.container in found:
            found.add(file.path)
    return found


def nothing_to_work_on(inputs: Sequence[InputFile], *, sees_images: bool, runs_commands: bool, own_tools: bool) -> bool:
    """A model can look at an image, a command can open any file, and a user's tool may know a format that we do not."""
    return not any(
        file.has_content
        or runs_commands
        or (sees_images and file.details.format == "image")
        or (own_tools and file.is_unread_but_whole)
        for file in inputs
    )


def unreadable(warnings: Sequence[str]) -> JobError:
    more = f" And {len(warnings) - SHOWN_CAUSES} more: see the warnings." if len(warnings) > SHOWN_CAUSES else ""
    causes = " ".join(warnings[:SHOWN_CAUSES])
    return JobError(code=UNREADABLE, message=f"None of the inputs could be read. {causes}{more}")


def note(update: JobUpdate, **changes: object) -> None:
    """Record how the reading stands."""
    if update.job.reading:
        update.job.reading = update.job.reading.model_copy(update=changes)


def finish(update: JobUpdate, error: JobError | None) -> None:
    """After a failure the stage is left undone, so that a retry takes the folders and reads the files again."""
    update.job.reading = ReadingState() if error else None
    if error:
        stop(update, update.job.supervisor, "failed", error)
