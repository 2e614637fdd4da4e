"""Memory, skills, forks and the list of workers, on real hosts."""

import pytest

from tests.support.jobs import eventually
from tests.support.model import say, start, use
from tests.support.scripts import until_told

SKILL = "---\nname: knots\ndescription: {}\n---\nTie a bowline.\n"


@pytest.fixture
def library(jobs):
    """The hosts are shared, and what is left in the library would reach other tests' models."""
    yield jobs.http
    for path in ("/v1/memory/AGENTS.md", "/v1/skills/knots"):
        jobs.http.delete(path)


def test_a_change_to_memory_or_a_skill_reaches_the_next_job_and_its_workers(jobs, library, model):
    library.put("/v1/memory/AGENTS.md", json={"text": "Use miles."}).raise_for_status()
    library.put("/v1/skills/knots/SKILL.md", content=SKILL.format("For mooring.")).raise_for_status()
    edit = use("edit_file", file_path="/memory/AGENTS.md", old_string="miles", new_string="furlongs")
    first = model.script(edit, say("Noted."))
    jobs.finished(jobs.submit(first.marker))
    assert all(text in first.calls[0].text for text in ("Use miles.", "For mooring."))
    assert library.get("/v1/memory/AGENTS.md").json()["text"] == "Use furlongs."

    library.put("/v1/skills/knots/SKILL.md", content=SKILL.format("For towing.")).raise_for_status()
    worker, second = model.script(say("Worked.")), model.script(say("Done."))
    jobs.finished(jobs.plan(worker.marker, worker="researcher", prompt=second.marker, synthesize=True))
    for call in (worker.calls[0], second.calls[0]):
        assert all(text in call.text for text in ("Use furlongs.", "For towing."))
        assert not any(text in call.text for text in ("Use miles.", "For mooring.", "bowline"))


@pytest.mark.parametrize(
    ("path", "body", "status", "cause"),
    [
        ("memory/notes.txt", b"x", 422, "must end in .md"),
        ("memory/AGENTS.md", "é".encode("cp1252"), 422, "not UTF-8"),
        ("memory/AGENTS.md", b"x" * 65_537, 413, "65,536"),
        ("skills/knots/SKILL.md", b"No front matter.", 422, "a name and a description"),
        ("skills/hitches/SKILL.md", SKILL.format("A.").encode(), 422, "that of its folder"),
    ],
    ids=["name", "encoding", "size", "front matter", "folder"],
)
@pytest.mark.embedded
def test_a_file_that_an_agent_could_not_use_is_refused(ours, path, body, status, cause):
    response = ours.http.put(f"/v1/{path}", content=body)
    assert (response.status_code, cause in response.json()["detail"]) == (status, True)
    assert ours.http.get(f"/v1/{path}").status_code == 404


@pytest.mark.embedded
def test_a_fork_has_the_conversation_and_an_isolated_task_has_not(jobs, model):
    alone, forked = model.script(say("Alone.")), []

    def answer(call):
        if "start_async_task" not in call.tools:
            forked.append(call)
            return say("Forked.") if len(forked) > 1 else use("read_file", file_path="/inputs/a.txt")
        if call.turn == 0:
            return start("fork", "Carry on.") + start("researcher", alone.marker)
        return until_told(2, lambda call: say("Done."))(call)

    job = jobs.submit(f"The codeword is plum. {model.script(answer).marker}", inputs={"a.txt": "towing"})
    assert [task["result"] for task in jobs.finished(job)["tasks"]] == ["Forked.", "Alone."]
    assert all(text in forked[-1].text for text in ("plum", "Carry on.", "towing"))
    assert "plum" not in alone.calls[0].text


@pytest.mark.embedded
def test_the_list_of_workers_has_the_tools_that_each_model_is_sent(jobs, model):
    script = model.script(say("Done."))
    jobs.finished(jobs.plan(script.marker, worker="researcher"))
    workers = {each["name"]: each for each in jobs.http.get("/v1/workers").json()["items"]}
    assert workers["researcher"]["tools"] == sorted(script.calls[0].tools)
    assert workers["researcher"]["model"] == script.calls[0].body["model"]


def test_updates_of_a_task_that_has_not_begun_keep_its_description_and_each_other(jobs, model):
    hold = jobs.step()

    def update(text):
        return lambda call: use("update_async_task", task_id=call.tool_results[1].split()[-1], message=text)

    def wait(call):
        hold.open()
        return say("Done." if call.text.count("<task id=") == 2 else "Waiting.")

    script = model.script(start("stub", f"wait {hold}", "say first"), update("say second"), update("say third"), wait)
    job = jobs.finished(jobs.submit(script.marker, limits={"max_parallel": 1}))
    assert job["tasks"][1]["result"] == "first\nsecond\nthird"


def test_an_update_waits_for_the_run_of_a_worker_that_enqueues(jobs, model):
    hold = jobs.step()

    def update(call):
        hold.begun()
        return use("update_async_task", task_id=call.tool_results[0].split()[-1], message="say second")

    script = model.script(start("patient", f"wait {hold}\nsay first"), update, until_told(1, lambda call: say("Done.")))
    job = jobs.submit(script.marker)
    [task] = jobs.until(job, lambda now: now["tasks"] and len(script.calls) == 3)["tasks"]
    eventually(lambda: len(jobs.runs(task)) == 2)
    hold.open()
    assert jobs.finished(job)["tasks"][0]["result"] == "first\nsecond"
    assert [run["status"] for run in jobs.runs(task)] == ["success", "success"]
