"""A map's page and its form, in a real browser."""

import csv
import io
import re
import threading

from playwright.sync_api import expect

from tests.support.maps import LABEL, Labeller, reply, tickets
from tests.support.model import say

MARKUP = '<img src=x onerror="alert(1)"> **30 days**'


def test_the_grid_fills_in_and_is_filtered_paged_and_downloaded(tab, jobs, model):
    release = threading.Event()
    labeller = Labeller(model, {59: lambda call: release.wait(400) and None, 55: say("No idea.")})
    job = labeller.submit(jobs, range(1, 61))
    try:
        page = tab.open(job)
        expect(page.locator("#rows-done dd")).to_have_text("58 / 60")
        expect(page.locator("#grid tbody tr")).to_have_count(50)
        expect(page.locator("#row-0 td")).to_have_text(["00001", "Ticket 1 is about locks.", "odd"])
        page.locator("#grid").get_by_role("link", name="Next").click()
        expect(page.locator("#grid tbody tr")).to_have_count(10)
        expect(page.locator("#row-58")).to_have_class("pending")
        expect(page.locator("#rate, #time-left, #projected")).to_contain_text(["rows/", "s", "$"])
        expect(page.locator("#steer, #memory")).to_have_count(0)
        tab.accessible()
        so_far = jobs.http.get(page.get_by_role("link", name="CSV", exact=True).get_attribute("href")).text
    finally:
        release.set()
    assert [row["id"] for row in csv.DictReader(io.StringIO(so_far)) if not row["label"]] == ["00055", "00059"]
    expect(page.locator("#row-58 td").last).to_have_text("odd")
    tab.shows("Partial")
    page.get_by_label("Go to row").fill("58")
    tab.click("Go")
    expect(page.locator("#grid tbody tr")).to_have_count(3)
    page.locator("#grid").get_by_role("link", name="Failed 1").click()
    expect(page.locator("#grid tbody tr")).to_contain_text([re.compile("00055.*not one JSON object", re.DOTALL)])
    del labeller.trouble[55]
    tab.click("Retry 1 failed row")
    expect(page.locator("#no-rows")).to_have_text("No row has failed.")


def test_through_a_share_link_a_cell_is_text_and_opens_its_quote(tab, jobs, model):
    nothing = {"quote": None, "value": None}
    script = model.script(lambda call: reply(notice={"quote": MARKUP, "value": MARKUP}, law=nothing))
    wanted = {"schema": {"properties": {"notice": {"type": "string"}, "law": {"type": "string"}}}, "cite": True}
    job = jobs.finished(jobs.submit(script.marker, inputs={"a #1.txt": f"Terms\n\nGive {MARKUP}.\n"}, map=wanted))
    page = tab.go("/shared/" + jobs.post(job, "/share").json()["url"].rpartition("/")[2])
    expect(page.locator("#row-0 :is(.value, .absent)")).to_have_text(["a #1.txt", MARKUP, "not stated"])
    assert jobs.http.get(f"{page.url}/table.jsonl").json()["notice"] == MARKUP
    page.locator("#row-0 a.cited").click()
    expect(page.locator(".quoted code")).to_have_text(f"Give {MARKUP}.")
    assert "/shared/" in page.url


def test_the_form_starts_a_sample_and_its_page_starts_the_whole(tab, model):
    labeller, page = Labeller(model), tab.go("/jobs/new")
    page.get_by_label("What should be done?").fill(labeller.prompt)
    upload = {"name": "tickets.csv", "mimeType": "text/csv", "buffer": tickets(range(1, 9)).encode()}
    page.locator("input[type=file]").first.set_input_files(upload)
    page.locator("#map > summary").click()
    expect(page.locator("[name=rows]")).to_have_value("tickets.csv")
    page.locator("[name=columns]").fill("label:colour")
    page.locator("[name=sample]").fill("2")
    tab.tolerate("422")
    tab.click("Start the job")
    expect(page.locator("[name=columns] + .fault")).to_contain_text("unknown type 'colour'")
    page.locator("[name=columns]").fill("label:even,odd")
    tab.click("Start the job")
    tab.click("Do all 8")
    expect(page.locator("#rows-done dd")).to_have_text("8 / 8")
    assert list(labeller.asked.values()) == [1] * 8


def test_the_whole_of_a_sample_of_files_has_only_the_users_files(jobs, model):
    inputs = {f"{number}.md": f"Ticket {number}" for number in range(3)}
    wanted = {"inputs": inputs, "map": {"schema": LABEL, "sample": 1}, "limits": {"max_tokens": 16, "max_parallel": 1}}
    path = f"/jobs/{jobs.finished(jobs.submit(Labeller(model).script.marker, **wanted))['id']}"
    raised = dict(re.findall(r'<input name="(max_\w+)"[^>]* value="(\d+)"', jobs.http.get(path).text))
    assert raised == {"max_tokens": "57"}
    first, second = (jobs.http.post(f"{path}/whole", data=raised).headers["location"] for _ in range(2))
    assert first == second
    whole = jobs.finished({"id": first.rpartition("/")[2]})
    assert whole["rows"] == {"total": 3, "done": 3, "failed": 0, "reused": 1}


def test_each_map_of_a_plan_has_its_own_rows_and_counts(jobs, model):
    prompt, inputs = Labeller(model).prompt, {"a.csv": tickets([1, 2]), "b.csv": tickets([7, 8, 9])}
    tasks = [{"description": prompt, "map": {"rows": name, "schema": LABEL}} for name in inputs]
    job = jobs.finished(jobs.submit(inputs=inputs, tasks=tasks, synthesize=False))
    maps = [task["id"] for task in job["tasks"] if task["worker"] == "map"]
    for task, count, ticket in zip(maps, (2, 3), ("Ticket 2", "Ticket 9"), strict=True):
        grid = jobs.http.get(f"/jobs/{job['id']}?table={task}").text.partition('id="grid"')[2].partition("</section")[0]
        assert (grid.count('<tr id="row-'), f"{count}<small> / {count}<" in grid, ticket in grid) == (count, True, True)
