"""Operations on recurring jobs."""

from pathlib import Path
from typing import Unpack

from towpath._client.base import BaseClient, key_header, parsed, segment
from towpath._client.sans_io import Operation, RunInThread, Steps
from towpath._client.upload import Inputs, JobOptions, checked, files_of
from towpath.errors import Invalid
from towpath.models.schedule import Overlap, Schedule, ScheduleList, ScheduleSpec


class ScheduleOperations(BaseClient):
    """`/v1/schedules`."""

    @Operation
    def create_schedule(
        self,
        cron: str,
        prompt: str,
        inputs: Inputs = (),
        *,
        timezone: str = "UTC",
        overlap: Overlap = "skip",
        idempotency_key: str | None = None,
        **options: Unpack[JobOptions],
    ) -> Steps[Schedule]:
        """Submit a job on a cron expression. It keeps the text that its inputs have now."""
        job = {"prompt": prompt, "inputs": {}, **options}
        spec = checked(ScheduleSpec, {"cron": cron, "timezone": timezone, "overlap": overlap, "job": job})
        yield RunInThread(
            lambda: spec.job.inputs.update({path: _text(path, each) for path, each in files_of(inputs).items()})
        )
        body = spec.model_dump(mode="json", exclude_unset=True)
        headers = {"Idempotency-Key": key_header(idempotency_key)}
        response = yield from self._call("POST", "/v1/schedules", repeatable=True, json=body, headers=headers)
        return parsed(Schedule, response)

    @Operation
    def schedules(self) -> Steps[list[Schedule]]:
        """Every schedule, oldest first."""
        return (yield from self._read(ScheduleList, "/v1/schedules")).items

    @Operation
    def schedule(self, schedule_id: str) -> Steps[Schedule]:
        """One schedule, with its next and its last run."""
        return self._read(Schedule, f"/v1/schedules/{segment(schedule_id)}")

    @Operation
    def delete_schedule(self, schedule_id: str) -> Steps[None]:
        """Stop a schedule. The jobs that it has started stay."""
        yield from self._call("DELETE", f"/v1/schedules/{segment(schedule_id)}")


def _text(path: str, content: bytes | Path) -> str:
    from towpath_store.files.text import extract  # slow to import, and seldom needed

    found = extract(path, content.read_bytes() if isinstance(content, Path) else content)
    if found.text is None:
        raise Invalid(422, f"A schedule keeps its inputs as text, and {path!r} has none. {found.problem}")
    return found.text
