"""A job tells its channels when it needs input and when it ends."""

import pytest

from tests.support.integrations import attempts, body, remove


def test_mail_is_sent_under_langgraph_dev(official_owners, mailbox):
    job = official_owners.member("ann").plan("say hello", notify=["mail"])
    assert mailbox.about(job, 1)[0]["subject"] == "Succeeded: A job."


@pytest.mark.parametrize("owners", ["ours"], indirect=True)
def test_mail_tells_of_a_question_and_of_the_end_and_is_tried_again(jobs, mailbox, receiver):
    inbox = receiver.inbox()
    job = jobs.plan("ask Which year?", prompt=f"Zürich, greylisted {jobs.step()}", notify=["mail"], webhook=inbox.url)
    [asked] = mailbox.about(job, 1)
    jobs.answer(job, jobs.asking(job)[0], 1999)
    _, ended = mailbox.about(job, 2)

    assert [asked["subject"], ended["subject"]] == [f"Needs input: {job['prompt']}", f"Succeeded: {job['prompt']}"]
    assert asked.get_content().splitlines() == [
        job["url"],
        "Status: Waiting for you to answer a question.",
        "Question: Which year?",
        "Submitted by: ann",
    ]
    assert "Result: answer: 1999" in ended.get_content()
    tried = [(each["event"], bool(each["error"])) for each in attempts(jobs, job, 6) if each["channel"] == "mail"]
    assert tried == [(event, failed) for event in ("job.needs_input", "job.succeeded") for failed in (True, False)]
    assert [each.event["type"] for each in inbox.received] == ["job.needs_input", "job.succeeded"]


def test_a_channel_that_is_down_is_given_up_alone_and_no_url_is_shown(ours, mailbox):
    asked = body("0 0 29 2 *", "fail broken")
    asked["job"] |= {"notify": ["down", "mail", "mail"], "limits": {"task_retries": 0}}
    schedule = ours.http.post("/v1/schedules", json=asked).json()
    job = ours.http.post(f"/v1/schedules/{schedule['id']}/run").json()

    tried = attempts(ours, job, 4)

    assert [each["subject"] for each in mailbox.about(job, 1)] == ["Failed: On time."]
    assert ["not be tried again" in each["error"] for each in tried if each["channel"] == "down"] == [
        False,
        False,
        True,
    ]
    unknown, typo = (ours.http.post("/v1/jobs", json={"prompt": "x", "notify": [name]}) for name in ("pager", "typo"))
    assert (unknown.status_code, typo.status_code) == (422, 422)
    assert "no channel named 'pager'. Those in TOWPATH_NOTIFY are: mail, down, typo." in unknown.json()["detail"]
    places = [ours.path(job), f"/jobs/{job['id']}", "/jobs/new", f"/schedules/{schedule['id']}"]
    shown = [ours.http.get(place).raise_for_status().text for place in places]
    assert all("down" in text for text in [*shown, ours.host.log])
    assert not any("hidden-token" in text for text in [*shown, typo.text, ours.host.log])
    remove(ours, schedule)
