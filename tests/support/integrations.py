"""Makes schedules, and reads metrics, traces and webhook attempts."""

import uuid

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from prometheus_client.parser import text_string_to_metric_families

from tests.support.jobs import eventually

EACH_SECOND = "* * * * * *"


def body(cron, description="say hello", **options):
    job = {"prompt": "On time.", "tasks": [{"worker": "stub", "description": description}], "synthesize": False}
    return {"cron": cron, "job": job, **options}


def create(jobs, *args, **options):
    return jobs.http.post("/v1/schedules", json=body(*args, **options)).raise_for_status().json()


def remove(jobs, schedule):
    return jobs.http.delete(f"/v1/schedules/{schedule['id']}").status_code


def jobs_of(jobs, schedule):
    return jobs.http.get("/v1/jobs", params={"metadata.schedule_id": schedule["id"]}).json()["items"][::-1]


def scrape(jobs):
    families = text_string_to_metric_families(jobs.http.get("/v1/metrics").raise_for_status().text)
    return {" ".join([each.name, *each.labels.values()]): each.value for family in families for each in family.samples}


def spans_of(collector, job, count):
    def found():
        batches = [ExportTraceServiceRequest.FromString(each.body) for each in list(collector.received)]
        scopes = [scope for batch in batches for source in batch.resource_spans for scope in source.scope_spans]
        spans = [span for scope in scopes for span in scope.spans if span.trace_id == uuid.UUID(job["id"]).bytes]
        return sorted(spans, key=lambda span: span.end_time_unix_nano) if len(spans) >= count else None

    return eventually(found)


def attempts(jobs, job, count):
    return eventually(lambda: found if len(found := jobs.get(job)["webhook_attempts"]) >= count else None)
