"""Refuses a map that could not run."""

import asyncio
from collections.abc import Iterator, Sequence

from towpath.models.spec import JobSpec, MapSpec
from towpath_api.errors import Invalid
from towpath_store.files.job_files import Upload
from towpath_store.map_request import with_field_order
from towpath_store.reading.formats import suffix_of
from towpath_store.schemas import schema_flaw
from towpath_store.tables.placeholders import Template, named_columns
from towpath_store.tables.row_files import read_columns
from towpath_store.tables.selection import matching_files, some_of

CONTAINERS = (".zip", ".eml", ".msg")


def maps_of(spec: JobSpec) -> Iterator[tuple[str, MapSpec]]:
    """The job's own map, or those of its plan, each after its prompt."""
    if spec.map:
        yield spec.prompt, spec.map
    yield from ((task.description, task.map) for task in spec.tasks or [] if task.map)


async def with_checked_maps(spec: JobSpec, names: Sequence[str]) -> JobSpec:
    """The spec with its maps as they are stored. `names` are the job's inputs."""
    tasks = spec.tasks and [
        task.model_copy(update={"map": await _checked(task.map, spec, names if task.inputs is None else task.inputs)})
        if task.map
        else task
        for task in spec.tasks
    ]
    return spec.model_copy(update={"map": spec.map and await _checked(spec.map, spec, names), "tasks": tasks})


async def check_columns(spec: JobSpec, uploads: Sequence[Upload]) -> None:
    """Refuse a file of rows that cannot be read, or lacks a column. One that is not uploaded fails the job instead."""
    for prompt, each in maps_of(spec):
        if each.rows and (content := await asyncio.to_thread(_content, each.rows, spec, uploads)) is not None:
            try:
                Template(prompt, await read_columns(each.rows, content, named_columns(prompt)))
            except ValueError as error:
                raise Invalid(str(error)) from None


async def _checked(given: MapSpec, spec: JobSpec, names: Sequence[str]) -> MapSpec:
    if flaw := await schema_flaw(given.item_schema):
        raise Invalid(f"map.schema {flaw}", "map.schema")
    # The files of a folder or an archive are known only once the job has read them.
    more_to_come = any(name in spec.folders or suffix_of(name) in CONTAINERS for name in names)
    is_table = any(task.map and task.id == given.rows for task in spec.tasks or [])
    if given.rows and given.rows not in names and not (more_to_come or is_table):
        known = f"The inputs are: {some_of(names)}." if names else "It has none."
        raise Invalid(f"`rows` names {given.rows!r}, which is not among the job's input files. {known}", "map.rows")
    if not given.rows and not more_to_come:
        try:
            await matching_files(given.files, names)
        except ValueError as error:
            raise Invalid(str(error), "map.files") from None
    return with_field_order(given)


def _content(name: str, spec: JobSpec, uploads: Sequence[Upload]) -> bytes | None:
    for upload in uploads:
        if upload.path == name:
            with upload.open() as file:
                return file.read()
    return spec.inputs[name].encode(errors="replace") if name in spec.inputs else None
