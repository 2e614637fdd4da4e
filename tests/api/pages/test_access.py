"""Signing in, share links and the first job of a server that has keys and no model."""

import re

import httpx
import pytest
from playwright.sync_api import expect

from tests.support.hosts import ROOT, towpath_host
from tests.support.owners import KEYS

KEY, OTHER_KEY = "first-key-0123456789abcdef", "other-key-0123456789abcdef"
FILES = {
    "deals/acme.md": "Acme supplies rope.\n\nThe agreement renews each year <b>unless</b> cancelled.\n",
    "deals/old/globex.txt": "Globex rents us a barge. It ends in May.\n",
    "deals/.env": "SECRET=renew\n",
}


@pytest.fixture(scope="module")
def host():
    with towpath_host(ROOT / "langgraph.json", env={"TOWPATH_API_KEYS": f"first:{KEY},other:{OTHER_KEY}"}) as served:
        yield served


@pytest.fixture(scope="module")
def api(host):
    with httpx.Client(base_url=host.url, headers={"x-api-key": KEY}, trust_env=False, timeout=70) as client:
        yield client


@pytest.fixture(scope="module")
def job(api):
    spec = {"prompt": "What renews?", "inputs": FILES, "metadata": {"client": "confidential"}}
    return api.get(f"/v1/jobs/{api.post('/v1/jobs', json=spec).json()['id']}?wait=60").json()


def signed_in(tabs, host, key, path, profile="usual"):
    tab = tabs(host.url, profile)
    tab.tolerate("401")
    tab.go(path)
    tab.page.get_by_label("API key").fill(key)
    tab.click("Sign in")
    tab.settle()
    return tab


def test_a_new_user_signs_in_uploads_a_folder_and_reads_the_best_passage(tabs, host, tmp_path):
    for path, text in (FILES | {"deals/.gitignore": "*.log", "deals/old/a.log": "Agreements renew."}).items():
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text(text)
    tab = signed_in(tabs, host, "a wrong key", "/")
    page = tab.page
    expect(page.get_by_role("alert").first).to_contain_text("not valid")
    tab.accessible()
    page.get_by_label("API key").fill(OTHER_KEY)
    tab.click("Sign in")
    page.get_by_role("link", name="Submit your first job").click()
    page.get_by_text("Workers, checks").click()
    tab.settle()
    expect(page.get_by_label("Rubric")).to_be_hidden()
    offered = "all => all.filter(each => getComputedStyle(each).display != 'none').map(each => each.value)"
    assert page.locator("[name=each] option").evaluate_all(offered) == ["", "finder"]
    page.get_by_label("What do you want to find?").fill("Which agreements renew?")
    page.get_by_label("A folder").set_input_files(tmp_path / "deals")
    expect(page.locator("#left-out")).to_have_text("Hidden files are left out: 2.")
    tab.click("Start the job")

    tab.shows("Succeeded")
    expect(page.locator("#inputs .name")).to_have_text(["deals/acme.md", "deals/old/globex.txt"])
    best = page.locator("#result .quotes li").first
    expect(best.locator("mark")).to_have_text(["agreement", "renews"])
    expect(best).to_contain_text("<b>unless</b>")
    expect(page.locator("#result")).to_contain_text("No model was used")
    tab.accessible()
    page.get_by_label("Another question").fill("Who has a barge?")
    tab.click("Search")
    expect(best.locator("mark")).to_have_text(["barge"])
    best.get_by_role("link").click()
    expect(page.locator(".quoted")).to_contain_text("Globex rents us a barge.")

    tab.go("/jobs")
    expect(page.locator(".jobs li")).to_have_count(2)
    tab.accessible()
    tab.menu("other")
    tab.click("Sign out")
    expect(page).to_have_url(f"{host.url}/sign-in")
    for _ in range(2):
        page.go_back()
        expect(page.get_by_role("heading", name="Sign in")).to_be_visible()


def test_a_share_link_shows_one_job_with_no_controls_until_it_is_ended(tabs, host, job):
    owner = signed_in(tabs, host, KEY, f"/jobs/{job['id']}")
    owner.shows("Succeeded")
    owner.menu("Share")
    owner.click("Make a link")
    link = owner.page.get_by_label("The link", exact=True).input_value()

    guest = tabs(host.url, "guest")
    guest.page.goto(link)
    guest.shows("Succeeded")
    expect(guest.task("deals/acme.md")).to_contain_text("renews each year")
    expect(guest.page.locator("form")).to_have_count(0)
    assert "confidential" not in guest.page.content()
    targets = set(guest.page.locator("a[href]").evaluate_all("links => links.map(link => link.href)"))
    assert any("/source/" in target for target in targets)
    for target in targets:
        assert target.startswith(link)
        response = guest.page.request.get(target)
        assert response.ok
        assert not re.search(r'<form|href="/(jobs|v1|schedules)', response.text())

    files = tabs(host.url, "guest")
    files.page.goto(f"{link}/source/deals/acme.md")
    for each in (guest, files):
        each.tolerate("404")
    owner.click("End all links")
    expect(owner.page.locator("#links")).to_have_text("No link to this job works.")
    for each in (guest, files):
        expect(each.page.get_by_role("heading")).to_have_text(["This link has ended"])
        assert "renews" not in each.page.content()
    response = guest.page.request.get(link)
    assert (response.status, "expired" in response.text(), 'href="/jobs' in response.text()) == (404, True, False)

    owner.click("Make a link")
    expect(owner.page.locator("#links")).to_contain_text("A link works until")
    owner.page.reload()
    expect(owner.page.locator("#share > summary")).to_have_text("Shared 1 link")


def test_a_draft_is_not_sent_as_the_owner_who_signed_in_since(tabs, host, api):
    tab = signed_in(tabs, host, KEY, "/jobs/new")
    page = tab.page
    page.get_by_label("What do you want to find?").fill("A private draft")
    page.get_by_label("Files Choose").set_input_files({"name": "a.md", "mimeType": "text/plain", "buffer": b"Text."})
    tab.tolerate("403")

    def sign_in(key):
        page.request.post(f"{host.url}/sign-in", form={"key": key}, max_redirects=0)

    action = page.locator("main form").get_attribute("action")
    sign_in(OTHER_KEY)
    page.evaluate("document.querySelector('main form')?.requestSubmit()")
    expect(page.get_by_role("heading")).to_have_text(["You are signed out"])
    refused = page.request.post(host.url + action, form={"prompt": "x"}, headers={"sec-fetch-site": "same-origin"})
    assert (refused.status, "Someone else has signed in" in refused.text()) == (403, True)
    assert api.get("/v1/jobs?q=private+draft", headers={"x-api-key": OTHER_KEY}).json()["items"] == []

    sign_in(KEY)
    tab.click("Start the job")
    expect(page.get_by_role("heading", level=1)).to_have_text("A private draft")


def test_signing_out_ends_a_copy_of_the_cookie_and_revoking_a_key_ends_its_pages(tabs, our_owners):
    member, viewer = (our_owners.new_key("onlookers", role) for role in ("member", "viewer"))
    member.asking(job := member.plan("ask Which year?"))
    own = signed_in(tabs, member.host, member.key, f"/jobs/{job['id']}")
    watching = signed_in(tabs, member.host, viewer.key, f"/jobs/{job['id']}", "guest")
    expect(own.page.get_by_label("Your answer")).to_be_visible()
    expect(watching.page.locator("#requests")).to_contain_text("Which year?")
    expect(watching.page.locator("main form")).to_have_count(0)
    own.page.get_by_label("Your answer").fill("2024")
    own.click("Send the answer")
    expect(watching.page.locator("#decisions")).to_contain_text(f"{member.name} answered a question")
    watching.accessible()
    our_owners.member("root").http.delete(f"/v1/keys/{viewer.name}").raise_for_status()
    expect(watching.page.get_by_role("heading")).to_have_text(["You are signed out"])

    watching.page.goto("about:blank")
    copy = tabs(member.host.url, "guest")
    copy.tolerate("401")
    copy.page.context.add_cookies(own.page.context.cookies())
    copy.open(job)
    copy.shows("Succeeded")
    own.menu(member.name)
    own.click("Sign out")
    expect(copy.page.get_by_role("heading")).to_have_text(["You are signed out"])
    copy.page.reload()
    expect(copy.page.get_by_role("heading", name="Sign in")).to_be_visible()


def test_signing_in_leads_on_to_an_odd_name_its_line_or_a_download(tabs, host, api):
    inputs = {"a#b?c.txt": "".join(f"line {number}\n" for number in range(1, 5001))}
    base = f"/jobs/{api.post('/v1/jobs', json={'prompt': 'Which line?', 'inputs': inputs}).json()['id']}"
    api.get(f"/v1{base}?wait=60")
    tab = signed_in(tabs, host, KEY, f"{base}/source/a%23b%3Fc.txt#L5000")
    expect(tab.page.locator("#L5000")).to_be_in_viewport()

    tab.page.context.clear_cookies()
    tab.go(f"{base}/files/inputs/a%23b%3Fc.txt").get_by_label("API key").fill(KEY)
    with tab.page.expect_download() as download:
        tab.click("Sign in")
    assert download.value.path().read_text() == inputs["a#b?c.txt"]
    expect(tab.page.locator(".files")).to_contain_text("a#b?c.txt")


def test_the_pages_work_under_langgraph_dev(tabs, official_owners):
    jobs = official_owners.alice
    job = jobs.plan("ask Which year?", inputs={"a.md": "Text."})
    tab = signed_in(tabs, jobs.host, KEYS["alice"], "/")
    expect(tab.page.get_by_role("heading", name="Jobs")).to_be_visible()
    tab.open(job).get_by_label("Your answer").fill("**2024**")
    tab.click("Send the answer")
    tab.shows("Succeeded")
    expect(tab.task("Which year?").locator("[id^=result-] strong")).to_have_text("2024")
    paths = [f"/jobs/{job['id']}{rest}" for rest in ("/files", "/files.zip", "/source/a.md", "/receipt")]
    assert {jobs.http.get(path).status_code for path in (*paths, "/jobs/new", "/schedules", "/schedules/new")} == {200}
    assert jobs.http.post("/jobs", data={"prompt": "x"}, files={"files": ("a.md", b"a")}).status_code == 303
    assert 'id="problem"' in jobs.http.get("/nowhere", headers={"accept": "text/html"}).text
    assert "Blocking call" not in jobs.host.log


@pytest.mark.parametrize("rest", ["", "/events", "/files", "/files.zip", "/receipt", "/source/deals/acme.md"])
def test_a_job_is_hidden_from_strangers_and_from_other_owners(host, job, rest):
    url = f"{host.url}/jobs/{job['id']}{rest}"
    assert httpx.get(url, trust_env=False, timeout=60).status_code == 401
    assert httpx.get(url, headers={"x-api-key": OTHER_KEY}, trust_env=False, timeout=60).status_code == 404


@pytest.mark.parametrize("onward", ["https://example.invalid/jobs", "//example.invalid", "/\\example.invalid"])
def test_signing_in_leads_only_to_our_own_pages(host, onward):
    response = httpx.post(f"{host.url}/sign-in", data={"key": KEY, "next": onward}, trust_env=False, timeout=60)
    assert (response.status_code, response.headers["location"]) == (303, "/jobs")
