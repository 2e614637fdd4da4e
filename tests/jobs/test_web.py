"""Jobs that cite pages of a site which the test runs on loopback."""

import hashlib
import re
from datetime import UTC, datetime

import pytest

from tests.store.reading.samples import drawn, pdf
from tests.support.model import say, start, use
from tests.support.receiver import page
from towpath_store.receipts import canonical_sha256

pytestmark = pytest.mark.embedded

HTML = "<h1>Tolls</h1><script>steal()</script><p>A boat pays <b>12 pounds</b> a day.</p><p>&lt;script&gt;shown()</p>"
TRUE, FALSE = "A boat pays 12 pounds a day.", "A boat pays 15 pounds a day."


def page_in(text):
    return re.search(r"web/127[\w.-]+\w", text)[0]


def test_a_report_cites_a_page_that_a_task_fetched_and_a_false_quote_of_it_is_refused(jobs, model, receiver):
    site = receiver.inbox(page(HTML), page(f"<p>{FALSE}</p>"))
    worker = model.script(use("fetch_url", url=site.url), lambda call: say(f"See {page_in(call.tool_results[0])}"))

    def supervise(call):
        if call.turn == 0:
            return start("researcher", worker.marker)
        if "[Task outcomes" not in call.text:
            return say("Waiting.")
        if "was fetched" not in call.text:
            return use("fetch_url", url=site.url) + use("grep", pattern="12 pounds")
        quote = TRUE if "Your result was refused" in call.text else FALSE
        cited = {"path": f"/{page_in(call.text)}", "line": 1, "quote": quote}
        return use("submit_result", text="It costs little.", citations=[cited])

    supervisor, began = model.script(supervise), datetime.now(UTC).replace(microsecond=0)
    job = jobs.finished(jobs.submit(supervisor.marker, web=True))
    path, receipt = page_in(worker.calls[-1].text), jobs.get(job, "/receipt")

    assert f"{path}:1: the quote {FALSE!r} is not there" in supervisor.calls[-1].text
    assert f"/{path}" in supervisor.calls[-1].tool_results
    assert job["result"]["verdict"] == "passed"
    assert job["result"]["citations"] == [{"path": path, "line": 3, "quote": TRUE, "url": site.url}]
    assert len(site.received) == 1

    assert jobs.http.get(jobs.path(job, f"/files/{path}")).text == HTML
    at = receipt["web"][path]["fetched_at"]
    assert began <= datetime.fromisoformat(at) <= datetime.now(UTC)
    sha256 = hashlib.sha256(HTML.encode()).hexdigest()
    assert receipt["web"] == {path: {"url": site.url, "fetched_at": at, "sha256": sha256}}
    assert (receipt["inputs"], receipt["outputs"]) == ({}, {})
    bound = {key: receipt[key] for key in ("result_sha256", "inputs", "outputs", "web")}
    assert receipt["digest"] == canonical_sha256(bound)

    shown = jobs.http.get(f"/jobs/{job['id']}/source/{path}?line=3").text
    assert f'href="{site.url}"' in shown
    assert f'datetime="{datetime.fromisoformat(at).isoformat()}"' in shown
    assert TRUE in shown
    assert "shown()" in shown
    assert not re.search(r"<script>s", shown)
    original = jobs.http.get(f"/jobs/{job['id']}/files/{path}")
    assert original.headers["content-disposition"].startswith("attachment")
    assert f"/source/{path}?line=3" in jobs.http.get(f"/jobs/{job['id']}").text
    assert site.url in jobs.http.get(f"/jobs/{job['id']}/files?folder=web").text


def test_a_pdf_is_cited_in_the_text_and_by_its_url_in_a_follow_up_that_outlives_the_first_job(ours, model, receiver):
    site = receiver.inbox(page(pdf(drawn(72, 700, "The cover."), drawn(72, 700, TRUE)), "application/pdf"))
    first = model.script(
        use("fetch_url", url=site.url),
        say(f'/web/invented.html:1 "{TRUE}"'),
        lambda call: say(f'{page_in(call.text)}:1 "{FALSE}"'),
        lambda call: say(f'{page_in(call.text)}:1 "{TRUE}"'),
    )
    job = ours.finished(ours.submit(first.marker, web=True))
    [citation] = job["result"]["citations"]
    assert "no readable input file or fetched page" in first.calls[2].text
    assert "is not there" in first.calls[3].text
    assert (citation["page"], citation["url"], citation["quote"]) == (2, site.url, TRUE)

    second = model.script(use("submit_result", text="Yes.", citations=[{"path": site.url, "line": 1, "quote": TRUE}]))
    later = ours.finished(ours.submit(second.marker, after=job["id"]))
    assert later["result"]["citations"] == [citation]
    assert ours.get(later, "/receipt")["web"] == ours.get(job, "/receipt")["web"]
    ours.http.delete(ours.path(job)).raise_for_status()
    assert TRUE in ours.get(later, f"/text/{citation['path']}")["text"]


def test_a_planned_worker_fetches_and_a_refusal_is_a_message(ours, model, receiver):
    worker = model.script(use("fetch_url", url=receiver.inbox(404).url), say("There is no such page."))
    ours.finished(ours.plan(worker.marker, worker="researcher", web=True))
    assert worker.calls[1].tool_results[0].endswith("was not fetched: the site answered 404 Not Found.")
    assert f"Sites allowed: {receiver.site}" in worker.calls[0].text


def test_web_is_refused_where_it_would_not_be_honoured(ours, keyless):
    table = {"map": {"schema": {"properties": {"label": {}}}}, "inputs": {"a.md": "A."}}
    for server, spec, why in [(keyless, {}, "TOWPATH_WEB_ALLOW"), (ours, table, "no agent that could call it")]:
        response = server.http.post("/v1/jobs", json={"prompt": "Go.", "web": True, **spec})
        assert response.status_code == 422
        assert re.match(f"`web` .*{why}", response.json()["detail"])
    assert 'name="web"' in ours.http.get("/jobs/new").text
    assert 'name="web"' not in keyless.http.get("/jobs/new").text
