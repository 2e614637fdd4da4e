"""The heading that a job's page and a schedule's share."""


def test_a_long_prompt_is_folded_under_its_title_and_stays_text(our_owners):
    ann = our_owners.new_key("headings")
    for prompt, folded in (("Read <b>this</b>.", False), ("Read <b>this</b>.\n" + "More. " * 50, True)):
        spec = {"prompt": prompt, "tasks": [{"worker": "stub", "description": "say hello"}], "synthesize": False}
        job = ann.http.post("/v1/jobs", json=spec).raise_for_status().json()
        schedule = ann.http.post("/v1/schedules", json={"cron": "0 0 29 2 *", "job": spec}).raise_for_status().json()
        for path in (f"/jobs/{job['id']}", f"/schedules/{schedule['id']}"):
            page = ann.http.get(path).raise_for_status().text
            assert '<h1 dir="auto">Read &lt;b&gt;this&lt;/b&gt;.' in page
            assert ("The whole prompt" in page, "<b>this" in page) == (folded, False)
        ann.http.delete(f"/v1/schedules/{schedule['id']}").raise_for_status()
