"""A planned task starts when the tasks that it needs have succeeded, and is given their results."""

import re

import pytest

from tests.support.maps import LABEL, Labeller, csv_rows, tickets
from tests.support.model import refuse, say, use

pytestmark = pytest.mark.embedded
NO_RETRY = {"task_retries": 0}


def stage(name, description, *needs, worker="stub"):
    return {"id": name, "worker": worker, "description": description, "needs": needs}


def statuses(job):
    return {task["plan_id"]: task["status"] for task in job["tasks"]}


def test_a_task_waits_for_its_needs_and_is_given_their_results_and_files(jobs, model):
    gate = jobs.step()
    saver = model.script(
        lambda call: use(
            "write_file", file_path=re.search(r"/tasks/\S+/", call.text)[0] + "n.md", content="In a file."
        ),
        say("Saved."),
    )
    writer = model.script(
        lambda call: use("read_file", file_path=re.search(r'of="save" folder="(.+?)"', call.text)[1] + "n.md"),
        say("The report."),
    )
    tasks = [
        stage("write", writer.marker, "long", "save", worker="researcher"),
        stage("long", f"wait {gate}\nbig 9000"),
        stage("save", saver.marker, worker="researcher"),
    ]
    job = jobs.submit(tasks=tasks, synthesize=False)
    waiting = jobs.until(job, lambda now: now["progress"]["done"] == 1)
    write, long, save = waiting["tasks"]
    assert (write["status"], write["activity"]) == ("queued", "waiting for long, save")
    assert write["needs"] == [long["id"], save["id"]]
    assert sum(waiting["task_counts"].values()) == 3
    assert not writer.calls
    gate.open()

    done = jobs.finished(job)
    assert (done["outcome"], done["result"]["text"]) == ("complete", "The report.")
    assert "x" * 8996 + " end" in writer.calls[0].text
    assert "Saved." in writer.calls[0].text
    assert "In a file." in writer.calls[1].tool_results[-1]


@pytest.mark.parametrize("synthesize", [True, False])
def test_a_failed_task_stops_only_what_needs_it_and_a_retry_runs_those_too(ours, model, synthesize):
    flaky, apart, last = ours.step(), ours.step(), ours.step()
    compare = model.script(say("Compared."))
    tasks = [
        stage("extract", f"flaky {flaky} 1\nsay forty-two"),
        stage("apart", f"log {apart}"),
        stage("compare", compare.marker, "extract", "apart", worker="researcher"),
        stage("write", f"log {last}", "compare"),
    ]
    job = ours.submit(model.script(say("An answer.")).marker, tasks=tasks, synthesize=synthesize, limits=NO_RETRY)
    ended = ours.finished(job, "succeeded" if synthesize else "failed")
    assert statuses(ended) == {"extract": "failed", "apart": "succeeded", "compare": "cancelled", "write": "cancelled"}
    assert ended["tasks"][2]["error"] == "It needs extract, which failed."
    assert (ended["gaps"][0] if synthesize else ended["error"]["message"]).startswith("Task extract (stub)")
    assert ours.post(job, f"/tasks/{ended['tasks'][2]['id']}/retry").status_code == 409

    ours.post(job, "/retry").raise_for_status()
    done = ours.finished(job)
    assert (done["outcome"], set(statuses(done).values())) == ("complete", {"succeeded"})
    assert (flaky.times, apart.times, last.times) == (2, 1, 1)
    assert "forty-two" in compare.calls[0].text


def test_a_task_that_used_a_partial_result_runs_again_with_the_whole_one(ours, model):
    extract = model.script(say("TASK PARTIAL: one of two."), say("Two of two."))
    write = model.script(lambda call: say("Whole." if "Two of two." in call.text else "Half."))
    tasks = [
        stage("extract", extract.marker, worker="researcher"),
        stage("w", write.marker, "extract", worker="researcher"),
    ]
    job = ours.finished(ours.submit(tasks=tasks, synthesize=False))
    assert (job["outcome"], job["result"]["text"]) == ("partial", "Half.")
    ours.post(job, "/retry").raise_for_status()
    done = ours.finished(job)
    assert (done["outcome"], done["result"]["text"], len(write.calls)) == ("complete", "Whole.", 2)


@pytest.mark.parametrize(
    ("needs", "message"),
    [
        ([("a", "b"), ("b", "c"), ("c", "a")], "cycle: a needs b needs c needs a"),
        ([("a", "a")], "cycle: a needs a"),
        ([("a",), ("b", "A")], "task 'b' needs 'A', which is no task's id. The ids are: a, b"),
        ([("a",), ("a",)], "two tasks have the id 'a'"),
    ],
)
def test_needs_that_cannot_be_met_are_refused_by_name(ours, needs, message):
    tasks = [stage(name, "say it", *needed) for name, *needed in needs]
    response = ours.http.post("/v1/jobs", json={"prompt": "Go.", "tasks": tasks})
    assert response.status_code == 422
    assert message in response.json()["detail"]


def test_a_map_reads_an_earlier_table_and_a_retry_asks_only_the_rows_that_failed(ours, model):
    first, second = Labeller(model, {2: refuse(400, "Not allowed.")}), Labeller(model)
    again = {"type": "object", "properties": {"label2": {"type": "string"}}}
    second.trouble = dict.fromkeys((1, 2, 3), say('{"label2": "seen"}'))
    tasks = [
        stage("rules", "say Be strict."),
        {"id": "first", "description": first.prompt, "map": {"rows": "t.csv", "schema": LABEL}, "needs": ["rules"]},
        {"description": second.prompt, "map": {"rows": "first", "schema": again}},
    ]
    job = ours.finished(ours.submit(inputs={"t.csv": tickets([1, 2, 3])}, tasks=tasks, synthesize=False))
    assert (job["outcome"], job["gaps"]) == ("partial", ["2 rows failed. The table gives the cause of each."])
    assert "Be strict." in first.script.calls[0].text

    first.trouble = {}
    ours.post(job, "/retry").raise_for_status()
    done = ours.finished(job)
    assert (done["outcome"], done["rows"]["failed"]) == ("complete", 0)
    assert [(row["label"], row["label2"]) for row in csv_rows(ours, job)] == [
        ("odd", "seen"),
        ("even", "seen"),
        ("odd", "seen"),
    ]
    assert (first.asked, second.asked) == ({1: 1, 2: 2, 3: 1}, {1: 1, 2: 1, 3: 1})
