"""The protocol routes, as owners use them and as they must not."""

import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.access.walk import SELDOM
from tests.support.jobs import eventually
from tests.support.model import say, start
from tests.support.owners import said, status_of
from towpath_api.host.locks import lease_id
from towpath_store.gate_result import ABANDON
from towpath_store.namespaces import owner_label


def test_another_owner_cannot_read_or_run_a_thread(owners):
    alice, bob = owners.alice.sdk, owners.bob.sdk
    thread = alice.threads.create(metadata={"owner": "bob@example.com", "topic": "private"})["thread_id"]
    state = alice.runs.wait(thread, "stub", input=said("say a private word"))
    [run] = [run["run_id"] for run in alice.runs.list(thread)]
    for options in ({}, {"if_not_exists": "create"}):
        assert status_of(bob.runs.create, thread, "stub", input=said("say x"), **options) in (404, 409)
    for route in ("runs", "runs/stream", "runs/wait", "history", "state", f"runs/{run}/cancel"):
        response = owners.bob.http.post(
            f"/threads/{thread}/{route}", json={"assistant_id": "stub"} if "runs" in route else {}
        )
        assert response.status_code == 404 or response.json() == [], route
    assert status_of(bob.threads.get, thread) == status_of(bob.runs.get, thread, run) == 404
    assert status_of(bob.threads.create, thread_id=thread, if_exists="do_nothing") in (404, 409)
    assert status_of(bob.threads.copy, thread) in (404, 409)
    assert status_of(bob.threads.delete, thread) == 404
    assert bob.threads.search(metadata={"topic": "private"}) == bob.threads.search(metadata={"owner": "alice"}) == []
    alice.threads.update(thread, metadata={"owner": "bob@example.com"})
    kept = alice.threads.get(thread)
    assert (kept["metadata"]["owner"], kept["values"], len(alice.runs.list(thread))) == ("alice", state, 1)
    assert alice.threads.get_state(alice.threads.copy(thread)["thread_id"])["values"] == state


def test_runs_that_bring_their_own_thread_belong_to_the_caller(owners):
    assert owners.bob.sdk.runs.wait(None, "stub", input=said("say alone"))["messages"][-1]["content"] == "alone"
    thread = str(uuid.uuid4())
    owners.bob.sdk.runs.create(thread, "stub", input=said("say new"), if_not_exists="create")
    assert owners.bob.sdk.threads.get(thread)["metadata"]["owner"] == "bob@example.com"
    assert status_of(owners.alice.sdk.threads.get, thread) == 404


def test_changes_at_once_each_reach_their_own_thread(owners):
    def change(n):
        if n % 3 == 0:
            return sdk.threads.update(threads[n], metadata={"n": n})
        return sdk.threads.delete(threads[n]) if n % 3 == 1 else sdk.threads.prune([threads[n]])

    sdk, batch = owners.alice.sdk, {"batch": uuid.uuid4().hex}
    threads = [sdk.threads.create(metadata=batch)["thread_id"] for _ in range(30)]
    with ThreadPoolExecutor(10) as pool:
        list(pool.map(change, range(30)))
    left = {each["thread_id"]: each["metadata"]["n"] for each in sdk.threads.search(metadata=batch, limit=50)}
    assert left == {threads[n]: n for n in range(0, 30, 3)}


def test_assistants_and_crons_are_each_owners_own(owners):
    alice, bob = owners.alice.sdk, owners.bob.sdk
    [stock] = bob.assistants.search(graph_id="stub")
    mine = alice.assistants.create("stub", metadata=stock["metadata"])["assistant_id"]
    assert alice.assistants.update(mine, name="Mine")["name"] == alice.assistants.get(mine)["name"] == "Mine"
    assert bob.assistants.search(graph_id="stub") == [stock]
    assert status_of(bob.runs.create, None, mine, input=said("say x")) in (403, 404)
    assert status_of(bob.assistants.delete, stock["assistant_id"]) == 404
    alice.assistants.delete(mine)

    cron = alice.crons.create("stub", schedule=SELDOM, input=said("say x"))["cron_id"]
    assert (bob.crons.search(), [each["cron_id"] for each in alice.crons.search()]) == ([], [cron])
    assert status_of(bob.crons.delete, cron) == 404
    assert status_of(bob.crons.create_for_thread, alice.threads.create()["thread_id"], "stub", schedule=SELDOM) == 404
    alice.crons.delete(cron)


def test_each_owner_has_a_store_and_none_reaches_the_records_of_jobs(owners):
    job = owners.alice.plan("say stored")
    for who, text in ((owners.alice, "hers"), (owners.bob, "his")):
        who.sdk.store.put_item(["notes"], "one", {"text": text})
    for who, text in ((owners.alice, "hers"), (owners.bob, "his")):
        [item] = who.sdk.store.search_items([])["items"]
        assert item["value"] == who.sdk.store.get_item(["notes"], "one")["value"] == {"text": text}
        assert who.sdk.store.get_item(item["namespace"], "one")["value"] == {"text": text}
        assert who.sdk.store.list_namespaces()["namespaces"] == [item["namespace"]]
        assert who.sdk.store.list_namespaces(prefix=["*", "jobs"])["namespaces"] == []
        assert who.sdk.store.search_items(["towpath"])["items"] == []
    assert owners.bob.sdk.store.search_items(["alice"])["items"] == []
    records = ["towpath", "jobs", owner_label("alice"), job["id"], "job"]
    assert status_of(owners.alice.sdk.store.put_item, records, "verdict", {}) == 403
    assert status_of(owners.alice.sdk.store.delete_item, records, "head") == 403


def test_an_owner_reads_a_jobs_threads_and_cannot_write_them(owners):
    jobs, sdk = owners.alice, owners.alice.sdk
    job = jobs.plan("ask Ready?")
    [request] = jobs.asking(job)
    jobs.parked(job)
    [child] = jobs.children(job)
    for thread in (job["id"], child["thread_id"]):
        labels, run = sdk.threads.get(thread)["metadata"], sdk.runs.list(thread)[0]["run_id"]
        refusals = [
            status_of(sdk.runs.create, thread, "stub", command={"update": {"async_tasks": {}}}),
            status_of(sdk.runs.create, thread.upper(), "stub", input=said("say x")),
            status_of(sdk.threads.update_state, thread, said("forged")),
            status_of(sdk.threads.update, thread, metadata={"note": 1}),
            status_of(sdk.threads.copy, thread),
            status_of(sdk.threads.create, metadata=labels),
            status_of(sdk.runs.cancel, thread, run, action="rollback"),
            status_of(sdk.runs.delete, thread, run),
            status_of(sdk.crons.create_for_thread, thread, "stub", schedule=SELDOM),
        ]
        assert refusals == [403] * len(refusals)
        assert status_of(owners.bob.sdk.runs.create, thread, "stub") == 404
    assert status_of(sdk.threads.delete, job["id"]) == status_of(sdk.threads.prune, [job["id"]]) == 403
    jobs.answer(job, request, "yes")
    jobs.finished(job)


@pytest.mark.parametrize("given", [{"config": {"configurable": {"towpath": {}}}}, {"context": {"towpath": {}}}])
def test_a_run_cannot_claim_a_place_in_a_job(owners, given):
    sdk = owners.bob.sdk
    assert status_of(sdk.runs.create, None, "researcher", **given) == 403
    assert status_of(sdk.assistants.create, "researcher", **given) == 403
    assert status_of(sdk.crons.create, "researcher", schedule=SELDOM, **given) == 403


def test_nobody_can_take_a_jobs_turn(owners):
    sdk, claim = owners.bob.sdk, lease_id(str(uuid.uuid4()))
    assert status_of(sdk.threads.create, thread_id=claim) == 403
    assert status_of(sdk.runs.create, claim, "stub", if_not_exists="create") == 403
    assert status_of(sdk.threads.create, metadata={"towpath_claim": "me"}) == 403


def test_a_supervisor_started_through_the_sdk_stays_its_creators(owners, model):
    bob, step = owners.bob, owners.bob.step()
    script = model.script(start("stub", f"wait {step}"), say("Waiting."))
    thread = bob.sdk.threads.create(metadata={"parent_thread_id": "far", "subagent_name": "nested"})["thread_id"]
    bob.sdk.runs.create(thread, "nested", input=said(script.marker), metadata={"towpath_order": "far:1"})
    step.begun()
    assert owners.alice.http.get(bob.path(thread)).status_code == 404
    bob.parked(thread)
    [[park]] = bob.sdk.threads.get(thread)["interrupts"].values()
    assert status_of(bob.sdk.runs.create, thread, "nested", input={"async_tasks": {}}) == 403
    bob.sdk.runs.create(thread, "nested", command={"resume": {park["id"]: ABANDON}})
    assert [task["status"] for task in bob.finished(thread, "cancelled")["tasks"]] == ["cancelled"]


def test_a_runs_loopback_acts_as_its_owner(our_owners, model):
    script = model.script(start("stub", "say from the child"), say("Started."))
    thread = our_owners.bob.sdk.threads.create()["thread_id"]
    our_owners.bob.sdk.runs.wait(thread, "delegator", input=said(script.marker))
    [child] = our_owners.bob.children({"id": thread})
    assert (child["metadata"]["owner"], our_owners.alice.children({"id": thread})) == ("bob@example.com", [])
    eventually(lambda: "from the child" in str(our_owners.bob.sdk.threads.get(child["thread_id"])["values"]))


def test_the_header_of_studio_is_no_key(owners):
    response = owners.nobody.http.post("/threads/search", json={}, headers={"x-auth-scheme": "langsmith"})
    assert response.status_code in (401, 403)
