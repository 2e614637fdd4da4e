"""The task table and compaction on real hosts, with a window of 12,000 tokens and a summariser that keeps nothing."""

import re
from collections import Counter
from itertools import pairwise

import pytest

from tests.support.agents import is_summary, size
from tests.support.jobs import eventually, platform
from tests.support.model import Reply, say, start, text_of, use

pytestmark = pytest.mark.embedded

WINDOW = 12_000
SMALL = {"TOWPATH_MODEL": "openai:small", "TOWPATH_CONTEXT_TOKENS": str(WINDOW)}


@pytest.fixture(scope="module")
def small(model):
    with platform(model, env=SMALL) as jobs:
        yield jobs


def forgetful(model, answer):
    return model.script(lambda call: say("Nothing.") if is_summary(call) else answer(call))


def task_table(call):
    """The table and every change to it that the request holds."""
    said = (text_of(message) for message in call.messages if message["role"] == "user")
    return "\n".join(text[text.index("[Task ledger") :] for text in said if "[Task ledger" in text)


def counts(call):
    """The newest count of tasks, such as "3 tasks: 1 running, 2 success"."""
    return ["0 tasks", *re.findall(r"^\d+ tasks[^.]*", task_table(call), re.MULTILINE)][-1]


def has_just_started_tasks(call):
    return "Launched async subagent" in text_of(call.messages[-1])


def rows(text):
    return [line.split(" | ") for line in text.splitlines() if " | stub | " in line]


def triggers(job):
    return [each["trigger"] for each in job["compactions"]]


def test_200_tasks_are_all_delivered_through_compactions_of_every_kind(small, model):
    holds = [small.step() for _ in range(10)]
    copied = []

    def supervise(call):
        """Knows of tasks and results only what this request says. `copied` is how far it has read."""
        count = int(counts(call).split()[0])
        if has_just_started_tasks(call) or re.search("running|pending", counts(call)):
            return say("Waiting.")
        if count < 200:
            work = [f"say answer-{n}-is-{n * n}" for n in range(count, count + 20)]
            work[0] = f"wait {holds[count // 20]}\n{work[0]}"
            thinking = say("Let me think about this batch. " * 250)
            return thinking + start("stub", *work) + (use("compact_conversation") if count in (20, 80) else Reply())
        path = re.search(r"(/\S+) lists every task", task_table(call))[1]
        if page := rows("".join(call.tool_results[-1:])):
            copied.extend(page)
            results = "\n".join(row[4] for row in page)
            return use("write_file", file_path=f"/outputs/{len(copied)}.md", content=results)
        if len(copied) < 200:
            return use("read_file", file_path=path, offset=1 + len(copied), limit=25)
        return use("submit_result", text="All 200.")

    script = forgetful(model, supervise)
    job = small.submit(f"Square 200 numbers. {script.marker}", limits={"max_parallel": 20})
    for batch, hold in enumerate(holds):
        hold.begun()
        if batch in (2, 5, 8):
            small.until(job, lambda now, done=batch * 20 + 19: now["progress"]["done"] == done)
            eventually(lambda: re.search(r"\b1 running", counts(script.calls[-1])))
            small.quiet(job)
            small.post(job, "/compact").raise_for_status()
            small.until(job, lambda now, times=batch // 3 + 1: triggers(now).count("user") == times)
        hold.open()
    small.get(job, "?wait=30")  # cheaper than asking for 200 tasks again and again
    job = small.finished(job)

    delivered = "\n".join(small.http.get(small.path(job, f"/files/{path}")).text for path in job["result"]["files"])
    assert sorted(delivered.split()) == sorted(f"answer-{n}-is-{n * n}" for n in range(200))
    assert len(job["tasks"]) == 200
    assert len(triggers(job)) >= 10, triggers(job)
    assert Counter(triggers(job)).keys() == {"automatic", "model", "user"}
    assert max(map(size, script.calls)) <= WINDOW
    assert all(job["prompt"] in call.text for call in script.calls)
    history = small.http.get(small.path(job, f"/files/{job['compactions'][-1]['history_file']}")).text
    assert all(task["id"] in history for task in job["tasks"])


def test_compacting_a_parked_job_costs_only_the_summary(jobs, model):
    hold = jobs.step()
    turns = iter([say("A long thought. " * 500) + start("stub", f"wait {hold}"), say("Waiting."), say("Done.")])
    script = forgetful(model, lambda call: next(turns))
    job = jobs.parked(jobs.submit(script.marker))
    assert jobs.post(job, "/compact").status_code == 202

    [record] = jobs.until(job, lambda now: now["compactions"])["compactions"]
    jobs.quiet(job)
    assert [is_summary(call) for call in script.calls] == [False, False, True]
    assert record["trigger"] == "user"
    assert record["tokens_before"] - record["tokens_after"] > 1900
    assert "A long thought." in jobs.http.get(jobs.path(job, f"/files/{record['history_file']}")).text
    hold.open()
    job = jobs.finished(job)
    assert len(script.calls) == 4
    assert "A long thought." not in script.calls[-1].text
    assert job["usage"]["input_tokens"] == 40


def test_a_running_job_is_compacted_before_its_next_call_and_keeps_the_users_words(ours, model):
    first, second = ours.step(), ours.step()
    turns = iter([say("An old thought.") + use("hold", name=str(first)), use("hold", name=str(second)), say("Done.")])
    script = forgetful(model, lambda call: next(turns))
    job = ours.submit(script.marker)
    first.begun()
    ours.post(job, "/messages", text="Answer in French.").raise_for_status()
    first.open()
    second.begun()
    ours.post(job, "/compact").raise_for_status()
    second.open()

    assert triggers(ours.finished(job)) == ["user"]
    assert "An old thought." not in script.calls[-1].text
    assert "Answer in French." in script.calls[-1].text


def test_compacting_a_planned_job_does_not_wake_its_model_early(ours, model):
    hold = ours.step()
    script = forgetful(model, lambda call: say("Done."))
    job = ours.plan("say one", f"wait {hold}", prompt=script.marker, synthesize=True)
    ours.until(job, lambda now: now["progress"]["done"] == 1)
    ours.quiet(ours.parked(job))
    runs = len(ours.runs(job))
    ours.post(job, "/compact").raise_for_status()
    eventually(lambda: len(ours.runs(job)) > runs)
    ours.quiet(job)
    assert script.calls == []
    hold.open()
    ours.finished(job)
    assert [call.text.count("<task id=") for call in script.calls] == [2]


def test_twenty_large_results_at_once_all_stay_reachable(small, model):
    opened = {}

    def supervise(call):
        if call.tool_results:
            opened[supervise.path] = call.tool_results[-1]
        left = [row[5] for row in rows(task_table(call)) if row[5] not in opened]
        supervise.path = left and left[0]
        return use("read_file", file_path=left[0], offset=1) if left else say("All read.")

    script = forgetful(model, supervise)
    work = [f"big 40000\nsay ending-{n}." for n in range(20)]
    small.finished(small.plan(*work, prompt=script.marker, synthesize=True))
    assert all(f"ending-{n}." in "".join(opened.values()) for n in range(20))
    assert max(map(size, script.calls)) <= WINDOW


def test_the_task_table_is_stored_and_is_not_the_users_words(ours, model):
    def supervise(call):
        if not call.tool_results:
            return start("stub", "say forty-two", "fail broken")
        return say("Done." if "1 success" in counts(call) and "1 error" in counts(call) else "Waiting.")

    script = model.script(supervise)
    job = ours.finished(ours.submit(script.marker, limits={"max_tasks": 5, "task_retries": 0}))

    statuses = {row[0]: row[2] for row in rows(task_table(script.calls[-1]))}
    assert [statuses[task["id"]] for task in job["tasks"]] == ["success", "error"]
    assert "start 5 more" in task_table(script.calls[0])
    assert "start 3 more" in task_table(script.calls[-1])
    for earlier, later in zip(script.calls, script.calls[1:], strict=False):
        assert later.messages[: len(earlier.messages)] == earlier.messages
        assert later.body["tools"] == earlier.body["tools"]
        assert all(one["role"] == "assistant" for one, two in pairwise(later.messages[1:]) if two["role"] == "user")
    transcript = ours.http.get(ours.path(job, f"/tasks/{job['id']}")).json()["transcript"]
    assert {(each["role"], each["name"]) for each in transcript if "Task ledger" in each["text"]} == {
        ("system", "tasks")
    }


def test_the_plan_is_shown_outlasts_a_compaction_and_proves_nothing(ours, model):
    todos = [{"content": "Write the report", "status": "completed"}]
    claim = use("submit_result", text="Written.", files=["/outputs/report.md"])
    first = iter([use("write_todos", todos=todos), use("ls", path="/"), use("compact_conversation")])
    script = forgetful(model, lambda call: next(first, claim))
    job = ours.finished(ours.submit(script.marker), "failed")
    assert job["plan"] == todos
    assert job["error"]["code"] == "verification_failed"
    assert "[completed] Write the report" in task_table(script.calls[-1])


def test_a_supervisor_knows_its_workers_tools_and_hears_of_new_memory_that_no_transcript_shows(ours, model):
    hold = ours.step()
    script = model.script(start("stub", f"wait {hold}"), say("Waiting."), say("Done."))
    job = ours.parked(ours.submit(script.marker))
    ours.http.put("/v1/memory/boats.md", content="Use furlongs.").raise_for_status()
    try:
        hold.open()
        ours.finished(job)
    finally:
        ours.http.delete("/v1/memory/boats.md")

    workers = [each for each in ours.http.get("/v1/workers").json()["items"] if each["tools"]]
    listed = text_of(script.calls[0].messages[0]).splitlines()
    assert workers
    for worker in workers:
        assert any(worker["name"] in line and line.endswith(", ".join(worker["tools"])) for line in listed)
    assert "Use furlongs." in text_of(script.calls[-1].messages[-1])
    transcript = ours.http.get(ours.path(job, f"/tasks/{job['id']}")).text
    assert "The memory has changed." in transcript
    assert "furlongs" not in transcript
