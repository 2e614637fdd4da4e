"""A job from submission to result."""

import json

import pytest

from tests.support.jobs import eventually
from tests.support.model import say, start, use
from tests.support.scripts import until_told


def test_a_model_runs_three_tasks_at_once_and_reads_their_files(jobs, model):
    steps = [jobs.step() for _ in range(3)]

    def write_note(call):
        folder = call.text.split("write files only in ")[1].split("/.")[0]
        return use("write_file", file_path=f"{folder}/note.txt", content=f"note on {call.tool_results[0]}")

    workers = [model.script(use("hold", name=str(step)), write_note, say(f"found {step}")) for step in steps]

    def conclude(call):
        if notes := [result for result in call.tool_results if "note on" in result]:
            return use("submit_result", text=" ".join(notes))
        first, *others = (
            use("read_file", file_path=f"/tasks/{task['id']}/note.txt") for task in jobs.get(job)["tasks"]
        )
        return sum(others, first)

    supervisor = model.script(start("researcher", *(each.marker for each in workers)), until_told(3, conclude))
    job = jobs.submit(supervisor.marker)

    for step in steps:
        step.begun()
    jobs.parked(job)
    jobs.quiet(job)
    tracked = jobs.sdk.threads.get_state(job["id"])["values"]["async_tasks"]
    assert sorted(task["description"] for task in tracked.values()) == sorted(each.marker for each in workers)
    assert len(supervisor.calls) == 2

    for step in steps:
        step.open()
    done = jobs.finished(job)
    assert all(f"note on released {step}" in done["result"]["text"] for step in steps)
    assert [task["result"] for task in done["tasks"]] == [f"found {step}" for step in steps]
    assert done["progress"] == {"done": 3, "total": 3}
    assert {child["thread_id"] for child in jobs.children(job)} == set(tracked)
    calls = len(supervisor.calls) + sum(len(each.calls) for each in workers)
    assert (done["usage"]["input_tokens"], done["usage"]["output_tokens"]) == (10 * calls, 5 * calls)
    assert done["usage"]["cost_usd"] > 0
    tracked = jobs.sdk.threads.get_state(job["id"])["values"]["async_tasks"]
    assert all(task["status"] == "success" and task["run_id"] for task in tracked.values())


def test_a_plan_gives_its_results_in_order_with_no_model_call(jobs, model):
    slow, supervisor = jobs.step(), model.script(say("never"))
    job = jobs.plan(f"wait {slow}\nsay one", "say two", "big 9000", prompt=supervisor.marker)
    jobs.until(job, lambda now: now["progress"]["done"] == 2)
    slow.open()
    done = jobs.finished(job)
    assert done["result"]["text"] == "one\n\ntwo\n\n" + "x" * 8996 + " end"
    assert done["result"]["verdict"] == "unchecked"
    assert supervisor.calls == []
    detail = jobs.get(job, f"/tasks/{done['tasks'][2]['id']}")
    assert len(detail["result"]) == 9000
    assert [message["role"] for message in detail["transcript"]] == ["user", "assistant"]


@pytest.mark.embedded
def test_a_plan_is_synthesized_by_one_model_call(ours, model):
    supervisor = model.script(lambda call: say(f"Heard both: {'alpha' in call.text and 'beta' in call.text}"))
    done = ours.finished(ours.plan("say alpha", "say beta", prompt=supervisor.marker, synthesize=True))
    assert done["result"]["text"] == "Heard both: True"
    assert len(supervisor.calls) == 1


def test_each_makes_a_task_for_every_file_and_merges_passages(jobs):
    inputs = {"a.md": "Herons fish at dawn.", "b.md": "Intro.\n\nThe lock keeper opens the lock gates.", "c.md": "Tea."}
    done = jobs.finished(jobs.submit("Who opens the lock?", inputs=inputs, each="finder", synthesize=False))
    assert [task["inputs"] for task in done["tasks"]] == [["a.md"], ["b.md"], ["c.md"]]
    assert done["result"]["citations"][0]["path"] == "b.md"
    assert "lock keeper" in done["result"]["text"]
    assert done["result"]["verdict"] == "passed"


def test_multipart_files_come_back_byte_for_byte(jobs):
    content = "Grüße\r\n".encode("utf-16")
    spec = {"prompt": "Keep it.", "tasks": [{"worker": "stub", "description": "say ok"}], "synthesize": False}
    response = jobs.http.post(
        "/v1/jobs",
        data={"spec": json.dumps(spec)},
        files=[("files", ("dir/a b ü.txt", content))],
        headers={"Idempotency-Key": str(jobs.step())},
    )
    job = response.json()
    assert response.status_code == 202
    assert response.headers["location"].endswith(jobs.path(job))
    assert "inputs/dir/a b ü.txt" in [each["path"] for each in jobs.get(job, "/files")["items"]]
    download = jobs.http.get(jobs.path(job, "/files/inputs/dir/a b ü.txt"))
    assert download.content == content
    assert download.headers["content-disposition"].startswith("attachment")
    jobs.finished(job)


def test_a_follow_up_starts_from_the_inputs_and_the_result(ours, model):
    first = ours.finished(ours.plan("say the answer is 42", inputs={"a.txt": "carried over"}))
    reads = use("read_file", file_path="/inputs/a.txt") + use("read_file", file_path="/inputs/previous/result.md")
    supervisor = model.script(reads, lambda call: say(" ".join(call.tool_results)))
    text = ours.finished(ours.submit(supervisor.marker, after=first["id"]))["result"]["text"]
    assert "carried over" in text
    assert "the answer is 42" in text
    assert "the answer is 42" in supervisor.calls[0].text


def test_a_supervisor_started_through_the_sdk_becomes_a_job(jobs, model):
    supervisor = model.script(start("stub", "say adopted"), until_told(1, lambda call: say("All done.")))
    thread = jobs.sdk.threads.create()["thread_id"]
    jobs.sdk.runs.create(thread, "supervisor", input={"messages": [{"role": "user", "content": supervisor.marker}]})
    eventually(lambda: jobs.http.get(jobs.path(thread)).status_code == 200)
    done = jobs.finished(thread)
    assert (done["result"]["text"], done["tasks"][0]["result"]) == ("All done.", "adopted")


def test_a_worker_reports_its_progress(jobs, model):
    plain, deep = jobs.step(), jobs.step()
    worker = model.script(use("count", done=7), use("hold", name=str(deep)), say("ok"))
    tasks = [
        {"worker": "stub", "description": f"progress 3\nwait {plain}"},
        {"worker": "researcher", "description": worker.marker},
    ]
    job = jobs.submit(tasks=tasks, synthesize=False)
    now = jobs.until(
        job, lambda now: [task["activity"] for task in now["tasks"] if task["progress"]] == [None, "using hold"]
    )
    assert [task["progress"] for task in now["tasks"]] == [
        {"done": n, "total": 10, "message": "counting"} for n in (3, 7)
    ]
    jobs.post(job, "/cancel")
