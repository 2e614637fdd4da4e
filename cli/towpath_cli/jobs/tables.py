"""Reports a map's table, and saves it."""

from collections.abc import Iterable
from pathlib import Path
from typing import get_args

from towpath import JobHandle
from towpath.models.table import TableFormat
from towpath_cli.display.rows import estimate_text, print_rows
from towpath_cli.display.terminal import one_line, say, warn
from towpath_cli.errors import UsageError
from towpath_cli.local_server.connection import Connection
from towpath_store.tables.display import limits_needed

FIRST_ROWS, SAMPLE_ROWS, FAILURES = 10, 100, 3


def check_target(target: Path, inputs: Iterable[Path] = ()) -> None:
    """Refuse, before any work is paid for, a file that the table could not or should not be saved as."""
    if _format_of(target) not in get_args(TableFormat):
        raise UsageError(f"A table is saved as .csv, .xlsx or .jsonl, and {str(target)!r} is none of these.")
    if target.is_dir():
        raise UsageError(f"{target} is a folder. Name the table's file.")
    if not (above := next(folder for folder in target.absolute().parents if folder.exists())).is_dir():
        raise UsageError(f"The table cannot be saved as {target}, because {above} is not a folder.")
    if target.exists() and any(target.samefile(each) for each in inputs):
        raise UsageError(f"{target} is one of the inputs, and the table would replace it. Save it elsewhere.")


def save_table(job: JobHandle, target: Path, task: str | None = None) -> None:
    """The file that the receipt attests, or else the table as it stands."""
    if job.is_map and job.result and not task:
        job.download(next(path for path in job.result.files if path.endswith(f".{_format_of(target)}")), target)
    else:
        job.download_table(target, task=task)
    say(f"Saved {target}" + ("" if job.result else ", with the rows that are done so far"))


def report_table(connection: Connection, job: JobHandle, *, saved: bool = False) -> None:
    """The first rows on stdout. What they leave out, and a sample's estimate, go to stderr."""
    if not job.rows:
        return
    page = job.list_rows(limit=SAMPLE_ROWS if job.estimate else FIRST_ROWS)
    print_rows(page)
    if page.next:
        say(f"These are the first {len(page.items)} rows. For more: `{connection.command('rows', job)}`.")
    if job.rows.failed:
        for row in job.list_rows(status="failed", limit=FAILURES).items:
            name = f"Row {row.key}" if isinstance(row.key, int) else one_line(row.key)
            say(f"{name} failed: {one_line(row.error or '', 400)}", "red")
    if job.rows.failed > FAILURES:
        say(f"For every failure: `{connection.command('rows', job, '--status', 'failed')}`.")
    if not saved:
        say(f"Save the table with `{connection.command('rows', job, '-o', 'table.csv')}`, or as .xlsx or .jsonl.")
    if job.estimate:
        say(estimate_text(job.estimate), "bold")
        if needed := limits_needed(job.estimate, job.limits):
            options = " ".join(f"--{name.replace('_', '-')} {figure:.12g}" for name, figure in needed.items())
            warn(f"That is more than this job's limits allow. For the whole, give {options}.")


def _format_of(target: Path) -> str:
    return target.suffix.lower().removeprefix(".")
