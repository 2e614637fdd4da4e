"""A citation leads to the lines and the page that it quotes, and a file that was not read says so."""

import json

from playwright.sync_api import expect

from tests.store.reading.samples import drawn, pdf
from tests.support.model import use

LEASE = pdf(*(drawn(72, 700, text) for text in ("Cover", "The mooring ends in March.", "Signed")))


def test_a_citation_opens_its_page_beside_its_text(jobs, model, tab):
    cited = {"path": "lease.pdf", "line": 1, "quote": "mooring ends in March"}
    script = model.script(use("submit_result", text="In March.", citations=[cited]))
    spec = json.dumps({"prompt": script.marker})
    job = jobs.http.post("/v1/jobs", data={"spec": spec}, files={"files": ("lease.pdf", LEASE)}).json()
    assert jobs.finished(job)["result"]["citations"] == [cited | {"line": 4, "page": 2}]

    page, source = tab.page, f"/jobs/{job['id']}/source/lease.pdf"
    page.goto(f"{jobs.host.url}/jobs/{job['id']}")
    page.get_by_text("Page 2 · Line 4").click()
    expect(page.locator(".quoted code")).to_have_text("The mooring ends in March.")
    image = page.get_by_alt_text("Page 2 of lease.pdf")
    expect(image).to_have_js_property("naturalHeight", 1568)
    text = page.locator(".lines").bounding_box()
    assert image.bounding_box()["x"] >= text["x"] + text["width"]
    page.get_by_text("Next page").click()
    expect(page.locator(".lines code")).to_have_text(["[Page 3]", "Signed"])

    tag = jobs.http.get(source, params={"image": 2}).headers["etag"]
    assert jobs.http.get(source, params={"image": 2}, headers={"If-None-Match": tag}).status_code == 304
    assert "The last is 3" in jobs.http.get(source, params={"image": 4}).text
    assert "There is no line 99" in jobs.http.get(source, params={"line": 99}).text


def test_each_citation_opens_its_own_lines_of_its_own_file_and_an_unread_file_says_why(jobs, model, tab):
    inputs = {
        "lease.txt": "Terms\nNotice is\nninety days.\nRent is due.\nSigned\n",
        "old lease.txt": "Old\nThirty days.\n",
    }
    quotes = {"Notice is ninety days.": ["Notice is", "ninety days."], "\nRent is due.\n": ["Rent is due."]}
    cited = [{"path": "lease.txt", "line": 1, "quote": quote} for quote in quotes]
    script = model.script(use("submit_result", text="It was shorter in old lease.txt:2.", citations=cited))
    spec = json.dumps({"prompt": script.marker, "inputs": inputs})
    job = jobs.http.post("/v1/jobs", data={"spec": spec}, files={"files": ("scan.bin", bytes(range(256)))}).json()
    page = tab.open(jobs.finished(job))
    expect(page.locator("#inputs li", has_text="scan.bin").get_by_text("It is not text")).to_be_visible()

    links = [*page.locator("#result .quotes a").all(), page.locator("#result a.cite")]
    for link, lines in zip(links, [*quotes.values(), ["Thirty days."]], strict=True):
        link.click()
        expect(page.locator(".quoted code")).to_have_text(lines)
        page.go_back()
