"""Operations on recurring jobs."""

from typing import Any, Unpack

import httpx

from towpath._client.base import key_header, parsed, segment
from towpath._client.jobs import J, JobOperations
from towpath._client.sans_io import Operation, RunInThread, Steps
from towpath._client.upload import UPLOAD_SECONDS, Inputs, JobOptions, MultipartBody, checked
from towpath.models.schedule import Overlap, Schedule, ScheduleList, ScheduleSpec


class ScheduleOperations(JobOperations[J]):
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
        """Submit a job on a cron expression. It keeps its input files as they are now."""
        job = {"prompt": prompt, **options}
        spec = checked(ScheduleSpec, {"cron": cron, "timezone": timezone, "overlap": overlap, "job": job})
        form = MultipartBody(spec.model_dump_json(exclude_unset=True), inputs)
        yield RunInThread(form.find_files)
        settings: dict[str, Any] = {
            "headers": {"Content-Type": form.content_type, "Idempotency-Key": key_header(idempotency_key)},
            "timeout": httpx.Timeout(max(self.timeout, UPLOAD_SECONDS), connect=self.timeout),
        }
        response = yield from self._call("POST", "/v1/schedules", repeatable=True, body=form, **settings)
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
    def pause_schedule(self, schedule_id: str) -> Steps[Schedule]:
        """Start no job until it is resumed. Its live jobs go on."""
        path = f"/v1/schedules/{segment(schedule_id)}/pause"
        return parsed(Schedule, (yield from self._call("POST", path, repeatable=True)))

    @Operation
    def resume_schedule(self, schedule_id: str) -> Steps[Schedule]:
        """Go on from its next time. The times that it missed are not made up."""
        path = f"/v1/schedules/{segment(schedule_id)}/resume"
        return parsed(Schedule, (yield from self._call("POST", path, repeatable=True)))

    @Operation
    def run_schedule(self, schedule_id: str, *, idempotency_key: str | None = None) -> Steps[J]:
        """Start its job now, even if it is paused. Raises `Conflict` if it would skip this time."""
        path, headers = f"/v1/schedules/{segment(schedule_id)}/run", {"Idempotency-Key": key_header(idempotency_key)}
        return self._handle((yield from self._call("POST", path, repeatable=True, headers=headers)))

    @Operation
    def delete_schedule(self, schedule_id: str) -> Steps[None]:
        """Stop a schedule. The jobs that it has started stay."""
        yield from self._call("DELETE", f"/v1/schedules/{segment(schedule_id)}")
