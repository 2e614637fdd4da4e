"""Both clients against a real server."""

import asyncio
import pickle
import resource
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import towpath
from tests.support.model import say, use
from towpath import AsyncClient, Client, Job
from towpath.settings import Settings


@pytest.fixture
def jobs(keyless):
    return keyless


@pytest.fixture
def client(jobs):
    with Client(jobs.host.url) as connected:
        yield connected


def plan(*descriptions, worker="stub"):
    return {"tasks": [{"worker": worker, "description": each} for each in descriptions], "synthesize": False}


def test_a_folder_goes_in_and_an_answer_comes_out(client, tmp_path, caplog):
    (tmp_path / "docs").mkdir()
    (tmp_path / "docs/locks.md").write_text("Close the gates before you open a paddle.")
    (tmp_path / "docs/.env").write_text("SECRET=1")

    job = client.submit("Find it.", inputs=[tmp_path / "docs"], **plan("paddle", worker="finder")).wait(60)

    assert isinstance(job, Job)
    assert "Close the gates" in job.result.text
    assert [info.path for info in job.files() if info.path.startswith("inputs/")] == ["inputs/docs/locks.md"]
    assert "docs/.env" in caplog.text
    assert job.receipt().result == job.result
    assert job.task(job.tasks[0].id).transcript[0].text == "paddle"
    assert pickle.loads(pickle.dumps(job)).result == job.result


def test_any_name_and_any_bytes_come_back_as_they_went(client, tmp_path):
    inputs = {'a "quoted"; name=x.txt': "one\r\n", "dïr/100%22 #?.bin": bytes(range(256)) * 3000, "empty": ""}
    job = client.submit("Keep them.", inputs, **plan("say ok"))
    for path, content in inputs.items():
        expected = content.encode() if isinstance(content, str) else content
        assert job.read_file(f"inputs/{path}") == expected
        assert job.download(f"inputs/{path}", tmp_path / "new" / "copy").read_bytes() == expected
    with pytest.raises(towpath.NotFound):
        job.download("inputs/absent", tmp_path / "new" / "absent")
    assert [path.name for path in (tmp_path / "new").iterdir()] == ["copy"]


def test_many_files_need_few_descriptors(client, tmp_path):
    for number in range(150):
        (tmp_path / f"{number}.txt").write_text(f"file {number}")
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (len(list(Path("/dev/fd").iterdir())) + 50, limits[1]))
    try:
        job = client.submit("Count.", tmp_path, **plan("say ok"))
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    assert sum(info.path.startswith("inputs/") for info in job.files()) == 150


def test_a_shared_link_works_until_it_is_ended(client, jobs):
    job = client.submit("Shared.", **plan("say ok"))
    link = job.share(60)
    assert jobs.http.get(link).status_code == 200
    job.unshare()
    assert jobs.http.get(link).status_code == 404


def test_a_key_names_one_job(client):
    first = client.submit("Once.", idempotency_key="nächtlich 1", **plan("say ok"))
    assert client.submit("Once.", idempotency_key="nächtlich 1", **plan("say ok")).id == first.id
    with pytest.raises(towpath.Invalid, match="different job"):
        client.submit("Twice.", idempotency_key="nächtlich 1", **plan("say ok"))


def test_waiting_stops_for_a_question_and_for_the_timeout(client, jobs):
    step = jobs.step()
    job = client.submit("Ask.", **plan(f"ask Which?\nwait {step}")).wait(60)
    assert (job.status, job.requests[0].value) == ("needs_input", "Which?")
    job.answer(job.requests[0].id, "That one.")
    with pytest.raises(towpath.Conflict):
        job.answer(job.requests[0].id, "No, this.")
    step.begun()
    with pytest.raises(TimeoutError) as caught:
        job.wait(0.2)
    assert not caught.value.job.finished
    assert job.cancel().status == "cancelled"
    step.open()
    retried = job.retry(limits={"max_tasks": 7})
    assert (retried.limits.max_tasks, retried.limits.max_parallel) == (7, job.limits.max_parallel)
    assert retried.wait(60).result.text == "answer: That one."


def test_a_message_reaches_the_supervisor(client, jobs, model):
    step = jobs.step()
    script = model.script(use("hold", name=str(step)), lambda call: say(f"Steered: {'go left' in call.text}"))
    job = client.submit(script.marker)
    step.begun()
    job.send("go left")
    job.compact()
    step.open()
    assert job.wait(60).result.text == "Steered: True"


def test_jobs_are_listed_by_label_and_deleted(client):
    made = [client.submit("Listed.", metadata={"batch": "b1"}, **plan("say ok")).wait(60) for _ in range(3)]
    made.pop().delete()
    first = client.list_jobs(metadata={"batch": "b1"}, limit=1)
    second = client.list_jobs(metadata={"batch": "b1"}, cursor=first.next)
    assert [job.id for job in first.items + second.items] == [job.id for job in reversed(made)]


def test_a_schedule_keeps_the_text_of_its_files(client, tmp_path):
    (tmp_path / "a.txt").write_text("Café notes", encoding="utf-16")
    made = client.create_schedule("0 9 29 2 *", "Yearly.", tmp_path / "a.txt", timezone="Europe/Paris")
    assert client.schedule(made.id).job.inputs == {"a.txt": "Café notes"}
    client.delete_schedule(made.id)
    assert made.id not in [each.id for each in client.schedules()]


def test_memory_is_written_read_and_removed(client):
    client.put_document("memory", "AGENTS.md", "Prefer tables.")
    assert client.document("memory", "AGENTS.md").text == "Prefer tables."
    assert [each.path for each in client.documents("memory")] == ["AGENTS.md"]
    client.delete_document("memory", "AGENTS.md")
    assert client.documents("memory") == client.documents("skills") == []


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"prompt": " "}, "prompt: must not be empty"),
        ({"prompt": "Go.", "inputs": {"../a": "x"}}, r"\.\."),
        ({"prompt": "Go.", "inputs": ["no/such/folder"]}, "does not exist"),
        ({"prompt": "Go.", "limits": {"max_token": 1}}, "max_token"),
        ({"prompt": "Go.", "inputs": {"a": "x"}, "each": "nobody"}, "no worker named 'nobody'"),
    ],
)
def test_a_bad_job_is_one_kind_of_error(client, arguments, cause):
    with pytest.raises(towpath.Invalid, match=cause):
        client.submit(**arguments)


async def test_the_async_client_does_the_same(jobs, tmp_path):
    async with AsyncClient(jobs.host.url) as client:
        made = await asyncio.gather(*(client.submit("Go.", {"a.txt": f"{n}"}, **plan(f"say {n}")) for n in range(3)))
        assert [(await job.wait(60)).result.text for job in made] == ["0", "1", "2"]
        assert [job.status async for job in made[0].follow()] == ["succeeded"]
        assert (await made[2].download("inputs/a.txt", tmp_path / "a")).read_text() == "2"
        assert "stub" in [worker.name for worker in await client.workers()]
        await made[0].delete()
        with pytest.raises(towpath.NotFound):
            await made[0].refresh()


def test_following_outlasts_a_killed_server(client, jobs):
    step = jobs.step()
    job = client.submit("Survive.", **plan(f"wait {step}\nsay alive"))
    with ThreadPoolExecutor() as threads:
        followed = threads.submit(lambda: list(job.follow()))
        step.begun()
        jobs.host.kill()
        step.open()
        jobs.host.start()
        states = followed.result(60)
    assert states[-1].result.text == "alive"
    assert [each.revision for each in states] == sorted({each.revision for each in states})


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_dot_env_saved_on_windows_is_read_and_the_environment_wins(tmp_path, monkeypatch, encoding):
    lines = "TOWPATH_MODEL=运河\r\nTOWPATH_MAX_FILES=7\r\nTOWPATH_WORKER_MODEL=saved\r\nURL=not ours\r\n"
    (tmp_path / ".env").write_bytes(lines.encode(encoding))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TOWPATH_WORKER_MODEL", "set")
    read = Settings()
    assert (read.model, read.max_files, read.worker_model, read.url) == ("运河", 7, "set", None)


def test_a_dot_env_that_cannot_be_read_is_named(tmp_path, monkeypatch):
    (tmp_path / ".env").write_text("TOWPATH_API_KEY=clé\n", encoding="cp1252")
    monkeypatch.chdir(tmp_path)
    with pytest.raises(towpath.Invalid, match=r"\.env: save it as UTF-8"):
        Client("http://towpath.invalid")


def test_it_imports_no_langchain():
    code = "import sys, towpath; print(*{name.split('.')[0] for name in sys.modules})"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "httpx" in loaded
    assert not [name for name in loaded if name.startswith(("lang", "deepagents"))]
