"""Workers on other hosts: a second Towpath, and `langgraph dev`."""

import json
import signal

import pytest

from tests.support.jobs import eventually, platform
from tests.support.model import Reply, say, start, use
from tests.support.scripts import until_told

pytestmark = pytest.mark.embedded
KEY = "remote-secret-4f9a1c"


@pytest.fixture(scope="module")
def second(model, official):
    env = {"TOWPATH_API_KEYS": f"caller:{KEY}", "JOURNAL": official.journal}
    with platform(model, env=env, headers={"Authorization": f"Bearer {KEY}"}) as jobs:
        yield jobs


@pytest.fixture(scope="module")
def home(model, second, official):
    env = {"REMOTES": f"second={second.host.url},official={official.host.url}", "JOURNAL": official.journal}
    with platform(model, env=env) as jobs:
        yield jobs


@pytest.mark.parametrize("name", ["second", "official"])
def test_remote_tasks_get_their_files_ask_retry_and_bring_files_back(home, model, name, request):
    flaky = home.step()
    worker = model.script(
        use("ls", path="/inputs") + use("read_file", file_path="/inputs/a.txt"),
        use("write_file", file_path="/notes.md", content="from afar"),
        lambda call: say(" ".join(call.tool_results)),
    )
    tasks = [
        {"worker": f"{name}_stub", "description": f"copy /inputs/a.txt\nflaky {flaky} 1\nask Colour?"},
        {"worker": f"{name}_researcher", "description": worker.marker, "inputs": ["a.txt", "c.pdf"]},
    ]
    inputs = {"a.txt": "towing", "b.txt": "not in its share", "c.pdf": "%PDF-1.4 cut short"}
    job = home.submit(tasks=tasks, synthesize=False, inputs=inputs)
    home.answer(job, home.asking(job)[0], "green")
    done = home.finished(job)

    plain, deep = done["tasks"]
    assert plain["result"] == "answer: green"
    assert "towing" in deep["result"]
    assert "b.txt" not in deep["result"]
    assert "c.pdf: It cannot be opened as a PDF" in worker.calls[0].text
    assert home.http.get(home.path(job, f"/files/tasks/{plain['id']}/copy.txt")).text == "TOWING"
    assert home.http.get(home.path(job, f"/files/tasks/{deep['id']}/notes.md")).text == "from afar"
    assert deep["usage"]["input_tokens"] == 30
    assert (len(home.children(job)), len(request.getfixturevalue(name).children(job))) == (0, 2)
    seen = [
        done,
        home.get(job, f"/tasks/{deep['id']}"),
        home.sdk.threads.get_history(job["id"]),
        home.http.get("/v1/workers").json(),
    ]
    assert seen[1]["transcript"]
    assert KEY not in json.dumps(seen) + home.host.log


def test_a_remote_supervisor_delivers_and_cancel_reaches_its_tasks(home, second, model):
    quick = model.script(start("stub", "say far down"), until_told(1, lambda call: say("Nested and remote.")))
    assert home.finished(home.plan(quick.marker, worker="second_nested"))["result"]["text"] == "Nested and remote."

    gate = home.step()
    stuck = model.script(start("stub", f"wait {gate}"), say("Waiting."))
    job = home.plan(stuck.marker, worker="second_nested")
    gate.begun()
    [task] = home.post(job, "/cancel").json()["tasks"]
    [grandchild] = eventually(lambda: (now := second.get(task))["finished_at"] and now["tasks"])
    assert grandchild["status"] == "cancelled"
    second.quiet(grandchild)


def test_a_host_that_is_slow_or_down_is_shown_and_waited_for(home, second):
    gate, doomed_gate, once = home.step(), home.step(), home.step()
    running = home.plan(f"wait {gate}\nsay survived", worker="second_stub")
    doomed = home.plan(f"wait {doomed_gate}", worker="second_stub")
    gate.begun()
    doomed_gate.begun()

    second.host.process.send_signal(signal.SIGSTOP)
    home.until(running, lambda now: "slow" in now["activity"])
    home.finished(home.plan("say not held up"))
    [cancelled] = home.post(doomed, "/cancel").json()["tasks"]
    second.host.kill()
    launching = home.plan(f"log {once}", worker="second_stub")
    assert home.until(launching, lambda now: "unreachable" in now["activity"])["tasks"][0]["status"] == "queued"

    second.host.start()
    gate.open()
    assert home.finished(running)["result"]["text"] == "survived"
    home.finished(launching)
    assert once.times == 1
    second.quiet(cancelled)
    assert KEY not in home.host.log


@pytest.mark.parametrize("name", ["second", "official"])
def test_a_remote_failure_that_no_retry_would_mend_is_known_by_its_code(home, model, name):
    worker = model.script(Reply("I cannot help.", ending="content_filter"))
    [task] = home.finished(home.plan(worker.marker, worker=f"{name}_researcher"), "failed")["tasks"]
    assert task["attempts"] == 1
    assert task["error"].startswith("The request was refused")
    assert "[towpath:" not in task["error"]
