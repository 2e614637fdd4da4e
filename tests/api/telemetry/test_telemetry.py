"""Metrics, traces and logs."""

import json
import subprocess
import sys

import httpx

from tests.support.integrations import scrape, spans_of
from tests.support.jobs import eventually


def scraped(jobs, wanted):
    """A change can be read from the job a moment before it is counted."""
    return eventually(
        lambda: now if wanted.items() <= (now := scrape(jobs)).items() else None, explain=lambda: scrape(jobs)
    )


def test_metrics_follow_an_owners_jobs(ours, our_owners):
    cy, gate = our_owners.member("cy"), ours.step()
    job = cy.plan(f"wait {gate}\nspend 700", "say b", "say c", limits={"max_parallel": 1})
    gate.begun()
    cy.parked(job)

    waiting = scraped(cy, {"towpath_tasks_queued": 2, "towpath_jobs running": 1})
    assert waiting["towpath_task_wait_seconds"] > 0
    gate.open()
    cy.finished(job)

    ended = {"towpath_jobs running": 0, "towpath_jobs succeeded": 1, "towpath_jobs_finished_total succeeded": 1}
    done = scraped(cy, ended | {"towpath_tasks_queued": 0, "towpath_tokens_total input": 700})
    assert done["towpath_wake_delay_seconds_count"] == 1
    assert done["towpath_wake_delay_seconds_sum"] > 0
    assert scrape(our_owners.member("ben"))["towpath_tokens_total input"] == 0
    assert scrape(our_owners.member("ops"))["towpath_tokens_total input"] >= 700
    assert httpx.get(f"{ours.host.url}/v1/metrics", trust_env=False, timeout=60).status_code == 401


def test_a_trace_joins_a_job_to_its_tasks_and_holds_none_of_their_text(jobs, collector):
    job = jobs.plan("say private words", "flaky " + jobs.step().name + " 1", limits={"task_retries": 0})
    jobs.finished(job, "failed")
    jobs.post(job, "/retry")
    jobs.finished(job)

    eventually(lambda: [span.name for span in spans_of(collector, job, 1)].count("job") == 2)

    spans = spans_of(collector, job, 5)
    failed, retried = (span for span in spans if span.name == "job")
    assert (failed.status.message, failed.parent_span_id, retried.status.code) == ("task_failed", b"", 0)
    assert {span.parent_span_id for span in spans if span.name == "task stub"} == {failed.span_id, retried.span_id}
    assert len({span.span_id for span in spans}) == len(spans)
    assert "private words" not in str(spans)
    eventually(lambda: scrape(jobs)["towpath_jobs succeeded"] >= 1)


def test_log_lines_are_json_with_the_ids_of_their_job_and_run(ours):
    job = ours.finished(ours.plan("fail broken", limits={"task_retries": 0}), "failed")

    def logged():
        lines = [json.loads(line) for line in ours.host.log.split("\n")[:-1] if job["id"] in line]
        return lines if any(line.get("status") == "failed" and not line.get("task_id") for line in lines) else None

    [task], lines = job["tasks"], eventually(logged)
    [run] = ours.runs(task)

    [raised] = [line for line in lines if "ValueError: broken" in line.get("exception", "")]
    assert (raised["job_id"], raised["thread_id"], raised["run_id"]) == (job["id"], task["id"], run["run_id"])
    ended = [(line.get("task_id"), line["job_id"]) for line in lines if line.get("status") == "failed"]
    assert ended == [(task["id"], job["id"]), (None, job["id"])]


def test_the_api_starts_without_importing_mcp_or_opentelemetry():
    probe = "import sys, towpath_api.app; print([name for name in ('mcp', 'opentelemetry.sdk') if name in sys.modules])"

    assert subprocess.check_output([sys.executable, "-c", probe], text=True).strip() == "[]"
