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
from towpath_api.state.snapshot import Book
from towpath_store.task_record import Entry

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

    def observe(self, before: Book, after: Book, changed: Sequence[Entry]) -> None:
        for entry in (*changed, after.head.supervisor):
            if not entry.open and ((was := before.find(entry.id)) is None or was.open):
                self._emit(after, entry)

    def close(self) -> None:
        self._provider.shutdown()

    def _emit(self, book: Book, entry: Entry) -> None:
        self._ids.trace_id, self._ids.span_id = uuid.UUID(book.head.id).int, _span_id(entry)
        context = Context()
        if parent := book.find(entry.parent or ""):
            above = trace.SpanContext(
                self._ids.trace_id, _span_id(parent), False, trace.TraceFlags(trace.TraceFlags.SAMPLED)
            )
            context = trace.set_span_in_context(trace.NonRecordingSpan(above), context)
        life = _life(entry)
        name = f"task {entry.worker}" if parent else "job"
        span = self._tracer.start_span(name, context, attributes=_attributes(book, entry), start_time=_ns(life[0][0]))
        for at, kind in life:
            span.add_event(kind, timestamp=_ns(at))
        for compaction in entry.compactions:
            if compaction.at.timestamp() >= life[0][0]:
                span.add_event("compaction", timestamp=_ns(compaction.at.timestamp()))
        if entry.phase == "failed":
            span.set_status(trace.StatusCode.ERROR, entry.error.code if entry.error else None)
        span.end(_ns(entry.since))


def _life(entry: Entry) -> list[tuple[float, str]]:
    """Its timeline since it was last reopened. Each such life is a span of its own."""
    points: list[tuple[float, str]] = [(at, kind) for at, kind, _ in entry.timeline]
    ends = [place for place, (_, kind) in enumerate(points[:-1]) if kind in FINAL]
    return points[ends[-1] + 1 if ends else 0 :]


def _span_id(entry: Entry) -> int:
    return int.from_bytes(hashlib.sha256(f"{entry.id}:{_life(entry)[0][0]:.3f}".encode()).digest()[:8])


def _attributes(book: Book, entry: Entry) -> dict[str, str | int]:
    """Ids and numbers only: no prompt, result or error text leaves in a trace."""
    usage = entry.usage if entry.parent else book.head.usage
    found: dict[str, str | int | None] = {
        "towpath.models.job.id": book.head.id,
        "towpath.task.id": entry.id if entry.parent else None,
        "towpath.run.id": entry.run_id,
        "towpath.owner": book.head.owner,
        "towpath.status": entry.phase,
        "towpath.attempts": entry.attempts,
        "gen_ai.agent.name": entry.worker,
        "gen_ai.usage.input_tokens": usage.input_tokens,
        "gen_ai.usage.output_tokens": usage.output_tokens,
        "error.type": entry.error.code if entry.error and entry.phase == "failed" else None,
    }
    return {key: value for key, value in found.items() if value is not None}


def _ns(seconds: float) -> int:
    return int(seconds * 1e9)
