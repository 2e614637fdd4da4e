"""A user's program that calls every operation of the released client. It prints where it found the client."""

import asyncio
import os
import sys
from pathlib import Path

import httpx
import pytest

import towpath

URL = sys.argv[1]
client = towpath.Client(URL)


def planned_job_with_files():
    Path("guide").mkdir()
    Path("guide/mooring.md").write_text("Moor by the willow.\n")
    Path("guide/logo.bin").write_bytes(blob := bytes(range(256)) * 2000)
    plan = [{"worker": "finder", "description": "Where do I moor?", "inputs": ["guide/mooring.md"]}]
    key = str(Path.cwd())
    options = {"tasks": plan, "synthesize": False, "metadata": {"run": key}, "idempotency_key": key}
    job = client.submit("Mooring", ["guide"], **options)
    assert client.submit("Mooring", ["guide"], **options).id == job.id
    *_, done = job.follow()
    assert (done.status, done.progress.done, done.result.citations[0].path) == ("succeeded", 1, "guide/mooring.md")
    assert "willow" in done.task(done.tasks[0].id).result
    assert done.receipt().result == done.result
    assert {"inputs/guide/mooring.md", "inputs/guide/logo.bin"} <= {each.path for each in done.files()}
    assert done.read_file("inputs/guide/mooring.md") == b"Moor by the willow.\n"
    assert done.download("inputs/guide/logo.bin", "copy.bin").read_bytes() == blob
    assert [each.id for each in client.list_jobs(status="succeeded", q="Mooring", metadata={"run": key}).items] == [
        job.id
    ]
    assert client.next_change(job.id, -1).finished

    with httpx.Client(trust_env=False, timeout=60) as stranger:
        assert "willow" in stranger.get(link := done.share(60)).text
        done.unshare()
        assert stranger.get(link).status_code == 404
    with pytest.raises(towpath.Conflict):
        done.send("Too late.")
    done.delete()
    with pytest.raises(towpath.NotFound):
        done.refresh()


def approval_and_events():
    job = client.submit("<<approval>>").wait(90)
    [request] = job.requests
    assert (job.status, request.kind, request.task_id) == ("needs_input", "approval", job.tasks[0].id)
    assert request.value["action_requests"][0]["args"] == {"name": "published"}
    with pytest.raises(towpath.Invalid):
        job.answer(request.id, "Yes")
    assert job.send("Be brief.").messages[0].text == "Be brief."

    headers = {"Authorization": f"Bearer {os.environ['TOWPATH_API_KEY']}"}
    with httpx.stream("GET", f"{URL}/v1/jobs/{job.id}/events", headers=headers, trust_env=False, timeout=90) as events:
        states = (towpath.Job.model_validate_json(line[5:]) for line in events.iter_lines() if line.startswith("data:"))
        assert next(states).requests == [request]
        job.answer(request.id, {"decisions": [{"type": "approve"}]})
        *_, last = states
    assert (last.status, last.result.text) == ("succeeded", "GOT{logged published}")
    assert last.tasks[0].status == "succeeded"
    assert {"user", "assistant", "tool"} <= {each.role for each in job.task(last.tasks[0].id).transcript}
    assert job.task(job.id).transcript
    assert last.usage.tokens > 0


def failure_cancel_and_retry():
    failed = client.submit(
        "Log it.", tasks=[{"worker": "clerk", "description": "<<quick>>"}], synthesize=False, limits={"max_tokens": 1}
    ).wait(90)
    assert (failed.status, failed.error.code) == ("failed", "budget_exceeded")
    assert failed.retry(limits={"max_tokens": 10_000}).wait(90).status == "succeeded"

    job = client.submit("<<question>>").wait(90)
    assert job.compact().id == job.id
    assert job.cancel().wait(90).status == "cancelled"


def schedules_memory_and_skills():
    made = client.create_schedule(
        "0 9 29 2 *", "<<rota>>", {"rota.md": "Ann"}, timezone="Europe/Paris", overlap="allow"
    )
    assert (made.overlap, made.job.inputs, made.next_run_at.month) == ("allow", {"rota.md": "Ann"}, 2)
    assert client.schedule(made.id) == made
    assert made in client.schedules()
    client.delete_schedule(made.id)
    assert made not in client.schedules()

    skill = "---\nname: locks\ndescription: Works a lock.\n---\nClose the gates.\n"
    for shelf, path, text in (("memory", "AGENTS.md", "Use metres."), ("skills", "locks/SKILL.md", skill)):
        assert client.put_document(shelf=shelf, path=path, text=text).text == text
        assert client.documents(shelf) == [client.document(shelf, path)]
        client.delete_document(shelf, path)
        assert client.documents(shelf) == []
    assert [worker.name for worker in client.workers()] == ["clerk", "finder"]
    with pytest.raises(towpath.Unauthorized):
        towpath.Client(URL, "not-the-key-of-anyone").workers()


async def question_by_the_async_client():
    async with towpath.AsyncClient(URL) as other:
        job = await (await other.submit("<<question>>")).wait(90)
        assert [(each.kind, each.value) for each in job.requests] == [("question", "Which year?")]
        await job.answer(job.requests[0].id, 1999)
        states = [now async for now in job.follow()]
        assert states[-1].result.text == "GOT{answered 1999}"


planned_job_with_files()
approval_and_events()
failure_cancel_and_retry()
schedules_memory_and_skills()
asyncio.run(question_by_the_async_client())
print(towpath.__file__)
