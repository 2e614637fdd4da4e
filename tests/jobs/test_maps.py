"""Maps, from the request to the table."""

import hashlib
import json
import re
import threading
import time

import pytest

from tests.support.maps import LABEL, Labeller, all_rows, csv_rows, label_of, reply, tickets
from tests.support.model import Reply, refuse, say, use

NOTICE = {"type": "object", "properties": {"days": {"type": "integer"}, "law": {"type": "string"}}}


def cited(quote, value):
    return {"quote": quote, "value": value}


def test_rows_become_a_table_that_the_receipt_attests(jobs, model):
    labeller = Labeller(model)
    job = jobs.finished(labeller.submit(jobs, range(1, 31), limits={"max_parallel": 8}))
    assert job["rows"] == {"total": 30, "done": 30, "failed": 0, "reused": 0}
    assert csv_rows(jobs, job) == [
        {"id": f"{n:05}", "text": f"Ticket {n} is about locks.", "label": label_of(n), "error": ""}
        for n in range(1, 31)
    ]
    assert set(labeller.asked.values()) == {1}
    assert job["usage"]["input_tokens"] == 300
    assert [task["worker"] for task in job["tasks"]] == ["batch"] * 4
    assert set(jobs.sdk.threads.get_state(job["id"])["values"]["async_tasks"]) == {task["id"] for task in job["tasks"]}
    receipt = jobs.get(job, "/receipt")
    assert {"name": "one row for each item", "passed": True, "problems": []} in receipt["checks"]
    for kind in ("csv", "xlsx", "jsonl"):
        now = jobs.http.get(jobs.path(job, f"/table.{kind}")).content
        assert hashlib.sha256(now).hexdigest() == receipt["outputs"][f"outputs/table.{kind}"]
    page = jobs.get(job, "/rows?limit=10&cursor=5")
    assert ([row["key"] for row in page["items"]], page["next"]) == (list(range(6, 16)), "15")
    assert not labeller.script.calls[0].tools
    assert labeller.script.calls[0].body["response_format"]["json_schema"]["strict"]


def test_files_get_evidence_and_an_invented_quote_goes_back(ours, model):
    def answer(call):
        if "b.md" in call.text:
            return reply(days=cited(None, None), law=cited("", "The document does not specify a law."))
        quote = "give 30 days of notice" if "refused" in call.text else "notice takes 30 days"
        return reply(days=cited(quote, 30), law=cited("laws of Ohio", "Ohio"))

    script = model.script(answer)
    inputs = {
        "a.md": "Terms\nYou must give 30 days\nof notice.\nThe laws of Ohio apply.",
        "b.md": "Hi.",
        "c.txt": "No.",
    }
    job = ours.submit(script.marker, inputs=inputs, map={"files": "*.md", "schema": NOTICE, "cite": True})
    first, second = all_rows(ours, ours.finished(job))
    assert (first["key"], first["data"]) == ("a.md", {"days": 30, "law": "Ohio"})
    assert first["evidence"]["days"] == [{"path": "a.md", "line": 2, "quote": "give 30 days\nof notice"}]
    assert (second["status"], second["data"], second["evidence"]) == ("succeeded", {"days": None, "law": None}, {})
    assert sum("'notice takes 30 days' is not in the item" in call.text for call in script.calls) == 1
    assert csv_rows(ours, job)[0]["law_source"] == "a.md:4"
    inputs["b.md"] = "Hello."
    job = ours.submit(script.marker, inputs=inputs, map={"files": "*.md", "schema": NOTICE, "cite": True})
    assert [row["reused"] for row in all_rows(ours, ours.finished(job))] == [True, False]
    assert (all_rows(ours, job)[0]["evidence"], len(script.calls)) == (first["evidence"], 4)


def test_a_row_that_fails_keeps_its_place(ours, model):
    trouble = {2: say("It is even, I think."), 3: refuse(400, "Not allowed."), 5: refuse(500, "It broke.")}
    labeller = Labeller(model, trouble)
    job = ours.finished(labeller.submit(ours, range(1, 7), limits={"task_retries": 0, "max_parallel": 1}))
    assert job["rows"] == {"total": 6, "done": 3, "failed": 3, "reused": 0}
    assert [row["label"] for row in csv_rows(ours, job)] == ["odd", "", "", "even", "", "even"]
    failed = {row["key"]: row["error"] for row in all_rows(ours, job, "status=failed")}
    assert list(failed) == [2, 3, 5]
    assert "not one JSON object" in failed[2]
    assert "Not allowed." in failed[3]
    assert "It broke." in failed[5]
    assert (labeller.asked[2], labeller.asked[3]) == (3, 1)


def test_a_map_in_which_no_row_succeeds_fails_and_a_retry_goes_on(ours, model):
    labeller = Labeller(model, dict.fromkeys(range(1, 9), refuse(401, "Wrong key.")))
    job = ours.finished(labeller.submit(ours, range(1, 9)), "failed")
    assert "refused the API key" in job["error"]["message"]
    assert job["rows"]["failed"] == 8
    labeller.trouble = {}
    ours.post(job, "/retry").raise_for_status()
    assert ours.finished(job)["rows"] == {"total": 8, "done": 8, "failed": 0, "reused": 0}


def test_rows_that_the_budget_left_unasked_are_pending_and_a_retry_asks_them(ours, model):
    labeller = Labeller(model)
    job = ours.finished(labeller.submit(ours, range(1, 9), limits={"max_tokens": 45, "max_parallel": 1}), "failed")
    assert (job["error"]["limit"], job["rows"]["done"], job["rows"]["failed"]) == ("max_tokens", 3, 0)
    assert [row["status"] for row in all_rows(ours, job)] == ["succeeded"] * 3 + ["pending"] * 5
    ours.post(job, "/retry", limits={"max_tokens": 10_000}).raise_for_status()
    assert ours.finished(job)["rows"]["done"] == labeller.asked.total() == 8


def test_max_parallel_counts_items_and_the_table_can_be_read_meanwhile(ours, model):
    go = threading.Event()
    labeller = Labeller(model, {n: (lambda _: go.wait(300) and None) for n in range(2, 1101)})
    try:
        job = labeller.submit(ours, range(1, 1101), limits={"max_parallel": 8})
        ours.until(job, lambda now: (now["rows"] or {}).get("done") == 1 and len(labeller.asked) == 9)
        time.sleep(0.3)
        assert len(labeller.asked) == 9
        table = csv_rows(ours, job, "/table.csv")
        assert (len(table), table[0]["label"], table[1]["error"]) == (1100, "odd", "Not done yet.")
        assert [row["key"] for row in all_rows(ours, job, "status=succeeded")] == [1]
        assert len(ours.post(job, "/cancel").json()["tasks"]) == 8
    finally:
        go.set()


def test_a_sample_is_reused_and_deleting_the_jobs_deletes_their_answers(ours, model):
    labeller = Labeller(model)
    sample = ours.finished(labeller.submit(ours, range(1, 21), {"sample": 4}))
    assert [row["key"] for row in all_rows(ours, sample)] == [3, 8, 13, 18]
    assert (sample["estimate"]["items"], sample["estimate"]["tokens"]) == (20, 300)
    assert sample["estimate"]["cost_usd"] == pytest.approx(5 * sample["usage"]["cost_usd"])
    whole = ours.finished(labeller.submit(ours, range(1, 21)))
    assert whole["rows"] == {"total": 20, "done": 20, "failed": 0, "reused": 4}
    ours.http.delete(ours.path(sample)).raise_for_status()
    moved = ours.finished(labeller.submit(ours, range(21)))
    assert moved["rows"]["reused"] == 20
    assert [row["label"] for row in csv_rows(ours, moved)] == list(map(label_of, range(21)))
    assert set(labeller.asked.values()) == {1}
    unchanged = ours.finished(labeller.submit(ours, range(3)))
    assert (unchanged["tasks"], unchanged["rows"]["done"]) == ([], 3)
    fresh = ours.finished(labeller.submit(ours, range(3), {"reuse": False}))
    assert fresh["rows"]["reused"] == 0
    for job in (whole, moved, unchanged, fresh):
        ours.http.delete(ours.path(job)).raise_for_status()
    assert ours.finished(labeller.submit(ours, range(3)))["rows"]["reused"] == 0


@pytest.mark.parametrize(
    ("prompt", "wanted", "saying"),
    [
        ("Label {txt}", {"rows": "t.csv"}, "names {txt}, and there is no such column. The columns are: id, text."),
        ("Label", {"rows": "u.csv"}, "The inputs are: t.csv."),
        ("Label", {"files": "*.pdf"}, "No input matches"),
        ("Label", {"worker": "nobody"}, "There is no worker named 'nobody'"),
        ("Label", {"schema": {"properties": {"a": {"type": "text"}}}}, "not a valid JSON Schema"),
        ("Label", {"schema": {"type": "object"}}, "named properties"),
    ],
)
def test_a_map_that_cannot_run_is_refused_at_once(ours, prompt, wanted, saying):
    body = {"prompt": prompt, "inputs": {"t.csv": tickets([1])}, "map": {"schema": LABEL, **wanted}}
    response = ours.http.post("/v1/jobs", json=body)
    assert response.status_code == 422
    assert saying in response.json()["detail"]


def test_with_a_worker_each_item_is_a_task_that_is_asked_again(ours, model):
    trouble = {2: lambda call: None if "refused" in call.text else say("Even."), 3: reply(label="three")}
    labeller = Labeller(model, trouble)
    job = ours.finished(labeller.submit(ours, [1, 2, 3], {"worker": "researcher"}))
    assert [task["worker"] for task in job["tasks"]] == ["researcher"] * 3
    assert [row["data"] for row in all_rows(ours, job)] == [{"label": "odd"}, {"label": "even"}, None]
    assert job["rows"] == {"total": 3, "done": 2, "failed": 1, "reused": 0}
    assert labeller.asked == {1: 1, 2: 2, 3: 3}


def test_a_worker_that_gives_a_sentence_for_null_is_asked_once_whether_it_means_it(ours, model):
    script = model.script(lambda _: reply(days=None, law="The text does not state it."))
    job = ours.submit(script.marker, inputs={"a.md": "Hi."}, map={"schema": NOTICE, "worker": "researcher"})
    [row] = all_rows(ours, ours.finished(job))
    assert (row["data"]["law"], len(script.calls)) == ("The text does not state it.", 2)


def test_a_supervisor_starts_a_map_with_one_call(jobs, model):
    labeller = Labeller(model)
    wanted = {"schema": LABEL, "rows": "/inputs/t.csv"}
    script = model.script(
        use("start_map", prompt="Label {txt}", **wanted),
        use("start_map", prompt=labeller.prompt, **wanted),
        lambda call: say("Done." if "12 done" in call.text else "Waiting."),
    )
    job = jobs.finished(jobs.submit(script.marker, inputs={"t.csv": tickets(range(12))}))
    assert "The columns are: id, text" in script.calls[1].tool_results[0]
    assert "Ticket 11" not in script.calls[-1].text
    assert job["result"]["text"] == "Done."
    assert [row["label"] for row in csv_rows(jobs, job)] == list(map(label_of, range(12)))
    assert len(all_rows(jobs, job)) == job["rows"]["done"] == 12
    assert "one row for each item" in [check["name"] for check in job["checks"]]


def test_a_planned_task_can_be_a_map(ours, model):
    labeller = Labeller(model)
    tasks = [{"description": labeller.prompt, "map": {"rows": "t.csv", "schema": LABEL}}]
    job = ours.finished(ours.submit(tasks=tasks, synthesize=False, inputs={"t.csv": tickets([1, 2])}))
    assert [row["label"] for row in csv_rows(ours, job)] == ["odd", "even"]
    assert "2 rows: 2 done, 0 failed." in job["result"]["text"]


def test_an_item_that_does_not_fit_is_read_in_parts_and_merged(ours, model):
    def answer(call):
        if len(call.text) > 40_000:
            return refuse(400, "This model's maximum context length is exceeded: context_length_exceeded")
        notices = re.findall(r"notice of (\d+) days", call.text)
        days = cited(f"notice of {notices[-1]} days", int(notices[-1])) if notices else cited(None, None)
        return reply(days=days, names=[cited(name, name) for name in re.findall(r"Boat \w+", call.text)])

    script, filler = model.script(answer), "A line about locks and weirs.\n" * 800
    text = f"Boat Ann needs notice of 30 days.\n{filler * 2}Boat Bob, and Boat Ann, now need notice of 60 days.\n"
    schema = {"properties": {"days": {"type": "integer"}, "names": {"type": "array", "items": {"type": "string"}}}}
    job = ours.finished(ours.submit(script.marker, inputs={"a.md": text}, map={"schema": schema, "cite": True}))
    [row] = all_rows(ours, job)
    assert row["data"] == {"days": 60, "names": ["Boat Ann", "Boat Bob"]}
    assert [each["line"] for each in row["evidence"]["days"] + row["evidence"]["names"]] == [1602, 1, 1602, 1602]
    assert sum(call.text.count("locks and weirs") for call in script.calls[1:]) >= 1600


def test_a_server_that_takes_no_schema_is_asked_without_one(ours, model):
    def unless_bound(call):
        return refuse(400, "This response_format type is unavailable.") if "response_format" in call.body else None

    labeller = Labeller(model, {1: unless_bound})
    assert all_rows(ours, ours.finished(labeller.submit(ours, [1])))[0]["data"] == {"label": "odd"}
    assert 'label (one of "even", "odd")' in labeller.script.calls[-1].text


def test_a_file_that_cannot_be_read_is_a_failed_row(ours, model):
    script = model.script(reply(label="odd"))
    job = ours.submit(script.marker, inputs={"a.md": "One.", "b.pdf": "%PDF-1.7 broken"}, map={"schema": LABEL})
    done, failed = all_rows(ours, ours.finished(job))
    assert (done["status"], failed["status"], len(script.calls)) == ("succeeded", "failed", 1)
    assert failed["error"].startswith("It could not be read.")


def test_with_each_a_worker_sees_its_part_of_the_schema_and_is_asked_again(ours, model):
    def answer(call):
        odd = "/inputs/a.md" in call.text
        return reply(label="odd" if odd else "even") if odd or "refused" in call.text else say("It is even.")

    script, schema = model.script(answer), {"type": "array", "items": LABEL}
    inputs = {"a.md": "One.", "b.md": "Two."}
    job = ours.submit(script.marker, inputs=inputs, each="researcher", output_schema=schema, synthesize=False)
    assert ours.finished(job)["result"]["data"] == [{"label": "odd"}, {"label": "even"}]
    assert [json.dumps(LABEL) in call.text for call in script.calls] == [True] * 3


def test_an_item_that_the_server_cuts_short_in_silence_is_read_in_parts(ours, model):
    def answer(call):
        read = call.text[-4 * 2_048 :]
        found = reply(days=30 if "30 days" in read else None, law=None)
        return Reply(found.text, tokens=(len(read) // 4, 5))

    text = "Give 30 days of notice.\n" + "A line about locks and weirs.\n" * 500
    job = ours.submit(model.script(answer).marker, inputs={"a.md": text}, map={"schema": NOTICE})
    assert all_rows(ours, ours.finished(job))[0]["data"] == {"days": 30, "law": None}
