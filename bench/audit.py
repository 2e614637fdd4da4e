"""Judges a job of the fault tests: what the host shows of it, against what was asked for."""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from bench.script import result_of

LIVE_RUNS = ("pending", "running")


class Finding(NamedTuple):
    kind: str
    detail: str


@dataclass
class Evidence:
    """`job` is the record as the API gives it. `state` is the supervisor's, and the rest is by thread id."""

    job: dict
    state: dict = field(default_factory=dict)
    messages: dict = field(default_factory=dict)
    """Of each thread that names the job as its parent."""
    runs: dict = field(default_factory=dict)
    """Of those threads and the supervisor's, oldest first."""


def gather(call, job):
    children = call.threads(["thread_id", "values"], parent_thread_id=job["id"])
    messages = {child["thread_id"]: (child["values"] or {}).get("messages", []) for child in children}
    runs = {each: call.json("GET", f"/threads/{each}/runs?limit=1000")[::-1] for each in [job["id"], *messages]}
    return Evidence(job, call.json("GET", f"/threads/{job['id']}/state")["values"] or {}, messages, runs)


def audit(evidence, results, *, planned):
    """Everything that is wrong with a job. `results` has the right result for each description, in order."""
    job = evidence.job
    if job["status"] != "succeeded":
        return [_undelivered(job)]
    return [
        *_result(job, results),
        *_tasks(evidence, results),
        *_agreement(evidence),
        *_outcomes_told(evidence, results, times=0 if planned else 1),
        *_runs(evidence),
    ]


def audit_map(evidence, texts, table):
    """Everything that is wrong with a map over rows of these texts. `table` is the CSV that it delivered."""
    job = evidence.job
    if job["status"] != "succeeded":
        return [_undelivered(job)]
    findings, batches = list(_runs(evidence)), {task["id"] for task in job["tasks"]}
    if table.splitlines() != ["text,result,error", *(f"{text},{result_of(text)}," for text in texts)]:
        findings.append(Finding("wrong result", f"The table is {table!r}."))
    if job["rows"] != {"total": len(texts), "done": len(texts), "failed": 0, "reused": 0}:
        findings.append(Finding("disagreement", f"The job counts its rows as {job['rows']}."))
    if not batches == evidence.messages.keys() == evidence.state["async_tasks"].keys():
        findings.append(Finding("disagreement", "The record, the threads and the state have different batches."))
    for task in job["tasks"]:
        if extra := sort_runs(task, evidence.runs.get(task["id"], []))["duplicate"]:
            findings.append(Finding("duplicate task", f"{task['description']} has {extra} runs that are no retries."))
    return findings


def _undelivered(job):
    return Finding("failed" if job["finished_at"] else "hung", f"It is {job['status']}: {job['activity']}")


def plain_results(tasks):
    return {description: result_of(description) for _, description in tasks}


def sort_runs(task, runs):
    """Count a task's runs after the first as "resume", "retry" or "duplicate".

    A retry follows a run that did not succeed, or the record's timeline accounts for it. Each run has its own key.
    """
    counts, keys = Counter(), [run["metadata"]["towpath_order"] for run in runs]
    recorded = sum(event["kind"] == "retry" for event in task["timeline"])
    for number, run in enumerate(runs[1:], 1):
        if keys[number] in keys[:number]:
            counts["duplicate"] += 1
        elif (run["kwargs"].get("command") or {}).get("resume"):
            counts["resume"] += 1
        else:
            after_failure = runs[number - 1]["status"] in ("error", "timeout", "interrupted")
            counts["retry" if after_failure or counts["retry"] < recorded else "duplicate"] += 1
    return counts


def _result(job, results):
    used = {need for task in job["tasks"] for need in task["needs"]}
    earlier = {task["description"] for task in job["tasks"] if task["id"] in used}
    if (text := job["result"]["text"]) != "\n\n".join(results[each] for each in results if each not in earlier):
        yield Finding("wrong result", f"The job's text is {text!r}.")
    for task in job["tasks"]:
        if task["description"] in results and task["result"] != results[task["description"]]:
            yield Finding("wrong result", f"{task['description']} gave {task['result'] or task['error']!r}.")


def _tasks(evidence, results):
    tasks = evidence.job["tasks"]
    wanted, recorded = Counter(list(results)), Counter(task["description"] for task in tasks)
    for description in wanted - recorded:
        yield Finding("missing task", f"The record lacks {description}.")
    for description in (recorded - wanted).elements():
        yield Finding("duplicate task", f"The record has {description} too often.")
    for thread_id in evidence.messages.keys() - {task["id"] for task in tasks}:
        yield Finding("duplicate task", f"The thread {thread_id} is no task of the record.")
    for task in tasks:
        said = [str(each["content"]) for each in evidence.messages.get(task["id"], []) if each["type"] == "human"]
        given = sum(text.rpartition("\n\n")[2] == task["description"] for text in said)
        if not given or not evidence.runs.get(task["id"]):
            yield Finding("missing task", f"No thread has run {task['description']}.")
        elif given > 1:
            yield Finding("duplicate task", f"{task['description']} was given to its thread {given} times.")
        if extra := sort_runs(task, evidence.runs.get(task["id"], []))["duplicate"]:
            yield Finding("duplicate task", f"{task['description']} has {extra} runs that are no retries.")


def _agreement(evidence):
    tracked = evidence.state.get("async_tasks") or {}
    in_state = {key: (task["description"], task["status"], task.get("outcome")) for key, task in tracked.items()}
    in_record = {
        task["id"]: (task["description"], task["status"].replace("succeeded", "success"), task["result"])
        for task in evidence.job["tasks"]
    }
    if in_state != in_record:
        yield Finding("disagreement", f"The supervisor's state has {in_state}, and the record {in_record}.")
    if (text := (evidence.state.get("job_result") or {}).get("text")) != evidence.job["result"]["text"]:
        yield Finding("disagreement", f"The supervisor's state has the result {text!r}.")


def _outcomes_told(evidence, results, times):
    messages = evidence.state.get("messages", [])
    told = "".join(
        str(each["content"]) for each in messages if each.get("additional_kwargs", {}).get("lc_source") == "outcomes"
    )
    for description, result in results.items():
        if told.count(result) != times:
            yield Finding("outcome not told once", f"That of {description} was told {told.count(result)} times.")


def _runs(evidence):
    for thread_id, runs in evidence.runs.items():
        if any(run["status"] in LIVE_RUNS for run in runs):
            yield Finding("hung", f"The job has ended, and a run of the thread {thread_id} has not.")
    # It starts once, wakes at most twice for each task, and a few faults may each cost it a run.
    if (count := len(evidence.runs[evidence.job["id"]])) > 2 * len(evidence.job["tasks"]) + 10:
        yield Finding("restart loop", f"The supervisor has had {count} runs.")
