"""OpenTelemetry traces: one for each job, with a span for the job and one for each task.

A span is made from the record when its thread ends, and its ids are derived from the record. So spans join up
whichever process sends them, and nothing about a span is held in memory while a job waits.
"""

import hashlib
import uuid
from collections.abc import Sequence

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import SERVICE_NAME, OTELResourceDetector, Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.sdk.trace.id_generator import IdGenerator

from towpath.models.job import FINAL
from towpath_api.state.snapshot import JobSnapshot
from towpath_store.task_record import TaskRecord

BATCH_MILLISECONDS = 500
QUEUED_SPANS = 20_000


class GivenIds(IdGenerator):
    """The SDK takes a span's ids only from a generator."""

    trace_id = 0
    span_id = 0

    def generate_trace_id(self) -> int:
        return self.trace_id

    def generate_span_id(self) -> int:
        return self.span_id


class Traces:
    """Has a provider of its own, so a project's own tracing is left as it is. Building and closing it block."""

    def __init__(self, endpoint: str) -> None:
        self._ids = GivenIds()
        resource = Resource.create({SERVICE_NAME: "towpath"}).merge(OTELResourceDetector().detect())
        self._provider = TracerProvider(resource=resource, id_generator=self._ids, shutdown_on_exit=False)
        exporter = OTLPSpanExporter(f"{endpoint.rstrip('/').removesuffix('/v1/traces')}/v1/traces")
        self._provider.add_span_processor(BatchSpanProcessor(exporter, QUEUED_SPANS, BATCH_MILLISECONDS))
        self._tracer = self._provider.get_tracer("towpath")

    def observe(self, before: JobSnapshot, after: JobSnapshot, changed: Sequence[TaskRecord]) -> None:
        for record in (*changed, after.job.supervisor):
            if not record.open and ((was := before.find(record.id)) is None or was.open):
                self._emit(after, record)

    def close(self) -> None:
        self._provider.shutdown()

    def _emit(self, snapshot: JobSnapshot, record: TaskRecord) -> None:
        self._ids.trace_id, self._ids.span_id = uuid.UUID(snapshot.job.id).int, _span_id(record)
        context = Context()
        if parent := snapshot.find(record.parent or ""):
            above = trace.SpanContext(
                self._ids.trace_id, _span_id(parent), False, trace.TraceFlags(trace.TraceFlags.SAMPLED)
            )
            context = trace.set_span_in_context(trace.NonRecordingSpan(above), context)
        events = _since_reopened(record)
        name = f"task {record.worker}" if parent else "job"
        span = self._tracer.start_span(
            name, context, attributes=_attributes(snapshot, record), start_time=_ns(events[0][0])
        )
        for at, kind in events:
            span.add_event(kind, timestamp=_ns(at))
        for compaction in record.compactions:
            if compaction.at.timestamp() >= events[0][0]:
                span.add_event("compaction", timestamp=_ns(compaction.at.timestamp()))
        if record.phase == "failed":
            span.set_status(trace.StatusCode.ERROR, record.error.code if record.error else None)
        span.end(_ns(record.phase_started_at))


def _since_reopened(record: TaskRecord) -> list[tuple[float, str]]:
    """A task's timeline since it was last reopened. Each such period is a span of its own."""
    points: list[tuple[float, str]] = [(at, kind) for at, kind, _ in record.timeline]
    ends = [place for place, (_, kind) in enumerate(points[:-1]) if kind in FINAL]
    return points[ends[-1] + 1 if ends else 0 :]


def _span_id(record: TaskRecord) -> int:
    return int.from_bytes(hashlib.sha256(f"{record.id}:{_since_reopened(record)[0][0]:.3f}".encode()).digest()[:8])


def _attributes(snapshot: JobSnapshot, record: TaskRecord) -> dict[str, str | int]:
    """Ids and numbers only: no prompt, result or error text leaves in a trace."""
    usage = record.usage if record.parent else snapshot.job.usage
    found: dict[str, str | int | None] = {
        "towpath.job.id": snapshot.job.id,
        "towpath.task.id": record.id if record.parent else None,
        "towpath.run.id": record.run_id,
        "towpath.owner": snapshot.job.owner,
        "towpath.status": record.phase,
        "towpath.attempts": record.attempts,
        "gen_ai.agent.name": record.worker,
        "gen_ai.usage.input_tokens": usage.input_tokens,
        "gen_ai.usage.output_tokens": usage.output_tokens,
        "error.type": record.error.code if record.error and record.phase == "failed" else None,
    }
    return {key: value for key, value in found.items() if value is not None}


def _ns(seconds: float) -> int:
    return int(seconds * 1e9)
