"""nginx with TLS and a path prefix, in front of two replicas. It keeps the prefix, or strips it."""

import asyncio
import re
import ssl
import sys
from concurrent.futures import ThreadPoolExecutor
from html import unescape
from urllib.parse import urldefrag, urljoin

import httpx
import pytest
from langgraph_sdk import get_sync_client
from mcp import ClientSession
from mcp.client.streamable_http import streamable_http_client
from playwright.sync_api import expect

from tests.support.cluster import cluster
from tests.support.hosts import ROOT, Host, free_port, running
from tests.support.jobs import PROJECT, Platform
from tests.support.model import say, start, use
from tests.support.nginx import SITE, make_certificate, nginx
from tests.support.owners import KEYS, login, said
from tests.support.services import shared_services
from towpath import Client

pytestmark = pytest.mark.services
ADDRESS = re.compile(r' (href|src|action|formaction|data-(?:access|events|part))="([^"]+)"')


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return make_certificate(tmp_path_factory.mktemp("proxy")).parent


@pytest.fixture(scope="module")
def port():
    return free_port()


@pytest.fixture(scope="module")
def replicas(model, folder, port):
    env = model.env | {"JOURNAL": folder, "TOWPATH_API_KEYS": f"ann:{KEYS['ann']}"}
    env["TOWPATH_PUBLIC_URL"] = f"https://127.0.0.1:{port}/towpath/"
    with cluster(shared_services(), PROJECT, env, runners=1) as made:
        yield made.apis


@pytest.fixture(scope="module", params=["kept", "stripped"])
def proxy(request, folder, port, replicas):
    with nginx(folder, port, replicas, strip=request.param == "stripped") as host:
        yield host


@pytest.fixture
def jobs(proxy, folder, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(folder / "cert.pem"))
    return Platform(proxy, folder, login("ann"))


def crawl(http, start_at, inside):
    """Follow every link from a page, and return them all. No address of any kind may lead outside."""
    seen, waiting = {start_at}, [start_at]
    while waiting:
        response = http.get(url := waiting.pop(), headers={"accept": "text/html"})
        assert response.status_code == 200, url
        for kind, address in ADDRESS.findall(response.text) if "html" in response.headers["content-type"] else ():
            target = urldefrag(urljoin(url, unescape(address))).url
            assert target.startswith(inside), f"{url} has {kind}={address}"
            if kind in ("href", "src") and target not in seen and "?" not in url:
                seen.add(target)
                waiting.append(target)
    return seen


@pytest.mark.parametrize("proxy", ["kept"], indirect=True)
def test_a_user_signs_in_watches_approves_shares_and_signs_out(tabs, jobs, model, folder, replicas):
    url, reading, approved = jobs.host.url, jobs.step(), jobs.step()
    script = model.script(
        start("stub", f"wait {reading}\nsay It renews."),
        say("Waiting."),
        use("publish", name=approved.name) + use("write_file", file_path="/outputs/a.md", content="# Renews"),
        use("submit_result", text="It renews (`a b.md:1`).", files=["/outputs/a.md"]),
    )
    (folder / "access.log").write_text("")
    tab = tabs(url)
    page, asked = tab.page, []
    page.on("request", lambda request: asked.append(request.url))
    tab.tolerate("401")
    tab.go("")
    page.get_by_label("API key").fill(KEYS["ann"])
    tab.click("Sign in")
    page.get_by_role("link", name="New job").click()
    tab.settle()
    [cookie] = page.context.cookies()
    assert (cookie["path"], cookie["secure"], cookie["httpOnly"]) == ("/towpath", True, True)
    page.get_by_label("What should be done?").fill(script.marker)
    page.get_by_label("Files Choose").set_input_files(
        {"name": "a b.md", "mimeType": "text/plain", "buffer": b"It renews."}
    )
    tab.click("Start the job")

    expect(page.locator("#sentence")).to_have_text("1 task running, 0 of 1 done.")
    heard = "url => new Promise(done => new EventSource(url).onmessage = event => done(event.data))"
    assert page.evaluate(heard, page.locator("main").get_attribute("data-events")).isdecimal()
    job = jobs.parked(page.url.rpartition("/")[2])
    reading.open()
    tab.click("Approve and go on")
    tab.shows("Succeeded")
    assert approved.times == 1
    expect(tab.task(f"wait {reading}").locator(".transcript")).to_contain_text("It renews.")
    expect(tab.task("Supervisor").locator(".decided")).to_contain_text("by ann")
    tab.menu("Share")
    tab.click("Make a link")
    link = page.get_by_label("The link", exact=True).input_value()
    assert link.startswith(f"{url}/shared/")

    guest = tabs(url, "guest")
    guest.page.goto(link)
    guest.shows("Succeeded")
    expect(guest.page.locator("header.top")).to_contain_text("Shared, read-only")
    with httpx.Client(trust_env=False, verify=False, timeout=60) as visitor:
        assert f"{link}/files/outputs/a.md" in crawl(visitor, link, (link, f"{url}/assets/"))
    assert {f"{job['url']}/receipt", f"{url}/schedules/new"} < crawl(jobs.http, f"{url}/jobs", f"{url}/")

    page.locator(".top .menu > summary").click()
    tab.click("Sign out")
    expect(page).to_have_url(f"{url}/sign-in")
    assert page.context.cookies() == []
    page.go_back()
    page.get_by_label("API key").fill(KEYS["ann"])
    tab.click("Sign in")
    expect(page).to_have_url(job["url"])
    assert [each for each in asked if not each.startswith(url)] == []
    assert all(f":{replica.port} 200" in (folder / "access.log").read_text() for replica in replicas)


@pytest.mark.parametrize("proxy", ["stripped"], indirect=True)
def test_a_browser_is_given_the_same_addresses_when_the_prefix_is_stripped(jobs):
    url, job = jobs.host.url, jobs.finished(jobs.plan("say Done.", inputs={"a b.md": "It renews."}))
    link, origin = jobs.post(job, "/share").json()["url"], {"origin": url.removesuffix("/towpath")}
    with httpx.Client(trust_env=False, verify=False, follow_redirects=True, timeout=60) as browser:
        assert f"{link}/receipt" in crawl(browser, link, (link, f"{url}/assets/"))
        assert browser.post(f"{url}/sign-in", data={"key": KEYS["ann"]}, headers=origin).url == f"{url}/jobs"
        assert [(cookie.path, cookie.secure) for cookie in browser.cookies.jar] == [("/towpath", True)]
        assert f"{job['url']}/receipt" in crawl(browser, f"{url}/jobs", f"{url}/")
        with browser.stream("GET", f"{job['url']}/events") as events:
            assert any(line.startswith("data:") for line in events.iter_lines())
        assert browser.post(f"{url}/sign-out", headers=origin).url == f"{url}/sign-in"
        assert not browser.cookies


def test_the_client_a_command_and_the_headers_keep_the_prefix(jobs, replicas, tmp_path):
    url, spec = jobs.host.url, {"tasks": [{"worker": "stub", "description": "say Done."}], "synthesize": False}
    with Client(url, KEYS["ann"]) as client:
        job = client.submit("A job.", inputs={"a.md": "Text."}, **spec).wait()
        assert (job.result.text, job.url) == ("Done.", f"{url}/jobs/{job.id}")
    command = [sys.executable, "-m", "towpath_cli", "share", job.id, "--url", url]
    env = {"TOWPATH_API_KEY": KEYS["ann"], "SSL_CERT_FILE": jobs.journal / "cert.pem"}
    with running(Host(command, port=0, folder=tmp_path, env=env), wait=False) as sharing:
        assert sharing.process.wait(60) == 0, sharing.log
    assert f"{url}/shared/" in sharing.log

    made = jobs.http.post("/v1/jobs", json={"prompt": "A job.", **spec})
    assert made.headers["location"] == f"{url}/v1/jobs/{made.json()['id']}"
    assert jobs.http.get("/v1/jobs/?limit=1").headers["location"] == f"{url}/v1/jobs?limit=1"
    assert jobs.http.get("/openapi.json").json()["servers"] == [{"url": url}]
    assert f"{url}/openapi.json" in {
        urljoin(f"{url}/docs", to) for _, to in ADDRESS.findall(jobs.http.get("/docs").text)
    }
    assert 'href="/towpath/jobs"' in jobs.http.get("/nowhere", headers={"accept": "text/html"}).text
    assert jobs.http.get("/metrics").status_code == 404
    assert Platform(replicas[0], jobs.journal, login("ann")).get(job.id)["url"] == job.url

    for origin, status in ((url.removesuffix("/towpath"), 303), ("https://example.invalid", 403)):
        answer = jobs.http.post("/sign-in", data={"key": KEYS["ann"]}, headers={"origin": origin})
        assert answer.status_code == status


def test_the_sdk_streams_and_rejoins_and_an_assistant_connects(jobs):
    url, step = jobs.host.url, jobs.step()
    sdk, headers = get_sync_client(url=url, api_key=KEYS["ann"]), []
    path = f"/threads/{sdk.threads.create()['thread_id']}/runs/stream"
    body = {"assistant_id": "stub", "input": said(f"wait {step}\nsay Done.")}
    parts = sdk.http.stream(path, "POST", json=body, on_response=lambda response: headers.append(response.headers))
    assert next(parts).event == "metadata"  # while the run is held, so nothing buffers the stream
    step.open()
    assert list(parts)[-1].data["messages"][-1]["content"] == "Done."
    list(sdk.http.stream(headers[0]["location"], "GET"))  # as the SDK does after a dropped stream

    async def assistant():
        trusted = ssl.create_default_context()
        async with (
            httpx.AsyncClient(headers=login("ann"), trust_env=False, verify=trusted, timeout=60) as http,
            streamable_http_client(f"{url}/v1/mcp", http_client=http) as (reading, writing, _),
            ClientSession(reading, writing) as session,
        ):
            await session.initialize()
            return (await session.call_tool("get_job", {"job_id": job["id"]})).structuredContent

    job = jobs.plan("say Done.")
    with ThreadPoolExecutor() as apart:  # Playwright has this thread's event loop
        assert apart.submit(asyncio.run, assistant()).result()["url"] == f"{url}/jobs/{job['id']}"


def test_the_manual_has_the_config_that_is_tested():
    assert SITE in (ROOT / "docs/how-to/deployment.md").read_text()
