"""Which of a job's inputs are the items of a map over files."""

from collections.abc import Sequence

from towpath_store.files.globs import matching

LISTED = 10


async def matching_files(pattern: str | None, names: Sequence[str]) -> list[str]:
    """The names that match, in their order. Raises `ValueError` if there is none."""
    if not names:
        raise ValueError("A map needs items: give the job input files, or name a file of rows with `rows`.")
    if found := list(names) if pattern is None else await matching(pattern, {name: name for name in names}):
        return found
    raise ValueError(f"No input matches `files` {pattern!r}. The inputs are: {some_of(names)}.")


def some_of(names: Sequence[str]) -> str:
    return ", ".join(names[:LISTED]) + (f" and {len(names) - LISTED:,} more" if len(names) > LISTED else "")
