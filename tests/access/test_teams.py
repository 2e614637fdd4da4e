"""Keys that an admin makes, several people under one owner, and the record of who did what."""

import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

import towpath
from tests.access.stored import tables_with
from tests.api.mcp.test_endpoint import plan, rpc
from tests.support.jobs import eventually
from tests.support.model import say, use
from tests.support.owners import KEYS, open_stream, said
from tests.support.shared import cancel_live_jobs
from towpath_store.receipts import canonical_sha256


def team():
    return f"team-{uuid.uuid4().hex[:8]}"


def test_an_admin_makes_lists_and_revokes_keys_of_which_only_hashes_are_stored(our_owners):
    url, name = our_owners.host.url, team()
    with towpath.Client(url, KEYS["root"]) as admin:
        made = admin.create_key(name, role="admin")
        with towpath.Client(url, made.key) as second:
            listed = {key.name: (key.owner, key.role, key.source, key.created_by) for key in second.keys()}  # noqa: SIM118
            assert (listed[name], listed["ann"]) == (
                ("root", "admin", "store", "root"),
                ("ann", "member", "environment", None),
            )
            assert our_owners.nobody.http.post("/sign-in", data={"key": made.key}).status_code == 303
            our_owners.nobody.http.cookies.clear()
            assert (tables_with(our_owners.host, made.key), made.key in our_owners.host.log) == ([], False)
            for taken in (name.upper(), "ann"):
                with pytest.raises(towpath.Conflict, match="already"):
                    admin.create_key(taken)
            with pytest.raises(towpath.Conflict, match="TOWPATH_API_KEYS"):
                admin.revoke_key("ann")
            admin.revoke_key(name)
            with pytest.raises(towpath.NotFound):
                admin.revoke_key(name)
            assert admin.create_key(name).key != made.key
            with pytest.raises(towpath.Unauthorized):
                second.keys()
    root = our_owners.member("root").http
    for field, value in (("name", "a/b"), ("name", "a\n"), ("owner", " x"), ("owner", "a\0"), ("role", "boss")):
        refused = root.post("/v1/keys", json={"name": "new", field: value})
        assert (refused.status_code, field in refused.json()["detail"]) == (422, True)
    assert our_owners.alice.http.post("/v1/keys", json={"name": "mine"}).status_code == 403
    two_callers = our_owners.alice.http.get("/v1/jobs", headers={"x-api-key": KEYS["ann"]})
    one_for_langsmith = our_owners.alice.http.get("/v1/jobs", headers={"x-api-key": "lsv2_other"})
    assert (two_callers.status_code, one_for_langsmith.status_code) == (401, 200)


def test_a_server_with_no_keys_makes_none(ours):
    refused = ours.http.post("/v1/keys", json={"name": "ann"})
    assert (refused.status_code, "TOWPATH_API_KEYS" in refused.text) == (409, True)


def test_revoking_a_key_ends_its_open_streams_and_polls_and_not_its_job(owners):
    ann, ben = owners.new_key(owner := team()), owners.new_key(owner)
    gate = ann.step()
    job, thread = ann.plan(f"wait {gate}"), ann.sdk.threads.create()["thread_id"]
    run = ann.sdk.runs.create(thread, "stub", input=said(f"wait {gate}"), stream_resumable=True)["run_id"]
    with (
        ThreadPoolExecutor() as pool,
        open_stream(ann.http, ann.path(job, "/events")) as events,
        open_stream(ann.http, f"/threads/{thread}/runs/{run}/stream") as protocol,
        open_stream(ben.http, ben.path(job, "/events")) as spared,
    ):
        poll = pool.submit(ann.http.get, ann.path(job, "?wait=300"))
        ben.parked(job)
        owners.member("root").http.delete(f"/v1/keys/{ann.name}").raise_for_status()
        assert ("revoked" in events(), "revoked" in protocol(), poll.result().status_code) == (True, True, 401)
        gate.open()
        assert "revoked" not in spared()
    assert ben.finished(job)["submitted_by"] == ann.name


def test_a_job_says_who_did_what_by_every_way_in_and_its_receipt_binds_that(owners, model):
    ann, ben, cy = (owners.new_key(owner) for owner in [team()] * 3)
    asked, edited = {"name": str(ann.step())}, {"name": str(ann.step())}
    worker = model.script(use("publish", **asked), use("publish", **asked), use("publish", **asked), say("Went on."))
    tasks = [{"worker": "researcher", "description": worker.marker}, {"worker": "stub", "description": "ask Year?"}]
    job = ann.submit(model.script(say("Done."), say("Done."), say("Done.")).marker, tasks=tasks)
    page = f"/jobs/{job['id']}"

    def approval():
        found = ann.until(job, lambda now: any(each["kind"] == "approval" for each in now["requests"]))["requests"]
        return next(each for each in found if each["kind"] == "approval")

    ann.asking(job, 2)
    task = approval()["task_id"]
    edit = {"type": "edit", "edited_action": {"name": "publish", "args": edited}}
    ben.answer(job, approval(), {"decisions": [edit]}).raise_for_status()
    cy.http.post(f"{page}/requests/{approval()['id']}", data={"decision-0": "reject", "message-0": "Not <b>yet</b>."})
    approve = {"job_id": job["id"], "request_id": approval()["id"], "value": {"decisions": [{"type": "approve"}]}}
    assert (
        rpc(ann, "tools/call", name="answer_request", arguments=approve)["structuredContent"]["decisions"][-1]["by"]
        == ann.name
    )
    ann.until(job, lambda now: now["tasks"][0]["status"] == "succeeded")
    rpc(ben, "tasks/cancel", taskId=job["id"])
    cy.post(job, "/cancel")  # it changes nothing
    cy.http.post(f"{page}/retry")
    [question] = ann.asking(job)
    ben.post(job, "/messages", text="Be brief.").raise_for_status()
    cy.answer(job, question, "2024").raise_for_status()

    done = ann.finished(job)
    assert (done["submitted_by"], done["messages"][0]["by"]) == (ann.name, ben.name)
    assert [
        (each["type"], each["by"], each["task_id"], each["args"] or each["text"]) for each in done["decisions"]
    ] == [
        ("edit", ben.name, task, edited),
        ("reject", cy.name, task, "Not <b>yet</b>."),
        ("approve", ann.name, task, None),
        ("cancel", ben.name, None, None),
        ("retry", cy.name, None, None),
        ("message", ben.name, None, "Be brief."),
        ("answer", cy.name, question["task_id"], None),
    ]
    assert {(each["tool"], each["asked_sha256"]) for each in done["decisions"][:3]} == {
        ("publish", canonical_sha256(asked))
    }
    calls = [call for message in ann.get(job, f"/tasks/{task}")["transcript"] for call in message["tool_calls"]]
    assert [call["decision"]["by"] for call in calls] == [ben.name, cy.name, ann.name]
    told = ann.get(job, f"/tasks/{job['id']}")["transcript"]
    assert [(message["by"], message["text"]) for message in told if message["at"]] == [(ben.name, "Be brief.")]
    assert f"Sent by {ben.name}" in ann.http.get(f"{page}/tasks/{job['id']}").text

    receipt = ann.get(job, "/receipt")
    assert receipt["decisions"] == done["decisions"]
    assert receipt["digest"] == canonical_sha256({key: receipt[key] for key in ("result_sha256", "inputs", "outputs")})
    assert receipt["decisions_digest"] == canonical_sha256({key: receipt[key] for key in ("digest", "decisions")})

    shown = ann.http.get(page).text
    assert (f"<b>{cy.name}</b> rejected" in shown, "Not &lt;b&gt;yet" in shown) == (True, True)
    link = ann.post(job, "/share").json()["url"]
    for rest in ("", f"/tasks/{task}", f"/tasks/{job['id']}", "/receipt"):
        seen = owners.nobody.http.get(link + rest).raise_for_status().text
        assert [each.name for each in (ann, ben, cy) if each.name in seen] == []


def test_a_schedule_the_form_mcp_and_the_sdk_each_name_who_submitted(owners, model):
    ann = owners.new_key(team())
    schedule = ann.http.post("/v1/schedules", json={"cron": "* * * * * *", "job": plan("ask Now?")}).json()
    eventually(lambda: ann.http.get("/v1/jobs").json()["items"])
    ann.http.delete(f"/v1/schedules/{schedule['id']}")
    ann.http.post("/jobs", data={"prompt": model.script(say("Done.")).marker})
    rpc(ann, "tools/call", name="submit_job", arguments=plan("say hello"))
    script = model.script(
        use("start_async_task", subagent_type="stub", description="say x"), say("Done."), say("Done.")
    )
    ann.sdk.runs.create(ann.sdk.threads.create()["thread_id"], "supervisor", input=said(script.marker))
    jobs = eventually(lambda: found if len(found := ann.http.get("/v1/jobs").json()["items"]) == 4 else None)
    assert {job["submitted_by"] for job in jobs} == {ann.name}
    cancel_live_jobs(ann)


def test_a_viewer_of_mcp_is_offered_and_allowed_only_what_reads(our_owners):
    member, viewer = our_owners.new_key(owner := team()), our_owners.new_key(owner, "viewer")
    [request] = member.asking(job := member.plan("ask Which year?"))
    tools = [{tool["name"] for tool in rpc(who, "tools/list")["tools"]} for who in (member, viewer)]
    assert {"submit_job", "answer_request", "steer_job", "cancel_job", "retry_job"} <= tools[0] - tools[1]
    earlier = {"accept": "application/json", "mcp-protocol-version": "2025-11-25"}
    for name in tools[0] - tools[1]:
        for headers in ({}, earlier):
            result = rpc(viewer, "tools/call", headers=headers, name=name, arguments={"job_id": job["id"]})
            assert (result["isError"], "viewer" in result["content"][0]["text"]) == (True, True)
    answer = {request["id"]: {"action": "accept", "content": {"answer": "1999"}}}
    for method in ("tasks/update", "tasks/cancel"):
        assert "viewer" in rpc(viewer, method, taskId=job["id"], inputResponses=answer)["message"]
    assert rpc(viewer, "tasks/get", taskId=job["id"])["status"] == "input_required"
    seen = rpc(viewer, "tools/call", name="get_job", arguments={"job_id": job["id"]})["structuredContent"]
    assert (seen["requests"], seen["decisions"]) == ([request], [])
