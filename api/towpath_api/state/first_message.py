"""The supervisor's first message, and the warnings that it shares with the user."""

import json
from collections.abc import Sequence

from towpath.models.spec import JobSpec
from towpath_store.files.input_index import InputFile
from towpath_store.files.job_path import JobPath
from towpath_store.reading import summarize

LISTED_INPUTS = 20
WARNING_CHARS = 600
NOT_READ = "These parts of the inputs were not read. Do not guess at them, and say so where it bears on the result:"


def warnings_of(inputs: Sequence[InputFile]) -> list[str]:
    """One line for each reason that something was left out."""
    in_order = sorted(inputs, key=lambda file: file.path)
    return summarize({JobPath.input_name(file.path): file.details.warnings for file in in_order})


def opening(spec: JobSpec, inputs: Sequence[InputFile], warnings: Sequence[str], follows: str) -> str:
    """The prompt, then what else the supervisor must know about the job."""
    parts = [spec.prompt, follows] if follows else [spec.prompt]
    if inputs:
        first = sorted(inputs, key=lambda file: file.path)[:LISTED_INPUTS]
        listed = [JobPath.for_model(file.path) + _remark(file) for file in first]
        more = f", and {len(inputs) - LISTED_INPUTS} more" if len(inputs) > LISTED_INPUTS else ""
        parts.append(f"Input files: {', '.join(listed)}{more}")
    if warnings:
        parts.append(not_read(warnings))
    if spec.tasks:
        parts.append(
            f"The job's {len(spec.tasks)} planned task(s) have been started for you. Answer from their results."
        )
    if spec.output_schema is not None:
        parts.append(f"The `data` of submit_result must fit this JSON Schema: {json.dumps(spec.output_schema)}")
    if spec.check:
        parts.append(f"This command must succeed in a fresh /workspace, with the tasks' changes applied: {spec.check}")
    if spec.rubric:
        parts.append("The result is graded on these criteria:\n" + "\n".join(f"- {each}" for each in spec.rubric))
    return "\n\n".join(parts)


def not_read(warnings: Sequence[str]) -> str:
    return "\n- ".join([NOT_READ, *map(_shortened, warnings)])


def _remark(file: InputFile) -> str:
    if file.text:
        return ""
    return " (an image)" if file.details.format == "image" else " (cannot be read)"


def _shortened(warning: str) -> str:
    """The names come first and the reason last, so the middle goes."""
    half = WARNING_CHARS // 2
    return warning if len(warning) <= WARNING_CHARS else f"{warning[:half]} ... {warning[-half:]}"
