"""A job tells its webhook when it needs input and when it ends."""

import threading

import pytest

from tests.support.integrations import attempts
from tests.support.jobs import eventually


def test_a_question_and_the_end_are_each_sent_once_signed_and_retried_under_one_id(jobs, receiver):
    inbox = receiver.inbox(500, 204)
    job = jobs.plan("ask Which year?", webhook=inbox.url, metadata={"order": "Zürich"})
    attempts(jobs, job, 2)
    asked = inbox.received[1].event
    jobs.answer(job, asked["data"]["requests"][0], 1999)

    tried = attempts(jobs, job, 3)

    ids = [each.headers["webhook-id"] for each in inbox.received]
    assert ids == [each["id"] for each in tried]
    assert ids[0] == ids[1] != ids[2]
    assert [(each["event"], each["status_code"], each["error"]) for each in tried] == [
        ("job.needs_input", 500, "It answered 500."),
        ("job.needs_input", 204, None),
        ("job.succeeded", 204, None),
    ]
    ended = inbox.received[2].event
    assert (asked["type"], ended["type"]) == ("job.needs_input", "job.succeeded")
    assert (ended["data"]["id"], ended["data"]["url"]) == (job["id"], job["url"])
    assert (ended["data"]["result"]["text"], ended["data"]["metadata"]) == ("answer: 1999", {"order": "Zürich"})


@pytest.mark.parametrize(("status", "tries"), [(503, 3), (410, 1)])
def test_a_receiver_that_never_accepts_is_given_up(ours, receiver, status, tries):
    inbox = receiver.inbox(status)
    job = ours.plan("fail broken", webhook=inbox.url, limits={"task_retries": 0})

    tried = attempts(ours, job, tries)

    assert ["not be tried again" in each["error"] for each in tried] == [False] * (tries - 1) + [True]
    assert [each.event["type"] for each in inbox.received] == ["job.failed"] * tries
    assert inbox.received[0].event["data"]["error"]["code"] == "task_failed"


def test_a_receiver_that_hangs_does_not_hold_up_the_job(ours, receiver):
    let_go = threading.Event()
    inbox = receiver.inbox(lambda handler: let_go.wait(60) and handler.reply(200), 200)
    job = ours.plan("ask Anyone?", webhook=inbox.url)
    eventually(lambda: inbox.received)

    assert ours.post(job, "/cancel").json()["status"] == "cancelled"
    assert ours.get(job)["webhook_attempts"] == []

    let_go.set()
    assert [each["event"] for each in attempts(ours, job, 2)] == ["job.needs_input", "job.cancelled"]


def test_a_target_that_is_not_allowed_is_refused_at_submit(jobs, receiver):
    target = receiver.inbox(origin="https://localhost").url

    response = jobs.http.post("/v1/jobs", json={"prompt": "Refused hook.", "webhook": target})

    assert response.status_code == 422
    assert "loopback or private" in response.json()["detail"]
    assert jobs.http.get("/v1/jobs", params={"q": "Refused hook"}).json()["items"] == []
