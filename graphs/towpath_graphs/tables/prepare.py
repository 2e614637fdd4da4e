"""The first step of a map: read its items, take the answers that are stored already, and cut it into pages."""

import asyncio
import hashlib
from collections.abc import Sequence
from typing import Any, NamedTuple

import orjson

from towpath_graphs.runtime.context import RunContext
from towpath_graphs.tables.batching import FILE_ROUNDS, ROW_ROUNDS, cut_into_pages, sample_of
from towpath_store.files.job_path import JobPath, is_earlier_delivery
from towpath_store.map_request import MapRequest
from towpath_store.receipts import canonical_sha256
from towpath_store.tables.map_store import MapStore
from towpath_store.tables.placeholders import Template, named_columns
from towpath_store.tables.records import PATH_COLUMN, Item, Manifest
from towpath_store.tables.row_files import RowFile, read_rows
from towpath_store.tables.selection import matching_files

VERSION = 1
"""Raise it when answers that are stored should no longer be reused, as after a change to the checks."""


class Input(NamedTuple):
    """A map's items, and the fields of its manifest that describe them."""

    items: list[Item]
    described: dict[str, Any]


async def prepare(run: RunContext, store: MapStore, request: MapRequest, answered_by: str, context: str) -> Manifest:
    """Raises `ValueError` with a message for the user. `context` is text that every item is given."""
    spec, job = request.spec, await run.job()
    found = await read_input(run, request)
    items = [found.items[place] for place in sample_of(len(found.items), spec.sample)]
    question = canonical_sha256([VERSION, request.prompt, context, spec.item_schema, spec.cite, answered_by])[:32]
    known = await store.earlier_answers(question, {item.digest for item in items}) if spec.reuses else {}
    reused = {
        index: known[item.digest].model_copy(update={"index": index, "reused": True, "attempt": 1})
        for index, item in enumerate(items)
        if item.digest in known
    }
    allowance = job.limits.max_tasks - job.progress.total
    if spec.worker and len(items) - len(reused) > allowance:
        raise ValueError(
            f"With a worker each item is a task, and {len(items) - len(reused):,} are more than the limit max_tasks "
            f"leaves ({allowance:,})."
        )
    to_ask, rounds = [index not in reused for index in range(len(items))], ROW_ROUNDS if spec.rows else FILE_ROUNDS
    pages = cut_into_pages(to_ask, job.limits.max_parallel, rounds, max(allowance, 1))
    manifest = Manifest(
        request=request,
        question=question,
        context=context,
        items=len(found.items),
        total=len(items),
        **found.described,
        **pages._asdict(),
    )
    await store.create(manifest, items, reused)
    return manifest


async def take_mended_rows(run: RunContext, store: MapStore, manifest: Manifest) -> None:
    """After a retry, rows that had failed in the table which this map reads may have answers."""
    info = await run.job_store.files.info(source_path(manifest.request))
    if info is None or info.sha256 == manifest.source_sha256:
        return
    found = await read_input(run, manifest.request)
    fresh = [found.items[place] for place in sample_of(len(found.items), manifest.request.spec.sample)]
    kept: list[Item] = []
    for number in range(len(manifest.starts)):
        page = await store.page(manifest, number)
        items = [fresh[index] if item.problem else item for index, item in enumerate(page.items, page.start)]
        if items != page.items:
            await store.put_items(number, items, [answer for answer in page.answers.values() if answer.reused])
        kept += items
    await store.put_digests(kept)
    manifest.source_sha256 = info.sha256
    await store.put_manifest(manifest)


def source_path(request: MapRequest) -> str:
    """The path of the file of rows."""
    if request.table_of:
        return JobPath.task_file(request.table_of, "table.jsonl")
    return JobPath.input(str(request.spec.rows))


async def read_input(run: RunContext, request: MapRequest) -> Input:
    """Raises `ValueError` if there are no items, or the prompt names a column that is not there."""
    return await (_rows(run, request) if request.spec.rows else _files(run, request))


async def _rows(run: RunContext, request: MapRequest) -> Input:
    files, path = run.job_store.files, source_path(request)
    if (info := await files.info(path)) is None:
        raise ValueError(f"`rows` names {request.spec.rows!r}, which is not among the job's files.")
    content, name = b"".join([chunk async for chunk in files.chunks(path)]), JobPath.input_name(path)
    found = await read_rows(name, content, named_columns(request.prompt))
    items = await asyncio.to_thread(_row_items, found, Template(request.prompt, found.columns), bool(request.table_of))
    columns = found.columns[:-1] if request.table_of else found.columns
    described = {"columns": columns, "source": name, "source_sha256": info.sha256, "notes": list(found.notes)}
    return Input(items, described | {"cells_span_lines": found.cells_span_lines})


def _row_items(found: RowFile, template: Template, from_a_map: bool) -> list[Item]:
    """The last column of a map's table is its error. A row that has one is not asked about."""
    shown = [place for place in template.shown if not from_a_map or place < len(found.columns) - 1]
    names, items = [found.columns[place] for place in shown], []
    for number, (line, cells) in enumerate(found.rows, 1):
        error = cells.pop() if from_a_map else None
        problem = f"The row failed in the table that this one is made from. {error}" if error else None
        items.append(Item(number, cells, _digest([names, [cells[place] for place in shown], problem]), line, problem))
    return items


async def _files(run: RunContext, request: MapRequest) -> Input:
    files, share = run.job_store.files, run.record.inputs
    stored = {file.path: file for file in await files.inputs.all()}
    infos = {
        JobPath.input_name(info.path): info
        for info in await files.listing(JobPath.INPUTS)
        if not (info.path in stored and stored[info.path].is_archive)
    }
    job = await run.job_store.request()
    if job.spec.after and not (request.spec.files or "").startswith(f"{job.previous_folder}/"):
        infos = {name: info for name, info in infos.items() if not is_earlier_delivery(name, job.previous_folder)}
    items, opens_files = [], request.spec.worker in job.opening_workers
    for name in await matching_files(request.spec.files, [name for name in infos if share is None or name in share]):
        info, file = infos[name], stored.get(infos[name].path)
        digest = _digest([name, info.sha256, file.text.sha256 if file and file.text else None])
        problem = None if opens_files and file and file.is_unread_but_whole else info.problem
        items.append(Item(name, [name], digest, problem=problem and f"It could not be read. {problem}"))
    return Input(items, {"columns": [PATH_COLUMN]})


def _digest(shown: Sequence[Any]) -> str:
    return hashlib.sha256(orjson.dumps(shown, option=orjson.OPT_SORT_KEYS)).hexdigest()[:32]
