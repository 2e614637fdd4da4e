"""An assistant drives jobs through the MCP endpoint."""

from contextlib import asynccontextmanager

import httpx
import pytest
from mcp import ClientSession
from mcp.client.streamable_http import streamable_http_client

from tests.support.jobs import eventually
from tests.support.maps import LABEL, Labeller, label_of
from tests.support.model import say, use
from tests.support.owners import login

REVISION = "2026-07-28"
TASKS = {"extensions": {"io.modelcontextprotocol/tasks": {}}}
FORMS = TASKS | {"elicitation": {"form": {}}}


def plan(description, **spec):
    tasks = [{"worker": "stub", "description": description}]
    return {"prompt": "By MCP.", "tasks": tasks, "synthesize": False, **spec}


@asynccontextmanager
async def assistant(jobs, owner="ann"):
    async with (
        httpx.AsyncClient(headers=login(owner), trust_env=False, timeout=60) as http,
        streamable_http_client(f"{jobs.host.url}/v1/mcp", http_client=http) as (reading, writing, _),
        ClientSession(reading, writing) as session,
    ):
        await session.initialize()
        yield session


async def call(session, tool, **arguments):
    result = await session.call_tool(tool, arguments)
    return result.content[0].text if result.isError else result.structuredContent


async def waited_for(session, job_id):
    """One call waits less than a minute, so an assistant asks again."""
    while (job := await call(session, "get_job", job_id=job_id, wait_seconds=30))["status"] in ("queued", "running"):
        pass
    return job


async def test_the_sdks_client_submits_follows_answers_and_reads(jobs):
    async with assistant(jobs) as session:
        assert {"submit_job", "get_job", "steer_job"} < {tool.name for tool in (await session.list_tools()).tools}
        spec = plan("ask Which year?", idempotency_key="once")
        job_id = (await call(session, "submit_job", **spec))["id"]
        assert (await call(session, "submit_job", **spec))["id"] == job_id

        [request] = (await waited_for(session, job_id))["requests"]
        await call(session, "answer_request", job_id=job_id, request_id=request["id"], value=1999)
        done = await waited_for(session, job_id)

        assert (done["result"]["text"], done["url"]) == ("answer: 1999", f"{jobs.host.url}/jobs/{job_id}")
        part = await call(session, "read_job_file", job_id=job_id, path=done["tasks"][0]["result_file"], offset=8)
        assert part == {"text": "1999", "next_offset": None}
        assert [item["id"] for item in (await call(session, "list_jobs", query=job_id))["items"]] == [job_id]


async def test_a_long_question_comes_whole(ours):
    async with assistant(ours) as session:
        job_id = (await call(session, "submit_job", **plan(f"ask {'long ' * 3_500}end?")))["id"]
        asking = await waited_for(session, job_id)
        await call(session, "cancel_job", job_id=job_id)
    assert f"{'long ' * 3_500}end?" in str(asking["requests"])


async def test_a_map_is_started_and_its_rows_are_read_in_pages_that_fit(ours, model):
    text = "text\n" + "".join(f"Ticket {number} {'long ' * 3_000}\n" for number in range(5))
    spec = {"prompt": Labeller(model).prompt, "inputs": {"t.csv": text}, "map": {"rows": "t.csv", "schema": LABEL}}
    async with assistant(ours) as ann, assistant(ours, "ben") as ben:
        job_id = (await call(ann, "submit_job", **spec))["id"]
        assert (await waited_for(ann, job_id))["rows"]["done"] == 5
        pages = [await call(ann, "get_rows", job_id=job_id)]
        while pages[-1]["next"]:
            pages.append(await call(ann, "get_rows", job_id=job_id, cursor=pages[-1]["next"]))
        assert "There is no job" in await call(ben, "get_rows", job_id=job_id)
    assert [len(page["items"]) for page in pages] == [2, 2, 1]
    assert [row["data"]["label"] for page in pages for row in page["items"]] == list(map(label_of, range(5)))


async def test_only_the_owner_steers_and_cancels_and_refusals_are_readable(ours):
    job_id = ours.plan("ask Anyone?")["id"]
    async with assistant(ours) as ann, assistant(ours, "ben") as ben:
        for tool in ("get_job", "cancel_job"):
            assert "There is no job" in await call(ben, tool, job_id=job_id)
        assert (await call(ben, "list_jobs", query=job_id))["items"] == []
        assert await call(ann, "submit_job", prompt="x", owner="ben") == "owner: is not a known key"
        assert "stub" in [worker["name"] for worker in (await call(ann, "list_workers"))["items"]]

        await call(ann, "steer_job", job_id=job_id, text="Be brief.")
        assert (await call(ann, "cancel_job", job_id=job_id))["status"] == "cancelled"

    assert [message["text"] for message in ours.get(job_id)["messages"]] == ["Be brief."]
    assert httpx.post(f"{ours.host.url}/v1/mcp", json={}, trust_env=False, timeout=60).status_code == 401
    assert ours.http.get("/v1/mcp").status_code == 405


@pytest.mark.parametrize("revision", ["2025-11-25", REVISION])
def test_a_body_that_is_not_json_rpc_is_refused(ours, revision):
    headers = {"mcp-protocol-version": revision, "content-type": "application/json", "accept": "application/json"}

    for body in (b"{", b"[]"):
        response = ours.http.post("/v1/mcp", content=body, headers=headers)
        assert (response.status_code, response.json()["jsonrpc"]) == (400, "2.0")


def rpc(jobs, method, capabilities=FORMS, revision=REVISION, headers=None, **params):
    """One request of the revision that has the tasks extension. Gives its result, or its error."""
    meta = {
        "io.modelcontextprotocol/protocolVersion": revision,
        "io.modelcontextprotocol/clientCapabilities": capabilities,
    }
    named = {"mcp-name": name} if (name := params.get("name") or params.get("taskId")) else {}
    headers = {"mcp-protocol-version": revision, "mcp-method": method, **named, **(headers or {})}
    body = {"jsonrpc": "2.0", "id": 1, "method": method, "params": {"_meta": meta, **params}}
    answer = jobs.http.post("/v1/mcp", json=body, headers=headers).json()
    return answer.get("result") or answer["error"]


def task_for(jobs, spec):
    task = rpc(jobs, "tools/call", name="submit_job", arguments=spec)
    assert (task["resultType"], task["status"]) == ("task", "working")
    return task["taskId"]


def until(jobs, task_id, status):
    return eventually(lambda: task if (task := rpc(jobs, "tasks/get", taskId=task_id))["status"] == status else None)


@pytest.mark.parametrize("owners", ["ours"], indirect=True)
def test_a_client_that_declares_tasks_gets_the_job_as_a_task(jobs):
    assert rpc(jobs, "server/discover")["capabilities"]["extensions"] == TASKS["extensions"]
    task_id = task_for(jobs, plan("ask Which year?"))

    [(key, asked)] = until(jobs, task_id, "input_required")["inputRequests"].items()
    assert (asked["method"], asked["params"]["message"]) == ("elicitation/create", "Which year?")
    assert "inputRequests" not in rpc(jobs, "tasks/get", TASKS, taskId=task_id)
    for answer in ("1999", "too late"):
        filled = {key: {"action": "accept", "content": {"answer": answer}}}
        assert rpc(jobs, "tasks/update", taskId=task_id, inputResponses=filled)["resultType"] == "complete"

    result = until(jobs, task_id, "completed")["result"]
    assert (result["isError"], result["structuredContent"]["result"]["text"]) == (False, "answer: 1999")


@pytest.mark.parametrize(
    ("response", "published"),
    [({"action": "accept", "content": {"decision_1": "approve"}}, 1), ({"action": "decline"}, 0)],
)
def test_an_approval_is_a_form(ours, model, response, published):
    step = ours.step()
    task_id = task_for(ours, {"prompt": model.script(use("publish", name=step.name), say("Done.")).marker})
    [(key, asked)] = until(ours, task_id, "input_required")["inputRequests"].items()
    assert step.name in asked["params"]["message"]
    assert rpc(ours, "tasks/update", taskId=task_id, inputResponses={key: {"action": "accept"}})["code"] == -32602

    rpc(ours, "tasks/update", taskId=task_id, inputResponses={key: response})

    until(ours, task_id, "completed")
    assert step.times == published


def test_a_task_can_be_cancelled_and_a_failed_job_is_an_error_result(ours, our_owners):
    waiting, failing = task_for(ours, plan("ask Anyone?")), task_for(ours, plan("fail no", limits={"task_retries": 0}))

    assert rpc(our_owners.member("ben"), "tasks/cancel", taskId=waiting)["code"] == -32602
    rpc(ours, "tasks/cancel", taskId=waiting)

    assert rpc(ours, "tasks/get", taskId=waiting)["status"] == ours.get(waiting)["status"] == "cancelled"
    assert until(ours, failing, "completed")["result"]["isError"] is True


def test_mcp_and_a_webhook_both_tell_a_blocked_job_and_a_partial_one(ours, model, receiver):
    script = model.script(
        use("submit_result", text="It is locked.", outcome="blocked"),
        use("submit_result", text="Only March.", outcome="partial"),
    )
    inbox = receiver.inbox(204)
    job = task_for(ours, {"prompt": script.marker, "webhook": inbox.url})
    blocked = until(ours, job, "completed")["result"]
    eventually(lambda: inbox.received)
    rpc(ours, "tools/call", name="retry_job", arguments={"job_id": job})
    partial = until(ours, job, "completed")["result"]
    eventually(lambda: inbox.received[1:])

    assert (blocked["isError"], partial["isError"]) == (True, False)
    for first, second in (
        (blocked["structuredContent"], partial["structuredContent"]),
        (each.event["data"] for each in inbox.received),
    ):
        assert (first["error"]["code"], first["error"]["message"]) == ("blocked", "It is locked.")
        assert (second["outcome"], len(second["gaps"])) == ("partial", 1)


def test_a_client_gets_only_what_it_declared(ours):
    plain = rpc(ours, "tools/call", {}, name="submit_job", arguments=plan("say hello"))

    assert plain["resultType"] == "complete"
    assert rpc(ours, "tasks/get", {}, taskId=plain["structuredContent"]["id"])["code"] == -32021
    assert rpc(ours, "tools/list", revision="2999-01-01")["data"]["supported"] == [REVISION]
    assert rpc(ours, "tools/list", headers={"mcp-method": "tasks/cancel"})["code"] == -32020
    assert rpc(ours, "prompts/list")["code"] == -32601
