"""The last step of a map: code writes the table, checks it, and says what it holds."""

import asyncio
import csv
import io
import json
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

from towpath.models.job import Usage
from towpath.models.result import Check, Result
from towpath.models.table import Estimate, Row, RowCounts
from towpath_graphs.runtime.context import RunContext
from towpath_graphs.runtime.errors import record_failure
from towpath_graphs.tables.spend import cost_of_answers
from towpath_graphs.tasks.state import Tasks
from towpath_store.files.job_files import JobFiles
from towpath_store.files.job_path import JobPath
from towpath_store.map_request import MAP_WORKER
from towpath_store.tables.map_store import MapStore
from towpath_store.tables.records import Manifest
from towpath_store.tables.table_writer import FORMATS, TABLE, table_writer
from towpath_store.task_record import TaskRecord
from towpath_store.telemetry import RunFailure

ONE_ROW_EACH = "one row for each item"
SHOWN_ROWS, SHOWN_ERRORS, SHOWN_CHARS = 3, 3, 400


@dataclass
class Written:
    """What went into a table."""

    paths: list[str]
    counts: RowCounts
    first: list[Row] = field(default_factory=list)
    errors: Counter[str] = field(default_factory=Counter)


async def write_table(run: RunContext, store: MapStore, manifest: Manifest, tasks: Mapping[str, TaskRecord]) -> Written:
    """Write the three files in the thread's folder, a page at a time."""
    written = Written(_paths(run.folder), RowCounts())
    writers = [await asyncio.to_thread(table_writer, manifest, kind) for kind in FORMATS]
    counts = written.counts
    for number in range(len(manifest.starts)):
        rows = await store.rows(manifest, number, tasks.get)
        for row in rows:
            if row.status == "pending":
                row.status, row.error = "failed", "Its task ended without an answer."
            counts.total, counts.reused = counts.total + 1, counts.reused + row.reused
            counts.done, counts.failed = counts.done + (not row.error), counts.failed + bool(row.error)
            written.errors.update([row.error[:SHOWN_CHARS]] if row.error else [])
        written.first += [row for row in rows if not row.error][: SHOWN_ROWS - len(written.first)]
        for writer in writers:
            await asyncio.to_thread(writer.add, rows)
    for path in written.paths:
        await _write(run.job_store.files, path, await asyncio.to_thread(writers.pop(0).finish))
    return written


async def check_table(files: JobFiles, folder: str, manifest: Manifest) -> Check:
    """Read the stored files back, and count their rows against the items."""
    problems = []
    for kind, count_rows in (("csv", _csv_rows), ("jsonl", _json_rows)):
        path = f"{folder}/{TABLE}.{kind}"
        if (count := await asyncio.to_thread(count_rows, await _read(files, path))) != manifest.total:
            problems.append(f"{path} has {count:,} rows for {manifest.total:,} items.")
    return Check(name=ONE_ROW_EACH, passed=not problems, problems=problems)


async def estimate(
    store: MapStore, manifest: Manifest, model: str, endpoint: str, max_parallel: int
) -> Estimate | None:
    """The sample's mean for every item. It assumes that the provider is as quick with all slots in use."""
    pages = [await store.page(manifest, number) for number in range(len(manifest.starts))]
    asked = [answer for page in pages for answer in page.answers.values() if answer.seconds or answer.usage.tokens]
    if not asked:
        return None
    used, scale = sum((answer.usage for answer in asked), Usage()), manifest.items / len(asked)
    if not manifest.request.spec.worker:
        used.cost_usd = cost_of_answers(asked, model, endpoint)
    return Estimate(
        tokens=round(used.tokens * scale),
        cost_usd=None if used.cost_usd is None else round(used.cost_usd * scale, 6),
        seconds=round(sum(answer.seconds for answer in asked) / len(asked) * -(-manifest.items // max_parallel), 3),
        items=manifest.items,
    )


def result_of(manifest: Manifest, written: Written) -> Result:
    """The counts, a few rows and the paths. Users' and models' text stands in code blocks."""
    counts, unit = written.counts, "row" if manifest.source else "file"
    sampled = f", a sample of {manifest.items:,}" if manifest.total < manifest.items else ""
    reused = f" {counts.reused:,} of the answers were reused." if counts.reused else ""
    parts = [
        f"{counts.total:,} {unit}{'' if counts.total == 1 else 's'}{sampled}: "
        f"{counts.done:,} done, {counts.failed:,} failed.{reused}",
        "The table is in " + ", ".join(f"`{JobPath.for_model(path)}`" for path in written.paths) + ".",
    ]
    rows = [json.dumps({unit: row.key, **(row.data or {})}, ensure_ascii=False) for row in written.first]
    errors = [f"{times:,} x {error}" for error, times in written.errors.most_common(SHOWN_ERRORS)]
    for heading, lines in (("The first rows:", rows), ("The commonest errors:", errors), ("Notes:", manifest.notes)):
        if lines:
            parts += [heading, "\n".join(f"    {' '.join(line.split())[:SHOWN_CHARS]}" for line in lines)]
    return Result(text="\n\n".join(parts), data={"items": manifest.items, **counts.model_dump()}, files=written.paths)


async def deliver_tables(run: RunContext, tasks: Tasks, result: Result) -> list[Check]:
    """Add the tables of a supervisor's map tasks to its result. The newest is copied to `outputs/`."""
    files, checks = run.job_store.files, []
    done = [key for key, task in tasks.items() if task["agent_name"] == MAP_WORKER and task["status"] == "success"]
    for task_id in done:
        if manifest := await MapStore(run.store, run.job_key, task_id).manifest():
            folder = JobPath.task_folder(task_id)
            if task_id == done[-1]:
                for source, target in zip(_paths(folder), _paths(JobPath.OUTPUTS), strict=True):
                    await _write(files, target, await _read(files, source))
                folder = JobPath.OUTPUTS
            result.files = list(dict.fromkeys([*result.files, *_paths(folder)]))
            checks.append(check := await check_table(files, folder, manifest))
            if not check.passed:
                raise await record_failure(RunFailure(code="verification_failed", message=" ".join(check.problems)))
    return checks


def _paths(folder: str) -> list[str]:
    return [f"{folder}/{TABLE}.{kind}" for kind in FORMATS]


async def _read(files: JobFiles, path: str) -> bytes:
    return b"".join([chunk async for chunk in files.chunks(path)])


async def _write(files: JobFiles, path: str, content: bytes) -> None:
    """Agents read the CSV, so the workbook is not turned into text, which would take longer than writing it."""
    await files.write(path, content, with_text=not path.endswith(".xlsx"))


def _csv_rows(content: bytes) -> int:
    csv.field_size_limit(max(len(content), csv.field_size_limit()))
    return sum(1 for _ in csv.reader(io.TextIOWrapper(io.BytesIO(content), "utf-8-sig", newline=""))) - 1


def _json_rows(content: bytes) -> int:
    return content.count(b"\n")
