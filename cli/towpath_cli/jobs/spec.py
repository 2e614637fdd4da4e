"""Turns a command line into a job. What can be refused without a server is refused before one starts."""

import json
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from towpath import Client, JobHandle, JobSpec
from towpath._client.upload import checked
from towpath.local_files import collect_inputs
from towpath_cli.display.terminal import emit, emit_json, say, warn
from towpath_cli.errors import UsageError
from towpath_cli.jobs.job_file import JobFile, read_job_file
from towpath_cli.jobs.resolve_ids import find_job
from towpath_cli.local_server.connection import Connection
from towpath_cli.options import JobFlags, LimitOptions, MapFlags
from towpath_store.tables.fields import schema_of

NO_MODEL = "No model is in use{so}. To use one, set TOWPATH_MODEL{place}, such as anthropic:claude-sonnet-4-6."
NO_FIELDS = "Name the table's new columns with --field NAME[:TYPE[:DESCRIPTION]], or give --item-schema FILE."


@dataclass(frozen=True)
class PreparedJob:
    """A job that is ready to send."""

    spec: JobSpec
    files: dict[str, Path]

    def arguments(self, client: Client) -> dict[str, Any]:
        """The job as the client's keyword arguments."""
        after = {"after": find_job(client, self.spec.after).id} if self.spec.after else {}
        return self.spec.model_dump(exclude_unset=True) | after | {"inputs": self.spec.inputs | self.files}


def prepare_job(
    prompt: str | None, options: JobFlags, limits: LimitOptions, table: MapFlags | None = None
) -> PreparedJob:
    """Check the options and find the files, saying which were left out."""
    file = read_job_file(options.file) if options.file else JobFile()
    if prompt is None and "prompt" not in file.values:
        where = f"{options.file} has no `prompt`" if options.file else "Give a prompt, or a job file with -f"
        raise UsageError(f"{where}. Say what the job should do.")
    if prompt == "-":
        prompt = _decoded(sys.stdin.buffer.read(), "The prompt")
    if prompt is not None and not prompt.strip():
        raise UsageError("The prompt is empty. Say what the job should do.")
    values = {
        "prompt": prompt,
        "folders": options.folders,
        "model": options.model,
        "each": options.each,
        "synthesize": options.synthesize,
        "ask": options.ask,
        "web": options.web,
        "rubric": options.rubric,
        "output_schema": options.schema and _read_json(options.schema),
        "check": options.check,
        "webhook": options.webhook,
        "notify": options.notify,
        "metadata": pairs(options.meta) or None,
        "after": options.after,
        "limits": limits.given() or None,
    }
    try:
        found = collect_inputs(options.inputs) if options.inputs else collect_inputs(file.paths, file.folder)
        values["map"] = (table and _map_values(table, file, found.files, options)) or None
    except ValueError as error:
        raise UsageError(str(error)) from error
    given = {name: value for name, value in values.items() if value is not None}
    spec = checked(
        JobSpec, _overridden(file.values, given | ({"inputs": {}} if options.inputs and options.file else {}))
    )
    for note in found.notes:
        say(note)
    return PreparedJob(spec, found.files)


def _map_values(table: MapFlags, file: JobFile, inputs: dict[str, Path], options: JobFlags) -> dict[str, Any]:
    """The keys of `map` that were given. A local file of rows is added to `inputs`, unless it is among them."""
    if table.fields and table.item_schema:
        raise UsageError("Give either --field or --item-schema, not both.")
    if table.rows is not None and table.files is not None:
        raise UsageError("Give either --rows or --files, not both.")
    values = {name: getattr(table, name) for name in ("rows", "files", "cite", "worker", "sample", "reuse")}
    values = {name: value for name, value in values.items() if value is not None}
    if table.fields or table.item_schema:
        values["schema"] = _read_json(table.item_schema) if table.item_schema else schema_of(table.fields or [])
    elif values and "map" not in file.values:
        raise UsageError(NO_FIELDS)
    if table.rows is not None and table.rows not in inputs:
        local = Path(table.rows)
        if local.is_dir() and table.rows:
            raise UsageError(f"--rows takes a file, and {local} is a folder. To ask of each file in it, use -i.")
        if local.is_file() or not (inputs or options.folders or options.after or options.file):
            values["rows"] = add_input(table.rows, inputs)
    return values


def add_input(path: str, inputs: dict[str, Path]) -> str:
    """Add a local file to the inputs unless it is among them, and return its name in the job."""
    [(name, local)] = collect_inputs([path]).files.items()
    name = next((known for known, each in inputs.items() if each.samefile(local)), name)
    if not inputs.setdefault(name, local).samefile(local):
        raise UsageError(f"{path} and {inputs[name]} would both be {name!r} in the job.")
    return name


def _overridden(from_file: dict[str, Any], given: dict[str, Any]) -> dict[str, Any]:
    """An option replaces the file's key. Limits, labels and the keys of a map do so one by one."""
    merged = {
        name: from_file[name] | given[name]
        for name in ("limits", "metadata", "map")
        if name in given and isinstance(from_file.get(name), dict)
    }
    return from_file | given | merged


def pairs(given: list[str] | None) -> dict[str, str]:
    """Each `K=V` of `--meta`."""
    for pair in given or []:
        if "=" not in pair or pair.startswith("="):
            raise UsageError(f"--meta takes KEY=VALUE, and got {pair!r}.")
    return dict(pair.split("=", 1) for pair in given or [])


def announce(job: JobHandle, spec: JobSpec, *, own_server: bool) -> None:
    """Say what a user should know about a job that was just accepted."""
    if job.model is None:
        so = "" if spec.each or spec.tasks else ", so the answer is the best passages of a keyword search"
        say(NO_MODEL.format(so=so, place="" if own_server else " on the server"))


def report_stored(connection: Connection, job: JobHandle, spec: JobSpec, *, as_json: bool) -> None:
    """Print the id of a job that the command does not wait for, and say where it goes on."""
    emit_json(job) if as_json else emit(job.id)
    announce(job, spec, own_server=connection.started_server)
    for warning in job.warnings:
        warn(warning)
    if job.reading:
        say(f"Its inputs are read first. `{connection.command('status', job)}` then warns of anything left out.")
    connection.warn_if_idle(job)
    if connection.temporary and not connection.temporary.runner:
        say(f"Under `towpath serve` its page is http://127.0.0.1:{connection.settings.port}/jobs/{job.id}")
    else:
        say(job.url, "")


def _read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except OSError as error:
        raise UsageError(f"Cannot read the schema {path}: {error.strerror}.") from error
    except (ValueError, RecursionError) as error:
        raise UsageError(f"The schema {path} is not valid JSON: {error}.") from error


def _decoded(content: bytes, what: str) -> str:
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise UsageError(f"{what} is not UTF-8 text.") from error
