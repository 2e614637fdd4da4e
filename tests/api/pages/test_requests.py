"""Approvals and questions in a real browser: one gesture decides one request, and what was decided can be seen."""

import json

from playwright.sync_api import expect

from tests.support.model import say, use

APPROVE = {"decisions": [{"type": "approve"}]}
REFRESH_LATER = """() => {
    const later = Date.now() + 20_000;
    Date.now = () => later;
    document.dispatchEvent(new Event("visibilitychange"));
}"""
STOP_THE_CLOCK = "() => { const now = Date.now(); Date.now = () => now; }"
"""An answered card stays for some seconds. Playwright's own clock would outlast the test, in the shared profile."""


def publishing(model, step, *before):
    return model.script(*before, use("publish", name=step.name), say("Done.")).marker


def test_a_double_click_decides_one_request_and_a_new_one_goes_last(tab, jobs, model):
    hold, late, first, second = (jobs.step() for _ in range(4))
    tasks = [publishing(model, late, use("hold", name=hold.name)), publishing(model, first), publishing(model, second)]
    job = jobs.plan(*tasks, worker="researcher")
    jobs.asking(job, 2)
    page = tab.open(job)
    cards = page.locator(".request")
    top, below = (first, second) if first.name in cards.first.inner_text() else (second, first)
    place = cards.nth(1).bounding_box()
    hold.open()
    expect(cards).to_contain_text([top.name, below.name, late.name])

    button = cards.first.get_by_role("button").bounding_box()
    tab.click("Approve and go on", cards.first)
    expect(cards.first.get_by_role("heading")).to_have_text("Approved")
    for count in (2, 1):  # the rest of a double-click, and a slower second click
        page.mouse.move(button["x"] + 9, button["y"] + 9)
        page.mouse.down(click_count=count)
        page.mouse.up(click_count=count)
    top.begun()
    assert (len(jobs.get(job)["requests"]), below.times, late.times) == (2, 0, 0)
    assert cards.nth(1).bounding_box() == place
    tab.accessible()

    cards.nth(1).get_by_role("button").press("Enter")
    expect(cards.nth(1).get_by_role("heading")).to_have_text("Approved")
    expect(cards.nth(1).locator(":focus")).to_have_count(1)
    page.keyboard.press("Enter")
    below.begun()
    assert (len(jobs.get(job)["requests"]), late.times) == (1, 0)


def test_the_transcript_shows_each_decision_and_the_arguments_that_ran(tab, jobs, model):
    asked, edited, refused, approved = (jobs.step() for _ in range(4))
    calls = [use("publish", name=step.name) for step in (asked, refused, approved)]
    script = model.script(use("ls", path="/") + calls[0] + calls[1] + calls[2], say("Done."))
    job = jobs.submit(script.marker)
    page = tab.open(job)
    first, second, third = (page.locator(".decision").nth(number) for number in range(3))
    first.get_by_role("radio", name="Edit").check()
    first.get_by_label("Arguments").fill('{"name": ')
    second.get_by_role("radio", name="Reject").check()
    second.get_by_label("What to tell the agent").fill("Not on a Friday.")
    tab.click("Send 3 decisions")
    expect(third.locator(".fault")).to_have_count(1)
    third.get_by_role("radio", name="Approve").check()
    tab.tolerate("422")
    tab.click("Send 3 decisions")
    expect(first.locator(".fault")).to_contain_text("not valid JSON")
    first.get_by_label("Arguments").fill(json.dumps({"name": edited.name}))
    tab.click("Send 3 decisions")
    tab.shows("Succeeded")
    assert (asked.times, edited.times, refused.times, approved.times) == (0, 1, 0, 1)
    assert "Not on a Friday." in script.calls[-1].text

    tab.open(job, f"/tasks/{job['id']}")
    expect(page.locator(".by-assistant .step > summary")).to_contain_text(
        [
            "ls",
            f"publish Approved with edits {edited}",
            f"publish Rejected {refused} Not on a Friday.",
            f"publish Approved {approved} → logged {approved}",
        ]
    )
    expect(page.locator(".decided")).to_have_count(3)
    assert "hitl" not in page.content()
    [turn] = [each for each in jobs.get(job, f"/tasks/{job['id']}")["transcript"] if each["tool_calls"]]
    assert turn["tool_calls"][1]["decision"]["args"] == {"name": edited.name}


def test_the_refusal_of_a_late_rejection_stays(tab, jobs, model):
    job = jobs.submit(publishing(model, jobs.step()))
    [request] = jobs.asking(job)
    page = tab.open(job)

    def approve_first(route):
        jobs.answer(job, request, APPROVE)
        route.continue_()

    page.route("**/requests/*", approve_first)
    tab.tolerate("409")
    page.get_by_role("radio", name="Reject").check()
    tab.click("Reject and go on")
    tab.shows("Succeeded")
    expect(page.locator(".request .refusal")).to_contain_text("someone answered first")
    with page.expect_response(f"**/jobs/{job['id']}"):
        page.evaluate(REFRESH_LATER)
    expect(page.locator(".request h2")).to_have_text("Approved")
    expect(page.locator(".request .refusal")).to_be_visible()


def test_a_task_is_answered_on_its_own_page_and_a_visitor_is_asked_nothing(tab, jobs):
    job = jobs.plan("ask מתי מסתיימת השכירות?", "ask Another?", inputs={"a.txt": "השכירות מסתיימת בחודש מרץ."})
    request = next(each for each in jobs.asking(job, 2) if each["value"] != "Another?")
    page = tab.page
    page.goto(jobs.post(job, "/share").json()["url"])
    expect(page.locator("#sentence")).to_have_text("Waiting for its owner to answer 2 questions.")
    tab.open(job, "/source/a.txt")
    expect(page.locator("#L1 code")).to_have_css("direction", "rtl")

    tab.open(job, f"/tasks/{request['task_id']}")
    page.get_by_label("Your answer").fill("במרץ")
    for place in (".asked", "textarea"):
        expect(page.locator(place)).to_have_css("direction", "rtl")
    page.evaluate(STOP_THE_CLOCK)
    tab.click("Send the answer")
    expect(page.locator("[id^=result-]")).to_contain_text("answer: במרץ")
    expect(page.locator(".request h2")).to_have_text("Answered")
