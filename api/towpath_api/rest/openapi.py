"""Completes the OpenAPI document that FastAPI derives: the schemas that are named by hand, and examples."""

from typing import Any

from fastapi import FastAPI

from towpath.models.schedule import ScheduleSpec

REFERENCE = "#/components/schemas/{model}"

_JOB_ID, _TASK_ID = "7d0c1c1e-52a4-4a0b-9f0e-3b1a5c9d2e47", "c2f4a9b0-8e11-5d3c-a6f2-90b7d41e6c58"
_QUOTE = "This contract renews each year unless either side objects."
_SHA256 = "4c5d..."
_PROMPT = "Which of these contracts renew by themselves?"
_USAGE = {"input_tokens": 8210, "output_tokens": 655, "cost_usd": 0.034}
_BUDGET = {"owner": "legal", "monthly_usd": 200, "month": "2026-03", "spent_usd": 41.7}
_SUMMARY = {
    "id": _JOB_ID,
    "url": f"https://towpath.example.com/jobs/{_JOB_ID}",
    "prompt": _PROMPT,
    "status": "succeeded",
    "created_at": "2026-03-02T09:00:00Z",
    "finished_at": "2026-03-02T09:04:12Z",
    "progress": {"done": 1, "total": 1},
    "usage": _USAGE,
    "revision": 12,
}
_TASK = {
    "id": _TASK_ID,
    "worker": "researcher",
    "description": "Read contracts/a.md and say whether it renews.",
    "status": "succeeded",
    "result": "It renews each year.",
}
_RESULT = {
    "text": "Only contract A renews by itself.",
    "citations": [{"path": "contracts/a.md", "line": 1, "quote": _QUOTE}],
    "verdict": "passed",
}
_ROW = {
    "index": 0,
    "key": "contracts/a.md",
    "status": "succeeded",
    "cells": {"path": "contracts/a.md"},
    "data": {"renews": True},
    "evidence": {"renews": _RESULT["citations"]},
}
_WEEKLY = {"cron": "0 9 * * 1", "timezone": "Europe/Paris", "overlap": "skip", "job": {"prompt": "Sum up last week."}}
_SCHEDULE = _WEEKLY | {
    "id": "5b8e0f3a-1c7d-4e92-b6a4-2d9f7c0e8a13",
    "description": "At 09:00 on Monday",
    "created_at": "2026-02-27T16:30:00Z",
    "next_run_at": "2026-03-09T08:00:00Z",
    "next_runs": ["2026-03-09T09:00:00+01:00", "2026-03-16T09:00:00+01:00"],
    "last_run": {"at": "2026-03-02T08:00:00Z", "outcome": "started", "job_id": _JOB_ID},
}
_TRANSCRIPT = [{"role": "user", "text": _TASK["description"]}, {"role": "assistant", "text": _TASK["result"]}]

EXAMPLES: dict[str, list[Any]] = {
    "JobSpec": [
        {"prompt": _PROMPT, "inputs": {"contracts/a.md": _QUOTE}},
        {
            "prompt": _PROMPT,
            "inputs": {"contracts/a.md": _QUOTE},
            "tasks": [{"worker": "researcher", "description": _TASK["description"], "inputs": ["contracts/a.md"]}],
            "rubric": ["Names every contract"],
            "limits": {"max_tokens": 200_000},
            "metadata": {"team": "legal"},
        },
    ],
    "Job": [_SUMMARY | {"tasks": [_TASK], "result": _RESULT}],
    "JobList": [{"items": [_SUMMARY], "next": None}],
    "TaskList": [{"items": [_TASK], "next": None}],
    "RowList": [{"items": [_ROW], "next": None, "columns": ["path"], "fields": ["renews"]}],
    "TaskDetail": [_TASK | {"transcript": _TRANSCRIPT}],
    "WorkerList": [{"items": [{"name": "researcher", "description": "Reads and reports.", "graph_id": "researcher"}]}],
    "FileList": [{"items": [{"path": "inputs/contracts/a.md", "size": len(_QUOTE), "sha256": _SHA256}]}],
    "FileText": [{"path": "inputs/a.pdf", "text": f"[Page 1]\n{_QUOTE}\n", "format": "pdf", "page_starts": [1]}],
    "Receipt": [
        {
            "job_id": _JOB_ID,
            "issued_at": "2026-03-02T09:04:12Z",
            "result": _RESULT,
            "checks": [{"name": "citations", "passed": True}],
            "result_sha256": "9b1f...",
            "inputs": {"contracts/a.md": _SHA256},
            "outputs": {},
            "digest": "e07a...",
        }
    ],
    "Retry": [{"limits": {"max_tokens": 2_000_000}}],
    "Sharing": [{"seconds": 3600}],
    "ShareLink": [{"url": "https://towpath.example.com/shared/3q2-7w...", "expires_at": "2026-03-02T10:00:00Z"}],
    "Steer": [{"text": "Leave out contracts from before 2020."}],
    "Answer": [{"value": "Use the 2024 figures."}, {"value": {"decisions": [{"type": "approve"}]}}],
    "UsageList": [{"items": [{"day": "2026-03-02", "owner": "legal", "key": "ann", "model": "gpt-5.5", **_USAGE}]}],
    "BudgetSpec": [{"monthly_usd": 200}],
    "Budget": [_BUDGET],
    "BudgetList": [{"items": [_BUDGET]}],
    "ScheduleSpec": [_WEEKLY],
    "Schedule": [_SCHEDULE],
    "ScheduleList": [{"items": [_SCHEDULE]}],
}


class DescribedApp(FastAPI):
    """A FastAPI app whose OpenAPI document holds every schema that it refers to."""

    def openapi(self) -> dict[str, Any]:
        document = super().openapi()
        schemas = document.setdefault("components", {}).setdefault("schemas", {})
        spec = ScheduleSpec.model_json_schema(ref_template=REFERENCE)
        for name, schema in {**spec.pop("$defs"), "ScheduleSpec": spec}.items():
            schemas.setdefault(name, schema)
        for name, schema in schemas.items():
            if examples := EXAMPLES.get(name.partition("-")[0]):  # FastAPI may split a model into -Input and -Output
                schema["examples"] = examples
        return document
