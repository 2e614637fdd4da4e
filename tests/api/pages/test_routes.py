"""The pages as plain HTTP: lists, refusals, hostile text, trouble, and the official host."""

import io
import re
import uuid
import zipfile

import pytest

from tests.support.jobs import eventually
from tests.support.model import say, start, use

HOSTILE = '"><script>alert(1)</script>{{7*7}}'


def page(jobs, job, rest=""):
    return jobs.http.get(f"/jobs/{job['id']}{rest}").raise_for_status().text


def listed(response):
    return re.findall(r'id="job-([0-9a-f-]+)"', response.raise_for_status().text)


def test_the_list_puts_waiting_jobs_on_top_and_filters_searches_and_pages(jobs):
    word = uuid.uuid4().hex
    waiting = jobs.plan("ask Why?", prompt=f"{word} oldest", metadata={"batch": word})
    jobs.asking(waiting)
    newer = [jobs.plan("say hi", prompt=word)["id"] for _ in range(2)]
    first = jobs.http.get("/jobs", params={"q": word, "limit": 2})
    assert listed(first) == [waiting["id"], *reversed(newer)]
    for query in (f"?q={word}&status=needs_input", f"?metadata.batch={word}", f"?q={waiting['id'][:8]}"):
        assert listed(jobs.http.get(f"/jobs{query}")) == [waiting["id"]]
    assert "No job matches" in jobs.http.get(f"/jobs?q={word}&status=cancelled").text


def test_text_from_users_and_models_stays_text_on_every_page(jobs, model):
    path = "<i>a#b?c%41.txt"
    script = model.script(
        start("stub", f"say {HOSTILE}\nask {HOSTILE}"), use("publish", name=HOSTILE) + say(HOSTILE), say(HOSTILE)
    )
    job = jobs.submit(f"{HOSTILE} {script.marker}", inputs={path: HOSTILE}, metadata={HOSTILE: HOSTILE})
    jobs.asking(job, 2)
    jobs.post(job, "/messages", text=HOSTILE)
    html = page(jobs, job)
    places = re.findall(r'href="(/jobs/[^"#]+/(?:tasks|source)/[^"#]+)"', html)
    assert len(set(places)) == 3
    for response in map(jobs.http.get, [f"/jobs/{job['id']}", "/jobs", f"/jobs?q={HOSTILE}", *places]):
        assert "&lt;script&gt;alert(1)&lt;/script&gt;{{7*7}}" in response.raise_for_status().text
        assert not re.search(r"<script>|<i>| style=", response.text)
        assert "script-src 'self'" in response.headers["content-security-policy"]


def test_a_refused_draft_is_shown_with_the_check_that_refused_it(jobs, model):
    false = [{"path": "a.md", "line": 1, "quote": "It never renews."}]
    script = model.script(use("submit_result", text="A *bold* claim.", citations=false))
    html = page(jobs, jobs.finished(jobs.submit(script.marker, inputs={"a.md": "It renews."}), "failed"))
    assert re.search(r"Refused, not delivered.*A <em>bold</em> claim.*a\.md:1: the quote", html, re.DOTALL)
    assert 'id="receipt"' not in html


def test_the_plan_and_a_compaction_with_its_history_are_shown(jobs, model):
    step = jobs.step()
    plan = use("write_todos", todos=[{"content": "Count the barges", "status": "in_progress"}])
    script = model.script(plan, say("Ropes. " * 2000) + use("hold", name=step.name), say("Done."))
    job = jobs.submit(script.marker)
    step.begun()
    assert jobs.http.post(f"/jobs/{job['id']}/compact").status_code == 303
    step.open()
    [compaction] = jobs.finished(job)["compactions"]
    html = page(jobs, job)
    assert "Count the barges" in html
    assert f"{compaction['tokens_before']:,} → {compaction['tokens_after']:,} tokens" in html
    assert "Count the barges" in jobs.http.get(re.search(r'href="([^"]+)" download>Full history', html)[1]).text


def test_a_host_that_is_down_and_a_webhook_that_fails_are_shown(jobs, deaf):
    job = jobs.plan("say hi", worker="far_stub", webhook=deaf)
    eventually(lambda: "1 task held up" in page(jobs, job))
    jobs.post(job, "/cancel")
    attempt = eventually(lambda: jobs.get(job)["webhook_attempts"])[0]
    assert re.search(f'Webhook attempts.*{attempt["event"]}.*class="bad"', page(jobs, job), re.DOTALL)


def test_an_unreadable_input_is_named_and_files_only_ever_download(jobs):
    binary = bytes(range(256)) * 4
    files = [("files", ("scan.bin", binary)), ("files", ("page.txt", b"<p>hello</p>"))]
    form = {"prompt": "say hi", "each": "stub", "key": uuid.uuid4().hex, "max_tokens": "1"}
    places = {jobs.http.post("/jobs", data=form, files=files).headers["location"] for _ in range(2)}
    [job] = [{"id": place.rpartition("/")[2]} for place in places]
    eventually(lambda: jobs.get(job)["progress"]["done"] == 2)
    assert "scan.bin: It is not text" in page(jobs, job)
    assert "task-result.md" not in page(jobs, job, "/files")
    response = jobs.http.get(f"/jobs/{job['id']}/files/inputs/page.txt")
    assert response.headers["content-disposition"].startswith("attachment")
    with zipfile.ZipFile(io.BytesIO(jobs.http.get(f"/jobs/{job['id']}/files.zip").content)) as archive:
        assert (archive.namelist(), archive.read("inputs/scan.bin")) == (
            ["inputs/page.txt", "inputs/scan.bin"],
            binary,
        )


def test_a_citation_deep_in_a_long_file_opens_at_its_line(jobs):
    job = jobs.plan("say hi", inputs={"long.txt": "".join(f"line {number}\n" for number in range(1, 5001))})
    html = page(jobs, jobs.finished(job), "/source/long.txt?line=3000&last=3001")
    assert re.findall(r'class="quoted">.*?<code[^>]*>(.*?)</code>', html) == ["line 3000", "line 3001"]
    assert ("Earlier lines" in html, "Later lines" in html, "line 1<" in html) == (True, True, False)
    assert "There is no line 9,000" in page(jobs, job, "/source/long.txt?line=9000")


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"prompt": " "}, "prompt: must not be empty"),
        ({"max_tokens": "lots"}, "max_tokens"),
        ({"output_schema": "{"}, "The output schema is not valid JSON"),
        ({"metadata": "owners"}, "KEY=VALUE"),
        ({"each": "nobody"}, "There is no worker named"),
    ],
)
def test_a_bad_form_names_the_cause_and_repeats_what_was_typed(jobs, fields, cause):
    response = jobs.http.post("/jobs", data={"prompt": "A question.", "rubric": "Long thought over", **fields})
    assert (response.status_code, cause in response.text, "Long thought over" in response.text) == (422, True, True)


@pytest.mark.parametrize(
    ("path", "status"), [("/jobs/nothing", 404), ("/jobs?status=odd", 422), ("/jobs?cursor=x", 422), ("/shared/x", 404)]
)
def test_a_bad_address_gets_a_page(jobs, path, status):
    response = jobs.http.get(path)
    assert (response.status_code, 'id="problem"' in response.text) == (status, True)
