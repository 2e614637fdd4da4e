"""Turns a command line into a job. What can be refused without a server is refused before one starts."""

import json
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from towpath import Client, JobHandle, JobSpec
from towpath._client.upload import checked
from towpath.local_files import collect_inputs
from towpath_cli.display.terminal import say
from towpath_cli.errors import UsageError
from towpath_cli.jobs.resolve_ids import find_job
from towpath_cli.options import JobFlags, LimitOptions

NO_MODEL = "No model is in use{so}. To use one, set TOWPATH_MODEL{place}, such as anthropic:claude-sonnet-4-6."


@dataclass(frozen=True)
class PreparedJob:
    """A job that is ready to send."""

    spec: JobSpec
    files: dict[str, Path]

    def arguments(self, client: Client) -> dict[str, Any]:
        """The job as the client's keyword arguments."""
        after = {"after": find_job(client, self.spec.after).id} if self.spec.after else {}
        return self.spec.model_dump(exclude_unset=True) | after | {"inputs": self.files}


def prepare_job(prompt: str, options: JobFlags, limits: LimitOptions) -> PreparedJob:
    """Check the options and find the files, saying which were left out."""
    if prompt == "-":
        prompt = _decoded(sys.stdin.buffer.read(), "The prompt")
    if not prompt.strip():
        raise UsageError("The prompt is empty. Say what the job should do.")
    values = {
        "prompt": prompt,
        "folders": options.folders,
        "model": options.model,
        "each": options.each,
        "synthesize": None if options.synthesize else False,
        "rubric": options.rubric,
        "output_schema": options.schema and _read_json(options.schema),
        "check": options.check,
        "webhook": options.webhook,
        "metadata": pairs(options.meta) or None,
        "after": options.after,
        "limits": limits.given() or None,
    }
    spec = checked(JobSpec, {name: value for name, value in values.items() if value is not None})
    try:
        found = collect_inputs(options.inputs or [])
    except ValueError as error:
        raise UsageError(str(error)) from error
    for note in found.notes:
        say(note)
    return PreparedJob(spec, found.files)


def pairs(given: list[str] | None) -> dict[str, str]:
    """Each `K=V` of `--meta`."""
    for pair in given or []:
        if "=" not in pair or pair.startswith("="):
            raise UsageError(f"--meta takes KEY=VALUE, and got {pair!r}.")
    return dict(pair.split("=", 1) for pair in given or [])


def announce(job: JobHandle, options: JobFlags, *, own_server: bool) -> None:
    """Say what a user should know about a job that was just accepted."""
    if job.model is None:
        so = "" if options.each else ", so the answer is the best passages of a keyword search"
        say(NO_MODEL.format(so=so, place="" if own_server else " on the server"))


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
