"""What people come to the pages for, in a real browser against a real server."""

import json
import re
import zipfile

from playwright.sync_api import expect

from tests.support.integrations import remove
from tests.support.jobs import eventually
from tests.support.model import refuse, say, start, use

CONTRACT = "Acme supplies rope.\nThe term renews each year.\nNotice is 60 days.\n"


def test_a_job_goes_from_the_form_through_an_approval_and_a_restart_to_its_download(tab, jobs, model, tmp_path):
    reading, approved = jobs.step(), jobs.step()
    citation = {"path": "a b.md", "line": 2, "quote": "The term renews each year."}
    script = model.script(
        start("stub", f"wait {reading}\nsay It renews."),
        say("Waiting."),
        use("publish", name=approved.name),
        use("write_file", file_path="/outputs/報告.html", content="<h1>Renews</h1>"),
        use("submit_result", text="It **renews** (`a b.md:2`).", files=["/outputs/報告.html"], citations=[citation]),
    )
    (tmp_path / "a b.md").write_text(CONTRACT)
    page = tab.page
    tab.go("/")
    page.get_by_role("link", name="New job").click()
    page.get_by_label("What should be done?").fill(f"Does it renew? {script.marker}")
    page.get_by_label("Files Choose them").set_input_files(tmp_path / "a b.md")
    tab.click("Start the job")

    expect(page.locator("#sentence")).to_have_text("1 task running, 0 of 1 done.")
    page.evaluate("window.neverReloaded = true")
    eventually(lambda: len(script.calls) == 2)
    reading.open()
    tab.shows("Needs input")
    expect(page.locator("#sentence")).to_have_text("Waiting for you to approve publish.")
    expect(page).to_have_title(re.compile("^Needs input"))

    tab.tolerate("net::ERR_")
    jobs.host.kill()
    expect(page.locator("#offline")).to_contain_text("Reconnecting")
    tab.click("Approve and go on")
    expect(page.locator(".request .refusal")).to_contain_text("Cannot reach the server")
    jobs.host.start()
    expect(page.locator("#offline")).to_be_empty()
    tab.click("Approve and go on")
    tab.shows("Succeeded")
    assert (approved.times, page.evaluate("window.neverReloaded")) == (1, True)
    expect(page.locator("#result strong")).to_have_text("renews")
    expect(page.locator("#checks")).to_contain_text("citations")
    tab.accessible()

    def downloaded(link):
        with page.expect_download() as download:
            link.click()
        return download.value

    report = downloaded(page.get_by_role("link", name="Download 報告.html"))
    assert (report.suggested_filename, report.path().read_text()) == ("報告.html", "<h1>Renews</h1>")
    with zipfile.ZipFile(downloaded(page.get_by_role("link", name="Download as a zip")).path()) as archive:
        assert {name: archive.read(name) for name in archive.namelist()} == {"outputs/報告.html": b"<h1>Renews</h1>"}
    receipt = json.loads(downloaded(page.locator("#receipt a")).path().read_text())
    expect(page.locator("#receipt")).to_contain_text(receipt["digest"])

    page.locator("#result a.cite").click()
    expect(page.locator(".quoted code")).to_have_text("The term renews each year.")
    tab.accessible()


def test_an_update_keeps_scroll_open_sections_focus_and_half_typed_text(tab, jobs, model):
    step, last = jobs.step(), jobs.step()
    script = model.script(say("Done."))
    tasks = [f"wait {step}\nprogress 7\nwait {last}", *(f"say {number}" for number in range(12))]
    job = jobs.plan(*tasks, prompt=script.marker, synthesize=True)
    page = tab.open(job)
    row = tab.task(f"wait {step}")
    expect(page.locator("#sentence")).to_have_text("1 task running, 12 of 13 done.")
    expect(row.locator(".transcript")).to_contain_text("progress 7")
    box = page.get_by_label("Message to the supervisor")
    box.press_sequentially("Leave out")
    top = box.bounding_box()["y"]
    assert page.evaluate("scrollY") > 0

    step.open()
    expect(row.locator("> summary")).to_contain_text("7/10")
    page.keyboard.type(" 2019.")
    expect(box).to_have_value("Leave out 2019.")
    expect(row).to_have_attribute("open", "")
    assert abs(box.bounding_box()["y"] - top) < 2

    page.keyboard.press("Control+Enter")
    expect(page.locator("#messages")).to_contain_text("Leave out 2019.")
    expect(box).to_have_value("")
    last.open()
    tab.shows("Succeeded")
    assert any("Leave out 2019." in call.text for call in script.calls)


def test_an_open_transcript_follows_its_task(tab, jobs, model):
    first, second = jobs.step(), jobs.step()
    script = model.script(use("hold", name=first.name), say("Halfway.") + use("hold", name=second.name), say("Found."))
    tab.open(jobs.plan(f"Look. {script.marker}", worker="researcher"), "?show=active")
    row = tab.task("Look.")
    expect(row.locator(".transcript")).to_contain_text(first.name)
    first.open()
    expect(row.locator(".transcript")).to_contain_text("Halfway.")
    tab.accessible()
    second.open()
    expect(row.locator("[id^=result-]")).to_contain_text("Found.")
    row.get_by_role("link", name="Open as a page").click()
    expect(tab.page.get_by_role("heading", level=1)).to_contain_text("Look.")
    expect(tab.page.locator("main")).not_to_contain_text("task-result.md")
    tab.accessible()


def test_the_page_polls_when_the_stream_is_blocked(tab, jobs):
    step = jobs.step()
    tab.tolerate("net::ERR_")
    tab.page.route("**/events", lambda route: route.abort())
    job = jobs.plan(f"wait {step}")
    tab.open(job)
    jobs.post(job, "/cancel")
    tab.shows("Cancelled")
    step.open()
    jobs.post(job, "/retry")
    tab.shows("Succeeded")


def test_one_task_is_cancelled_and_retried_and_errors_are_filtered(tab, jobs, model):
    slow, other = jobs.step(), jobs.step()
    script = model.script(say("Done."))
    tasks = (f"wait {slow}", f"wait {other}", "fail The disk is full")
    page = tab.open(jobs.plan(*tasks, prompt=script.marker, synthesize=True, limits={"task_retries": 0}))
    page.get_by_role("link", name="Errors 1").click()
    expect(page.locator(".task b")).to_have_text(["Supervisor", "fail The disk is full"])
    expect(page.locator("#sentence")).to_have_text("2 tasks running, 1 of 3 done (1 failed).")
    expect(page.locator(".figures")).to_contain_text("Tasks succeeded0 / 3")
    page.get_by_role("link", name="All 3").click()
    row = tab.task(f"wait {slow}")
    tab.click("Cancel this task", row)
    expect(row.locator("> summary")).to_contain_text("The user cancelled it.")
    slow.open()
    tab.click("Retry this task", row)
    expect(row.locator("> summary .status")).to_have_text("Succeeded")
    expect(row.locator("> summary .at-retry")).to_have_count(1)

    tab.menu("Cancel")
    tab.click("Cancel the job")
    tab.shows("Cancelled")
    tab.menu("Delete")
    address = page.url
    tab.tolerate("404")
    tab.click("Delete the job")
    expect(page).to_have_url(f"{jobs.host.url}/jobs")
    assert jobs.http.get(address).status_code == 404


def test_a_job_over_budget_is_retried_with_a_higher_limit(tab, jobs, model):
    script = model.script(use("ls", path="/"), use("ls", path="/"), say("Done."))
    page = tab.open(jobs.submit(script.marker, limits={"max_tokens": 20}))
    tab.shows("Failed")
    expect(page.locator("#gauge-max_tokens")).to_contain_text("of 20")
    tab.accessible()
    tab.tolerate("409")
    tab.click("Retry the job")
    expect(page.locator("#retry .fault")).to_contain_text("higher limit")
    page.get_by_label("max_tokens").fill("5000")
    tab.click("Retry the job")
    tab.shows("Succeeded")
    expect(page.locator("#gauge-max_tokens")).to_contain_text("of 5k")


def test_a_finished_page_picks_up_a_retry_from_elsewhere(tab, jobs, model):
    script = model.script(refuse(401, "Bad key."), say("Done."))
    job = jobs.finished(jobs.submit(script.marker), "failed")
    with tab.page.expect_response("**/events"):
        page = tab.open(job)
    expect(page.locator("main")).to_contain_text("Bad key.")
    jobs.post(job, "/retry")
    tab.shows("Succeeded")


def test_everything_works_with_no_javascript(tabs, jobs, model, tmp_path):
    tab = tabs(jobs.host.url, "no script")
    script = model.script(use("ask", question="Which year?"), say("Done."))
    (tmp_path / "a.md").write_text(CONTRACT)
    page = tab.page
    tab.go("/jobs/new")
    page.get_by_label("What should be done?").fill(script.marker)
    page.get_by_label("Files Choose them").set_input_files(tmp_path / "a.md")
    tab.click("Start the job")
    expect(page.locator("#status")).to_be_visible()
    job = {"id": page.url.rpartition("/")[2]}
    jobs.asking(job)
    page.reload()
    page.get_by_label("Your answer").fill("2024\nand 2025")
    tab.click("Send the answer")
    jobs.finished(job)
    assert script.calls[-1].tool_results == ["The user said: 2024\nand 2025"]
    page.reload()
    tab.shows("Succeeded")
    expect(page.locator("#inputs")).to_contain_text("a.md")
    tab.task("Supervisor").get_by_role("link", name="Open the transcript").click()
    expect(page.locator(".transcript")).to_contain_text("Which year?")


def test_a_schedule_is_created_inspected_paused_run_and_deleted(tab, jobs, tmp_path):
    for left_over in jobs.http.get("/v1/schedules").json()["items"]:
        remove(jobs, left_over)
    (tmp_path / "a.md").write_text("Café", encoding="utf-16")
    page = tab.page
    tab.go("/schedules")
    page.get_by_role("link", name="Create a schedule").click()
    page.get_by_label("What should be done?").fill("Sum up the year.")
    page.get_by_label("Files Choose them").set_input_files(tmp_path / "a.md")
    page.get_by_text("Workers, checks and notifications").click()
    page.get_by_role("checkbox", name="mail").check()
    page.get_by_label("cron").fill("at nine")
    page.get_by_label("Time zone").fill("europe/paris")
    tab.tolerate("422")
    tab.click("Create the schedule")
    expect(page.get_by_label("cron")).to_have_attribute("aria-invalid", "true")
    page.get_by_label("cron").fill("0 9 29 2 *")
    tab.click("Create the schedule")
    expect(page.locator("#schedules")).to_contain_text(re.compile("Sum up the year.*09:00.*Europe/Paris", re.DOTALL))
    assert [each["job"]["inputs"] for each in jobs.http.get("/v1/schedules").json()["items"]] == [{"a.md": "Café"}]
    tab.accessible()

    page.get_by_role("link", name="Sum up the year.").click()
    expect(page.locator("#times li")).to_contain_text(["-02-29 09:00:00 CET"] * 5)
    expect(page.locator("#side")).to_contain_text(re.compile("a.md.*10 B.*Tasks at once16.*Notifiesmail", re.DOTALL))
    tab.menu("Pause")
    tab.click("Pause the schedule")
    expect(page.get_by_role("heading", name="Paused")).to_be_visible()
    expect(page.locator("#times li")).to_have_count(0)
    address = page.url
    tab.menu("Run now")
    tab.click("Start a job")
    expect(page.locator("#status")).to_be_visible()
    started = page.url.rpartition("/")[2]
    page.goto(address)
    expect(page.locator("#recent li")).to_contain_text([started[:8]])
    tab.menu("Resume")
    tab.click("Resume the schedule")
    expect(page.locator("#times li")).to_have_count(5)
    tab.accessible()
    tab.menu("Delete")
    tab.tolerate("404")
    tab.click("Delete the schedule")
    expect(page.get_by_role("heading", name="No schedules yet")).to_be_visible()
