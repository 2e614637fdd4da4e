"""Forms in a real browser: what is wrong is shown where it is, and each control does what it says."""

import uuid

from playwright.sync_api import expect

from tests.support.agents import is_summary
from tests.support.jobs import eventually
from tests.support.model import refuse, say, start, use


def test_every_wrong_field_is_opened_marked_and_explained(tab):
    page = tab.go("/jobs/new")
    tab.click("Start the job")
    expect(page.locator("[name=prompt][aria-invalid]")).to_be_focused()
    page.get_by_label("What should be done?").fill("A job.")
    expect(page.locator(".fault")).to_have_count(0)

    wrong = {"output_schema": "{", "webhook": "ftp://x", "metadata": "team", "max_tokens": "-1", "max_tasks": "lots"}
    for fold in page.locator("form summary").all():
        fold.click()
    for name, text in wrong.items():
        page.locator(f"form [name={name}]").fill(text)
    for fold in page.locator("form summary").all():
        fold.click()
    tab.tolerate("422")
    tab.click("Start the job")
    expect(page.locator("[name=output_schema]")).to_be_focused()
    assert page.locator("[aria-invalid]:visible").evaluate_all("all => all.map(each => each.name)") == list(wrong)
    expect(page.locator("[aria-invalid] + .fault")).to_contain_text(
        ["not valid JSON", "http", "KEY=VALUE", "greater than 0", "valid integer"]
    )
    tab.accessible()


def test_a_start_whose_answer_was_lost_leads_to_its_job_and_goes_on(tab, jobs, model):
    marker = model.script(say("Done."), strict=False).marker
    page = tab.go("/jobs/new")

    def lose_the_answer(route):
        route.fetch(max_redirects=0)
        route.abort()

    page.route("**/jobs", lose_the_answer, times=1)
    tab.tolerate("net::ERR_", "422")
    for prompt, told in (("First", "Cannot reach the server"), ("Second", "did go through")):
        page.get_by_label("What should be done?").fill(f"{prompt} {marker}")
        tab.click("Start the job")
        expect(page.locator("main .refusal")).to_contain_text(told)
    [first] = jobs.http.get("/v1/jobs", params={"q": marker}).json()["items"]
    expect(page.get_by_role("link", name="open that job")).to_have_attribute("href", f"/jobs/{first['id']}")
    tab.click("Start the job")
    expect(page.get_by_role("heading", level=1)).to_have_text(f"Second {marker}")


def test_a_retry_says_what_it_restarts_and_a_cleared_limit_is_what_it_shows(tab, jobs):
    step = jobs.step()
    tasks = [f"wait {step}\nsay {word}" for word in ("one", "two", "three")]
    job = jobs.plan(*tasks, limits={"max_cost_usd": 5, "max_tokens": 900})
    step.begun(3)
    jobs.post(job, f"/tasks/{jobs.get(job)['tasks'][0]['id']}/cancel")
    jobs.post(job, "/cancel")
    page = tab.open(job)
    expect(page.locator("#retry")).to_contain_text("1 cancelled task will stay cancelled.")
    page.get_by_text("Change the limits").click()
    for name, shown in (("max_cost_usd", "No limit"), ("max_tokens", "50000000")):
        page.get_by_label(name).clear()
        expect(page.get_by_label(name)).to_have_attribute("placeholder", shown)
    tab.click("Retry the job and 2 tasks")
    tab.shows("Running")
    now = jobs.get(job)
    assert (now["limits"]["max_cost_usd"], now["limits"]["max_tokens"]) == (None, 50_000_000)
    assert [task["status"] == "cancelled" for task in now["tasks"]] == [True, False, False]

    jobs.post(job, "/cancel")
    step.open()
    tab.open(job, f"/tasks/{now['tasks'][1]['id']}")
    expect(page.locator("#part form")).to_contain_text("The job goes on too, without 2 other tasks.")
    tab.click("Retry this task")
    eventually(lambda: jobs.get(job)["status"] != "cancelled")
    assert jobs.finished(job)["result"]["text"] == "(Task 1 was cancelled.)\n\ntwo\n\n(Task 3 was cancelled.)"


def test_compact_now_says_what_came_of_it_and_a_half_typed_message_outlasts_the_job(tab, jobs, model):
    step, summaries = jobs.step(), [refuse(400, "No summary today."), say("In short.")]
    turns = [say("Ropes. " * 2000) + use("ls", path="/"), start("stub", f"wait {step}"), say("Waiting."), say("Done.")]
    script = model.script(lambda call: (summaries if is_summary(call) else turns).pop(0), strict=False)
    job = jobs.parked(jobs.submit(script.marker))
    page = tab.open(job)
    for outcome in ("The compaction failed", "Compacted as asked."):
        tab.click("Compact now")
        expect(page.locator("#compaction-request")).to_contain_text(outcome)
    page.get_by_label("Message to the supervisor").fill("And one more th")
    jobs.post(job, f"/tasks/{job['tasks'][0]['id']}/cancel")
    tab.shows("Succeeded")
    assert "The user cancelled it." in script.calls[-1].text
    expect(page.get_by_label("Message to the supervisor")).to_have_value("And one more th")
    expect(page.locator("#steer")).to_contain_text("this was not sent")


def test_compact_now_says_when_there_is_nothing_to_compact(tab, jobs):
    page = tab.open(jobs.parked(jobs.plan(f"wait {jobs.step()}", synthesize=True)))
    tab.click("Compact now")
    expect(page.locator("#compaction-request")).to_have_text("There was nothing to compact.")


def test_time_counts_while_one_task_asks_and_another_works(tab, jobs):
    job = jobs.plan("ask Why?", f"wait {jobs.step()}", limits={"max_seconds": 3})
    page = tab.open(job)
    expect(page.locator("#sentence")).to_contain_text("ran out of time")


def test_paging_shows_each_job_once_and_search_finds_metadata(tab, jobs):
    word = uuid.uuid4().hex
    made = [jobs.plan(text, metadata={"city": f"Zürich{word}"}) for text in ("ask A?", "ask B?", "say c", "ask D?")]
    made += [jobs.plan("say e", metadata={"cities": [f"ZÜRICH{word}"]}) for _ in range(2)]
    eventually(lambda: all(jobs.get(job)["status"] in ("needs_input", "succeeded") for job in made))
    page = tab.go("/jobs?limit=2")
    page.get_by_role("searchbox").fill(f"zurich{word.upper()}")
    with page.expect_navigation():
        tab.click("Search")
    seen = page.locator(".jobs li").evaluate_all("rows => rows.map(row => row.id)")
    with page.expect_navigation():
        page.get_by_role("link", name="Older").click()
    seen += page.locator(".jobs li").evaluate_all("rows => rows.map(row => row.id)")
    assert sorted(seen) == sorted(f"job-{job['id']}" for job in made)

    tab.tolerate("404")
    tab.go("/nowhere")
    expect(page.locator("#problem")).to_have_text("There is no page at this address.")
    assert jobs.http.get("/nowhere").json() == {"detail": "Not Found"}
